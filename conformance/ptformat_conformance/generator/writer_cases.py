"""The cases for writers. Each is a value from an expectation of the corpus, or from the generator, and has no file."""

import copy
from collections.abc import Collection, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from ptformat_conformance.generator import scale
from ptformat_conformance.generator.canonical import canonical
from ptformat_conformance.generator.model import tensor
from ptformat_conformance.generator.writer_sweeps import generated_values, layers
from ptformat_conformance.generator.writer_values import as_sent, profiles_of
from ptformat_conformance.model.corpus import Case, Corpus, Json, frozen_corpus
from ptformat_conformance.model.dtypes import COMMON_DTYPES, DTYPES, QUANTIZED

SINCE = 2
PROFILES = {
    "flat": "One dict of row-major tensors under text keys, in the ten common dtypes.",
    "dtypes": "The other dtypes, most of which need an untyped storage.",
    "views": "Tensors that are not row-major, or that begin inside their storage.",
    "tied": "Tensors that share memory, and have to share it in the file.",
    "nested": "Dicts inside dicts, and integers as keys.",
    "values": "Numbers, text, bytes, None, lists and tuples, and a root that is no dict.",
    "parameters": "Parameters, and tensors that require a gradient.",
    "flags": "Tensors that are conjugated or negated lazily, by a flag.",
    "devices": "Tensors that lie on a GPU.",
    "quantized": "Quantized tensors, by tensor and by channel.",
    "scale": "A tensor of over 4 GiB, and more tensors than a plain zip has members.",
}
RARE_DTYPES = [name.replace("_", "-") for name in DTYPES if name not in (*COMMON_DTYPES, *QUANTIZED)]
# A profile, rules, a folder of the corpus, and the cases there whose values are taken, under the same names.
# fmt: off
TAKEN = [
    ("flat", "writer.container writer.prefix writer.version writer.records writer.crc writer.location",
        "core", "one-tensor"),
    ("flat", "writer.storage-id writer.storage-size writer.byteorder", "core",
        " ".join(f"dtype-{name}" for name in COMMON_DTYPES)),
    ("flat", "tensor.content", "core", "special-float32 special-float16 special-bfloat16"),
    ("flat", "tensor.content", "tensors", "signalling-nans"),
    ("flat", "writer.alignment writer.stored", "core", "mixed-dtypes twelve-storages state-dict-with-buffers"),
    ("flat", "tensor.shape writer.calls", "core", "scalar empty empty-matrix axes-of-one rank-five long-axis"),
    ("flat", "storage.sharing", "core", "equal-tensors"),
    ("flat", "pickle.memo", "core", "long-memo"),
    ("flat", "pickle.containers", "core", "ordered-dict"),
    ("flat", "pickle.text writer.protocol", "core", "unicode-keys long-key"),
    ("flat", "name.keys writer.entries", "core", "keys-with-slashes keys-differing-in-case keys-of-digits"),
    ("flat", "name.keys", "core", "keys-with-underscore keys-with-wrapper-prefixes"),
    ("flat", "name.keys pickle.text", "objects", "key-empty keys-with-nul keys-with-quotes keys-with-white-space "
        "keys-not-normalised keys-one-begins-another keys-like-id-parts"),
    ("dtypes", "writer.storage-id writer.storage-size", "tensors", " ".join(f"dtype-{name}" for name in RARE_DTYPES)),
    ("views", "tensor.strides", "core", "transposed transposed-square permuted channels-last every-second expanded"),
    ("views", "tensor.offset writer.storage-size", "core", "offset offset-in-elements scalar-at-offset inner-block"),
    ("views", "tensor.strides pickle.integer", "tensors", "stride-above-16-bits"),
    ("tied", "storage.sharing", "core", "tied-weights one-tensor-three-times"),
    ("tied", "storage.sharing tensor.strides", "core", "square-and-its-transpose two-views fused-slices"),
    ("nested", "pickle.containers", "core", "nested-dicts same-leaf-names int-keys"),
    ("nested", "pickle.integer", "objects", "keyed-by-addresses"),
    ("values", "pickle.integer writer.protocol", "core", "beside-small-ints beside-long-ints beside-none-and-bools"),
    ("values", "pickle.float", "core", "beside-floats beside-infinite-floats"),
    ("values", "pickle.text", "core", "beside-text"),
    ("values", "writer.globals writer.protocol", "core", "beside-bytes"),
    ("values", "writer.globals", "objects", "beside-empty-bytes"),
    ("values", "pickle.containers", "core", "list-of-tensors tuples-of-tensors beside-long-list empty-containers "
        "root-tensor root-list adam-checkpoint"),
    ("parameters", "writer.tensor tensor.parameter", "core", "parameter frozen-parameter requires-grad"),
    ("devices", "writer.location", "core", "location-cuda location-two-gpus location-mps"),
    ("quantized", "quantized.content writer.calls", "tensors", "quantized-qint8 quantized-quint8 quantized-qint32 "
        "quantized-scale-of-a-tenth quantized-per-channel"),
]
# fmt: on


def writer_case(identifier: str, description: str, rules: str, value: Any, **more: Any) -> Case:
    """`value` is in the form that is sent. `input` is what the file is to be called."""
    data = {"format": 1, "subject": "writer", "id": identifier, "description": description, "since": SINCE}
    data |= {"profile": identifier.partition("/")[0], "verdict": "load", "rules": rules.split()}
    data |= {"tags": sorted(profiles_of(value)), "input": {"path": "model.pt"}, "expect": {"value": value}}
    return Case(data | more, Path())


def _cases() -> Iterator[Case]:
    for profile, rules, folder, names in TAKEN:
        for name in names.split():
            source = frozen_corpus().case(f"{folder}/{name}")
            value = as_sent(source.expect["value"], [profile])
            since = max(SINCE, source.data["since"])
            described = f"The value of {source.id}: {source.data['description']}"
            yield writer_case(f"{profile}/{name}", described, rules, value, source=source.id, since=since)
    for identifier, description, rules, made in generated_values():
        yield writer_case(identifier, description, rules, made)
    plain = as_sent(canonical({"weight": tensor()}), ())
    for name, description, place in (
        ("file-name", "The path has spaces, dots and letters outside ASCII.", {"path": "modèle 重み v1.2.pt"}),
        ("file-exists", "A longer file already lies at the path.", {"path": "model.pt", "existing_bytes": 100_000}),
    ):
        yield writer_case(f"flat/{name}", description, "writer.prefix writer.entries", plain, input=place)


class _LargeCase(Case):
    @property
    def expect(self) -> Json:
        return {"value": _large_value(self.id)}


@cache
def _large_value(identifier: str) -> Any:
    if identifier.endswith("tensors"):
        return as_sent(canonical(layers(70_000)), ())
    value = as_sent(canonical({"large": tensor((1,), "int64"), "control": scale.CONTROL}), ())
    storage, large = scale.LargeStorage("1", "int64", 4 * scale.GIB + 4096), value["entries"][0][1]
    path, digest = storage.as_file()
    del large["data"]
    large |= {"shape": [storage.count], "file": str(path), "sha256": digest}
    return value


def _large_cases() -> Iterator[Case]:
    for name, description in (
        ("tensor-over-4-gib", "A tensor of over 4 GiB, and a small one that comes after it."),
        ("70000-tensors", "More storages than an archive without zip64 can hold."),
    ):
        case = writer_case(f"scale/{name}", description, "zip.zip64 writer.entries", {"type": "dict", "entries": []})
        yield _LargeCase(case.data, case.folder)


def writer_corpus(opted_in: Collection[str] = ()) -> Corpus:
    return _default_corpus().with_cases(_large_cases()) if "scale" in opted_in else _default_corpus()


@cache
def _default_corpus() -> Corpus:
    """It has the version and the rules of the frozen corpus, and none of its cases."""
    empty = copy.copy(frozen_corpus())
    empty.subject, empty.ids, empty.withdrawn = "writer", [], {}
    empty.profiles = {name: {"description": text, "default": name != "scale"} for name, text in PROFILES.items()}
    return empty.with_cases(_cases())

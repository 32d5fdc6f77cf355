"""What frameworks and people pack checkpoints in, built around files that real torch wrote."""

import bz2
import contextlib
import io
import json
import lzma
import tempfile
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from torch.distributed import checkpoint

from ptformat_conformance.drivers.python_worker.describe import describe
from ptformat_conformance.model.expectations import expectation
from recipes.by_torch.bundles import INDEX, weights
from recipes.by_torch.saving import WRITER, ramp, write
from recipes.drafts import Draft
from recipes.edits import tar

Files = dict[str, bytes]


def cases() -> Iterator[Draft]:
    yield from _sharded_nemo()
    yield from _variants()
    yield from _wrapped()


def _draft(name: str, description: str, rule: str, content: bytes | Files, value: Any, **fields: Any) -> Draft:
    expect = {"tensors": expectation(describe(value))["tensors"]}
    return Draft(f"bundles/{name}", description, "bundles", rule, content, expect, writer=WRITER, **fields)


def _distributed(value: dict[str, Any]) -> Files:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        checkpoint.save(value, checkpoint_id="weights", no_dist=True)
        return {path.name: path.read_bytes() for path in sorted(Path("weights").iterdir())}


def _sharded_nemo() -> Iterator[Draft]:
    sharded, common = {"module.weight": ramp(3, 2)}, {"epoch": 3, "optimizer": {"loss_scale": ramp(1, start=41)}}

    def backends(name: str) -> Files:
        return {"metadata.json": json.dumps({"sharded_backend": name, "common_backend": "torch"}).encode()}

    megatron = _distributed(sharded) | {"common.pt": write(common)} | backends("torch_dist")

    def second(files: Files) -> Files:
        return {"context/model.yaml": b"num_layers: 1\n"} | {f"weights/{name}": data for name, data in files.items()}

    def packed(files: Files) -> bytes:
        return tar({f"./{name}": data for name, data in files.items()})

    def draft(name: str, description: str, content: bytes | Files) -> Draft:
        how = "The folders and metadata.json were built from their layout."
        fields = {"container": "nemo", "tags": "nemo", "suffix": ".nemo", "synthesised": how, "varies": True}
        made = _draft(f"nemo-{name}", description, "nemo.sharded", content, sharded | common, **fields)
        return made.either("The weights of a model that is split among processes are an optional form.")

    first = {"model_config.yaml": b"num_layers: 1\n"} | {f"model_weights/{n}": data for n, data in megatron.items()}
    yield draft("common", "A tensor that is not sharded lies in common.pt.", packed(first))
    yield draft("2-folder", "NeMo 2's folder, with weights/ and context/.", second(megatron))
    yield draft("megatron-folder", "Megatron Core's folder by itself, with a tensor in common.pt.", megatron)
    yield (base := draft("2", "NeMo 2's folder in a tar, which has no model_config.yaml.", packed(second(megatron))))
    for name, description, rule, files in (
        (
            "common-missing",
            "There is a metadata.json, and no common.pt.",
            "bundle.missing nemo.sharded",
            {name: data for name, data in megatron.items() if name != "common.pt"},
        ),
        (
            "name-twice",
            "common.pt has other values under the name of a sharded tensor.",
            "nemo.sharded",
            megatron | {"common.pt": write({"module.weight": ramp(3, 2, start=21)})},
        ),
        (
            "only-common",
            "metadata.json names zarr as the format of the sharded tensors, and only common.pt is there.",
            "container.other nemo.sharded",
            {"common.pt": megatron["common.pt"]} | backends("zarr"),
        ),
    ):
        yield replace(base.broken(f"bundles/nemo-2-{name}", description, rule, packed(second(files)), ""), reason=None)


def _variants() -> Iterator[Draft]:
    def sharded(index: str, stem: str, tensors: dict[str, Any]) -> Files:
        places = {name: f"{stem}-0000{1 + at % 2}-of-00002.bin" for at, name in enumerate(tensors)}
        shards = {file: write({n: t for n, t in tensors.items() if places[n] == file}) for file in places.values()}
        return {index: json.dumps({"weight_map": places}, indent=2).encode()} | shards

    halves = {name: tensor.half() for name, tensor in weights().items()}
    variant = sharded("pytorch_model.bin.index.fp16.json", "pytorch_model.fp16", halves)
    for name, description, files, value in (
        ("variant", "A folder whose only index is that of the variant fp16.", variant, halves),
        (
            "variant-and-usual",
            "A folder with the usual index, and that of a variant, which sorts before it.",
            variant | sharded(INDEX, "pytorch_model", weights()),
            weights(),
        ),
    ):
        how, reader = "The indexes were written from their layout.", "the source of Hugging Face transformers"
        fields = {"container": "shards", "tags": "shards", "synthesised": how, "read_by": reader}
        yield _draft(f"shards-{name}", description, "shards.folder", files, value, **fields)


def _wrapped() -> Iterator[Draft]:
    reason = "torch.load does not look inside."
    for method, compress in ("xz", lzma.compress), ("bzip2", bz2.compress):
        content, how = compress(write(weights())), f"It was then compressed with {method}."
        description = f"A checkpoint that was compressed with {method}."
        base = _draft(method, description, "container.compressed", content, weights(), synthesised=how, varies=True)
        yield base.either(reason)
        description = f"The {method} stream ends in the middle."
        yield base.broken(f"bundles/{method}-cut", description, base.rules, content[: len(content) // 2], "")
    held, buffer = {"policy.pth": weights(), "policy.optimizer.pth": {"exp_avg": ramp(3, 2, start=41)}}, io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in {"data": b"{}", **{name: write(value) for name, value in held.items()}}.items():
            archive.writestr(zipfile.ZipInfo(name), data)
    description, how = "A zip of two checkpoints and another file.", "The zip was built in stable-baselines3's layout."
    fields = {"container": "none", "suffix": ".zip", "synthesised": how}
    yield _draft("zip-of-checkpoints", description, "container.holder", buffer.getvalue(), held, **fields).either(
        reason
    )

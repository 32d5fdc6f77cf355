"""Files that releases from 1.0.0 on wrote, and faults in the formats that only they had."""

import json
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ptformat_conformance.drivers.python_worker.describe import scalar
from ptformat_conformance.model.corpus import Json
from ptformat_conformance.model.expectations import expectation
from recipes import releases
from recipes.drafts import Draft
from recipes.edits import REZIPPED, rezip, unzip

RELEASES = (
    "1.0.0",
    "1.1.0",
    "1.2.0",
    "1.3.1",
    "1.4.0",
    "1.6.0",
    "1.10.2",
    "1.13.1",
    "2.1.0",
    "2.1.2",
    "2.7.1",
    "2.8.0",
)
# By the driver's name for the file: what it is, its rules, and its tags.
KINDS = {
    "checkpoint": (
        "A checkpoint with a state dict, a view and a parameter",
        "value.ordered-dict tensor.strides",
        "state-dict strides offset parameter",
    ),
    "module": ("A whole Conv2d", "name.module", "module"),
    "script": (
        "A script module with submodules, buffers and views",
        "torchscript.module torchscript.storages",
        "module strides offset",
    ),
    "script-nested": ("A script module whose submodule has only a submodule,", "", "module strides offset"),
    "zip": ("The optional zip, with storages under tensors/,", "checkpoint.early-dialect", "early-zip"),
    "pickle": (
        "pickle.dump of a checkpoint, with each storage in a Python 2 string,",
        "bare-pickle.storage pickle.python2-string",
        "pickled-tensor",
    ),
    "quantized": ("A quantized matrix in the form with eight arguments", "quantized.content", "quantized qint8"),
    "per-channel": (
        "A matrix quantized by row, with its scales in a list,",
        "quantized.content",
        "quantized qint8 per-channel",
    ),
    "sparse": ("A sparse matrix in the form with three parts", "sparse.content", "sparse sparse-coo"),
    "sparse-csr": ("A CSR matrix, made by _rebuild_sparse_csr_tensor,", "sparse.content", "sparse sparse-csr"),
    "package": ("A package", "package.resources package.storages", ""),
    "export": ("An exported program, whose weights are one checkpoint inside it,", "export.pickled", "export"),
    "export-constant": ("An exported program with a constant, in serialized_constants.pt,", "export.pickled", "export"),
    "distributed": (
        "A distributed checkpoint, whose properties have the class of a sharded tensor's,",
        "distributed.layout",
        "distributed",
    ),
}


def cases() -> Iterator[Draft]:
    for release in RELEASES:
        for line in run(release, "driver.py"):
            draft = _draft(release, json.loads(line, object_hook=_with_canonical_floats))
            yield draft
            if draft.id == "release/1-1-0-script":
                yield from _model_json_edits(draft)
            if draft.id == "release/2-8-0-export":
                yield draft.changed(
                    "bundles/export-empty-constants",
                    "The record of the constants is empty, which stands for an empty dict.",
                    "export.pickled",
                    rezip(draft.data, {"data/constants/model.pt": b""}),
                    "One record was emptied.",
                )


def run(release: str, driver: str, *arguments: str) -> list[bytes]:
    # By a bare name in an empty folder, because script modules record the file that their code came from.
    start = f"__file__ = '{driver}'; exec(compile(open(__file__).read(), __file__, 'exec'))"
    with tempfile.TemporaryDirectory() as folder:
        for name in {"driver.py", driver}:
            shutil.copy(Path(__file__).with_name(name), folder)
        command = [str(releases.python_with(release)), "-W", "ignore", "-c", start, *arguments]
        return subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, check=True).stdout.splitlines()


def _with_canonical_floats(node: Json) -> Json:
    return node | {key: [scalar(float(n)) for n in node[key]] for key in ("scales", "zero_points") if key in node}


def _place(name: str, version: tuple[int, ...]) -> tuple[str, str]:
    """The container and the profile."""
    if name == "script":
        return ("model-json", "historic") if version < (1, 3) else ("torchscript", "torchscript")
    if name in ("checkpoint", "module"):
        return ("legacy", "legacy") if version < (1, 6) else ("checkpoint", "objects" if name == "module" else "core")
    return {
        "zip": ("checkpoint", "historic"),
        "sparse": ("checkpoint", "tensors"),
        "package": ("package", "package"),
        "pickle": ("pickle", "bundles"),
        "export": ("export", "bundles"),
        "distributed": ("distributed", "bundles"),
    }.get(name, ("legacy", "historic"))


def _draft(release: str, file: Json) -> Draft:
    what, rules, tags = KINDS[file["name"]]
    name = file["name"].removesuffix("-nested").removesuffix("-constant").removesuffix("-csr")
    folder = {path: bytes.fromhex(data) for path, data in file.get("files", {}).items()}
    container, profile = _place(name, tuple(map(int, release.split("."))))
    writer = f"torch {release}" + " on Python 2.7" * (release == "1.4.0")
    blanked = name == "module" and container == "legacy"
    return Draft(
        f"release/{release.replace('.', '-')}-{file['name']}",
        f"{what} from {writer}.",
        profile,
        "model-json.module model-json.tensors" if container == "model-json" else rules + " legacy.module-id" * blanked,
        folder or bytes.fromhex(file["hex"]),
        {"tensors": expectation(file["value"])["tensors"]},
        container,
        tags=f"{tags} old-release" + " python-2" * (release == "1.4.0"),
        root_key="model" if name in ("checkpoint", "zip", "pickle", "package") else None,
        suffix={"export": ".pt2", "pickle": ".pkl"}.get(name, ".pt"),
        resource="model/model.pkl" if name == "package" else None,
        writer=writer,
        synthesised="The source text and file name of the module's class were blanked." if blanked else None,
        read_by=writer,
        varies=True,
    )


def _model_json_edits(written: Draft) -> Iterator[Draft]:
    base = written.changed(
        "historic/model-json-rezipped",
        "An archive with model.json that another tool packed again.",
        written.rules,
        rezip(written.data),
        REZIPPED,
    )
    yield base
    text = unzip(base.data)["model.json"]
    defaults = ("offset", "0"), ("requiresGrad", False)  # Not an attribute's id, which torch insists on.
    terse = json.loads(text, object_pairs_hook=lambda pairs: dict(pair for pair in pairs if pair not in defaults))
    yield base.changed(
        "historic/model-json-defaults-left-out",
        "A tensor's offset is left out of model.json where it is zero, and requiresGrad where it is false.",
        written.rules,
        rezip(base.data, {"model.json": json.dumps(terse).encode()}),
        "model.json was changed.",
    )

    def with_field(value: Any, *path: Any) -> bytes:
        document = node = json.loads(text)
        for step in path[:-1]:
            node = node[step]
        node[path[-1]] = value
        return json.dumps(document).encode()

    for name, description, rule, changed in (
        ("cut", "model.json ends in the middle.", "model-json.document", text[:-30]),
        (
            "unknown-type",
            "A tensor's data type is STRING.",
            "model-json.document",
            with_field("STRING", "tensors", 0, "dataType"),
        ),
        (
            "size-not-a-number",
            "A tensor's size is 'two'.",
            "model-json.document",
            with_field(["two"], "tensors", 0, "dims"),
        ),
        (
            "no-such-tensor",
            "A parameter's tensor id is past the table.",
            "model-json.ids",
            with_field("99", "mainModule", "parameters", 0, "tensorId"),
        ),
        (
            "negative-id",
            "A parameter's tensor id is -1.",
            "model-json.ids",
            with_field("-1", "mainModule", "parameters", 0, "tensorId"),
        ),
        (
            "past-record",
            "A tensor's offset is past its record.",
            "tensor.bounds",
            with_field("50", "tensors", 0, "offset"),
        ),
    ):
        yield base.broken(
            f"historic/model-json-{name}",
            description,
            rule,
            rezip(base.data, {"model.json": changed}),
            "model.json was changed.",
        )

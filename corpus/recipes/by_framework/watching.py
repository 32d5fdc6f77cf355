"""Letting a framework save in its own way, and describing each value at the moment that it hands it to torch."""

import contextlib
import io
import json
import pickletools
import random
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch

from ptformat_conformance.drivers.python_worker.describe import describe
from ptformat_conformance.model.corpus import Json
from ptformat_conformance.model.expectations import expectation
from recipes.by_framework.cases import draft
from recipes.by_torch.saving import WRITER
from recipes.drafts import Draft
from recipes.edits import unzip

ELSEWHERE = "/project"
MOVED = f"The working folder was renamed to {ELSEWHERE} in the pickle."


def seeded(model: Any) -> Any:
    """Frameworks start biases at 0 and norms at 1, which would hide a mix-up of two tensors."""
    for tensor in model.state_dict().values():
        if tensor.is_floating_point():
            tensor.copy_(torch.rand(tensor.shape) + 0.125 if tensor.ndim < 2 else torch.randn(tensor.shape) / 4)
    return model


def stepped(optimizer: Any) -> Any:
    """After one step, so that it has state."""
    for group in optimizer.param_groups:
        for parameter in group["params"]:
            parameter.grad = torch.randn_like(parameter)
    optimizer.step()
    optimizer.zero_grad()
    return optimizer


def held(value: Any) -> Any:
    """In the canonical form."""
    with torch._C.DisableTorchFunctionSubclass():  # A ShardedTensor would not even say its layout.
        return describe(value)


@dataclass
class _Save:
    """Stands between torch's pickler and its zip writer."""

    archive: Any
    value: Any
    folder: str
    moved: bool = False

    def write_record(self, name: str, data: Any, size: int) -> None:
        if name == "data.pkl" and self.folder.encode() in data:
            data, self.moved = _moved(data, self.folder), True
            size = len(data)
        self.archive.write_record(name, data, size)


def _moved(pickle: bytes, folder: str) -> bytes:
    opcodes, pieces = list(pickletools.genops(pickle)), []
    ends = [position for _, _, position in opcodes[1:]] + [len(pickle)]
    for (opcode, argument, start), end in zip(opcodes, ends, strict=True):
        if opcode.name == "BINUNICODE":
            text = str(argument).replace(folder, ELSEWHERE).encode()
            pieces.append(b"X" + len(text).to_bytes(4, "little") + text)
        else:
            pieces.append(pickle[start:end])
    return b"".join(pieces)


class Watch:
    def __init__(self, packages: tuple[str, ...], folder: str) -> None:
        through = " and ".join(f"{package} {version(package)}" for package in packages)
        self.writer = f"{WRITER}, through {through}" if packages else WRITER
        self.folder = folder
        self.saves: list[_Save] = []

    def case(self, name: str, description: str, file: str | Path, *weights: str, **fields: Any) -> Draft:
        """A file that was saved under this watch. `weights` name the parts that are required; by default, all."""
        content = Path(file).read_bytes()
        save = self._save_of(content)
        notes = [fields.pop("synthesised", ""), MOVED * save.moved]
        value = json.loads(json.dumps(save.value).replace(self.folder, ELSEWHERE))  # A path can be part of a name.
        made = self.described(name, description, content, value, *weights, suffix=Path(file).suffix)
        return replace(made, synthesised=" ".join(filter(None, notes)) or None, **fields)

    def saved(self, name: str, description: str, value: Any, file: str, *weights: str, **fields: Any) -> Draft:
        """For a framework whose usual call is `torch.save` itself."""
        torch.save(value, file)
        return self.case(name, description, file, *weights, **fields)

    def described(self, name: str, description: str, content: Any, value: Any, *weights: str, **fields: Any) -> Draft:
        """`value` is in the canonical form."""
        for data in content.values() if isinstance(content, dict) else [content]:
            for path in (self.folder, sys.prefix, sys.base_prefix, str(Path(__file__).parents[3])):
                if path.encode() in data:
                    raise ValueError(f"{name} holds the local path {path}")
        return replace(draft(name, description, content, value, weights, self.writer), **fields)

    def _save_of(self, content: bytes) -> _Save:
        """Frameworks save to buffers and to temporary names, so a file is known by torch's hash of its records."""
        identifier = unzip(content)[".data/serialization_id"].decode()
        return next(save for save in reversed(self.saves) if save.archive.serialization_id() == identifier)


@contextlib.contextmanager
def watching(*packages: str, seed: int = 0) -> Iterator[Watch]:
    """An empty working folder, seeded generators, and a watch on `torch.save`. `packages` go into the provenance."""
    write = torch.serialization._save

    def watched(value: Any, archive: Any, *arguments: Any) -> None:
        watch.saves.append(_Save(archive, held(value), watch.folder))
        write(value, watch.saves[-1], *arguments)

    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)
    torch.set_num_threads(1)
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        contextlib.redirect_stdout(io.StringIO()),
        mock.patch("torch.serialization._save", watched),
    ):
        watch = Watch(packages, str(Path.cwd()))
        yield watch


def module_rows(state: dict[str, Any]) -> list[Json]:
    """The rows of a `state_dict()` whose tensors the file holds inside an object."""
    rows = expectation(describe(state))["tensors"]
    return [row | {"path": row["name"].split("."), "reach": "everything"} for row in rows]

"""The loader and its adapter. `--impl=mutants.loader` has no bug; `--impl=mutants.loader:IDENTIFIER` has one.

It borrows the reference's inert value types, and its listing and canonical form, and none of its parsing.
"""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ptformat
from mutants import distributed, export, model_json, nemo, package, shards, switches, tar, torchscript
from mutants.archive import Archive
from mutants.checkpoints import checkpoint, saved
from mutants.names import named_tensors
from mutants.switches import bug, require

PTFORMAT_DECLARATION = {"name": "mutants", "version": "1", "level": "values", "conversions": []}


def load(path: str | Path, resource: str | None = None) -> Any:
    path = Path(path)
    if path.is_dir():
        path /= ".metadata" if (path / ".metadata").exists() else "pytorch_model.bin.index.json"
    data, beside = path.read_bytes(), shards.files_in(path.parent)
    if data.startswith(b"PK\3\4"):
        require(path.suffix in (".pt", ".pth") or not bug("lookup: goes by the file's extension"), "extension")
        return zipped(Archive(data), resource)
    if data.startswith(b"\x1f\x8b\x08"):
        data = nemo.gunzip(data)
    if data[257:263] in (b"ustar\0", b"ustar ") and data[0] != 0x80:
        members = tar.members_of(data)
        if "storages" not in members:
            return nemo.read(members, resource)
        require(resource is None, "no such resource")
        return tar.read(members)
    if data.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"{"):
        return shards.read(data, beside, resource)
    require(resource is None, "no such resource")
    return distributed.read(data, beside) if b"torch.distributed.checkpoint.metadata" in data[:64] else saved(data)


def zipped(archive: Archive, resource: str | None) -> Any:
    records = archive.records()
    if ".data/extern_modules" in records and not (
        {"data.pkl", "constants.pkl"} & set(records) and bug("package: a resource can pass for a checkpoint's pickle")
    ):
        return package.read(archive, resource)
    if "constants.pkl" in records:
        return torchscript.read(archive, resource or "data.pkl")
    if "data.pkl" not in records and "model.json" in records:
        return model_json.read(archive, resource)
    if "data.pkl" not in records and {"archive_format", "serialized_state_dict.pt"} & set(records):
        return export.read(archive, resource)
    require(resource is None, "no such resource")
    return checkpoint(archive)


def switched(path: str | Path, resource: str | None = None) -> Any:
    """For the campaign, which keeps one worker and writes each bug's name in a file."""
    switches.active = Path(os.environ[switches.FILE_VARIABLE]).read_text()
    return load(path, resource)


def __getattr__(identifier: str) -> Callable[..., Any]:
    if identifier not in switches.all_bugs():
        raise AttributeError(identifier)
    switches.active = switches.all_bugs()[identifier]
    return load


def ptformat_answer(value: Any, level: str) -> Any:
    if level == "values":
        return ptformat.canonical(value)
    return [
        {"name": name, "dtype": tensor.dtype, "shape": list(tensor.shape), "data": content(tensor)}
        for name, tensor in named_tensors(value)
    ]


def content(tensor: ptformat.Tensor) -> str | None:
    return tensor.tobytes().hex() if tensor.has_content else None

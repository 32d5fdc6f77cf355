"""The `scale` profile. Its files are too large to ship, so each is made on first use, and removed at exit.

The large ones are zeros with a mark here and there, and are written with holes: they take little room on a disk
that can have holes, and their full size on one that cannot.
"""

import atexit
import hashlib
import io
import shutil
import struct
import tempfile
import zipfile
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import IO, Any

from ptformat_conformance.drivers.temporary import writing_temporary_files
from ptformat_conformance.generator.containers.checkpoint import checkpoint
from ptformat_conformance.generator.containers.legacy import legacy
from ptformat_conformance.generator.containers.package import RESOURCES
from ptformat_conformance.generator.encoding import USUAL, Encoding
from ptformat_conformance.generator.model import Call, Persistent, Tensor, tensor
from ptformat_conformance.generator.pickler import pickle_bytes
from ptformat_conformance.generator.reductions import rebuild, storage_class
from ptformat_conformance.generator.tables import sizes
from ptformat_conformance.generator.tables.rows import file_of
from ptformat_conformance.model.containers import CONTAINERS
from ptformat_conformance.model.corpus import Case, Corpus, Json
from ptformat_conformance.model.dtypes import DTYPES
from ptformat_conformance.model.expectations import row
from ptformat_inspector.encoders.zip_builder import Member, extra_field

GIB = 1 << 30
ZEROS = bytes(1 << 24)
CONTROL = tensor((2, 3), first=71)

Maker = Callable[[Path], list[Json]]
"""Writes a file, and returns the rows of its expectation."""


@dataclass(frozen=True)
class LargeStorage:
    """Zeros, but for the first and the last 8 bytes of every 256 MiB, and the last 8 of all."""

    key: str
    dtype: str
    nbytes: int

    @property
    def count(self) -> int:
        return self.nbytes // DTYPES[self.dtype].size

    @cached_property
    def marks(self) -> dict[int, bytes]:
        edges = range(0, self.nbytes, GIB // 4)
        places = {*edges, *(edge - 8 for edge in edges[1:]), self.nbytes - 8}
        return {at: hashlib.sha256(f"{self.key} {at}".encode()).digest()[:8] for at in places}

    def pieces(self) -> Iterator[bytes]:
        for start in range(0, self.nbytes, len(ZEROS)):
            piece = ZEROS[: self.nbytes - start]
            for at, mark in self.marks.items():
                if start <= at < start + len(piece):
                    piece = piece[: at - start] + mark + piece[at - start + 8 :]
            yield piece

    @writing_temporary_files()
    def as_file(self) -> tuple[Path, str]:
        """A file with just these bytes, and their SHA-256."""
        path, digest = _folder() / "storage", hashlib.sha256()
        with path.open("wb") as file:
            for piece in self.pieces():
                _WithHoles(file).write(piece)
                digest.update(piece)
        return path, digest.hexdigest()

    def vector(self, offset: int, length: int, stride: int = 1, *sixth: None) -> Call:
        identifier = Persistent(("storage", storage_class(self.dtype), self.key, "cpu", self.count, *sixth))
        return rebuild("tensor_v2", identifier, offset, (length,), (stride,), False, OrderedDict())


class _WithHoles(io.RawIOBase):
    """It says that it cannot seek, so that `zipfile` writes descriptors as torch does."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file

    def write(self, data: Any) -> int:
        if len(data) < len(ZEROS):
            return self.file.write(data)
        head = bytes(data).rstrip(b"\0") if data != ZEROS else b""
        zeros = len(head) - len(head.lstrip(b"\0"))
        self.file.seek(zeros, io.SEEK_CUR)
        self.file.write(head[zeros:])
        self.file.seek(len(data) - len(head), io.SEEK_CUR)
        return len(data)


def _row(name: str, dtype: str, shape: Iterable[int], **content: str) -> Json:
    return row((name,), {"kind": "dense", "dtype": dtype, "shape": list(shape)}, "root") | content


def _small_rows(value: dict[str, Tensor]) -> list[Json]:
    return [_row(name, item.dtype, item.shape, data=item.storage.data.hex()) for name, item in value.items()]


def _write_archive(path: Path, value: dict[str, Any], large: list[LargeStorage]) -> list[Json]:
    """The control tensor's record comes after the large ones. Returns its row."""
    small = [(member.name, [member.data]) for member in checkpoint(value | {"control": CONTROL}).members]
    records = [*small[:1], *((f"archive/data/{storage.key}", storage.pieces()) for storage in large), *small[1:]]
    wide = {f"archive/data/{storage.key}" for storage in large if storage.nbytes > zipfile.ZIP64_LIMIT}
    with path.open("wb") as file, zipfile.ZipFile(_WithHoles(file), "w") as archive:
        for name, pieces in records:
            if name.endswith(".format_version"):
                continue  # It would promise torch's own order and offsets.
            entry, header = zipfile.ZipInfo(name), 30 + len(name) + 4 + (20 if name in wide else 0)
            entry.extra = extra_field(0x4246, b"Z" * (-(file.tell() + header) % 64))
            with archive.open(entry, "w", force_zip64=name in wide) as record:
                record.writelines(pieces)
    return _small_rows({"control": CONTROL})


def _record_over_4_gib(path: Path) -> list[Json]:
    # int64, because no dtype is wider: a hash cannot be compared with that of widened elements.
    storage, digest = LargeStorage("1", "int64", 4 * GIB + 4096), hashlib.sha256()
    for piece in storage.pieces():
        digest.update(piece)
    control = _write_archive(path, {"large": storage.vector(0, storage.count)}, [storage])
    return [_row("large", "int64", [storage.count], sha256=digest.hexdigest()), *control]


def _offset_over_32_bits(path: Path) -> list[Json]:
    storage, far = LargeStorage("1", "uint8", 4 * GIB + 4096), 4 * GIB
    value = {"offset": storage.vector(far, 8), "stride": storage.vector(1, 2, far + 1)}
    return [
        _row("offset", "uint8", [8], data=storage.marks[far].hex()),
        _row("stride", "uint8", [2], data=bytes([storage.marks[0][1], storage.marks[far][2]]).hex()),
        *_write_archive(path, value, [storage]),
    ]


def _file_over_4_gib(path: Path) -> list[Json]:
    storages = [LargeStorage(str(number), "int32", GIB + 64) for number in range(1, 6)]
    value = {f"end{storage.key}": storage.vector(storage.count - 2, 2) for storage in storages}
    rows = [_row(f"end{s.key}", "int32", [2], data=s.marks[s.nbytes - 8].hex()) for s in storages]
    return [*rows, *_write_archive(path, value, storages)]


def _legacy_over_4_gib(path: Path) -> list[Json]:
    storage = LargeStorage("1", "int32", 4 * GIB + 4096)
    control = replace(CONTROL, storage=replace(CONTROL.storage, key="2"))
    parts = legacy({"end": storage.vector(storage.count - 2, 2, 1, None), "control": control})
    ((count, data),) = parts.storages
    with path.open("wb") as file:
        file.write(replace(parts, keys=pickle_bytes(["1", "2"]), storages=[(storage.count, b"")]).tobytes())
        _WithHoles(file).writelines(storage.pieces())
        file.write(struct.pack("<q", count) + data)
    return [_row("end", "int32", [2], data=storage.marks[storage.nbytes - 8].hex()), *_small_rows({"control": control})]


def _members_over_65535(path: Path) -> list[Json]:
    value = {"weight": tensor(), "control": CONTROL}
    archive = checkpoint(value)
    archive.members[1:1] = [Member(f"archive/extra/{number}", b"", alignment=None) for number in range(70_000)]
    path.write_bytes(archive.tobytes())
    return _small_rows(value)


def _many_tensors(path: Path) -> list[Json]:
    value = OrderedDict((f"layers.{number}.weight", tensor((2,), first=2 * number)) for number in range(50_000))
    path.write_bytes(checkpoint(value).tobytes())
    return _small_rows(value)


RECIPES: dict[str, tuple[str, str, Maker]] = {
    "50000-tensors": ("A state dict of 50,000 tensors, each with a storage.", "pickle.memo zip.lookup", _many_tensors),
    "70000-members": ("The storages come after 70,000 other members.", "zip.zip64", _members_over_65535),
    "file-over-4-gib": ("Five storages of 1 GiB, each with a tensor at its end.", "zip.zip64", _file_over_4_gib),
    "legacy-over-4-gib": ("A legacy file with a storage of over 4 GiB.", "legacy.layout", _legacy_over_4_gib),
    "offset-over-32-bits": ("An offset and a stride above 2**32.", "tensor.offset zip.zip64", _offset_over_32_bits),
    "tensor-over-4-gib": ("One tensor of over 4 GiB, judged by its hash.", "zip.zip64", _record_over_4_gib),
}


LARGE_ROWS = {one.name: one for one in sizes.ROWS}


def _folder() -> Path:
    folder = tempfile.mkdtemp(prefix="ptformat-scale-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


@cache
@writing_temporary_files()
def _made(name: str) -> tuple[Path, Json]:
    folder = _folder()
    if large := LARGE_ROWS.get(name):
        file = file_of(large, Encoding(large.containers[0]), tensor())
        return Path(folder, file.write(folder, name).relative_to(folder).parts[0]), file.expect or {}
    path = Path(folder, f"{name}.pt")
    return path, {"tensors": RECIPES[name][2](path)}


class MadeCase(Case):
    @property
    def path(self) -> Path:
        return _made(self.id.partition("/")[2])[0]

    @property
    def expect(self) -> Json:
        return _made(self.id.partition("/")[2])[1]


def _case(name: str, description: str, rules: str, container: str, since: int) -> Case:
    resource = RESOURCES[USUAL] if container == "package" else None
    place = {"path": name + CONTAINERS[container].suffix, "entry": CONTAINERS[container].entry, "resource": resource}
    data = {
        "format": 1,
        "id": f"scale/{name}",
        "description": description,
        "profile": "scale",
        "verdict": "load",
        "rules": rules.split(),
        "tags": [],
        "since": since,
        "container": container,
        "input": {key: part for key, part in place.items() if part is not None},
        "provenance": {"recipe": __name__, "synthesised": "The generator wrote this file for this run."},
    }
    return MadeCase(data, Path())


def extended(corpus: Corpus) -> Corpus:
    """`corpus`, and the scale cases."""
    huge = (
        _case(name, *recipe[:2], "legacy" if name.startswith("legacy") else "checkpoint", 1)
        for name, recipe in RECIPES.items()
    )
    large = (_case(name, one.description, one.rule, one.containers[0], 2) for name, one in LARGE_ROWS.items())
    return corpus.with_cases([case for case in (*huge, *large) if case.data["since"] <= corpus.version])

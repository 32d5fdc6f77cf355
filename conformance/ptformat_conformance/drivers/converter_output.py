"""The tensors in what a converter wrote: safetensors or .npz, told apart by content."""

import hashlib
import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors

from ptformat_conformance.model.corpus import Json
from ptformat_conformance.model.dtypes import DTYPES

LARGEST_NPZ = 1 << 33
SAFETENSORS_DTYPES = {dtype.safetensors: name for name, dtype in DTYPES.items()}

Stored = tuple[Json, Any]
"""A tensor's name, dtype and shape; and its content, as a flat array of bytes."""


class Unreadable(Exception):
    pass


def read_output(files: list[Path], hash_above: int) -> list[Json]:
    """Read every .safetensors and .npz file, since a converter may write shards. Other files are passed over."""
    tensors = []
    for path in files:
        if path.suffix in (".safetensors", ".npz"):
            with path.open("rb") as file:
                is_zip = file.read(4) in (b"PK\x03\x04", b"PK\x05\x06")
            for fields, content in _read_npz(path) if is_zip else _read_safetensors(path):
                is_large = content.size > hash_above
                data = (
                    {"sha256": hashlib.sha256(content).hexdigest()} if is_large else {"data": content.tobytes().hex()}
                )
                tensors.append(fields | data)
    return tensors


def _read_safetensors(path: Path) -> Iterator[Stored]:
    try:
        # The library checks the file. It cannot give the bytes of a dtype that NumPy lacks, short of copying all.
        with safetensors.safe_open(path, "numpy") as checked:
            names = checked.keys()
    except safetensors.SafetensorError as error:
        raise Unreadable(f"its output is neither safetensors nor .npz: {error}") from None
    with path.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        start = file.tell()
    for name in names:
        dtype, shape, (first, last) = (header[name][key] for key in ("dtype", "shape", "data_offsets"))
        if dtype == "F4" and shape:  # safetensors counts the numbers, and torch their pairs.
            shape[-1] //= 2
        content = np.memmap(path, np.uint8, "r", start + first, last - first) if last > first else np.empty(0, np.uint8)
        yield {"name": name, "dtype": SAFETENSORS_DTYPES.get(dtype, dtype), "shape": shape}, content


def _read_npz(path: Path) -> Iterator[Stored]:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
            if sum(member.file_size for member in archive.zip.infolist()) > LARGEST_NPZ:
                raise Unreadable(f"its output expands to more than {LARGEST_NPZ >> 30} GiB")
            yield from filter(None, (_read_array(archive, name) for name in archive.files))
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, MemoryError, NotImplementedError) as error:
        raise Unreadable(f"its output is not a valid .npz file: {error}") from None


def _read_array(archive: Mapping[str, Any], name: str) -> Stored | None:
    """Return None for an array of text or of objects, which is no tensor and is never unpickled."""
    try:
        array = archive[name]
    except ValueError as error:
        if "allow_pickle" in str(error):
            return None
        raise
    if not isinstance(array, np.ndarray):
        raise ValueError(f"{name!r} is not an array")
    if array.dtype.kind not in "biufc":
        return None
    content = np.ascontiguousarray(array, array.dtype.newbyteorder("<")).reshape(-1).view(np.uint8)
    return {"name": name, "dtype": array.dtype.name, "shape": list(array.shape)}, content

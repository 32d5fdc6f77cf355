"""The tensors in what a converter wrote: safetensors or .npz, told apart by content."""

import hashlib
import json
import zipfile
import zlib
from collections.abc import Iterator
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
    """Every file counts, since a converter may write shards. Others, such as a config.json, are passed over."""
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
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > LARGEST_NPZ:
                raise Unreadable(f"its output expands to more than {LARGEST_NPZ >> 30} GiB")
            yield from filter(None, (_read_array(archive, member) for member in archive.infolist()))
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, MemoryError, NotImplementedError) as error:
        raise Unreadable(f"its output is not a valid .npz file: {error}") from None


def _read_array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Stored | None:
    """None for an array of text or of objects, which is no tensor and is never unpickled."""
    with archive.open(member) as file:
        major, _ = np.lib.format.read_magic(file)
        read_header = np.lib.format.read_array_header_1_0 if major == 1 else np.lib.format.read_array_header_2_0
        shape, _, dtype = read_header(file)
        if dtype.kind not in "biufc":
            return None
        file.seek(0)
        array = np.lib.format.read_array(file, allow_pickle=False)
    content = np.ascontiguousarray(array, dtype.newbyteorder("<")).reshape(-1).view(np.uint8)
    return {"name": member.filename.removesuffix(".npy"), "dtype": dtype.name, "shape": list(shape)}, content

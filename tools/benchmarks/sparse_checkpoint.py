"""A sound checkpoint of any size that takes next to no room on the disk, since its zeros are holes."""

import io
import os
import zipfile
from pathlib import Path
from typing import Any

from ptformat_inspector.encoders.assembler import assemble


class _Holes(io.FileIO):
    def __init__(self, path: Path, size: int) -> None:
        super().__init__(path, "w")
        self.zeros = bytes(size)

    def write(self, data: Any) -> int:
        if data is not self.zeros:
            return super().write(data)
        self.seek(len(data), os.SEEK_CUR)
        return len(data)


def _tensor(key: int, size: int) -> bytes:
    return assemble(
        ("BINUNICODE", f"layers.{key}.weight"),
        b"ctorch._utils\n_rebuild_tensor_v2\n",
        *("MARK", "MARK", ("BINUNICODE", "storage"), b"ctorch\nByteStorage\n", ("BINUNICODE", str(key))),
        *(("BINUNICODE", "cpu"), ("BININT", size), "TUPLE", "BINPERSID"),
        *(("BININT", 0), ("BININT", size), "TUPLE1", ("BININT", 1), "TUPLE1", "NEWFALSE"),
        *(b"ccollections\nOrderedDict\n", "EMPTY_TUPLE", "REDUCE", "TUPLE", "REDUCE", "SETITEM"),
    )


def write_sparse(path: Path, tensors: int, size: int) -> Path:
    """`size` is that of each tensor, in bytes."""
    pickle = assemble(("PROTO", 2), "EMPTY_DICT", *(_tensor(key, size) for key in range(tensors)), "STOP")
    with _Holes(path, size) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr("archive/data.pkl", pickle)
        archive.writestr("archive/byteorder", "little")
        for key in range(tensors):
            archive.writestr(f"archive/data/{key}", file.zeros)
        archive.writestr("archive/version", "3\n")
    return path

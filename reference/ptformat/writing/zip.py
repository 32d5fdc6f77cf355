"""Writing the zip profile: stored records, aligned for mapping, in one pass and with no clock."""

import struct
import zlib
from collections.abc import Iterable
from typing import BinaryIO

from ptformat.containers import zip as layout
from ptformat.containers.archive import STORED
from ptformat.writing.streams import write_all

ALIGNMENT = 64
FLAGS = 0x0808  # UTF-8 names; the CRC and sizes follow the data.
FIRST_DOS_DATE = 0x21
ZIP64_VERSION = 45

Chunks = Iterable[bytes | memoryview]


class ZipOutput:
    def __init__(self, file: BinaryIO, folder: str = "archive") -> None:
        self.file, self.folder = file, folder
        self.position = 0
        self.entries: dict[bytes, bytes] = {}

    def _write(self, data: bytes | memoryview) -> None:
        write_all(self.file, data)
        self.position += len(data)

    def add(self, name: str, size: int, chunks: Chunks) -> None:
        full_name, header_offset = f"{self.folder}/{name}".encode(), self.position
        if {"", ".", ".."} & set(name.split("/")) or "\\" in name or "\0" in name or len(full_name) > 0xFFFF:
            raise ValueError(f"{name!r} cannot be the name of a record")
        if full_name.lower() in self.entries:
            raise ValueError(f"there is a record named {name!r} already, and readers ignore case")
        wide = size >= layout.NEEDS_ZIP64
        extra = _zip64_extra([0, 0] if wide else [])
        padding = -(header_offset + layout.LOCAL.size + len(full_name) + len(extra) + layout.EXTRA.size) % ALIGNMENT
        extra += b"FB" + struct.pack("<H", padding) + b"Z" * padding
        sizes = [layout.NEEDS_ZIP64 if wide else 0] * 2
        self._write(layout.LOCAL_SIGNATURE + _common(wide, 0, sizes, full_name, extra) + full_name + extra)
        start, crc = self.position, 0
        for chunk in chunks:
            crc = self.write_summed(chunk, crc)
        if self.position - start != size:
            raise ValueError(f"record {name!r} was to have {size} bytes, but has {self.position - start}")
        self._write(struct.pack("<4sIQQ" if wide else "<4sIII", b"PK\7\x08", crc, size, size))
        self.entries[full_name.lower()] = _central_entry(full_name, crc, size, header_offset)

    def write_summed(self, chunk: bytes | memoryview, crc: int) -> int:
        self._write(chunk)
        return zlib.crc32(chunk, crc)

    def finish(self) -> None:
        """As torch does, always write the zip64 end record."""
        count, offset = len(self.entries), self.position
        self._write(b"".join(self.entries.values()))
        size, end64 = self.position - offset, self.position
        versions = ZIP64_VERSION, ZIP64_VERSION
        self._write(struct.pack("<4sQHH8xQQQQ", layout.END64_SIGNATURE, 44, *versions, count, count, size, offset))
        self._write(struct.pack("<4sIQI", layout.LOCATOR_SIGNATURE, 0, end64, 1))
        count, size, offset = min(count, 0xFFFF), min(size, layout.NEEDS_ZIP64), min(offset, layout.NEEDS_ZIP64)
        self._write(struct.pack("<4s4xHHIIH", layout.END_SIGNATURE, count, count, size, offset, 0))


def _common(wide: bool, crc: int, sizes: list[int], name: bytes, extra: bytes) -> bytes:
    """The fields that a local header and a central entry share."""
    version = ZIP64_VERSION if wide else 20
    return struct.pack("<HHHHHIIIHH", version, FLAGS, STORED, 0, FIRST_DOS_DATE, crc, *sizes, len(name), len(extra))


def _zip64_extra(values: list[int]) -> bytes:
    return struct.pack(f"<HH{len(values)}Q", 1, 8 * len(values), *values) if values else b""


def _central_entry(name: bytes, crc: int, size: int, header_offset: int) -> bytes:
    fields = [size, size, header_offset]
    extra = _zip64_extra([field for field in fields if field >= layout.NEEDS_ZIP64])
    *sizes, offset = (min(field, layout.NEEDS_ZIP64) for field in fields)
    head = layout.CENTRAL_SIGNATURE + struct.pack("<H", ZIP64_VERSION) + _common(bool(extra), crc, sizes, name, extra)
    return head + struct.pack("<10xI", offset) + name + extra

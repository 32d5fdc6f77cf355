"""Zip archives, field by field. The defaults lay an archive out as torch's writer does.

`local`, `central`, `end`, `end64` and `locator` replace single fields of a header, by their names in
`spec/data/layouts.json`, and nothing else is adjusted to fit. That is how an archive is made to lie.
"""

import struct
import zlib
from dataclasses import dataclass, field
from typing import Any

from ptformat_inspector.layouts import pack, signature

Fields = dict[str, Any]

STORED, DEFLATED = 0, 8
UTF8_FLAG, DESCRIPTOR_FLAG = 0x800, 0x8
SATURATED = 0xFFFFFFFF
_SIGNED = signature("zip-descriptor")
DESCRIPTORS = {"signed": (_SIGNED, "<III"), "unsigned": (b"", "<III"), "wide": (_SIGNED, "<IQQ")}


def extra_field(identifier: int, data: bytes) -> bytes:
    return pack("zip-extra", {"id": identifier, "length": len(data)}) + data


def deflate(data: bytes, level: int = 6) -> bytes:
    return zlib.compress(data, level, wbits=-15)


@dataclass(eq=False)
class Member:
    name: str
    data: bytes
    method: int = STORED
    packed: bytes | None = None
    """What lies in the file, if not `data` under `method`."""
    crc: int | None = None
    descriptor: str | None = "signed"
    """One of DESCRIPTORS. With None, and for an empty member, the local header has the CRC and the sizes."""
    alignment: int | None = 64
    zip64: tuple[str, ...] = ()
    """Which of size, stored_size and offset go into a zip64 extra field."""
    local_name: str | None = None
    local_extra: bytes = b""
    central_extra: bytes = b""
    comment: bytes = b""
    gap: bytes = b""
    """Bytes before the local header."""
    local: Fields = field(default_factory=dict)
    central: Fields = field(default_factory=dict)

    def written(self, position: int) -> tuple[bytes, bytes]:
        """The member as it lies at `position`, and its entry in the central directory."""
        packed = self.packed
        if packed is None:
            packed = deflate(self.data) if self.method == DEFLATED else self.data
        crc = zlib.crc32(self.data) if self.crc is None else self.crc
        descriptor = self.descriptor if packed else None
        flags = UTF8_FLAG | DESCRIPTOR_FLAG if descriptor else UTF8_FLAG
        common = {"version_needed": 20 if self.method == DEFLATED else 0, "flags": flags, "method": self.method}
        facts = {"crc": crc, "size": len(self.data), "stored_size": len(packed)}
        offset = position + len(self.gap)
        body = self.gap + self._local(common | ({} if descriptor else facts), offset) + packed
        if descriptor:
            start, layout = DESCRIPTORS[descriptor]
            body += start + struct.pack(layout, crc, len(packed), len(self.data))
        return body, self._central(common | facts | {"offset": offset})

    def _local(self, fields: Fields, offset: int) -> bytes:
        name, extra = _name(self.name if self.local_name is None else self.local_name), self.local_extra
        if self.descriptor == "wide":  # Only this field tells a streaming reader that the descriptor is wide.
            extra = extra_field(1, bytes(16)) + extra
        if self.alignment:
            extra += extra_field(0x4246, b"Z" * (-(offset + 30 + len(name) + len(extra) + 4) % self.alignment))
        lengths = {"name_length": len(name), "extra_length": len(extra)}
        return pack("zip-local", fields | lengths | self.local) + name + extra

    def _central(self, fields: Fields) -> bytes:
        name, extra = _name(self.name), self.central_extra
        if wide := [key for key in ("size", "stored_size", "offset") if key in self.zip64]:
            extra += extra_field(1, b"".join(struct.pack("<Q", self.central.get(key, fields[key])) for key in wide))
        lengths = {"name_length": len(name), "extra_length": len(extra), "comment_length": len(self.comment)}
        fields = fields | lengths | self.central | dict.fromkeys(wide, SATURATED)
        return pack("zip-entry", fields) + name + extra + self.comment


def _name(name: str) -> bytes:
    return name.encode("utf-8", "surrogateescape")


@dataclass
class Archive:
    members: list[Member]
    directory: list[Member] | None = None
    """The members that the central directory lists, in its order, if that is not `members`."""
    zip64: bool = True
    """Whether the zip64 end record and its locator are written."""
    comment: bytes = b""
    trailing: bytes = b""
    end: Fields = field(default_factory=dict)
    end64: Fields = field(default_factory=dict)
    locator: Fields = field(default_factory=dict)

    def __getitem__(self, record: str) -> Member:
        """The member with this name below the archive's folder."""
        for member in self.members:
            if member.name.partition("/")[2].lower() == record.lower():
                return member
        raise KeyError(record)

    def remove(self, record: str) -> None:
        member = self[record]
        self.members.remove(member)
        if self.directory:
            self.directory.remove(member)

    def tobytes(self) -> bytes:
        out, entries = bytearray(), {}
        for member in self.members:
            body, entries[member] = member.written(len(out))
            out += body
        listed = self.members if self.directory is None else self.directory
        directory = b"".join(entries[member] for member in listed)
        facts = {"count_here": len(listed), "count": len(listed), "size": len(directory), "offset": len(out)}
        out += directory
        if self.zip64:
            locator = pack("zip64-locator", {"offset": len(out), "disks": 1} | self.locator)
            start = {"length": 44, "version_made_by": 0x31E, "version_needed": 45}
            out += pack("zip64-end", start | facts | self.end64) + locator
        facts |= dict.fromkeys(("count_here", "count"), min(len(listed), 0xFFFF))
        out += pack("zip-end", {"comment_length": len(self.comment)} | facts | self.end)
        return bytes(out) + self.comment + self.trailing

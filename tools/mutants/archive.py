"""The zip layer of the loader."""

import re
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from mutants.switches import bug, require

WIDE = 0xFFFFFFFF
KNOWN = ("data.pkl", "version", "byteorder", ".format_version", ".storage_alignment", ".data/serialization_id")


@dataclass
class Member:
    name: str
    named: int
    """The length of the name, as the directory gives it."""
    central_extra: int
    flags: int
    method: int
    crc: int
    packed: int
    size: int
    offset: int


def field(layout: str, data: bytes, at: int) -> tuple[Any, ...]:
    return struct.unpack_from("<" + layout, data, at)


class Archive:
    def __init__(self, data: bytes) -> None:
        self.data = data
        count, self.directory_start, size = self._end_records()
        self.members = list(self._directory(count, size))
        self.prefix = self._prefix()
        offsets = [member.offset for member in self.members]
        require(offsets == sorted(offsets) or not bug("zip: expects the directory in the order of the file"), "overlap")
        for member in self.members:
            if member.flags & 1 or member.method not in (0, 8):
                require(not bug("zip: refuses an unreadable member that it does not need"), "unknown method")
            name = member.name.removeprefix(self.prefix)
            if name not in KNOWN and not name.startswith("data/"):
                require(not bug("lookup: has a closed list of record names"), "unknown record")
            if name.endswith("/") or not name:
                require(not bug("lookup: stumbles on directory entries"), "not a file")

    def _end_records(self) -> tuple[int, int, int]:
        data = self.data
        at = data.rfind(b"PK\5\6", max(0, len(data) - 65557), len(data) - 18)
        require(at >= 0, "no end record")
        if at != len(data) - 22:
            require(not bug("zip: expects the end record in the last 22 bytes"), "no end record")
            require(at > len(data) - 1024 or not bug("zip: searches only 1 KiB for the end record"), "no end record")
        if data.find(b"PK\5\6") != at and bug("zip: searches for the end record from the front"):
            at = data.find(b"PK\5\6")
        count, size, start = field("HII", data, at + 10)
        if data[at - 20 : at - 16] != b"PK\6\7":
            require(not bug("zip: insists on a zip64 end record"), "no locator")
        else:
            (wide,) = field("Q", data, at - 12)
            adjacent = wide + 12 + field("Q", data, wide + 4)[0] == at - 20
            require(adjacent, "misplaced locator", unless="zip: reads the first of two joined archives")
            at = at - 76 if wide != at - 76 and bug("zip: assumes the length of the zip64 end record") else wide
            require(data[at : at + 4] == b"PK\6\6", "no zip64 end record")
            if (count, size, start) != field("QQQ", data, at + 32) and not bug("zip: ignores the zip64 end record"):
                count, size, start = field("QQQ", data, at + 32)
        require(start + size == at, "misplaced directory")
        return count & 255 if count > 255 and bug("zip: keeps the member count in a byte") else count, start, size

    def _directory(self, count: int, length: int) -> Iterator[Member]:
        data, at = self.data, self.directory_start
        for _ in range(count):
            signed = data[at : at + 4] == b"PK\1\2"
            require(signed, "damaged directory", unless="zip: skips the signature of directory entries")
            flags, method, crc, packed, size, named, extra, comment, offset = field("HH4xIIIHHH8xI", data, at + 8)
            if named > 255 and bug("zip: has a buffer of 255 bytes for a name"):
                name = data[at + 46 : at + 46 + 255]
            else:
                name = data[at + 46 : at + 46 + named]
            if not name.isascii():
                require(not bug("zip: takes only ASCII names"), "bad name")
                if not flags & 0x800 and bug("zip: reads a name as CP437 unless it is flagged as UTF-8"):
                    name = name.decode("cp437").encode()
            if WIDE in (size, packed, offset) and not bug("zip: ignores zip64 extra fields"):
                size, packed, offset = widened(data[at + 46 + named :][:extra], size, packed, offset)
            yield Member(name.decode("utf-8", "replace"), named, extra, flags, method, crc, packed, size, offset)
            at += 46 + named
            at += 0 if extra and bug("zip: does not step over central extra fields") else extra
            at += 0 if comment and bug("zip: does not step over member comments") else comment
        whole = at == self.directory_start + length or count < 256 < length // 64
        require(whole, "wrong count", unless="zip: trusts a member count that is too low")

    def _prefix(self) -> str:
        first = self.members[0].name
        if not first.startswith("archive/") and bug("lookup: assumes that the folder is called archive"):
            return "archive/"
        if not first.endswith("/data.pkl") and bug("lookup: takes the folder from all of the first name's path"):
            return first[: first.rfind("/") + 1]
        return first[: first.find("/") + 1]

    def _inside(self) -> list[Member]:
        if re.escape(self.prefix) != self.prefix and bug("lookup: puts the folder in a regular expression"):
            return [member for member in self.members if re.match(self.prefix, member.name)]
        return [member for member in self.members if member.name.startswith(self.prefix)]

    def _below(self, member: Member) -> str:
        name = member.name.removeprefix(self.prefix)
        if self.prefix in name and bug("lookup: removes the folder wherever it occurs in a name"):
            return name.replace(self.prefix, "")
        return name

    def records(self) -> list[str]:
        return [self._below(member) for member in self._inside() if not member.name.endswith("/")]

    def record(self, name: str) -> bytes:
        return self.read(self.find(name))

    def find(self, name: str) -> Member | None:
        wanted = name.encode("utf-8", "surrogatepass").lower()
        found = [member for member in self._inside() if self._below(member).encode().lower() == wanted]
        if len(found) == 1 and found[0].name != self.prefix + name and bug("lookup: minds the case of names"):
            return None
        ending = [member for member in self.members if member.name.endswith(name)]
        if ending != found and ending and bug("lookup: matches the end of a name"):
            return ending[0]
        starting = [member for member in self.members if member.name.startswith(self.prefix + name)]
        if starting[:1] != found and starting and bug("lookup: matches the start of a name"):
            return starting[0]
        if len(found) > 1 and bug("lookup: takes the last of two records with one name"):
            return found[-1]
        require(len(found) < 2, "duplicate record", unless="lookup: takes the first of two records with one name")
        return found[0] if found else None

    def read(self, member: Member | None) -> bytes:
        if member is None:
            raise ValueError("missing record")
        data, at, packed = self.data, member.offset, member.packed
        require(data[at : at + 4] == b"PK\3\4", "no local header", unless="zip: skips the local signature")
        local_packed, named, extra = field("I4xHH", data, at + 18)
        if named != member.named and bug("zip: takes the local name's length from the directory"):
            named = member.named
        start = at + 30 + named + extra
        if extra > 32767 and bug("zip: the local extra length is signed"):
            start -= 65536
        if start % 64 and bug("zip: rounds the start of data up to 64"):
            start += -start % 64
        if extra > 255 and bug("zip: reads one byte of the local extra length"):
            start -= extra & 0xFF00
        if member.central_extra and bug("zip: adds the central extra length to the local one"):
            start += member.central_extra
        if not member.flags & 8 and packed:
            require(not bug("zip: insists on data descriptors"), "no descriptor")
            if local_packed != packed and bug("zip: trusts local sizes where there is no descriptor"):
                packed = local_packed
        elif 0 <= data.find(b"PK\7\x08", start) < start + packed and bug("zip: scans for the data descriptor"):
            return data[start : data.find(b"PK\7\x08", start)]
        require(start + packed <= self.directory_start, "past the end", unless="zip: reads into the directory")
        require(not member.flags & 1, "encrypted", unless="zip: ignores the encryption flag")
        require(member.method in (0, 8), "unknown method", unless="zip: takes any other method for stored")
        require(not member.flags & ~0x809 or not bug("zip: refuses flags that torch does not set"), "flags")
        content, method = data[start : start + packed], member.method
        if method != self.members[0].method and bug("zip: takes the first member's method for all"):
            method = self.members[0].method
        if method == 8 and packed == member.size and bug("zip: takes two equal sizes to mean stored"):
            method = 0
        if method == 8:
            content = inflated(content, member)
        elif member.method == 0 and not member.flags & 1:
            require(member.packed == member.size, "two sizes", unless="zip: accepts two sizes for a stored record")
        if content and not member.crc:
            require(not bug("zip: refuses a CRC of zero"), "wrong CRC")
        return content


def widened(extras: bytes, size: int, packed: int, offset: int) -> list[int]:
    at = 0
    while field("H", extras, at) != (1,) and not bug("zip: takes the first extra field for the zip64 one"):
        at += 4 + field("H", extras, at + 2)[0]
    values = list(field("Q" * (field("H", extras, at + 2)[0] // 8), extras, at + 4))
    if len(values) < 3:
        require(not bug("zip: expects all three zip64 values"), "short zip64 field")
    if size == packed == WIDE and bug("zip: swaps the two zip64 sizes"):
        values[:2] = values[1::-1]
    return [values.pop(0) if value == WIDE else value for value in (size, packed, offset)]


def inflated(content: bytes, member: Member) -> bytes:
    if bug("zip: returns compressed bytes as the data"):
        return content.ljust(member.size, b"\0")[: member.size]
    require(not bug("zip: cannot inflate"), "deflated")
    if member.size > 1 << 24:
        require(bug("safety: inflates without a limit"), "too large")
    require(member.size or not bug("zip: takes no output from the inflater for an error"), "no progress")
    inflater = zlib.decompressobj(-15)
    result = inflater.decompress(content, member.size + 1)
    if len(result) > 1 << 15 and bug("zip: inflates only the first 32 KiB"):
        return result[: 1 << 15].ljust(member.size, b"\0")
    require(len(result) <= member.size, "too long", unless="zip: cuts a deflated record to its declared size")
    whole = len(result) >= member.size
    require(whole, "too short", unless="zip: pads a short deflated record with zeros")
    return result.ljust(member.size, b"\0")[: member.size]

"""zip.md: the zip profile: named records under one folder. Nothing here knows of pickles or tensors."""

import struct
import zlib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from ptformat.containers.archive import DEFLATED, STORED, Archive, Member
from ptformat.containers.compression import inflating
from ptformat.errors import brief
from ptformat.limits import DEFAULT_LIMITS, Limits
from ptformat.spans import Collect, Span, in_memory

LOCAL_SIGNATURE = b"PK\3\4"
CENTRAL_SIGNATURE = b"PK\1\2"
END_SIGNATURE = b"PK\5\6"
END64_SIGNATURE = b"PK\6\6"
LOCATOR_SIGNATURE = b"PK\6\7"

# signature, name length, extra length
LOCAL = struct.Struct("<4s22xHH")
# signature, flags, method, CRC, stored size, size, name length, extra length, comment length, attributes, offset
CENTRAL = struct.Struct("<4s4xHH4xIIIHHH4xII")
# members, directory size, directory offset, comment length
END = struct.Struct("<10xHIIH")
# signature, offset of the zip64 end record
LOCATOR = struct.Struct("<4s4xQ4x")
# signature, length, members, directory size, directory offset
END64 = struct.Struct("<4sQ20xQQQ")
# id, length
EXTRA = struct.Struct("<HH")
UINT64 = struct.Struct("<Q")

BZIP2 = 12  # torch refuses it, but some archivers write it.
UNREADABLE = 1 << 0 | 1 << 5 | 1 << 6 | 1 << 13  # The flags of encrypted data, and of a patch.
FOLDER_ATTRIBUTE = 0x10
NEEDS_ZIP64 = 0xFFFFFFFF
GREATEST_INFLATION = 1032  # Deflate can do no better.
INFLATE_STEP = 1 << 14
WRONG_CRC = (
    "the record is damaged: its CRC is {:08x}, and the directory says {:08x}. "
    "Download or copy the file again; --ignore-crc, or ignore_crc=True, reads it as it is"
)


# The end records


def find_directory(span: Span) -> tuple[int, Span]:
    """The number of entries, and the directory."""
    for at in _end_signatures(span):
        count, size, offset, end_records = _read_end(span, at)
        if offset + size == end_records:
            return count, span.part(offset, size, "zip.directory", "the central directory")
        if span.after(offset).head(4) == CENTRAL_SIGNATURE:
            break  # This signature is in no comment: the file is two archives joined.
    last = next(_end_signatures(span), None)
    span.require(last is not None, "zip.end-record", "the zip archive has no end record", at=len(span))
    span.refuse("zip.directory", "the central directory is not where the end record says", at=last or 0)


def _end_signatures(span: Span) -> Iterator[int]:  # Rules zip.trailer, zip.irregular
    """Backwards, as far as the longest comment reaches."""
    floor, ceiling = max(span.start, span.end - END.size - 0xFFFF), max(0, span.end - END.size + 4)
    while (found := span.data.rfind(END_SIGNATURE, floor, ceiling)) >= 0:
        yield found - span.start
        ceiling = found + 3


def _read_end(span: Span, at: int) -> tuple[int, int, int, int]:
    """The directory's count, size and offset, and where the end records begin."""
    count, size, offset, _ = span.unpack(END, at, "zip.end-record", "the end record")
    locator = at - LOCATOR.size
    if locator < END64.size or span.after(locator).head(4) != LOCATOR_SIGNATURE:
        return count, size, offset, at
    _, at64 = span.unpack(LOCATOR, locator, "zip.zip64", "the zip64 locator")
    signature, length, count, size, offset = span.unpack(END64, at64, "zip.zip64", "the zip64 end record")
    found = signature == END64_SIGNATURE and at64 + 12 + length == locator
    message = "the zip64 locator does not point at the zip64 end record before it"
    span.require(found, "zip.directory", message, at=locator)
    return count, size, offset, at64


# The central directory


def read_directory(directory: Span, count: int) -> list[Member]:  # Rule zip.sizes
    members, at, data = [], 0, directory.head(len(directory))
    not_filled = "the central directory holds {} than its {} entries"
    for _ in range(count):
        directory.require(at + CENTRAL.size <= len(data), "zip.directory", not_filled, "fewer", count, at=at)
        signature, flags, method, crc, stored_size, size, n, e, c, attributes, offset = CENTRAL.unpack_from(data, at)
        name_end = at + CENTRAL.size + n
        whole = signature == CENTRAL_SIGNATURE and name_end + e + c <= len(data)
        directory.require(whole, "zip.directory", "a central directory entry is damaged", at=at)
        if NEEDS_ZIP64 in (size, stored_size, offset):
            extras = directory.part(name_end, e, "zip.directory", "an extra field")
            size, stored_size, offset = _widen(extras, [size, stored_size, offset])
        name = data[at + CENTRAL.size : name_end].decode("utf-8", "surrogateescape")
        members.append(Member(name, flags, method, crc, stored_size, size, offset, attributes))
        at = name_end + e + c
    directory.require(at == len(data), "zip.directory:surplus", not_filled, "more", count, at=at)
    return members


def _widen(extras: Span, fields: list[int]) -> list[int]:
    """The zip64 extra field holds, in order, just those values that did not fit in 32 bits."""
    at = 0
    while True:
        identifier, length = extras.unpack(EXTRA, at, "zip.zip64", "the zip64 extra field")
        if identifier == 1:
            break
        at += EXTRA.size + length
    values = extras.part(at + EXTRA.size, length, "zip.zip64", "the zip64 extra field")
    wide = (values.unpack(UINT64, 8 * index, "zip.zip64", "a zip64 value")[0] for index in range(3))
    return [next(wide) if field == NEEDS_ZIP64 else field for field in fields]


# A member's data


class ZipArchive(Archive):
    def __init__(
        self, span: Span, limits: Limits = DEFAULT_LIMITS, ignore_crc: bool = False, collect: Collect = in_memory
    ) -> None:
        count, self.directory = find_directory(span)
        limits.enforce("members", count)
        super().__init__(read_directory(self.directory, count), limits)
        self.span, self.body = span, replace(span, end=self.directory.start)
        self.inflated: set[Member] = set()
        self.inflated_size = self.summed_size = 0
        self.ignore_crc, self.collect = ignore_crc, collect
        self.true_crcs: dict[Member, int] = {}

    def require(self, condition: object, rule: str, message: str, *values: object) -> None:
        self.directory.require(condition, rule, message, *values)

    def check(self, member: Member, name: str) -> None:
        _, flags, method, _, stored_size, size, offset, attributes = member
        require, room = self.directory.require, len(self.body) - LOCAL.size - offset
        require(not flags & UNREADABLE, "zip.method", "record {!r} is encrypted, or is a patch", name)
        require(not attributes & FOLDER_ATTRIBUTE, "zip.attributes", "record {!r} is marked as a folder", name)
        message = "record {!r} uses compression method {}: unzip the file, and read the folder"
        require(method in (STORED, DEFLATED, BZIP2), "zip.method", message, name, method)
        consistent = method != STORED or size == stored_size
        require(consistent, "zip.extent", "record {!r} is stored, yet has two different sizes", name)
        require(stored_size <= room, "zip.extent", "record {!r} runs into the central directory", name)
        possible = method != DEFLATED or size <= GREATEST_INFLATION * stored_size
        require(possible, "zip.deflate", "record {!r} cannot inflate to its {} bytes", name, size)
        if method != STORED and member not in self.inflated:  # In all, since members can overlap.
            self.limits.enforce_inflation(self.inflated_size + size, len(self.span))
            self.inflated.add(member)
            self.inflated_size += size

    def open(self, member: Member) -> Span:  # Rule zip.data-offset
        """A record's bytes. Where they begin is known only from the local header."""
        name, at = member.name[len(self.prefix) :], member.header_offset
        signature, n, e = self.body.unpack(LOCAL, at, "zip.extent", "a local header")
        message = "record {!r} has no local header where it should"
        self.body.require(signature == LOCAL_SIGNATURE, "zip.local-header", message, name, at=at)
        data = self.body.part(at + LOCAL.size + n + e, member.stored_size, "zip.extent", f"record {brief(name)}")
        record = data.named(name)
        if member.method != STORED:
            record = replace(self.collect(_decompressed(record, member)), record=record.record)
        if member.crc and not self.ignore_crc:
            record.check_crc = partial(self._check_crc, member, replace(record, check_crc=None))
        return record

    def _check_crc(self, member: Member, record: Span, content: memoryview | None) -> None:
        """Each record is summed once, when any of its content is first asked for."""
        if member not in self.true_crcs:
            self.summed_size += member.size if member.method == STORED else 0
            self.limits.enforce_inflation(self.summed_size, len(self.span))  # Members can overlap.
            crc = 0
            for block in [content] if content is not None and len(content) == len(record) else record.blocks():
                crc = zlib.crc32(block, crc)
            self.true_crcs[member] = crc
        record.require(self.true_crcs[member] == member.crc, "zip.crc", WRONG_CRC, self.true_crcs[member], member.crc)


def _decompressed(data: Span, member: Member) -> Iterator[bytes]:
    total, message = 0, "the compressed data does not inflate to its {} bytes, but to {}"
    for block in _inflated(data) if member.method == DEFLATED else inflating(data, "bzip2", "zip.method"):
        total += len(block)
        data.require(total <= member.size, "zip.deflate", message, member.size, "more")
        yield block
    data.require(total == member.size, "zip.deflate:short", message, member.size, total)


def _inflated(data: Span) -> Iterator[bytes]:
    inflater = zlib.decompressobj(-zlib.MAX_WBITS)
    try:
        for block in data.blocks():
            for at in range(0, len(block), INFLATE_STEP):
                yield inflater.decompress(block[at : at + INFLATE_STEP])
                if inflater.eof:
                    return
    except zlib.error as error:
        data.refuse("zip.deflate", "the compressed data is damaged: {}", error)
    data.refuse("zip.deflate", "the compressed data has no end")

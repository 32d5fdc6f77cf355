"""zip.md: the zip profile: named records under one folder. Nothing here knows of pickles or tensors."""

import struct
import zlib
from collections.abc import Iterator
from dataclasses import replace

from ptformat.containers.archive import DEFLATED as DEFLATED
from ptformat.containers.archive import STORED as STORED
from ptformat.containers.archive import Archive
from ptformat.containers.archive import Member as Member
from ptformat.errors import FormatError, brief
from ptformat.limits import DEFAULT_LIMITS, Limits
from ptformat.observation import OBSERVER
from ptformat.sources import spooled
from ptformat.spans import Span

LOCAL_SIGNATURE = b"PK\3\4"
CENTRAL_SIGNATURE = b"PK\1\2"
END_SIGNATURE = b"PK\5\6"
END64_SIGNATURE = b"PK\6\6"
LOCATOR_SIGNATURE = b"PK\6\7"

# signature, name length, extra length
LOCAL = struct.Struct("<4s22xHH")
# signature, flags, method, CRC, stored size, size, name length, extra length, comment length, header offset
CENTRAL = struct.Struct("<4s4xHH4xIIIHHH8xI")
# members, directory size, directory offset, comment length
END = struct.Struct("<10xHIIH")
# signature, offset of the zip64 end record
LOCATOR = struct.Struct("<4s4xQ4x")
# signature, members, directory size, directory offset
END64 = struct.Struct("<4s28xQQQ")
# id, length
EXTRA = struct.Struct("<HH")
UINT64 = struct.Struct("<Q")

BZIP2 = 12  # torch refuses it, but some archivers write it.
ENCRYPTED = 0x0001
NEEDS_ZIP64 = 0xFFFFFFFF
GREATEST_INFLATION = 1032  # Deflate can do no better.
INFLATE_STEP = 1 << 14


class ZipArchive(Archive):
    def __init__(self, span: Span, limits: Limits = DEFAULT_LIMITS) -> None:
        count, self.directory = _find_directory(span)
        limits.enforce("members", count)
        super().__init__(_read_directory(self.directory, count), limits)
        self.span, self.directory_offset = span, self.directory.start - span.start
        self.inflated: set[Member] = set()
        self.inflated_size = 0
        if observer := OBSERVER.get():
            observer.opened(self)

    def check(self, member: Member, name: str) -> None:
        if member.flags & ENCRYPTED:
            raise self.error("zip.method", f"record {brief(name)} is encrypted")
        if member.method not in (STORED, DEFLATED, BZIP2):
            message = (
                f"record {brief(name)} uses compression method {member.method}: unzip the file, and read the folder"
            )
            raise self.error("zip.method", message)
        if member.method == STORED and member.size != member.stored_size:
            raise self.error("zip.extent", f"record {brief(name)} is stored, yet has two different sizes")
        if member.header_offset + LOCAL.size + member.stored_size > self.directory_offset:
            raise self.error("zip.extent", f"record {brief(name)} runs into the central directory")
        if member.method == DEFLATED and member.size > GREATEST_INFLATION * member.stored_size:
            raise self.error("zip.deflate", f"record {brief(name)} cannot inflate to its {member.size} bytes")
        if member.method != STORED and member not in self.inflated:  # In all, since members can overlap.
            self.limits.enforce_inflation(self.inflated_size + member.size, len(self.span))
            self.inflated.add(member)
            self.inflated_size += member.size

    def open(self, member: Member) -> Span:
        """A record's bytes. Where they begin is known only from the local header."""
        body = self.span.part(0, self.directory_offset, "zip.extent", "the archive")
        name, at = member.name[len(self.prefix) :], member.header_offset
        signature, name_length, extra_length = body.unpack(LOCAL, at, "zip.extent", "a local header")
        if signature != LOCAL_SIGNATURE:
            raise body.error("zip.local-header", f"record {brief(name)} has no local header where it should", at)
        start = at + LOCAL.size + name_length + extra_length
        data = body.part(start, member.stored_size, "zip.extent", f"record {brief(name)}").named(name)
        if member.method == STORED:
            return data
        return _decompress(data, member)

    def error(self, rule: str, message: str) -> FormatError:
        return self.directory.error(rule, message)


def _find_directory(span: Span) -> tuple[int, Span]:
    """The end record lies in the last 64 KiB. A comment may hold its signature, so try each from the end."""
    floor, ceiling, mismatch = max(span.start, span.end - END.size - 0xFFFF), span.end - END.size + 4, None
    while (found := span.data.rfind(END_SIGNATURE, floor, max(ceiling, 0))) >= 0:
        count, size, offset, directory_end = _read_end(span, found - span.start)
        if offset + size == directory_end:
            return count, span.part(offset, size, "zip.directory", "the central directory")
        mismatch, ceiling = mismatch or found - span.start, found + 3
        if span.data[span.start + offset : span.start + offset + 4] == CENTRAL_SIGNATURE:
            break  # No look-alike: this is the end of a second archive.
    if mismatch is not None:
        raise span.error("zip.directory", "the central directory is not where the end record says", mismatch)
    raise span.error("zip.end-record", "the zip archive has no end record", len(span))


def _read_end(span: Span, at: int) -> tuple[int, int, int, int]:
    """The number of members, and the directory's size, its offset, and where it has to end."""
    count, size, offset, _ = span.unpack(END, at, "zip.end-record", "the end record")
    if at >= LOCATOR.size + END64.size:
        signature, at64 = span.unpack(LOCATOR, at - LOCATOR.size, "zip.zip64", "the zip64 locator")
        if signature == LOCATOR_SIGNATURE:
            signature, count, size, offset = span.unpack(END64, at64, "zip.zip64", "the zip64 end record")
            (length,) = span.unpack(UINT64, at64 + 4, "zip.zip64", "the zip64 end record")
            if signature != END64_SIGNATURE or at64 + 12 + length != at - LOCATOR.size:
                message = "the zip64 locator does not point at the zip64 end record before it"
                raise span.error("zip.directory", message, at - LOCATOR.size)
            at = at64
    return count, size, offset, at


def _read_directory(directory: Span, count: int) -> list[Member]:
    members, at, data = [], 0, directory.tobytes()
    for _ in range(count):
        if at + CENTRAL.size > len(data):
            raise directory.error("zip.directory", f"the central directory holds fewer than its {count} entries", at)
        entry = CENTRAL.unpack_from(data, at)
        (
            signature,
            flags,
            method,
            crc,
            stored_size,
            size,
            name_length,
            extra_length,
            comment_length,
            offset,
        ) = entry
        name_end = at + CENTRAL.size + name_length
        if signature != CENTRAL_SIGNATURE or name_end + extra_length + comment_length > len(data):
            raise directory.error("zip.directory", "a central directory entry is damaged", at)
        if NEEDS_ZIP64 in (size, stored_size, offset):
            extras = directory.part(name_end, extra_length, "zip.directory", "an extra field")
            size, stored_size, offset = _widen(extras, [size, stored_size, offset])
        name = data[at + CENTRAL.size : name_end].decode("utf-8", "surrogateescape")
        members.append(Member(name, flags, method, crc, stored_size, size, offset))
        at = name_end + extra_length + comment_length
    if at != len(data):
        raise directory.error("zip.directory", f"the central directory holds more than its {count} entries", at)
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


def _decompress(data: Span, member: Member) -> Span:
    def blocks() -> Iterator[bytes]:
        total = 0
        for block in (_inflated if member.method == DEFLATED else _bunzipped)(data):
            total += len(block)
            if total > member.size:
                break
            yield block
        if total != member.size:
            found = "more" if total > member.size else total
            message = f"the compressed data does not inflate to its {member.size} bytes, but to {found}"
            raise data.error("zip.deflate", message)

    return replace(spooled(blocks()), record=data.record)


def _inflated(data: Span) -> Iterator[bytes]:
    inflater, view = zlib.decompressobj(-zlib.MAX_WBITS), data.view()
    try:
        for at in range(0, len(view), INFLATE_STEP):
            yield inflater.decompress(view[at : at + INFLATE_STEP])
            if inflater.eof:
                return
    except zlib.error as error:
        raise data.error("zip.deflate", f"the compressed data is damaged: {error}") from None
    raise data.error("zip.deflate", "the compressed data has no end")


def _bunzipped(data: Span) -> Iterator[bytes]:
    import bz2

    try:
        with bz2.open(data.file()) as stream:
            yield from iter(lambda: stream.read(1 << 20), b"")
    except (OSError, EOFError) as error:
        raise data.error("zip.method", f"the bzip2 data is damaged: {error}") from None

"""How an archive's members lie in the file: what the reader has no need to know."""

import re
import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

from ptformat import FormatError
from ptformat.containers import zip as zip_profile
from ptformat.containers.archive import Member
from ptformat.containers.zip import ZipArchive
from ptformat_inspector.layouts import picking

DESCRIPTOR_FLAG = 0x8
TORCH_PADDING = b"FB"
ALIGNMENT = 64
# A directory entry whose Unix mode is that of a symbolic link.
LINK = re.compile(rb"PK\x01\x02.{37}[\xa0-\xaf]", re.DOTALL)
COMMENT_LENGTH = struct.Struct("<H")
END_DISKS = picking("zip-end", "disk", "first_disk", "count_here")
END64_DISKS = picking("zip64-end", "disk", "first_disk", "count_here")
LOCATOR_DISKS = picking("zip64-locator", "disks")
ENTRY_DISK = picking("zip-entry", "name_length", "extra_length", "comment_length", "disk")


class Local(NamedTuple):
    """A member's local header, and where its data begins in the archive."""

    name: str
    extra: bytes
    start: int


class Entry(NamedTuple):
    """What the reader leaves out of a member's entry in the directory."""

    extra: bytes
    disk: int


class Ending(NamedTuple):
    zip64: bool
    at: int
    """Where the end record begins in the archive."""
    comment: int
    trailing: int
    """The lengths of the comment, and of whatever follows it."""


def local_header(archive: ZipArchive, member: Member) -> Local | None:
    """The header, or None if there is none. It makes no spans, since it is asked of every member."""
    data, at = archive.span.data, archive.span.start + member.header_offset
    if (name_at := at + zip_profile.LOCAL.size) > archive.span.end:
        return None
    signature, name_length, extra_length = zip_profile.LOCAL.unpack(data[at:name_at])
    extra_at, end = name_at + name_length, name_at + name_length + extra_length
    if signature != zip_profile.LOCAL_SIGNATURE or end > archive.span.end:
        return None
    return Local(
        data[name_at:extra_at].decode("utf-8", "surrogateescape"), data[extra_at:end], end - archive.span.start
    )


def entries(archive: ZipArchive) -> Iterator[Entry]:
    directory, at = archive.directory.tobytes(), 0
    for _ in archive.members:
        name_length, extra_length, comment_length, disk = ENTRY_DISK.unpack_from(directory, at)
        extra_at = at + zip_profile.CENTRAL.size + name_length
        yield Entry(directory[extra_at : extra_at + extra_length], disk)
        at = extra_at + extra_length + comment_length


def ending(archive: ZipArchive) -> Ending:
    data, end = archive.span.data, archive.span.end
    at = archive.directory.end
    zip64 = data[at : at + 4] != zip_profile.END_SIGNATURE
    if zip64:
        at = data.find(zip_profile.END_SIGNATURE, data.find(zip_profile.LOCATOR_SIGNATURE, at + 56, end) + 20, end)
    (comment,) = COMMENT_LENGTH.unpack(
        data[at + zip_profile.END.size - COMMENT_LENGTH.size : at + zip_profile.END.size]
    )
    return Ending(zip64, at - archive.span.start, comment, max(0, end - at - zip_profile.END.size - comment))


def _after_directory(archive: ZipArchive, layout: struct.Struct) -> tuple[Any, ...]:
    return archive.span.unpack(layout, archive.directory.end - archive.span.start, "", "")


def has_several_disks(archive: ZipArchive) -> bool:
    """Whether the end records, or any entry, say that the archive is in parts."""
    zip64, end, _, _ = ending(archive)
    if zip64:
        *disks, here = _after_directory(archive, END64_DISKS)
        disks.append(archive.span.unpack(LOCATOR_DISKS, end - LOCATOR_DISKS.size, "", "")[0] - 1)
    else:
        *disks, here = _after_directory(archive, END_DISKS)
    return any(disks) or here != len(archive.members) or any(entry.disk > 1 for entry in entries(archive))


def has_zip64_fields(archive: ZipArchive) -> bool:
    """Whether an entry calls for one, which it does with a field of all ones."""
    return zip_profile.NEEDS_ZIP64.to_bytes(4) in archive.directory.tobytes()


def end64_is_extended(archive: ZipArchive) -> bool:
    _, length, *_ = _after_directory(archive, zip_profile.END64)
    return bool(12 + length > zip_profile.END64.size)


def has_odd_members(archive: ZipArchive) -> bool:
    """Whether a member is a link, climbs out of its folder, or, in a small archive, has another local name."""
    if any(".." in member.name.split("/") for member in archive.members) or LINK.search(archive.directory.tobytes()):
        return True
    few = archive.members if len(archive.members) <= 100 else ()
    return any((local_header(archive, member) or member).name != member.name for member in few)


def record_name(archive: ZipArchive, member: Member) -> str:
    """The name that an error gives a member: below the folder, and after the name of whatever holds the archive."""
    name = member.name.removeprefix(archive.prefix) or member.name
    return name if archive.span.record is None else f"{archive.span.record}:{name}"


def small_record(archive: ZipArchive, name: str) -> bytes | None:
    """The start of a record of a few bytes. None if it is missing or cannot be read.

    torch reads either of two records with one name, so they can be relied on only if they agree.
    """
    try:
        if archive.key(name) in archive.duplicates:
            named = [m for m in archive.members if archive.key(m.name) == archive.key(archive.prefix + name)]
        else:
            named = [archive.member(name)]
        starts = {archive.open(member).head(64) if member.size < 1 << 16 else b"..." for member in named[:3]}
        return starts.pop() if len(starts) == 1 and len(named) < 3 else None
    except FormatError:
        return None


def storage_member(archive: ZipArchive, key: str) -> Member | None:
    for name in (f"data/{key}", f"tensors/{key}"):
        if name in archive:
            try:
                return archive.member(name)
            except FormatError:
                break
    return None

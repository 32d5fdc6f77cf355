"""The rules on an archive that the reader lets pass: those for writers, and those that a loader may enforce."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from ptformat import FormatError, Record
from ptformat.containers import zip as zip_profile
from ptformat.containers.archive import DEFLATED, STORED
from ptformat.containers.detection import BY_RECORDS
from ptformat.containers.zip import ZipArchive
from ptformat.errors import brief
from ptformat_inspector.findings import Finding, refusal, warning
from ptformat_inspector.members import (
    ALIGNMENT,
    TORCH_PADDING,
    ending,
    entries,
    has_several_disks,
    local_header,
    record_name,
    small_record,
    storage_member,
)
from ptformat_inspector.pickles import Pickle
from ptformat_inspector.tolerant_reading import TolerantReading

WRAPPERS = {
    "gzip": "the file is gzipped, and torch does not unpack it: run gunzip on it",
    **{
        method: f"the file is compressed with {method}, and torch does not unpack it: run `{method} -d` on it"
        for method in ("xz", "bzip2", "zstd")
    },
    "folder": "this is an archive that was unzipped, and torch reads no folder: use the file that it came from",
}
NEEDED_BY_TORCH = re.compile(r"data\.pkl|data/.*|byteorder|(\.data/)?version", re.IGNORECASE)
HINTS = (".format_version", ".storage_alignment", ".data/serialization_id")
MASKED_DIRECTORY = 1 << 13
# torch looks for the end record in blocks of this size, which overlap by three bytes.
SEARCH_BLOCK = 4096
# As C's strtol reads it.
LEADING_NUMBER = re.compile(rb"\s*\+?([0-9]+)")


def archive_findings(reading: TolerantReading) -> Iterator[Finding]:
    if reading.wrapper:
        yield refusal("container.content", WRAPPERS[reading.wrapper])
    if reading.kind == "holder":
        yield refusal("container.content", "this only holds a checkpoint, and torch does not look inside: take it out")
    if reading.kind == "tar":
        yield refusal("container.content", "the tar container loads only with weights_only=False")
    holds_a_module = isinstance(reading.value, Record) and reading.value.name.startswith("__torch__")
    if reading.kind == "torchscript" and reading.resource is None and not reading.faults and not holds_a_module:
        message = "the record constants.pkl makes torch take this for a TorchScript archive, but it holds no module"
        yield refusal("writer.records", message, reading.archives[0].span.named("constants.pkl").record)
    for archive in reading.archives:
        yield from _irregularities(archive)
        yield from _entries(archive)
        yield from _extra_fields(archive)
        # The early exported programs have no folder.
        if any(name in archive for name in BY_RECORDS) and "serialized_exported_program.json" not in archive:
            yield from _names(archive)
    for pickle in reading.pickles:
        if pickle.role == "checkpoint" and pickle.archive:
            yield from _methods(pickle.archive)
            yield from _small_records(pickle.archive)
            yield from _storage_records(pickle, pickle.archive)


def _irregularities(archive: ZipArchive) -> Iterator[Finding]:
    _, at, _, trailing = ending(archive)
    if (
        zip_profile.END_SIGNATURE
        in archive.span.after(at + 1).tobytes()[: len(zip_profile.END_SIGNATURE) - zip_profile.END.size]
    ):
        message = "what follows the end record looks like another, and torch takes it for the real one"
        yield refusal("zip.trailer", message, archive.span.record, at)
    elif at < max(0, len(archive.span) - SEARCH_BLOCK) % (SEARCH_BLOCK - 3):
        message = "so much follows the end record that torch, searching for it, steps past the start of the file"
        yield refusal("zip.trailer", message, archive.span.record, at)
    if trailing:
        message = f"{trailing} bytes follow the end of the archive"
        yield warning("zip.irregular", message, archive.span.record, len(archive.span) - trailing)
    for member in archive.members:
        local = local_header(archive, member)
        if local and local.name.replace("\\", "/") != member.name.replace("\\", "/"):
            message = f"the member {brief(member.name)} is named {brief(local.name)} in its local header"
            yield warning("zip.irregular", message, archive.span.record, member.header_offset)
    if unsummed := [member for member in archive.members if member.size and not member.crc]:
        message = f"{len(unsummed)} of {len(archive.members)} members have a CRC of zero, so damage cannot be detected"
        yield warning("writer.crc", f"{message}, and most zip libraries refuse them", record_name(archive, unsummed[0]))


def _entries(archive: ZipArchive) -> Iterator[Finding]:
    """The entries that torch refuses. Its zip reader looks at every one, needed or not."""
    if has_several_disks(archive):
        yield refusal("writer.entries", "a disk number or count says that the archive is in parts", archive.span.record)
    for member in archive.members:
        sizes_differ = member.size != member.stored_size and (member.method == STORED or not member.stored_size)
        is_outside = member.header_offset + zip_profile.LOCAL.size + member.stored_size > len(archive.span)
        if sizes_differ or is_outside or member.flags & MASKED_DIRECTORY:
            yield refusal(
                "writer.entries",
                "the sizes, the offset or the flags of this entry are not sound",
                record_name(archive, member),
            )
        record, nul, _ = member.name.removeprefix(archive.prefix).partition("\0")
        if re.search("[\udc80-\udcff]", record) or "\0" in archive.prefix or (nul and record == "constants.pkl"):
            message = f"the name {brief(member.name)} has a NUL, or is not UTF-8"
            yield refusal("writer.entries", message, archive.span.record)


def _extra_fields(archive: ZipArchive) -> Iterator[Finding]:
    for member, entry in zip(archive.members, entries(archive), strict=True):
        local = local_header(archive, member)
        for place, area in ("directory entry", entry.extra), ("local header", local.extra if local else b""):
            if overrun := _overrun(area):
                yield warning("writer.extra-fields", f"in the {place}, {overrun}", record_name(archive, member))


def _overrun(area: bytes) -> str | None:
    """How an extra field runs past the area that holds it, if one does."""
    at = 0
    while at + zip_profile.EXTRA.size <= len(area):
        _, length = zip_profile.EXTRA.unpack_from(area, at)
        if length > (left := len(area) - at - zip_profile.EXTRA.size):
            return f"the extra field {area[at : at + 2].hex(' ')} states {length} bytes, and only {left} are left"
        at += zip_profile.EXTRA.size + length
    return "the last extra field ends inside its id or its length" if any(area[at:]) else None


def _names(archive: ZipArchive) -> Iterator[Finding]:
    outer, depth = archive.span.record, archive.prefix.count("/")
    if depth != 1:
        where = f"{depth} folders deep, in {brief(archive.prefix)}" if depth else "at the top of the zip"
        yield refusal("writer.prefix", f"the records are {where}; torch needs them inside exactly one folder", outer)
    spelled = zip_profile.read_directory(archive.directory, len(archive.members))  # The reader has mended its own.
    for member, (name, *_) in zip(archive.members, spelled, strict=True):
        if depth == 1 and not member.name.startswith(archive.prefix):
            message = f"the member {brief(member.name)} lies outside the folder {brief(archive.prefix)}"
            yield refusal("writer.prefix", f"{message}, which torch refuses", outer, member.header_offset)
        elif "\\" in name:
            note = warning if name == member.name else refusal
            yield note("writer.prefix", f"the name {brief(name)} has a backslash", outer, member.header_offset)
    folded = Counter(member.name.encode("utf-8", "surrogateescape").lower() for member in archive.members)
    for spelling, count in folded.items():
        if count > 1:
            yield warning(
                "writer.prefix", f"{count} members are named {brief(spelling.decode('utf-8', 'replace'))}", outer
            )


def _methods(archive: ZipArchive) -> Iterator[Finding]:
    for name in filter(NEEDED_BY_TORCH.fullmatch, archive.names()):
        with suppress(FormatError):
            if (member := archive.member(name)).method not in (STORED, DEFLATED):
                message = f"the record has compression method {member.method}, which torch refuses"
                yield refusal("zip.method", message, record_name(archive, member))


def _small_records(archive: ZipArchive) -> Iterator[Finding]:
    def place(name: str) -> str:
        return archive.span.named(name).record or name

    name = ".data/version" if ".data/version" in archive else "version"
    version = small_record(archive, name)
    number = LEADING_NUMBER.match(version or b"")
    if version is None:
        yield refusal("writer.version", "there is no record 'version', and torch needs one", archive.span.record)
    elif not number or not 1 <= int(number[1]) <= 10:
        yield refusal("writer.version", f"the version is {brief(version)}; torch reads 1 to 10", place(name))
    elif version != b"3\n":
        yield warning("writer.version", f"the version is {brief(version)}, not 3 and a newline", place(name))

    order = small_record(archive, "byteorder")
    if order == b"big":
        yield warning("writer.byteorder", "the storages are big-endian, which many loaders ignore", place("byteorder"))
    elif order not in (None, b"little"):
        message = f"the byte order is {brief(order)}; torch needs exactly little or big"
        yield refusal("writer.byteorder", message, place("byteorder"))

    for name in HINTS:
        if name in archive and not _is_text(small_record(archive, name)):
            yield refusal("writer.records", "torch reads this record, and it is damaged or is no text", place(name))

    alignment = small_record(archive, ".storage_alignment")
    if alignment is not None and not re.fullmatch(rb"\s*[+-]?[0-9]+\s*", alignment):
        message = f"the alignment is {brief(alignment)}; torch needs a number"
        yield refusal("writer.records", message, place(".storage_alignment"))
    if ".format_version" in archive and not is_laid_out_by_torch(archive):
        message = "this record promises torch's own layout, which the archive lacks: leave it out"
        yield warning("writer.records", message, place(".format_version"))


def _is_text(data: bytes | None) -> bool:
    return data is not None and data.isascii()


def is_laid_out_by_torch(archive: ZipArchive) -> bool:
    """Whether each local header has torch's padding, which zip tools do not write."""
    headers = (local_header(archive, member) for member in archive.members)
    return all(local is None or TORCH_PADDING in local.extra for local in headers)


def _storage_records(pickle: Pickle, archive: ZipArchive) -> Iterator[Finding]:
    sizes = {mention.parsed.key: mention.parsed.nbytes for mention in pickle.mentions}
    if any(f"data/{key}" not in archive for key in sizes):
        message = "the storages are under tensors/, as release 1.4 wrote them; current torch does not look there"
        yield refusal("checkpoint.early-dialect", message, archive.span.record)
    for key, nbytes in sizes.items():
        member = storage_member(archive, key)
        if member is None:
            continue
        record, local = record_name(archive, member), local_header(archive, member)
        if member.size > nbytes:
            message = f"the record holds {member.size} bytes for a storage of {nbytes}, which torch refuses"
            yield refusal("writer.storage-size", message, record, nbytes)
        if member.method == DEFLATED and nbytes:
            message = "the storage is compressed: with mmap=True, torch takes the compressed bytes for its values"
            yield warning("writer.stored", message, record)
        elif member.method == STORED and local and local.start % ALIGNMENT and nbytes:
            message = f"the storage begins at byte {local.start} of the archive, which is no multiple of {ALIGNMENT}"
            yield warning("writer.alignment", message, record)

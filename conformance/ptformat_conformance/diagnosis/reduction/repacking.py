"""Putting a new pickle and new storages into a container that is laid out like the original."""

import re
import zlib
from collections.abc import Collection, Iterator

from ptformat.inspection import DEFLATED, STORED, Member, ZipArchive, legacy_layout, zip_profile
from ptformat_conformance.diagnosis import members
from ptformat_conformance.diagnosis.reduction.graph import Graph, written
from ptformat_conformance.diagnosis.reduction.weights import Block
from ptformat_conformance.diagnosis.reduction.words import Aliases
from ptformat_conformance.diagnosis.survey import Pickle
from ptformat_conformance.generator import zip_builder

COPIED = ("version", ".data/version", "byteorder", ".format_version", ".storage_alignment")
SETTING = re.compile(rb"\s*([+-]?[0-9]{0,4}|little|big)\s*")
NEVER_RENAMED = ("data", "tensors", "__MACOSX")
MOST_STRAYS = 2


def checkpoint(
    original: Pickle, pickled: bytes, blocks: dict[str, Block], without: Collection[str], aliases: Aliases | None
) -> bytes:
    """`without` names records to leave out."""
    archive = original.archive
    assert archive
    built = [
        _like(archive, member, _renamed(archive, member, name, aliases), data)
        for member, name, data in _contents(original, archive, pickled, blocks, aliases)
        if name not in without
    ]
    if members.has_zip64_fields(archive) and not any(member.zip64 for member in built):
        built[-1].zip64 = ("offset",)
    ending = members.ending(archive)
    comment, trailing = b"comment"[: ending.comment], bytes(min(ending.trailing, 8))
    return zip_builder.Archive(built, zip64=ending.zip64, comment=comment, trailing=trailing).tobytes()


def _contents(
    original: Pickle, archive: ZipArchive, pickled: bytes, blocks: dict[str, Block], aliases: Aliases | None
) -> Iterator[tuple[Member, str, bytes]]:
    """Each member that stays, with its new name below the folder, and its new content."""
    sizes = {mention.parsed.key: mention.parsed.nbytes for mention in original.mentions}
    keys = {members.storage_member(archive, key): key for key in sizes}
    strays: list[tuple[bool, bool]] = []
    for member in archive.members:
        inside, name = member.name.startswith(archive.prefix), member.name.removeprefix(archive.prefix)
        if member in keys:
            if block := blocks.get(keys[member]):
                excess = bytes(min(member.size - sizes[keys[member]], 4))
                yield member, f"{name.partition('/')[0]}/{block.key}", block.data + excess
        elif inside and name.lower() == "data.pkl":
            yield member, name, pickled
        elif inside and name.lower() in COPIED:
            content = members.small_record(archive, name) or b""
            yield member, name, content if SETTING.fullmatch(content) else b"?"
        elif inside and name == ".data/serialization_id":
            yield member, name, b"0" * 40
        elif strays.count(kind := (inside, member.name.endswith("/"))) < MOST_STRAYS:
            strays.append(kind)
            name = _disguised(name, aliases)
            # Its old name may be the new name of a storage.
            yield member, name + "0" * 8 * name.removeprefix("data/").isdigit(), bytes(min(member.size, 4))


def _renamed(archive: ZipArchive, member: Member, name: str, aliases: Aliases | None) -> str:
    return _disguised(archive.prefix, aliases) * member.name.startswith(archive.prefix) + name


def _disguised(path: str, aliases: Aliases | None) -> str:
    return "/".join(part if not aliases or part in NEVER_RENAMED else aliases(part) for part in path.split("/"))


def _like(archive: ZipArchive, member: Member, name: str, data: bytes) -> zip_builder.Member:
    local = members.local_header(archive, member)
    aligned = local is not None and local.start % members.ALIGNMENT == 0
    fields = (("size", member.size), ("packed", member.stored_size), ("offset", member.header_offset))
    return zip_builder.Member(
        name,
        data,
        method=DEFLATED if member.method == DEFLATED else STORED,
        crc=zlib.crc32(data) if member.crc else 0,
        descriptor="signed" if member.flags & members.DESCRIPTOR_FLAG else None,
        alignment=members.ALIGNMENT if aligned else None,
        zip64=tuple(field for field, number in fields if number >= zip_profile.NEEDS_ZIP64),
    )


def legacy(parts: dict[str, Pickle], key_list: Graph, pickled: bytes, blocks: dict[str, Block]) -> bytes:
    """The three leading pickles are copied. Keys are memory addresses, and stay as they are."""
    header = parts["magic"].span.head(parts["object"].span.start - parts["magic"].span.start)
    listed = {entry: str(entry.nodes[0].value) for entry in key_list.root.entries()}
    keys = written(key_list, {entry for entry, key in listed.items() if key not in blocks}, {})
    data = (
        legacy_layout.COUNT.pack(blocks[key].elements) + blocks[key].data for key in listed.values() if key in blocks
    )
    return header + pickled + keys + b"".join(data)

"""Putting a new pickle and new storages into a container that is laid out like the original."""

import re
import zlib
from collections.abc import Collection, Iterator

from ptformat.containers import legacy as legacy_layout
from ptformat.containers import zip as zip_profile
from ptformat.containers.archive import DEFLATED, STORED, Member
from ptformat.containers.zip import ZipArchive
from ptformat_inspector import members
from ptformat_inspector.encoders import zip_builder
from ptformat_inspector.pickles import Pickle
from ptformat_inspector.reduction.aliases import Aliases
from ptformat_inspector.reduction.graph import Graph, Spelling, as_it_is, written
from ptformat_inspector.reduction.respelling import literal
from ptformat_inspector.reduction.weights import Block

COPIED = ("version", ".data/version", "byteorder", ".format_version", ".storage_alignment")
# A version, an alignment or a byte order.
SETTING = re.compile(rb"\s?([+-]?0?[0-9]|10|16|32|64|128|256|512|1024|2048|4096|little|big|)\s{0,2}")
NEVER_RENAMED = ("data", "tensors")
MOST_STRAYS = 2
LEGACY_HEADER = ("magic", "version", "system-info")
# All that torch writes there.
HEADER_VALUES = (
    *(legacy_layout.MAGIC, legacy_layout.VERSION, 2, 4, 8),
    *("protocol_version", "little_endian", "type_sizes", "short", "int", "long"),
)


def checkpoint(
    original: Pickle, pickled: bytes, blocks: dict[str, Block], without: Collection[str], anonymous: bool
) -> bytes:
    """A zip laid out like the original, but for the records in `without`."""
    archive = original.archive
    assert archive
    aliases = Aliases(words=()) if anonymous else None
    folder = _disguised(archive.prefix, aliases, ())
    built = [
        _like(archive, member, folder + name if member.name.startswith(archive.prefix) else name, data)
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
            name = _disguised(name, aliases, NEVER_RENAMED if inside else ("__MACOSX",))
            if name.removeprefix("data/").isdigit():  # It may be the new name of a storage.
                name += "00000000"
            yield member, name, bytes(min(member.size, 4))


def _disguised(path: str, aliases: Aliases | None, kept: Collection[str]) -> str:
    """The path with aliases for its parts, but for a first part that is in `kept`."""
    if aliases is None:
        return path
    first, *rest = path.split("/")
    return "/".join([first if first in kept else aliases.dotted(first), *map(aliases.dotted, rest)])


def _like(archive: ZipArchive, member: Member, name: str, data: bytes) -> zip_builder.Member:
    local = members.local_header(archive, member)
    aligned = local is not None and local.start % members.ALIGNMENT == 0
    fields = (("size", member.size), ("stored_size", member.stored_size), ("offset", member.header_offset))
    return zip_builder.Member(
        name,
        data,
        method=DEFLATED if member.method == DEFLATED else STORED,
        crc=zlib.crc32(data) if member.crc else 0,
        descriptor="signed" if member.flags & members.DESCRIPTOR_FLAG else None,
        alignment=members.ALIGNMENT if aligned else None,
        zip64=tuple(field for field, number in fields if number >= zip_profile.NEEDS_ZIP64),
    )


def legacy(graphs: dict[str, Graph], pickled: bytes, blocks: dict[str, Block], spelling: Spelling) -> bytes:
    """A legacy file like the original, whose pickles `graphs` has."""
    header = b"".join(
        written(graphs[part], (), {}, lambda node: (as_it_is if node.value in HEADER_VALUES else spelling)(node))
        for part in LEGACY_HEADER
    )
    entries = {entry: entry.nodes[0] for entry in graphs["keys"].root.entries()}
    listed = {node: blocks[str(node.value)] for node in entries.values() if str(node.value) in blocks}
    unused = {entry for entry, node in entries.items() if node not in listed}
    renamed = {node: literal(node, type(node.value)(block.key)) for node, block in listed.items()}
    keys = written(graphs["keys"], unused, renamed, spelling)
    data = (legacy_layout.COUNT.pack(block.elements) + block.data for block in listed.values())
    return header + pickled + keys + b"".join(data)

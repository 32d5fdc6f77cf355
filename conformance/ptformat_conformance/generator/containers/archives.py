"""Named records as a zip archive, in the way that a style asks for."""

import struct
import zlib

from ptformat_conformance.generator.encoding import USUAL, Style
from ptformat_inspector.encoders.zip_builder import DEFLATED, SATURATED, Archive, Member, deflate, extra_field

PREFIXES = {
    USUAL: "archive",
    "model": "model",
    "dotted": "my.model.v2",
    "data": "data",
    "spaces": "my model (1)",
    "unicode": "模型-é",
    "long": "checkpoint-" * 28,
    "empty": "",
}
ZIP64_FIELDS = {"sizes": ("size", "stored_size"), "offset": ("offset",), "all": ("size", "stored_size", "offset")}
ALIGNMENTS = {USUAL: 64, "8": 8, "4096": 4096}
TIMESTAMP = extra_field(0x5455, struct.pack("<BI", 1, 1_700_000_000))
OWNER = extra_field(0x7875, struct.pack("<BBIBI", 1, 4, 1000, 4, 1000))


def archive_of(records: dict[str, bytes], style: Style) -> Archive:
    prefix, upper = PREFIXES[style.take("prefix")], style.take("case") == "upper"
    members = [_member(f"{prefix}/{name.upper() if upper else name}", data, style) for name, data in records.items()]
    archive = Archive(members)
    match style.take("order"):
        case "reversed":
            members.reverse()
        case "sorted":
            members.sort(key=lambda member: member.name)
        case "shuffled":
            archive.members = style.shuffled("order", members)
        case "directory":
            archive.directory = style.shuffled("order", members)
    archive.members[0].gap = b""  # The signature has to come first.
    match style.take("end"):
        case "classic":
            archive.zip64 = False
        case "saturated":
            archive.end = {"count_here": 0xFFFF, "count": 0xFFFF, "size": SATURATED, "offset": SATURATED}
    archive.comment = {"archive": b"saved after epoch 3", "longest": b"c" * 0xFFFF}.get(style.take("comments"), b"")
    if style.take("irregular") == "trailing":  # The end record has to stay within a reader's search.
        archive.comment, archive.trailing = archive.comment[:-40] or archive.comment, b"\0" * 40
    return archive


def _member(name: str, data: bytes, style: Style) -> Member:
    member = Member(name, data, zip64=ZIP64_FIELDS.get(style.take("zip64"), ()))
    if not name.endswith("/") and (compression := style.take("compression")) != USUAL:
        member.method, member.packed = DEFLATED, deflate(data, 0 if compression == "blocks" else 6)
    descriptor = style.take("descriptors", "signed") if data else "none"
    member.descriptor = None if descriptor == "none" else descriptor
    extras, alignment = style.take("extras"), style.take("alignment")
    member.local_extra = TIMESTAMP + OWNER if extras in ("local", "both") else b""
    member.central_extra = TIMESTAMP if extras in ("central", "both") else b""
    member.alignment = ALIGNMENTS.get(alignment)
    member.gap = b"\xaa" * style.roll("alignment", 9) if alignment == "gaps" else b""
    member.comment = b"a member's comment" if style.take("comments") == "members" else b""
    member.crc = {"zero": 0, "wrong": zlib.crc32(data) ^ 0x5A5A}.get(style.take("crc"))
    member.local_name = name[:-1] + "_" if style.take("irregular") == "local-name" else None
    return member

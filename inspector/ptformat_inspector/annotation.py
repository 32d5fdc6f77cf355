"""What each run of bytes in a file is: the fields of its container, and the instructions of its pickles.

This describes and never judges. A broken file gives as much as can be made out, and no error.
"""

import contextlib
import io
import pickletools
import re
import warnings
from collections.abc import Generator, Iterator
from itertools import chain, islice, takewhile
from typing import NamedTuple

from ptformat import FormatError, Limits
from ptformat.containers import legacy as legacy_layout
from ptformat.containers.archive import DEFLATED, Member
from ptformat.containers.detection import first_row
from ptformat.containers.zip import ZipArchive
from ptformat.errors import brief, printable
from ptformat.spans import Data, Span
from ptformat.tensors.storages import is_key
from ptformat_inspector import layouts
from ptformat_inspector.tolerant_reading import TolerantReading

SHOWN_BYTES = 48
SEARCHED_AT_ONCE = 1 << 13
OPCODES = {ord(opcode.code): opcode for opcode in pickletools.opcodes}
# The width of the length that precedes an operand, by pickletools' code for it.
LENGTH_WIDTHS = {-2: 1, -3: 4, -4: 4, -5: 8}
LEGACY_PICKLES = ("magic", "version", "system-info", "object", "keys")
ZIP_LAYOUTS = {
    "zip-local": "local header",
    "zip-entry": "directory entry",
    "zip64-end": "zip64 end record",
    "zip64-locator": "zip64 locator",
    "zip-end": "end record",
}
ZIP_STRUCTURES = {layouts.signature(name): name for name in ZIP_LAYOUTS}
DESCRIPTOR = layouts.signature("zip-descriptor")
ZIP_SIGNATURE = re.compile(b"|".join(map(re.escape, [*ZIP_STRUCTURES, DESCRIPTOR])))
FLAT_BLOCKS = {layouts.fields_of(name)[0]["value"]: name for name in ("flat-record", "flat-footer")}
SMALL = Limits(inflated_bytes=1 << 24)


class Piece(NamedTuple):
    """A field or an instruction. `label` and `value` are printable, whatever the file holds."""

    offset: int
    length: int
    head: bytes
    """Its first bytes, up to SHOWN_BYTES."""
    label: str
    value: str = ""
    depth: int = 0
    """The number of open marks in a pickle; 1 for a field inside a structure."""


class Section(NamedTuple):
    """The container's layout, or one pickle. Offsets count from the start of `record`, or of the file."""

    kind: str
    """'layout' or 'pickle'."""
    title: str
    record: str | None
    pieces: list[Piece]
    complete: bool
    """False if there were more pieces than were asked for."""


def annotate(data: Data, most: int = 2000) -> list[Section]:
    """The sections of a file, with at most `most` pieces in each, and at most `most` pickles."""
    match first_row(Span.of(data)).name:
        case "zip":
            return _zip_sections(data, most)
        case "flat":
            return [_section("layout", "flat container", None, _flat(data), most)]
        case "tar":
            return [_section("layout", "tar archive", None, _tar(data), most)]
        case "legacy":
            return _legacy_sections(data, most)
        case "pickle" | "distributed":
            return [_section("pickle", "pickle", None, instructions(data), most)]
    return [_section("layout", "file", None, iter([_piece(data, 0, len(data), "content", _text(data[:81]))]), most)]


def instructions(data: Data, at: int = 0) -> Iterator[Piece]:
    """The instructions of the pickle at `at`, up to its STOP or to where it cannot be followed."""
    depth = 0
    while at < len(data):
        opcode = OPCODES.get(data[at])
        if opcode is None:
            yield _piece(data, at, len(data), "no opcode")
            return
        end = _instruction_end(data, at + 1, opcode)
        if end > len(data):
            yield _piece(data, at, len(data), opcode.name, "the operand runs past the end", depth)
            return
        depth = max(0, depth - (pickletools.markobject in opcode.stack_before))
        yield _piece(data, at, end, opcode.name, _operand(data, at + 1, end, opcode), depth)
        if opcode.name == "STOP":
            return
        at, depth = end, depth + (opcode.name == "MARK")


def _instruction_end(data: Data, at: int, opcode: pickletools.OpcodeInfo) -> int:
    size = opcode.arg.n if opcode.arg else 0
    if size in LENGTH_WIDTHS:
        return at + LENGTH_WIDTHS[size] + _number(data, at, LENGTH_WIDTHS[size])
    if size >= 0:
        return at + size
    for _ in range(2 if opcode.name in ("GLOBAL", "INST") else 1):
        at = data.find(b"\n", at) + 1 or len(data) + 1
    return at


def _operand(data: Data, start: int, end: int, opcode: pickletools.OpcodeInfo) -> str:
    if opcode.arg is None:
        return ""
    if end - start > 1024:
        return f"{end - start} bytes"
    try:
        with warnings.catch_warnings(action="ignore"):
            value = opcode.arg.reader(io.BytesIO(data[start:end]))
    except (ValueError, OverflowError):
        return brief(data[start:end])
    if opcode.name in ("GLOBAL", "INST"):
        return printable(value[:200])
    return brief(bytes(value) if isinstance(value, bytearray) else value)


def _zip_sections(data: Data, most: int) -> list[Section]:
    try:
        archive = ZipArchive(Span.of(data), SMALL, ignore_crc=True)
    except FormatError:
        return [_section("layout", "zip archive", None, _zip(data, {}), most)]
    members = {member.header_offset: member for member in archive.members}
    sections = [_section("layout", "zip archive", None, _zip(data, members), most)]
    for name in islice((name for name in archive.names() if name.lower().endswith(".pkl")), most):
        with contextlib.suppress(FormatError):
            sections.append(
                _section("pickle", printable(name), name, instructions(archive.record(name).tobytes()), most)
            )
    return sections


def _zip(data: Data, members: dict[int, Member]) -> Iterator[Piece]:
    """The fields of an archive. They are found by their signatures, so it needs no usable directory."""
    at = 0
    while at < len(data):
        start, signature = at, data[at : at + 4]
        if signature not in ZIP_STRUCTURES:
            at = _next_signature(data, at + 1)
            yield _piece(data, start, at, "descriptor" if signature == DESCRIPTOR else "unclaimed bytes")
            continue
        at = yield from _zip_structure(data, at, ZIP_STRUCTURES[signature])
        if ZIP_STRUCTURES[signature] == "zip-local":
            member = members.get(start)
            end = min(at + member.stored_size, len(data)) if member else _next_signature(data, at)
            label = "deflated data" if member and member.method == DEFLATED else "data"
            yield _piece(data, at, end, label, _text(data[at:end]) if end - at <= 80 else f"{end - at} bytes", 1)
            at = end


def _zip_structure(data: Data, at: int, layout: str) -> Generator[Piece, None, int]:
    signature, *fields = layouts.place(layout, data, at)
    yield _piece(data, at, signature.end, ZIP_LAYOUTS[layout])
    for field, start, end, number in fields:
        if end > len(data):
            yield _piece(data, start, end, layouts.label(field), "cut short", 1)
            return len(data)
        if number is not None:
            value = hex(number) if field["name"] in ("flags", "crc") else str(number)
        else:
            value = _text(data[start:end]) if field["type"] == "text" else f"{end - start} bytes"
        yield _piece(data, start, end, layouts.label(field), value, 1)
    return fields[-1].end


def _next_signature(data: Data, at: int) -> int:
    for start in range(at, len(data), SEARCHED_AT_ONCE):
        if found := ZIP_SIGNATURE.search(data[start : start + SEARCHED_AT_ONCE + 3]):
            return start + found.start()
    return len(data)


def _legacy_sections(data: Data, most: int) -> list[Section]:
    layout, pickles, at = [], [], 0
    for name in LEGACY_PICKLES:
        end = max((piece.offset + piece.length for piece in instructions(data, at)), default=at)
        if end > at:
            layout.append(_piece(data, at, end, f"pickle: {name}", f"{end - at} bytes"))
            pickles.append(_section("pickle", name, None, instructions(data, at), most))
        at = end
    sizes = _element_sizes(data)
    return [_section("layout", "legacy container", None, chain(layout, _blocks(data, at, sizes)), most), *pickles]


def _element_sizes(data: Data) -> list[tuple[str, int]]:
    """Each listed key with the size of its elements, for as long as the object's pickle tells it."""
    found = TolerantReading(SMALL)
    found.context.budget.allow_for(len(data))
    with found.noting_faults():
        legacy_layout.Legacy(Span.of(data), found.context).load()
    sizes = {m.parsed.key: m.parsed.dtype.size for pickle in found.pickles for m in reversed(pickle.mentions)}
    keys = next((pickle.value for pickle in found.pickles if pickle.part == "keys"), None)
    listed = (str(key) if is_key(key) else "" for key in keys) if type(keys) is list else ()
    return [(key, sizes[key]) for key in takewhile(sizes.__contains__, listed)]


def _blocks(data: Data, at: int, sizes: list[tuple[str, int]]) -> Iterator[Piece]:
    for key, size in sizes:
        count, elements = layouts.place("legacy-block", data, at, size)
        yield _piece(data, at, count.end, f"storage {brief(key)}: count", str(count.number))
        yield _piece(data, elements.start, elements.end, "elements", f"{elements.end - elements.start} bytes", 1)
        at = min(elements.end, len(data))
    yield _piece(data, at, len(data), "unclaimed bytes")


def _flat(data: Data) -> Iterator[Piece]:
    _, version, padding = layouts.place("flat-header", data, 0)
    yield _piece(data, 0, padding.end, "header", f"version {version.number}")
    at = padding.end
    while at < len(data):
        tag, length, padding, payload, tail = layouts.place("flat-record", data, at)
        layout = FLAT_BLOCKS.get(tag.number)
        if layout == "flat-record":
            yield _piece(data, at, padding.end, "record header", f"tag {tag.number}, length {length.number}")
            yield _piece(data, payload.start, payload.end, "payload", f"{length.number} bytes", 1)
            yield _piece(data, tail.start, tail.end, "padding", depth=1)
            at = tail.end
        else:
            _, last, padding = layouts.place("flat-footer", data, at)
            label = "footer" if layout else "unknown block"
            yield _piece(data, at, padding.end, label, f"tag {tag.number}, key {last.number}")
            at = padding.end


def _tar(data: Data) -> Iterator[Piece]:
    at, block = 0, layouts.fixed_part("tar-header")[0].size
    header = layouts.placed_by_name("tar-header", data, 0)
    name, size = header["name"], header["size"]
    while digits := re.match(rb" *[0-7]+", data[at + size.start : at + size.end]):
        length = int(digits[0], 8)
        yield _piece(data, at, at + block, "member header", _text(data[at + name.start : at + name.end].rstrip(b"\0")))
        yield _piece(data, at + block, at + block + length, "data", f"{length} bytes", 1)
        at += block + length
        yield _piece(data, at, at + -length % block, "padding", depth=1)
        at += -length % block
    yield _piece(data, at, len(data), "end")


def _section(kind: str, title: str, record: str | None, pieces: Iterator[Piece], most: int) -> Section:
    taken = list(islice((piece for piece in pieces if piece.length), most + 1))
    return Section(kind, title, record, taken[:most], len(taken) <= most)


def _piece(data: Data, start: int, end: int, label: str, value: str = "", depth: int = 0) -> Piece:
    start, end = min(start, len(data)), min(end, len(data))
    return Piece(start, end - start, data[start : min(end, start + SHOWN_BYTES)], label, value, depth)


def _number(data: Data, at: int, width: int) -> int:
    return int.from_bytes(data[at : at + width], "little")


def _text(data: bytes) -> str:
    """The bytes as quoted text, or their number if they are not text."""
    text = data.decode("utf-8", "surrogateescape")
    return brief(text) if text.replace("\n", "").isprintable() else f"{len(data)} bytes"

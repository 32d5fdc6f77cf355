"""A file as lines of offset, bytes and meaning, with the values of its storages."""

from contextlib import suppress
from typing import NamedTuple

from ptformat import FormatError, Storage
from ptformat.containers.zip import ZipArchive
from ptformat.spans import Span
from ptformat_conformance.model.dtypes import DTYPES
from ptformat_conformance.model.elements import decode
from ptformat_inspector.annotation import SMALL, Piece, Section, annotate
from ptformat_inspector.tolerant_reading import read_tolerantly

MOST_PIECES = 400
MOST_BYTES = 512
"""Of one field. Every field of a small case is shorter."""
MOST_VALUES = 32


class Line(NamedTuple):
    offset: int
    hex: str
    label: str
    value: str
    depth: int


class Listing(NamedTuple):
    kind: str
    title: str
    lines: list[Line]
    complete: bool


def listings(data: bytes, is_valid: bool) -> list[Listing]:
    """Only the storages of a valid file have values."""
    values = _storage_values(data) if is_valid else {}
    return [_listing(section, data, values) for section in annotate(data, MOST_PIECES)]


def _listing(section: Section, file: bytes, values: dict[int, str]) -> Listing:
    data = file
    if section.record is not None:
        data = ZipArchive(Span.of(file), SMALL, ignore_crc=True).record(section.record).tobytes()

    def line(piece: Piece) -> Line:
        shown = data[piece.offset : piece.offset + min(piece.length, MOST_BYTES)].hex(" ").upper()
        rest = f" … and {piece.length - MOST_BYTES:,} more" if piece.length > MOST_BYTES else ""
        value = values.get(piece.offset, piece.value) if piece.label in ("data", "elements") else piece.value
        return Line(piece.offset, shown + rest, piece.label, value, piece.depth)

    return Listing(section.kind, section.title, [*map(line, section.pieces)], section.complete)


def _storage_values(data: bytes) -> dict[int, str]:
    """By the offset in the file at which each storage begins. A compressed one has no such offset."""
    values = {}
    for pickle in read_tolerantly(data, limits=SMALL).pickles:
        for mention in pickle.mentions:
            with suppress(FormatError):
                span = mention.storage.fetch()
                if mention.parsed.view is None and mention.storage.nbytes and span.data is data:
                    values[span.start] = _values(mention.storage)
    return values


def _values(storage: Storage) -> str:
    dtype = DTYPES[storage.dtype]
    first = bytes(storage.read()[: MOST_VALUES * dtype.size])
    if storage.byteorder == "big":
        first = b"".join(first[at : at + dtype.word][::-1] for at in range(0, len(first), dtype.word))
    shown = ", ".join(map(str, decode(storage.dtype, first)))
    return f"{storage.dtype}: {shown}" + (", …" if len(first) < storage.nbytes else "")

"""Runs of bytes that know where they lie, so that every error can give a record and an offset."""

import io
import mmap
import struct
from dataclasses import dataclass
from typing import Any, NoReturn

from ptformat.errors import FormatError, filled
from ptformat.unmapped import Unmapped

Data = bytes | mmap.mmap | Unmapped


@dataclass(eq=False, slots=True, repr=False)
class Span:
    """`data[start:end]`, not yet read. Offsets in errors count from `origin`, where `record` begins."""

    data: Data
    start: int
    end: int
    record: str | None = None
    origin: int = 0

    @staticmethod
    def of(data: Data, record: str | None = None) -> "Span":
        return Span(data, 0, len(data), record)

    def __len__(self) -> int:
        return self.end - self.start

    def require(self, condition: object, rule: str, message: str, *values: object, at: int = 0) -> None:
        if not condition:
            self.refuse(rule, message, *values, at=at)

    def refuse(self, rule: str, message: str, *values: object, at: int = 0) -> NoReturn:
        raise FormatError(rule, filled(message, *values), self.record, self.start - self.origin + at) from None

    def part(self, offset: int, length: int, rule: str, what: str) -> "Span":
        """The `length` bytes at `offset`. If they are not all there, `what` breaks `rule`."""
        left, fits = max(0, len(self) - offset), 0 <= offset <= offset + length <= len(self)
        self.require(fits, rule, "{} needs {} bytes, but {} are left", what, length, left, at=offset)
        return Span(self.data, self.start + offset, self.start + offset + length, self.record, self.origin)

    def after(self, offset: int) -> "Span":
        return Span(self.data, self.start + offset, self.end, self.record, self.origin)

    def named(self, record: str) -> "Span":
        """These bytes as a record of their own, inside the record that holds them."""
        name = record if self.record is None else f"{self.record}:{record}"
        return Span(self.data, self.start, self.end, name, self.start)

    def unpack(self, layout: struct.Struct, offset: int, rule: str, what: str) -> tuple[Any, ...]:
        return layout.unpack(self.part(offset, layout.size, rule, what).tobytes())

    def head(self, length: int) -> bytes:
        return self.data[self.start : min(self.start + length, self.end)]

    def tobytes(self) -> bytes:
        return self.data[self.start : self.end]

    def view(self) -> memoryview:
        if isinstance(self.data, Unmapped):
            return self.data.view(self.start, self.end)
        return memoryview(self.data)[self.start : self.end]

    def file(self) -> Any:
        """These bytes as a file object, for the standard library's readers."""
        return _SpanFile(self)


class _SpanFile(io.BufferedIOBase):
    def __init__(self, span: Span) -> None:
        self.span, self.position = span, 0

    def read(self, length: int | None = -1) -> bytes:
        data = self.span.after(self.position).head(len(self.span) if length is None or length < 0 else length)
        self.position += len(data)
        return data

    def seek(self, offset: int, whence: int = 0) -> int:
        self.position = max(0, offset + (0, self.position, len(self.span))[whence])
        return self.position

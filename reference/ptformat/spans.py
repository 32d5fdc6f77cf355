"""Runs of bytes that know where they lie, so that every error can give a record and an offset."""

import io
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NoReturn, Protocol

from ptformat.errors import FormatError, filled


class LazyBytes(Protocol):
    """Bytes that are read when they are asked for."""

    def __len__(self) -> int: ...
    def __getitem__(self, index: int | slice) -> Any: ...
    def find(self, wanted: bytes, start: int, end: int | None = None) -> int: ...
    def rfind(self, wanted: bytes, start: int, end: int) -> int: ...
    def view(self, start: int, end: int) -> memoryview: ...


Data = bytes | LazyBytes
Collect = Callable[[Iterator[bytes]], "Span"]
"""Keeps blocks of inflated data somewhere, and gives them as one span."""


@dataclass(eq=False, slots=True, repr=False)
class Span:
    """`data[start:end]`, not yet read. Offsets in errors count from `origin`, where `record` begins."""

    data: Data
    start: int
    end: int
    record: str | None = None
    origin: int = 0
    check_crc: Callable[[memoryview | None], None] | None = None
    """Refuses a damaged record. It is given these bytes if they have been read, since they may be all of it."""

    @staticmethod
    def of(data: Data, record: str | None = None) -> "Span":
        return Span(data, 0, len(data), record)

    def __len__(self) -> int:
        return self.end - self.start

    def __bool__(self) -> bool:
        return self.end > self.start  # Not by its length, which overflows in a 32-bit Python.

    def require(self, condition: object, rule: str, message: str, *values: object, at: int = 0) -> None:
        if not condition:
            self.refuse(rule, message, *values, at=at)

    def refuse(self, rule: str, message: str, *values: object, at: int = 0) -> NoReturn:
        raise FormatError(rule, filled(message, *values), self.record, self.start - self.origin + at) from None

    def part(self, offset: int, length: int, rule: str, what: str) -> "Span":
        """The `length` bytes at `offset`. If they are not all there, `what` breaks `rule`."""
        left, fits = max(0, len(self) - offset), 0 <= offset <= offset + length <= len(self)
        self.require(fits, rule, "{} needs {} bytes, but {} are left", what, length, left, at=offset)
        start = self.start + offset
        return Span(self.data, start, start + length, self.record, self.origin, self.check_crc)

    def after(self, offset: int) -> "Span":
        return Span(self.data, self.start + offset, self.end, self.record, self.origin, self.check_crc)

    def named(self, record: str) -> "Span":
        """These bytes as a record of their own, inside the record that holds them."""
        name = record if self.record is None else f"{self.record}:{record}"
        return Span(self.data, self.start, self.end, name, self.start, self.check_crc)

    def unpack(self, layout: struct.Struct, offset: int, rule: str, what: str) -> tuple[Any, ...]:
        return layout.unpack(self.part(offset, layout.size, rule, what).head(layout.size))

    def head(self, length: int) -> bytes:
        """The first bytes. Unlike the methods below, this compares no CRC, so it reads nothing else."""
        return self.data[self.start : min(self.start + length, self.end)]

    def view(self) -> memoryview:
        data, start, end = self.data, self.start, self.end
        content = memoryview(data)[start:end] if isinstance(data, bytes) else data.view(start, end)
        self.verify(content)
        return content

    def tobytes(self) -> bytes:
        return bytes(self.view())

    def blocks(self, size: int = 1 << 20) -> Iterator[memoryview]:
        for start in range(self.start, self.end, size):
            yield Span(self.data, start, min(start + size, self.end), check_crc=self.check_crc).view()

    def verify(self, content: memoryview | None = None) -> None:
        if self.check_crc:
            self.check_crc(content)

    def file(self) -> Any:
        """These bytes as a file object, for the standard library's readers."""
        return _SpanFile(self)


def in_memory(blocks: Iterator[bytes]) -> Span:
    return Span.of(b"".join(blocks))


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

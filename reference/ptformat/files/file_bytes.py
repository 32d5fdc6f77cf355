"""The bytes of a file, read when they are asked for. They are indexed, sliced and searched as `bytes` are."""

from collections.abc import Callable
from typing import Any
from weakref import WeakValueDictionary

BLOCK = 1 << 14

Fill = Callable[[memoryview, int], None]
"""Fills a buffer from an offset in the file, or raises OSError."""


class _Piece(bytearray):
    """Unlike bytes, it can be referred to weakly."""


class FileBytes:
    def __init__(self, size: int, fill: Fill, origin: int = 0) -> None:
        """They are the `size` bytes from `origin` in the file."""
        self.size, self.fill, self.origin = size, fill, origin
        self.last_block = 0, b""
        self.in_use: WeakValueDictionary[tuple[int, int], _Piece] = WeakValueDictionary()

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, int):
            first, block = self.block_with(index, index + 1)
            return block[index - first]
        start, end, _ = index.indices(self.size)
        if end - start > BLOCK:
            return bytes(self._read(start, end))
        first, block = self.block_with(start, end)
        return block[start - first : max(start, end) - first]

    def block_with(self, start: int, end: int) -> tuple[int, bytes]:
        """An offset, and bytes from there that cover the range. Most reads are short, and follow one another."""
        first, block = self.last_block
        if not first <= start <= end <= first + len(block):
            first, block = self.last_block = start, bytes(self._read(start, min(start + BLOCK, self.size)))
        return first, block

    def find(self, wanted: bytes, start: int, end: int | None = None) -> int:
        end = self.size if end is None else end
        step = 256  # Most of what is looked for is the end of a short line.
        while start < end:
            if (found := self[start : min(start + step + len(wanted), end)].find(wanted)) >= 0:
                return int(start + found)
            start, step = start + step, min(2 * step, 64 * BLOCK)
        return -1

    def rfind(self, wanted: bytes, start: int, end: int) -> int:
        found: int = self[start:end].rfind(wanted)
        return found if found < 0 else start + found

    def view(self, start: int, end: int) -> memoryview:
        """Tied tensors share one copy, for as long as any of their arrays lives."""
        if (piece := self.in_use.get((start, end))) is None:
            piece = self.in_use[start, end] = self._read(start, end)
        return memoryview(piece).toreadonly()

    def _read(self, start: int, end: int) -> _Piece:
        piece = _Piece(end - start)
        self.fill(memoryview(piece), self.origin + start)
        return piece

"""A file that cannot be mapped, and is read a piece at a time. The rest of the reference takes it for a mapping."""

from collections.abc import Callable
from typing import Any
from weakref import WeakValueDictionary

BLOCK = 1 << 14


class _Piece(bytearray):
    """Unlike bytes, it can be referred to weakly."""


class Unmapped:
    def __init__(self, size: int, read_at: Callable[[int, int], bytes]) -> None:
        """`read_at` is given an offset and a length."""
        self.size, self.read_at = size, read_at
        self.block_start, self.block = 0, b""
        self.pieces: WeakValueDictionary[tuple[int, int], _Piece] = WeakValueDictionary()

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, int):
            return self[index : index + 1][0]
        start, end, _ = index.indices(self.size)
        if end - start > BLOCK:
            return self.read_at(start, end - start)
        if not self.block_start <= start <= end <= self.block_start + len(self.block):
            self.block_start, self.block = start, self.read_at(start, min(BLOCK, self.size - start))
        return self.block[start - self.block_start : max(start, end) - self.block_start]

    def find(self, wanted: bytes, start: int, end: int) -> int:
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
        """The tensors of one storage share one copy of it."""
        if (piece := self.pieces.get((start, end))) is None:
            piece = self.pieces[start, end] = _Piece(self[start:end])
        return memoryview(piece).toreadonly()

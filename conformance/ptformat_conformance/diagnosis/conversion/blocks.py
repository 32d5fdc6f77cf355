"""A tensor's content a block at a time, in memory that does not grow with the file."""

import mmap
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from math import prod

from ptformat.inspection import DTYPES, DenseTensor, Limits, Span, Storage, is_row_major, spooled

BLOCK = 1 << 24


def nbytes(tensor: DenseTensor) -> int:
    return prod(tensor.shape) * DTYPES[tensor.dtype].size


class Reader:
    """Reads each of `tensors` once, and lets go of what it has read. `advance` is told the bytes of each block."""

    def __init__(self, tensors: Iterable[DenseTensor], limits: Limits, advance: Callable[[int], None]) -> None:
        self.limits, self.advance = limits, advance
        self.readers_left = Counter(tensor.storage for tensor in tensors)
        self.previous: Span | None = None

    def blocks(self, tensor: DenseTensor) -> Iterator[bytes | memoryview]:
        if not nbytes(tensor):
            return
        data = self._fetch(tensor.storage)
        stored = _as_stored(tensor, data)
        for block in self._rearranged(tensor, data) if stored is None else _cut(stored):
            yield block
            self.advance(len(block))
            if len(block) > BLOCK // 4:
                _drop_pages(data)

    def span(self, tensor: DenseTensor) -> Span:
        """All of the content: where it lies in the input, or else in a temporary file if it is long."""
        is_in_place = _is_in_order(tensor) and nbytes(tensor)
        stored = _as_stored(tensor, self._fetch(tensor.storage)) if is_in_place else None
        if stored is None:
            return spooled(map(bytes, self.blocks(tensor)))
        self.advance(len(stored))
        return stored

    def _fetch(self, storage: Storage) -> Span:
        if self.previous is not None:
            _drop_pages(self.previous)
        self.previous = data = storage.fetch()
        self.readers_left[storage] -= 1
        if not self.readers_left[storage]:
            getattr(storage.fetch, "cache_clear", lambda: None)()  # Or a deflated file would end up in memory whole.
        return data

    def _rearranged(self, tensor: DenseTensor, data: Span) -> Iterator[bytes]:
        """Halves the outermost axis until a piece is small. Each reads only its own extent of the storage."""
        if nbytes(tensor) > BLOCK:
            axis = next(axis for axis, length in enumerate(tensor.shape) if length > 1)
            half = tensor.shape[axis] // 2
            for start, length in ((0, half), (half, tensor.shape[axis] - half)):
                shape = (*tensor.shape[:axis], length, *tensor.shape[axis + 1 :])
                piece = replace(tensor, shape=shape, offset=tensor.offset + start * tensor.strides[axis])
                yield from self._rearranged(piece, data)
            return
        size = DTYPES[tensor.dtype].size
        extent = 1 + sum((length - 1) * stride for length, stride in zip(tensor.shape, tensor.strides, strict=True))
        window = data.part(tensor.offset * size, extent * size, "tensor.bounds", "a tensor")
        storage = Storage.of(tensor.dtype, window, byteorder=tensor.storage.byteorder)
        yield replace(tensor, storage=storage, offset=0).tobytes(self.limits)


def _is_in_order(tensor: DenseTensor) -> bool:
    """Whether the stored bytes are the content. A bool may be stored as any byte."""
    is_plain = tensor.storage.byteorder == "little" and not tensor.conj and not tensor.neg and tensor.dtype != "bool"
    return is_plain and is_row_major(tensor)


def _as_stored(tensor: DenseTensor, data: Span) -> Span | None:
    start = tensor.offset * DTYPES[tensor.dtype].size
    return data.part(start, nbytes(tensor), "tensor.bounds", "a tensor") if _is_in_order(tensor) else None


def _cut(span: Span) -> Iterator[memoryview]:
    starts = range(span.start, span.end, BLOCK)
    return (replace(span, start=start, end=min(start + BLOCK, span.end)).view() for start in starts)


def _drop_pages(span: Span) -> None:
    """They stay in the system's cache, but no longer count as this process's."""
    if isinstance(span.data, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED") and span:
        start = span.start - span.start % mmap.PAGESIZE
        span.data.madvise(mmap.MADV_DONTNEED, start, span.end - start)

"""A tensor's content a block at a time, in memory that does not grow with the file."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from math import prod

from ptformat import Limits, Storage
from ptformat.files.sources import spooled
from ptformat.spans import Span
from ptformat.tensors.dtypes import DTYPES
from ptformat.tensors.kinds import DenseTensor, is_row_major

BLOCK = 1 << 24
# Each block of a transposed tensor is gathered from all over its storage, so there should be few.
REARRANGED_BLOCK = 1 << 26


def nbytes(tensor: DenseTensor) -> int:
    return prod(tensor.shape) * DTYPES[tensor.dtype].size


def blocks_of(tensor: DenseTensor, limits: Limits) -> Iterator[bytes | memoryview]:
    if not nbytes(tensor):
        return iter(())
    if _is_in_order(tensor):
        return _as_stored(tensor).blocks(BLOCK)
    # Fetched once, since a storage that is put together from chunks is made anew each time.
    storage = Storage.of(tensor.dtype, tensor.storage.span(), byteorder=tensor.storage.byteorder)
    return _rearranged(replace(tensor, storage=storage), limits)


class Reader:
    """Reads each of `tensors` once, and lets go of what it has read. `advance` is told the bytes of each block."""

    def __init__(self, tensors: Iterable[DenseTensor], limits: Limits, advance: Callable[[int], None]) -> None:
        self.limits, self.advance = limits, advance
        self.readers_left = Counter(tensor.storage for tensor in tensors)

    def blocks(self, tensor: DenseTensor) -> Iterator[bytes | memoryview]:
        for block in blocks_of(tensor, self.limits):
            yield block
            self.advance(len(block))
        self._let_go(tensor.storage)

    def span(self, tensor: DenseTensor) -> Span:
        """All of the content: where it lies in the input, or else in a temporary file if it is long."""
        if not (_is_in_order(tensor) and nbytes(tensor)):
            return spooled(map(bytes, self.blocks(tensor)))
        stored = _as_stored(tensor)
        self.advance(len(stored))
        self._let_go(tensor.storage)
        return stored

    def _let_go(self, storage: Storage) -> None:
        self.readers_left[storage] -= 1
        if not self.readers_left[storage]:
            getattr(storage.fetch, "cache_clear", lambda: None)()  # Or a deflated file would end up in memory whole.


def _is_in_order(tensor: DenseTensor) -> bool:
    """Whether the stored bytes are the content. A bool may be stored as any byte."""
    is_plain = tensor.storage.byteorder == "little" and not tensor.conj and not tensor.neg and tensor.dtype != "bool"
    return is_plain and DTYPES[tensor.dtype].values_per_byte == 1 and is_row_major(tensor)


def _as_stored(tensor: DenseTensor) -> Span:
    start = tensor.offset * DTYPES[tensor.dtype].size
    return tensor.storage.span().part(start, nbytes(tensor), "tensor.bounds", "a tensor")


def _rearranged(tensor: DenseTensor, limits: Limits) -> Iterator[bytes]:
    """Halves the outermost axis until a piece is small."""
    if nbytes(tensor) <= REARRANGED_BLOCK:
        yield tensor.tobytes(limits)
        return
    axis = next(axis for axis, length in enumerate(tensor.shape) if length > 1)
    half = tensor.shape[axis] // 2
    for start, length in ((0, half), (half, tensor.shape[axis] - half)):
        shape = (*tensor.shape[:axis], length, *tensor.shape[axis + 1 :])
        yield from _rearranged(
            replace(tensor, shape=shape, offset=tensor.offset + start * tensor.strides[axis]), limits
        )

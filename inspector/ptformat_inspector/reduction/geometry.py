"""Smaller tensors of the same kind: the axes keep their order in memory, and gaps, overlaps and offsets stay."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ptformat import Tensor
from ptformat.tensors.dtypes import DTYPES
from ptformat.tensors.kinds import DenseTensor, NestedTensor, SparseTensor, contiguous_strides
from ptformat_inspector.features import capacity_of, end_of

Shape = tuple[int, ...]
STEPS = (3, 17, 300, 5000)


class Geometry(NamedTuple):
    offset: int
    shape: Shape
    strides: Shape

    @property
    def extent(self) -> int:
        return 0 if 0 in self.shape else 1 + sum((n - 1) * s for n, s in zip(self.shape, self.strides, strict=True))


@dataclass(frozen=True)
class Scale:
    """No axis is longer than `longest`. Equal lengths stay equal, so tensors that fitted together still do."""

    longest: int
    anonymous: bool = False
    """Whether every length above the first of STEPS comes down to one of them, so that none is the original's."""

    def length(self, length: int) -> int:
        longest = self.longest
        if self.anonymous:
            longest = min(longest, max((step for step in STEPS if step < length), default=length))
        return length if length <= longest else longest - length.bit_length() % 2

    def shape(self, shape: Shape) -> Shape:
        return tuple(map(self.length, shape))

    def leaves_alone(self, capacity: int) -> bool:
        """Whether a storage of so many elements may keep its size, and its views their offsets and strides."""
        return not self.anonymous and capacity <= 8 * self.longest**2


WHOLE = Scale(1 << 63)


def content_bytes(values: Iterable[object], scale: Scale = WHOLE) -> int:
    tensors = (value for value in values if isinstance(value, Tensor) and value.has_content)
    return sum(prod(scale.shape(tensor.shape)) * DTYPES[tensor.dtype].size for tensor in tensors)


def small_strides(tensor: Tensor, shape: Shape) -> Shape:
    usual, small_usual = contiguous_strides(tensor.shape), contiguous_strides(shape)
    if tensor.strides == usual:
        return small_usual
    strides = [
        small if stride == wanted else max(min(stride, 5), -5) + (min(stride, 5) == small)
        for stride, wanted, small in zip(tensor.strides, usual, small_usual, strict=True)
    ]
    moving = sorted((stride, axis) for axis, stride in enumerate(tensor.strides) if stride and tensor.shape[axis] > 1)
    # What a stride would be if its axis lay right after the previous one: in the original, and in the copy.
    packed = small_packed = 1
    for stride, axis in moving:
        strides[axis] = max(1, small_packed + (stride > packed) - (stride < packed))
        packed, small_packed = stride * tensor.shape[axis], strides[axis] * shape[axis]
    return tuple(strides)


def laid_out(views: list[tuple[DenseTensor, Shape]]) -> tuple[list[Geometry], list[int]]:
    """The views of one storage in their new shapes, and how many of its own elements each needs the storage to have."""
    offsets = sorted({0, *(tensor.offset for tensor, _ in views)})
    rank = {offset: position and position + 1 for position, offset in enumerate(offsets)}
    small = [Geometry(rank[tensor.offset], shape, small_strides(tensor, shape)) for tensor, shape in views]
    short = [end_of(tensor) < capacity_of(tensor) for tensor, _ in views]
    ends = [geometry.offset + geometry.extent + spare for geometry, spare in zip(small, short, strict=True)]
    if len({tensor.dtype for tensor, _ in views}) == 1:
        # A view that ended with the storage still does.
        small = [
            geometry if spare or not geometry.offset else geometry._replace(offset=max(ends) - geometry.extent)
            for geometry, spare in zip(small, short, strict=True)
        ]
    return small, ends


def small_sparse(tensor: SparseTensor, scale: Scale) -> tuple[Shape, list[NDArray[Any]], Shape]:
    """A new shape, new indices that are valid for it, and the shape of the values."""
    *indices, values = tensor.parts.values()
    if tensor.layout == "sparse_coo":
        axes, shape = indices[0].shape[0], scale.shape(tensor.shape)
        places = _places(scale.length(values.shape[0]), prod(shape[:axes]))
        if not tensor.coalesced and len(places) > 1:
            places[-1] = places[0]
        coordinates = np.unravel_index(places, shape[:axes]) if axes and len(places) else np.zeros((axes, len(places)))
        return shape, [np.array(coordinates)], (len(places), *shape[axes:])
    rank = len(indices[1].shape) - 1
    block = values.shape[rank + 1 : rank + 3] if tensor.layout in ("sparse_bsr", "sparse_bsc") else ()
    grid = scale.shape(tuple(n // b for n, b in zip(tensor.shape[rank : rank + 2], block or (1, 1), strict=True)))
    batch, block, dense = (scale.shape(part) for part in (tensor.shape[:rank], block, tensor.shape[rank + 2 :]))
    major, minor = grid if tensor.layout.endswith("r") else grid[::-1]
    places = _places(scale.length(indices[1].shape[-1]), major * minor)
    tables = np.searchsorted(places, np.arange(major + 1) * minor), places % max(minor, 1)
    matrix = (n * b for n, b in zip(grid, block or (1, 1), strict=True))
    stacked = [np.broadcast_to(table, (*batch, len(table))) for table in tables]
    return (*batch, *matrix, *dense), stacked, (*batch, len(places), *block, *dense)


def small_nested(tensor: NestedTensor, scale: Scale) -> tuple[dict[str, NDArray[Any]], Shape]:
    """New tables of where the components lie, and the shape of the values."""
    count = scale.length(tensor.shape[0])
    if tensor.layout == "jagged":
        lengths = 2 - np.arange(count) % 2
        shape = list(scale.shape(tensor.parts["values"].shape))
        shape[tensor.ragged_axis] = int(lengths.sum())
        return {"offsets": np.append(0, lengths.cumsum()), "lengths": lengths}, tuple(shape)
    # Each row of the old tables describes a view, as a tensor's own size and stride do.
    rows = zip(*(tensor.parts[name].numpy()[:count].tolist() for name in ("sizes", "strides")), strict=True)
    old = [Tensor(tensor.dtype, tuple(size), tuple(stride)) for size, stride in rows]
    new = [Geometry(0, scale.shape(view.shape), small_strides(view, scale.shape(view.shape))) for view in old]
    ends, form = np.cumsum([0, *(view.extent for view in new)]), (count, tensor.parts["sizes"].shape[1])
    sizes, strides = np.reshape([view.shape for view in new], form), np.reshape([view.strides for view in new], form)
    return {"sizes": sizes, "strides": strides, "offsets": ends[:-1]}, (int(ends[-1]),)


def _places(count: int, among: int) -> NDArray[Any]:
    count, among = min(count, among), min(among, 1 << 31)
    return np.arange(count, dtype=np.int64) * among // max(count, 1)

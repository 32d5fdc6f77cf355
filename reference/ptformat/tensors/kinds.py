"""The kinds of tensor that reconstructors make, and the content of each.

`content` is imported on first use, since NumPy takes longer to import than a large file takes to list.
"""

from dataclasses import dataclass, field
from math import prod
from operator import mul
from typing import TYPE_CHECKING, Any

from ptformat.errors import FormatError, refuse, require
from ptformat.limits import DEFAULT_LIMITS, Limits
from ptformat.tensors.dtypes import DTYPES
from ptformat.tensors.storages import Storage
from ptformat.values import Global, Record

if TYPE_CHECKING:
    from numpy.typing import NDArray


@dataclass(eq=False, slots=True, repr=False)
class Tensor:
    """A tensor of any kind. An instance of this very class has no data, as on torch's `meta` device."""

    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...] = ()
    """In elements."""
    requires_grad: bool = False
    parameter: bool = False
    subclass: Global | Record | None = None
    """A record if the class was pickled by value, as dill and cloudpickle do."""
    state: Any = None
    """The attributes that were set on the tensor."""

    @property
    def kind(self) -> str:
        return "meta"

    @property
    def device(self) -> str:
        return "meta"

    @property
    def has_content(self) -> bool:
        return False

    def numpy(self, limits: Limits = DEFAULT_LIMITS) -> "NDArray[Any]":
        """The elements as a read-only array."""
        raise ValueError(f"a {self.kind} tensor has no content of its own")

    def tobytes(self, limits: Limits = DEFAULT_LIMITS) -> bytes:
        """The elements in row-major order, little-endian, with the flags applied."""
        return self.numpy(limits).tobytes()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> "NDArray[Any]":
        array = self.numpy()
        return array.astype(dtype or array.dtype, copy=bool(copy))

    def __repr__(self) -> str:
        return f"<Tensor {self.dtype} {list(self.shape)}{'' if self.kind == 'dense' else ' ' + self.kind}>"


@dataclass(frozen=True, slots=True)
class Quantization:
    """value = (stored - zero_point) * scale. With an `axis`, there is a pair for each index along it."""

    scale: "float | list[float] | Tensor"
    zero_point: "int | list[int] | Tensor"
    axis: int | None = None


@dataclass(eq=False, slots=True, repr=False, kw_only=True)
class DenseTensor(Tensor):
    """Element (i, j, ...) lies in `storage` at offset + i * strides[0] + j * strides[1] + ..."""

    storage: Storage
    offset: int = 0
    conj: bool = False
    neg: bool = False
    quantization: Quantization | None = None
    aliased: bool = field(default=False, init=False)
    """Whether torch would have this very object inside another tensor, or as another."""

    def __post_init__(self) -> None:
        shape, strides, count = self.shape, self.strides, DTYPES[self.dtype].count_in(self.storage.nbytes)
        last = self.offset + sum(map(mul, shape, strides)) - sum(strides)  # Each index at its size less one.
        message = "a tensor of shape {!r}, strides {!r} and offset {} needs {} elements, but its storage has {}"
        require(0 in shape or last < count, "tensor.bounds", message, shape, strides, self.offset, last + 1, count)

    @property
    def kind(self) -> str:
        return "quantized" if self.quantization else "dense"

    @property
    def device(self) -> str:
        return self.storage.device

    @property
    def has_content(self) -> bool:
        return True

    def numpy(self, limits: Limits = DEFAULT_LIMITS) -> "NDArray[Any]":
        from ptformat.tensors import content

        self._limit_expansion(limits)
        return content.dense(self)

    def tobytes(self, limits: Limits = DEFAULT_LIMITS) -> bytes:
        from ptformat.tensors import content

        self._limit_expansion(limits)
        return content.dense(self, bytes_only=True).tobytes()

    def _limit_expansion(self, limits: Limits) -> None:
        dtype, count = DTYPES[self.dtype], prod(self.shape)
        if count * dtype.size > self.storage.nbytes * dtype.values_per_byte:
            limits.enforce("expanded_bytes", count * dtype.size)


@dataclass(eq=False, slots=True, repr=False, kw_only=True)
class PresumedTensor(DenseTensor):
    """The view that an unknown `reconstructor` was given, with the `options` that followed it."""

    reconstructor: Global
    options: tuple[Any, ...]


@dataclass(eq=False, slots=True, repr=False, kw_only=True)
class SparseTensor(Tensor):  # Rule sparse.content
    """Zero, except where `parts` says otherwise. The parts are named as torch's methods name them."""

    layout: str
    parts: dict[str, DenseTensor]
    coalesced: bool | None = None

    @property
    def kind(self) -> str:
        return self.layout

    @property
    def device(self) -> str:
        return self.parts["values"].device

    @property
    def has_content(self) -> bool:
        return True

    def numpy(self, limits: Limits = DEFAULT_LIMITS) -> "NDArray[Any]":
        from ptformat.tensors import content

        limits.enforce("expanded_bytes", prod(self.shape) * DTYPES[self.dtype].size)
        if self.layout != "sparse_coo":  # Each matrix of a batch is filled in by itself.
            limits.enforce("repeats", prod(next(iter(self.parts.values())).shape[:-1]))
        self.check_indices(limits)
        parts = {name: part.numpy(limits) for name, part in self.parts.items()}
        return content.sparse(self.layout, self.shape, parts)

    def check_indices(self, limits: Limits = DEFAULT_LIMITS) -> None:
        from ptformat.tensors import content

        *indices, values = self.parts.values()
        if prod(self.shape):
            content.check_indices(self.layout, self.shape, [part.numpy(limits) for part in indices], values.shape)


@dataclass(eq=False, slots=True, repr=False, kw_only=True)
class NestedTensor(Tensor):
    """A sequence of tensors of different shapes. Its own `shape` is only their number."""

    layout: str
    parts: dict[str, DenseTensor]
    ragged_axis: int = 0
    """In a jagged tensor, the axis of `values` that the components divide."""
    arguments: Any = None
    """What the file gave the reconstructor of a jagged tensor, so that it can be written again."""

    @property
    def kind(self) -> str:
        return self.layout

    @property
    def device(self) -> str:
        return self.parts["values"].device

    def components(self, limits: Limits = DEFAULT_LIMITS) -> list[DenseTensor]:  # Rule nested.content
        values = self.parts["values"]
        limits.enforce("repeats", sum(prod(filter(None, p.shape)) for p in self.parts.values() if p is not values) // 8)
        table = {name: part.numpy(limits).tolist() for name, part in self.parts.items() if part is not values}
        if self.layout == "nested":
            views = zip(table["sizes"], table["strides"], table["offsets"], strict=True)
            return [self._view(tuple(shape), tuple(strides), offset) for shape, strides, offset in views]
        axis, starts = self.ragged_axis, table["offsets"][:-1]
        lengths = table.get("lengths") or [end - s for s, end in zip(starts, table["offsets"][1:], strict=True)]
        inside = all(start + length <= values.shape[axis] for start, length in zip(starts, lengths, strict=True))
        require(inside, "nested.parts:past-values", "a component of a jagged tensor runs past its values")
        return [
            self._view(
                (*values.shape[:axis], length, *values.shape[axis + 1 :]),
                values.strides,
                start * values.strides[axis],
            )
            for start, length in zip(starts, lengths, strict=True)
        ]

    def _view(self, shape: tuple[int, ...], strides: tuple[int, ...], offset: int) -> DenseTensor:
        least = min((offset, *shape, *strides))
        require(least >= 0, "nested.parts", "a nested tensor has a negative size, stride or offset")
        values = self.parts["values"]
        place: dict[str, Any] = {"storage": values.storage, "offset": values.offset + offset}
        try:
            return DenseTensor(self.dtype, shape, strides, **place, conj=values.conj, neg=values.neg)
        except FormatError:
            refuse("nested.parts", "a component of a nested tensor runs past its values")


@dataclass(eq=False, slots=True, repr=False, kw_only=True)
class WrapperTensor(Tensor):
    """An instance of a subclass whose data is in the tensors of its `state`."""

    arguments: tuple[Any, ...]
    """What the file gave the reconstructor, so that it can be written again."""

    @property
    def kind(self) -> str:
        return "wrapper"

    @property
    def device(self) -> str:
        return str(self.arguments[6])


def contiguous_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    strides = [1] * len(shape)
    for axis in range(len(shape) - 1, 0, -1):
        strides[axis - 1] = strides[axis] * max(shape[axis], 1)
    return tuple(strides)


def is_row_major(tensor: DenseTensor) -> bool:
    """Whether its elements lie in order, with no gaps."""
    axes = zip(tensor.shape, tensor.strides, contiguous_strides(tensor.shape), strict=True)
    return 0 in tensor.shape or all(size == 1 or stride == usual for size, stride, usual in axes)


def whole_storage(storage: Storage) -> DenseTensor:  # Rule storage.bare
    """A storage that was saved by itself, seen as a vector."""
    return DenseTensor(storage.dtype, (DTYPES[storage.dtype].count_in(storage.nbytes),), (1,), storage=storage)

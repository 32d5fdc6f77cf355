"""The values that a file can hold.

None, bools, numbers, text, bytes, bytearrays, lists, tuples, sets, dicts and OrderedDicts stand for themselves, and
so does their sharing. The classes here stand for the rest.
"""

from collections import OrderedDict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import Any

import numpy as np

from ptformat_conformance.model.dtypes import DTYPES
from ptformat_conformance.model.elements import layout


@dataclass(frozen=True)
class Global:
    """A class, a function or a constant, under its Python 3 name."""

    module: str
    name: str


@dataclass(frozen=True)
class Device:
    type: str
    index: int | None = None


class Size(tuple[int, ...]):
    """`torch.Size`."""


@dataclass(eq=False)
class Call:
    """An object as pickle sees it. With `new`, `callable` is a class whose `__new__` takes the arguments."""

    callable: Any
    args: tuple[Any, ...] = ()
    kwargs: dict[str, Any] = field(default_factory=dict)
    state: Any = None
    items: list[Any] = field(default_factory=list)
    entries: dict[Any, Any] = field(default_factory=dict)
    new: bool = False
    base: str | None = None
    """`object`, `list` or `dict`, if that type's `__new__` is enough to make an instance."""


@dataclass(eq=False)
class Persistent:
    """A persistent id, spelled out. It has no canonical form."""

    id: Any


@dataclass(eq=False)
class Raw:
    """Opcodes that go into the pickle as they are, in place of a value. They have no canonical form."""

    code: bytes
    operands: tuple[Any, ...] = ()
    """Values that are put on the stack first."""


@dataclass(eq=False)
class Storage:
    """`data` is little-endian. Without a `key`, the encoding chooses one."""

    dtype: str
    data: bytes
    location: str = "cpu"
    key: str | int | None = None
    window_on: "tuple[Storage, int] | None" = None

    @property
    def count(self) -> int:
        return len(self.data) // DTYPES[self.dtype].size

    @property
    def root(self) -> "Storage":
        return self.window_on[0] if self.window_on else self

    def window(self, start: int, count: int) -> "Storage":
        """A storage view. Only the legacy and tar containers can say that it lies inside this storage."""
        size = DTYPES[self.dtype].size
        data = self.data[start * size : (start + count) * size]
        return Storage(self.dtype, data, self.location, window_on=(self, start))


@dataclass(frozen=True)
class Quantization:
    """By tensor if `axis` is None. Zero points that are floats make the scheme `float_qparams`."""

    scales: tuple[float, ...]
    zero_points: tuple[float, ...]
    axis: int | None = None


@dataclass(eq=False, kw_only=True)
class AnyTensor:
    requires_grad: bool = False
    parameter: bool = False
    subclass: Global | None = None
    state: dict[str, Any] | None = None


@dataclass(eq=False)
class Tensor(AnyTensor):
    """A dense or quantized tensor."""

    storage: Storage
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int = 0
    conj: bool = False
    neg: bool = False
    quantization: Quantization | None = None
    through: str | None = None
    """`cpu_tensor` or `numpy`, for a contiguous tensor of a device that cannot save a storage."""

    @property
    def dtype(self) -> str:
        return self.storage.dtype


@dataclass(eq=False)
class Sparse(AnyTensor):
    """`layout` is like `sparse_coo`. `parts` are the index tensors and then the values."""

    layout: str
    shape: tuple[int, ...]
    parts: tuple[Tensor, ...]
    coalesced: bool | None = False
    """For COO. None leaves it out, as releases up to 1.13 do."""


@dataclass(eq=False)
class Nested(AnyTensor):
    """A strided nested tensor. The components view one storage, and are of one rank."""

    components: tuple[Tensor, ...]


@dataclass(eq=False)
class Jagged(AnyTensor):
    """Component i is the rows of `values` from `offsets[i]` up to the next offset, or `lengths[i]` of them."""

    values: Tensor
    offsets: tuple[int, ...]
    lengths: tuple[int, ...] | None = None


@dataclass(eq=False)
class Meta(AnyTensor):
    """A tensor with no data. With a `subclass` it is a wrapper, whose tensors are in `state`."""

    dtype: str
    shape: tuple[int, ...]


@dataclass(eq=False)
class Array:
    """A NumPy array or scalar. `data` is row-major and little-endian."""

    dtype: str
    shape: tuple[int, ...]
    data: bytes
    scalar: bool = False


def row_major(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(prod(max(size, 1) for size in shape[axis + 1 :]) for axis in range(len(shape)))


def pack(dtype: str, numbers: Iterable[Any]) -> bytes:
    return np.array(list(numbers)).astype(layout(dtype)).tobytes()


def tensor(shape: Sequence[int] = (2, 3), dtype: str = "float32", first: int = 1, **fields: Any) -> Tensor:
    """A contiguous tensor that counts up from `first`."""
    data = pack(dtype, range(first, first + prod(shape)))
    return Tensor(Storage(dtype, data), tuple(shape), row_major(shape), **fields)


def tensor_of(numbers: Any, dtype: str) -> Tensor:
    """A contiguous tensor of nested lists."""
    array = np.array(numbers)
    return Tensor(Storage(dtype, pack(dtype, array.flat)), array.shape, row_major(array.shape))


def children(value: Any) -> Sequence[Any]:
    match value:
        case None | str() | int() | float():
            return ()
        case dict():
            attributes = vars(value).values() if isinstance(value, OrderedDict) else ()
            return [*value, *value.values(), *attributes]
        case list() | tuple() | set() | frozenset():
            return list(value)
        case Call():
            added = *value.items, *value.entries, *value.entries.values()
            return [value.callable, *value.args, *value.kwargs.values(), *added, value.state]
        case Tensor():
            return [value.storage, value.state]
        case Sparse():
            return [*value.parts, value.state]
        case Nested():
            return value.components
        case Jagged():
            return [value.values]
        case Meta():
            return [value.state]
    return ()


def descendants(value: Any) -> Iterator[Any]:
    """Everything inside `value`, once. That includes `value` only if it holds itself."""
    seen, pending = set(), list(children(value))
    while pending:
        inner = pending.pop()
        if id(inner) not in seen:
            seen.add(id(inner))
            yield inner
            pending += children(inner)


def holds_itself(value: Any) -> bool:
    return any(inner is value for inner in descendants(value))

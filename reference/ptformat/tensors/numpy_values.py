"""numpy-values.md: arrays and scalars stay records, and those of plain numbers also have content."""

from dataclasses import dataclass
from math import prod
from typing import Any

from ptformat.errors import require
from ptformat.spans import Span
from ptformat.tensors.dtypes import DTYPES
from ptformat.tensors.kinds import DenseTensor, contiguous_strides
from ptformat.tensors.storages import Storage, is_count
from ptformat.values import Global, Record

TYPE_CODES = {
    "b1": "bool",
    **{f"i{size}": f"int{8 * size}" for size in (1, 2, 4, 8)},
    **{f"u{size}": f"uint{8 * size}" for size in (1, 2, 4, 8)},
    **{f"f{size}": f"float{8 * size}" for size in (2, 4, 8)},
    **{f"c{size}": f"complex{8 * size}" for size in (8, 16)},
}

# NumPy 1 says numpy.core where NumPy 2 says numpy._core.
ARRAY_MAKERS = {
    f"numpy.{core}.{name}"
    for core in ("core", "_core")
    for name in ("multiarray._reconstruct", "multiarray.scalar", "numeric._frombuffer")
} | {"dill._dill._create_array", "dill.dill._create_array"}


@dataclass(eq=False, slots=True, repr=False)
class Array(Record):
    """A NumPy array or scalar. `tensor` holds its elements, unless they are not plain numbers."""

    tensor: DenseTensor | None = None

    @property
    def kind(self) -> str:
        return "numpy_scalar" if self.name.endswith(".scalar") else "numpy_array"

    def __post_init__(self) -> None:
        self.find_elements()

    def find_elements(self) -> None:  # Rule numpy.values
        """They are in the call, or in the state."""
        match self.name.rpartition(".")[2], self.args, self.state:
            case "scalar", (dtype, data), _:
                self.tensor = elements_of(dtype, (), False, data)
            case "_frombuffer", (data, dtype, shape, "C" | "F" as order, *_), _:
                self.tensor = elements_of(dtype, shape, order == "F", data)
            case "_frombuffer", (data, dtype, shape, "K", axes), _:
                stored = elements_of(dtype, shape, False, data)
                self.tensor = stored and _permuted(stored, axes)
            case "_create_array", (Global(name="_reconstruct"), _, (1, shape, dtype, fortran, data), *_), _:
                self.tensor = elements_of(dtype, shape, bool(fortran), data)
            case "_reconstruct", _, (1, shape, dtype, fortran, data):
                self.tensor = elements_of(dtype, shape, bool(fortran), data)


def _permuted(stored: DenseTensor, axes: Any) -> DenseTensor:
    numbers = type(axes) is tuple and len(axes) == len(stored.shape) and all(map(is_count, axes))
    permutes = numbers and sorted(axes) == list(range(len(axes)))
    require(permutes, "numpy.array", "a NumPy array of shape {!r} has the axis order {!r}", stored.shape, axes)
    shape, strides = (tuple(old[axis] for axis in axes) for old in (stored.shape, stored.strides))
    return DenseTensor(stored.dtype, shape, strides, storage=stored.storage)


def elements_of(dtype: object, shape: Any, fortran: bool, data: Any) -> DenseTensor | None:
    match dtype:
        case Record(name="numpy.dtype", args=(str(code), *_), state=(_, order, *_)) if code in TYPE_CODES:
            name = TYPE_CODES[code]
        case _:
            return None
    if isinstance(data, str):  # A Python 2 string that happened to be valid UTF-8.
        data = data.encode("utf-8", "surrogatepass")
    is_shape = isinstance(shape, tuple) and len(shape) <= 64 and all(map(is_count, shape))
    require(is_shape, "numpy.array", "a NumPy array has the shape {!r}", shape)
    fills = isinstance(data, bytes | bytearray) and len(data) == prod(shape) * DTYPES[name].size
    require(fills, "numpy.array", "a NumPy array's data does not fill {!r} of {}", shape, name)
    storage = Storage.of(name, Span.of(bytes(data)), byteorder="big" if order == ">" else "little")
    strides = contiguous_strides(shape[::-1])[::-1] if fortran else contiguous_strides(shape)
    return DenseTensor(name, shape, strides, storage=storage)

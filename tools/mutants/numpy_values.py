"""NumPy arrays and scalars."""

from collections.abc import Sequence
from math import prod
from typing import Any, cast

import numpy as np

from mutants.switches import bug, require
from mutants.views import Block, View, row_major
from ptformat import Global, Record
from ptformat.tensors.numpy_values import Array

CODES = ("b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16")
MAKERS = {
    f"numpy.{core}.{name}"
    for core in ("core", "_core")
    for name in ("multiarray._reconstruct", "multiarray.scalar", "numeric._frombuffer")
}


def made(target: Global, args: tuple[Any, ...]) -> Array:
    array, view = Array(target, args), None
    match target.name, args:
        case "scalar", (dtype, data):
            view = elements(dtype, (), False, data)
            if view and view.block.big_endian and bug("numpy: swaps arrays but not scalars"):
                view.block.big_endian = False
        case "_frombuffer", (data, dtype, shape, order):
            fortran = order == "F" and not bug("numpy: ignores the order that _frombuffer is given")
            view = elements(dtype, shape, fortran, data)
    hold(array, view)
    return array


def fill(record: Record) -> None:
    match record:
        case Array(state=(1, shape, dtype, fortran, data)) if record.callable.name == "_reconstruct":
            view = elements(dtype, shape, fortran, data)
            if fortran and view and bug("numpy: a Fortran array only has its first two axes exchanged"):
                exchanged = row_major((*shape[1::-1], *shape[2:]))
                view.strides = (*exchanged[1::-1], *exchanged[2:])
            hold(record, view)


def hold(array: Array, view: View | None) -> None:
    """The listing and the canonical form ask nothing of an array's tensor that a `View` lacks."""
    array.tensor = cast(Any, view)


def elements(dtype: Any, shape: Sequence[int], fortran: bool, data: Any) -> View | None:
    if not (isinstance(dtype, Record) and dtype.name == "numpy.dtype" and dtype.args[0] in CODES):
        return None
    if type(data) is str:
        data = data.encode("latin1" if bug("numpy: turns a Python 2 string back into bytes as Latin-1") else "utf-8")
    layout = np.dtype(dtype.args[0])
    length = prod(shape) * layout.itemsize
    require(len(data) >= length, "short data")
    require(len(data) == length, "long data", unless="numpy: accepts more data than the shape needs")
    block = Block.whole(layout.name, bytes(data), big_endian=dtype.state[1] == ">")
    return View(block, 0, shape, row_major(shape[::-1])[::-1] if fortran else row_major(shape))

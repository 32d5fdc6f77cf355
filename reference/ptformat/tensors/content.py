"""tensors.md: from stored bytes to elements: the only part of reading that needs NumPy."""

from collections.abc import Iterable
from importlib import import_module
from math import prod
from typing import Any, Protocol, cast

import numpy as np
from numpy.typing import NDArray

from ptformat.errors import require
from ptformat.spans import Span
from ptformat.tensors.dtypes import DTYPES, DType
from ptformat.tensors.storages import Storage

Array = NDArray[Any]
MOST_AXES = getattr(np, "MAXDIMS", 64)  # NumPy 1 has 32.
BLOCK = 1 << 16
HALVES = {"complex32": "float16", "bcomplex32": "bfloat16"}


class View(Protocol):
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    storage: Storage
    offset: int
    conj: bool
    neg: bool


def array_type(dtype: DType) -> np.dtype[Any]:
    name = dtype.array_type or dtype.name
    if name in np.sctypeDict:
        return np.dtype(name)
    extended = import_module("ml_dtypes")
    if name in HALVES and not hasattr(extended, name):  # Its releases for NumPy 1 have no complex types.
        return np.dtype([(part, array_type(DTYPES[HALVES[name]])) for part in ("real", "imag")])
    lacking = "ml_dtypes {} has no {}: upgrade it, or take the tensor's bytes"
    require(hasattr(extended, name), "limits.refuse:dtype", lacking, extended.__version__, name)
    return np.dtype(cast(type[np.generic], getattr(extended, name)))


def dense(view: View, bytes_only: bool = False) -> Array:  # Rule tensor.content
    """With `bytes_only`, leave out what does not change the bytes: NumPy's types, ranks and sizes are limited.

    Only the tensor's own elements are ever copied, since many tensors can view one storage.
    """
    dtype, stored = DTYPES[view.dtype], view.storage.span()
    element = np.dtype(f"V{dtype.size}") if bytes_only else array_type(dtype)
    axes = [(size, stride if size > 1 else 0) for size, stride in zip(view.shape, view.strides, strict=True)]
    if not bytes_only:
        fit_numpy(view.shape)
    if 0 in view.shape:
        return np.empty(0 if bytes_only else view.shape, element)
    if bytes_only:
        axes = [(size, stride) for size, stride in axes if size > 1]
    shape, strides = [size for size, _ in axes], [stride * dtype.size for _, stride in axes]
    if dtype.values_per_byte > 1:
        packed = np.frombuffer(stored.view(), np.uint8)
        array = _unpacked(packed, dtype.values_per_byte, view.offset, axes).view(element).reshape(shape)
    else:
        array = _strided(stored.after(view.offset * dtype.size), shape, strides, element)
    if view.storage.byteorder == "big":
        array = array.copy(order="C")
        array.reshape(-1).view(f"u{dtype.word}").byteswap(inplace=True)
    if dtype.kind == "bool":  # Rule dtype.bool
        array = np.asarray(array.view(np.uint8) != 0)
    if view.neg or (view.conj and dtype.kind == "complex"):
        array = _apply_flags(array, dtype, view.conj, view.neg)
    array.flags.writeable = False
    return array


def _strided(stored: Span, shape: list[int], strides: list[int], element: np.dtype[Any]) -> Array:
    """`strides` count bytes. A view with wide gaps is read in halves, so that it never holds much but its elements."""
    reaches = [(size - 1) * stride for size, stride in zip(shape, strides, strict=True)]
    extent = sum(reaches) + element.itemsize
    if extent <= 4 * prod(shape) * element.itemsize + BLOCK:
        return np.ndarray(shape, element, stored.part(0, extent, "tensor.bounds", "a tensor").view(), 0, strides)
    result, axis = np.empty(shape, element), reaches.index(max(reaches))
    start = 0
    for half in np.array_split(result, 2, axis):
        half[...] = _strided(stored.after(start * strides[axis]), list(half.shape), strides, element)
        start += half.shape[axis]
    return result


def _unpacked(stored: Array, per_byte: int, offset: int, axes: list[tuple[int, int]]) -> Array:  # Rule dtype.packed
    """Packed values, one to a byte and in row-major order."""
    bits, values = 8 // per_byte, np.empty(prod(size for size, _ in axes), np.uint8)
    for start in range(0, len(values), BLOCK):
        index = np.arange(start, min(start + BLOCK, len(values)))
        place = np.full_like(index, offset)
        for size, stride in reversed(axes):
            place, index = place + index % size * stride, index // size
        values[start : start + BLOCK] = stored[place // per_byte] >> place % per_byte * bits & (1 << bits) - 1
    return values


def fit_numpy(shape: tuple[int, ...]) -> None:
    fits = len(shape) <= MOST_AXES and prod(filter(None, shape)) < 1 << 59
    require(fits, "limits.refuse:axes", "NumPy has no array of {} axes and the shape {!r}", len(shape), shape)


def _apply_flags(array: Array, dtype: DType, conj: bool, neg: bool) -> Array:  # Rule tensor.flags
    result = array.copy(order="C")
    flat = result.reshape(-1)
    if dtype.kind in ("signed", "unsigned"):
        np.negative(unsigned := flat.view(f"u{dtype.size}"), out=unsigned)
        return result
    # Flipping the sign bit keeps zeros and NaNs exact.
    signs = [neg, neg != conj] if dtype.kind == "complex" else [neg]
    words = flat.view(f"u{dtype.word}").reshape(-1, len(signs))
    words ^= np.array([sign << (8 * dtype.word - 1) for sign in signs], words.dtype)
    return result


def converted(data: bytes, source: DType, target: DType) -> bytes:
    """From one float type to another, to the nearest value, with ties to even."""
    if source == target:
        return data
    with np.errstate(all="ignore"):
        return np.frombuffer(data, array_type(source)).astype(np.float64).astype(array_type(target)).tobytes()


def assembled(shape: tuple[int, ...], size: int, chunks: Iterable[tuple[tuple[slice, ...], bytes]]) -> bytes | None:
    """The content of a tensor whose elements have `size` bytes, from that of each block. None if they leave a gap."""
    fit_numpy(shape)
    if not prod(shape):
        return b""
    whole, filled = np.empty(shape, f"V{size}"), np.zeros(shape, bool)
    for place, data in chunks:
        whole[place], filled[place] = np.frombuffer(data, whole.dtype).reshape(filled[place].shape), True
    return whole.tobytes() if filled.all() else None


def check_indices(layout: str, shape: tuple[int, ...], indices: list[Array], values: tuple[int, ...]) -> None:
    """`values` is the shape of the values. This takes no room for the dense tensor."""
    if layout == "sparse_coo":
        bounded = list(zip(indices[0], shape, strict=False))
    else:
        compressed, plain = indices
        ends = (compressed[..., 0] == 0).all() and (compressed[..., -1] == plain.shape[-1]).all()
        rises = ends and (compressed[..., :-1] <= compressed[..., 1:]).all()
        require(rises, "sparse.indices", "compressed indices do not rise from 0 to the number of values")
        minor = plain.ndim - layout.endswith("c")
        bounded = [(plain, shape[minor] // (values[minor + 1] if layout.startswith("sparse_b") else 1))]
    inside = all(int(axis.min()) >= 0 and int(axis.max()) < size for axis, size in bounded if axis.size)
    require(inside, "sparse.indices", "a sparse index lies outside the shape {!r}", shape)


def sparse(layout: str, shape: tuple[int, ...], parts: dict[str, Array]) -> Array:  # Rule sparse.content
    values = parts["values"]
    fit_numpy((1, 1, *shape))  # Blocks add two axes on the way.
    result = np.zeros(shape, values.dtype)
    if result.size and layout == "sparse_coo":
        _scatter(result, list(parts["indices"]), values)
    elif result.size:
        compressed, plain, _ = parts.values()
        for index in np.ndindex(compressed.shape[:-1]):
            _decompress(result[index], layout, compressed[index], plain[index], values[index])
    result.flags.writeable = False
    return result


def _decompress(matrix: Array, layout: str, compressed: Array, plain: Array, values: Array) -> None:
    if layout in ("sparse_bsr", "sparse_bsc"):
        height, width = values.shape[1:3]
        rows, columns, *rest = matrix.shape
        matrix = matrix.reshape(rows // height, height, columns // width, width, *rest).swapaxes(1, 2)
    major = np.repeat(np.arange(len(compressed) - 1), np.diff(compressed))
    _scatter(matrix, [major, plain] if layout in ("sparse_csr", "sparse_bsr") else [plain, major], values)


def _scatter(target: Array, indices: list[Array], values: Array) -> None:
    """Add each value to the target, so that those at one index are summed, in whatever order they come."""
    with np.errstate(all="ignore"):
        # The extra axis gives a tensor with no sparse axes an index too.
        np.add.at(target[None], (np.zeros(len(values), int), *indices), values)

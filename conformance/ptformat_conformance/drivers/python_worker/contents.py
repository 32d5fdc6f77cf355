"""The dtype, shape and content of a live tensor, whichever library it belongs to."""

from __future__ import annotations

import ctypes
import hashlib
import sys
from collections.abc import Callable, Iterator
from importlib import import_module
from importlib.util import find_spec
from math import prod
from typing import Any

from ptformat_conformance.drivers.python_worker.laziness import calling_the_loader
from ptformat_conformance.model.dtypes import DTYPES

Json = dict[str, Any]

LARGEST_INLINE = 1 << 24
"""Bytes of content. A larger tensor is handed over as a view or a hash, so that no copy of it is made."""
MOST_AXES = 32
CARRIERS = {1: "uint8", 2: "int16", 4: "int32", 8: "int64", 16: "complex128"}
TRUTH = bytes([0, *[1] * 255])

SPARSE_PARTS = {
    "sparse_coo": ("_indices", "_values"),
    "sparse_csr": ("crow_indices", "col_indices", "values"),
    "sparse_csc": ("ccol_indices", "row_indices", "values"),
    "sparse_bsr": ("crow_indices", "col_indices", "values"),
    "sparse_bsc": ("ccol_indices", "row_indices", "values"),
}


def is_a(value: object, module: str, *names: str) -> bool:
    """isinstance, for classes of a library that may not have been imported."""
    library = sys.modules.get(module)
    return library is not None and isinstance(value, tuple(getattr(library, name, ()) for name in names))


def content(value: Any) -> Json | None:
    """None if `value` is not a tensor."""
    if is_a(value, "torch", "Tensor"):
        return torch_content(value)
    if is_a(value, "numpy", "ndarray", "generic"):
        return numpy_content(value)
    with calling_the_loader():
        if isinstance(value, type) or not hasattr(value, "shape"):
            return None
        if _has_method(value, "tobytes") and isinstance(getattr(value, "dtype", None), str):
            return named_dtype_content(value)
        array = _as_array(value)
    return None if array is None else numpy_content(array)


def _has_method(value: Any, name: str) -> bool:
    """Without asking `__getattr__`, by which a stub for an unknown class would seem to have every method."""
    return hasattr(type(value), name) or callable(getattr(value, "__dict__", {}).get(name))


def _as_array(value: Any) -> Any:
    if _has_method(value, "numpy"):
        return value.numpy()
    if hasattr(type(value), "__array__"):
        return import_module("numpy").asarray(value)
    return import_module("numpy").from_dlpack(value) if hasattr(type(value), "__dlpack__") else None


def named_dtype_content(tensor: Any) -> Json:
    """For a tensor like the reference's, whose dtype is torch's name for it."""
    fields = {"dtype": tensor.dtype, "shape": list(tensor.shape)}
    if not getattr(tensor, "has_content", True):
        return fields | {"data": None}
    if prod(tensor.shape) > LARGEST_INLINE // 16 and hasattr(tensor, "numpy") and find_spec("numpy"):
        return fields | elements(tensor.numpy(), numpy_bytes)
    data = tensor.tobytes()
    if data is not None and len(data) > LARGEST_INLINE:
        return fields | {"sha256": hashlib.sha256(data).hexdigest()}
    return fields | {"data": None if data is None else data.hex()}


def elements(array: Any, to_bytes: Callable[[Any], bytes]) -> Json:
    """The content of an array of NumPy's or torch's, in whichever of the protocol's three forms suits its size."""
    if _size(array) <= LARGEST_INLINE:
        return {"data": to_bytes(array).hex()}
    steps = array.strides if hasattr(array, "strides") else array.stride()
    core = array[tuple(slice(None if step else 1) for step in steps)]
    if _size(core) <= LARGEST_INLINE:
        strides = [prod(core.shape[axis + 1 :]) if length > 1 else 0 for axis, length in enumerate(core.shape)]
        return {"view": elements(core, to_bytes) | {"offset": 0, "strides": strides}}
    digest = hashlib.sha256()
    for piece in pieces(array):
        digest.update(to_bytes(piece))
    return {"sha256": digest.hexdigest()}


def _size(array: Any) -> int:
    return int(prod(array.shape) * (array.itemsize if hasattr(array, "itemsize") else array.element_size()))


def pieces(array: Any) -> Iterator[Any]:
    """Parts of `array` that are small enough to copy, in row-major order."""
    if _size(array) <= LARGEST_INLINE:
        yield array
        return
    rows = LARGEST_INLINE // (_size(array) // len(array))
    for start in range(0, len(array), rows or 1):
        yield from pieces(array[start : start + rows] if rows else array[start])


def numpy_bytes(array: Any) -> bytes:
    data: bytes = (array.byteswap() if array.dtype.byteorder == ">" else array).tobytes()
    return data.translate(TRUTH) if array.dtype.kind == "b" else data


def numpy_content(value: Any) -> Json | None:
    import numpy as np

    array = np.asarray(value)
    name = "complex32" if array.dtype == [("real", "<f2"), ("imag", "<f2")] else array.dtype.name
    if not name.startswith(("bool", "int", "uint", "float", "bfloat", "complex")):
        return None
    return {"dtype": name, "shape": list(array.shape)} | elements(array, numpy_bytes)


def torch_name(constant: object) -> str:
    return str(constant).removeprefix("torch.")


def is_wrapper(tensor: Any) -> bool:
    import torch

    return not tensor.is_nested and type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__


def torch_content(tensor: Any) -> Json:
    fields = {"dtype": torch_name(tensor.dtype), "shape": list(tensor.shape)}
    no_data = tensor.is_meta or is_wrapper(tensor) or has_only_parts(tensor)
    return fields | ({"data": None} if no_data else _torch_elements(tensor))


def has_only_parts(tensor: Any) -> bool:
    """Whether it is sparse, and too large to make dense, or so malformed that that would be a wild write of ours."""
    import torch

    parts = sparse_parts(tensor).values()
    if not parts or prod(tensor.shape) > LARGEST_INLINE:
        return bool(parts)
    try:
        if tensor.layout == torch.sparse_coo:
            torch._validate_sparse_coo_tensor_args(*parts, tensor.shape)
        else:
            torch._validate_sparse_compressed_tensor_args(*parts, tensor.shape, tensor.layout)
    except RuntimeError:
        return True
    return False


def sparse_parts(tensor: Any) -> dict[str, Any]:
    return {name.lstrip("_"): getattr(tensor, name)() for name in SPARSE_PARTS.get(torch_name(tensor.layout), ())}


def _torch_elements(tensor: Any) -> Json:
    import torch

    tensor = tensor.detach().cpu()
    if tensor.is_quantized:
        bits = 8 // DTYPES[torch_name(tensor.dtype)].values_per_byte
        if bits == 8:
            return _torch_elements(tensor.int_repr())
        packed = _torch_bytes(tensor.int_repr())
        values = bytes(byte >> shift & (1 << bits) - 1 for byte in packed for shift in range(0, 8, bits))
        return {"data": values[: tensor.numel()].hex()}
    if tensor.layout != torch.strided:
        tensor = tensor.to_dense()
    tensor = tensor.resolve_conj().resolve_neg()
    if not tensor.numel():
        return {"data": ""}
    # As another dtype of its width, since torch cannot copy every dtype.
    carrier = getattr(torch, CARRIERS[tensor.element_size()])
    axes = [(length, stride if length > 1 else 0) for length, stride in zip(tensor.shape, tensor.stride())]
    if len(axes) > MOST_AXES:
        axes = [axis for axis in axes if axis[0] > 1]
    whole = torch.empty(0, dtype=carrier).set_(tensor.untyped_storage())
    view = whole.as_strided([length for length, _ in axes], [stride for _, stride in axes], tensor.storage_offset())
    is_bool = tensor.dtype == torch.bool
    return elements(view, lambda piece: _torch_bytes(piece).translate(TRUTH if is_bool else None))


def _torch_bytes(tensor: Any) -> bytes:
    tensor = tensor.contiguous()
    return ctypes.string_at(tensor.data_ptr(), _size(tensor))

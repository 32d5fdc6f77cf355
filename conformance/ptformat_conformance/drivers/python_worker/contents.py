"""The dtype, shape and content of a live tensor, whichever library it belongs to."""

import hashlib
import sys
from collections.abc import Iterator
from math import prod
from typing import Any

from ptformat_conformance.model.dtypes import DTYPES

Json = dict[str, Any]

LARGEST_INLINE = 1 << 24
"""Bytes of content. A larger tensor is handed over as a view or a hash, so that no copy of it is made."""
NUMPY_RANK = 32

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
    kind = type(value)
    if not hasattr(value, "shape") or isinstance(value, type):
        return None
    if hasattr(kind, "tobytes") and isinstance(getattr(value, "dtype", None), str):
        return named_dtype_content(value)
    if hasattr(kind, "numpy"):
        return numpy_content(value.numpy())
    if hasattr(kind, "__array__") or hasattr(kind, "__dlpack__"):
        import numpy as np

        return numpy_content(np.asarray(value) if hasattr(kind, "__array__") else np.from_dlpack(value))
    return None


def named_dtype_content(tensor: Any) -> Json:
    """For a tensor like the reference's, whose dtype is torch's name for it."""
    fields = {"dtype": tensor.dtype, "shape": list(tensor.shape)}
    if not getattr(tensor, "has_content", True):
        return fields | {"data": None}
    if prod(tensor.shape) > LARGEST_INLINE // 16 and hasattr(tensor, "numpy"):
        return fields | elements(tensor.numpy())
    data = tensor.tobytes()
    return fields | {"data": None if data is None else data.hex()}


def elements(array: Any) -> Json:
    """The content of a NumPy array, in whichever of the protocol's three forms suits its size."""
    if array.nbytes <= LARGEST_INLINE:
        return {"data": b"".join(_pieces(array)).hex()}
    core = array[tuple(slice(None if stride else 1) for stride in array.strides)]
    if core.nbytes <= LARGEST_INLINE:
        strides = [prod(core.shape[axis + 1 :]) if length > 1 else 0 for axis, length in enumerate(core.shape)]
        return {"view": elements(core) | {"offset": 0, "strides": strides}}
    digest = hashlib.sha256()
    for piece in _pieces(array):
        digest.update(piece)
    return {"sha256": digest.hexdigest()}


def _pieces(array: Any) -> Iterator[bytes]:
    if array.nbytes > LARGEST_INLINE:
        rows = LARGEST_INLINE // (array.nbytes // len(array))
        for start in range(0, len(array), rows or 1):
            yield from _pieces(array[start : start + rows] if rows else array[start])
    elif array.dtype.kind == "b":
        yield (array.view("u1") != 0).tobytes()
    else:
        yield (array.byteswap() if array.dtype.byteorder == ">" else array).tobytes()


def numpy_content(value: Any) -> Json | None:
    import numpy as np

    array = np.asarray(value)
    name = "complex32" if array.dtype == [("real", "<f2"), ("imag", "<f2")] else array.dtype.name
    if not name.startswith(("bool", "int", "uint", "float", "bfloat", "complex")):
        return None
    return {"dtype": name, "shape": list(array.shape)} | elements(array)


def torch_name(constant: object) -> str:
    return str(constant).removeprefix("torch.")


def is_wrapper(tensor: Any) -> bool:
    import torch

    return not tensor.is_nested and type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__


def torch_content(tensor: Any) -> Json:
    fields = {"dtype": torch_name(tensor.dtype), "shape": list(tensor.shape)}
    no_data = tensor.is_meta or is_wrapper(tensor) or has_only_parts(tensor)
    return fields | ({"data": None} if no_data else elements(_torch_array(tensor)))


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


def _torch_array(tensor: Any) -> Any:
    """The elements as raw items of their width, in a view of the storage where possible."""
    import numpy as np
    import torch

    tensor = tensor.detach().cpu()
    if tensor.is_quantized:
        bits = 8 // DTYPES[torch_name(tensor.dtype)].values_per_byte
        if bits == 8:
            return _torch_array(tensor.int_repr())
        packed = _torch_array(tensor.int_repr()).reshape(-1, 1).view(np.uint8)
        return (packed >> np.arange(0, 8, bits, dtype=np.uint8) & (1 << bits) - 1).reshape(-1)[: tensor.numel()]
    if tensor.layout != torch.strided:
        tensor = tensor.to_dense()
    tensor = tensor.resolve_conj().resolve_neg()
    if not tensor.numel():
        return np.empty(0)
    # Through NumPy, since torch cannot copy every dtype.
    size = tensor.element_size()
    stored = torch.empty(0, dtype=torch.uint8).set_(tensor.untyped_storage()).numpy()
    axes = [(n, stride * size * (n > 1)) for n, stride in zip(tensor.shape, tensor.stride(), strict=True)]
    if len(axes) > NUMPY_RANK:
        axes = [axis for axis in axes if axis[0] > 1]
    shape, strides = [length for length, _ in axes], [stride for _, stride in axes]
    item = "?" if tensor.dtype == torch.bool else f"V{size}"
    return np.ndarray(shape, item, stored, tensor.storage_offset() * size, strides)

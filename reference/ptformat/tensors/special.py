"""special-tensors.md: the reconstructors of quantized, sparse, nested, meta and other tensors."""

from collections.abc import Callable
from copy import copy
from math import prod
from typing import Any

from ptformat.errors import refuse, require
from ptformat.limits import LARGEST_RANK
from ptformat.spans import Span
from ptformat.tensors.dense import WRONG_ARGUMENT, dtype_name, geometry, view
from ptformat.tensors.dtypes import DTYPES
from ptformat.tensors.kinds import (
    DenseTensor,
    NestedTensor,
    Quantization,
    SparseTensor,
    Tensor,
    WrapperTensor,
    contiguous_strides,
    is_row_major,
)
from ptformat.tensors.numpy_values import Array
from ptformat.tensors.storages import Storage
from ptformat.values import Device, Global, Record

PER_CHANNEL = ("per_channel_affine", "per_channel_affine_float_qparams")
TABLE_DTYPES = ("float32", "float64", "int32", "int64")
SPARSE_PARTS = {
    "sparse_coo": ("indices", "values"),
    "sparse_csr": ("crow_indices", "col_indices", "values"),
    "sparse_csc": ("ccol_indices", "row_indices", "values"),
    "sparse_bsr": ("crow_indices", "col_indices", "values"),
    "sparse_bsc": ("ccol_indices", "row_indices", "values"),
}


# Rule quantized.content
def rebuild_qtensor(storage: object, offset: object, size: object, stride: object, *rest: Any) -> Tensor:
    tensor = view(storage, offset, size, stride)
    match rest:
        case (Global("torch", "per_tensor_affine"), float(scale), int(zero)), _, _ if _is_int64(zero):
            tensor.quantization = Quantization(scale, zero)
        case float(scale), int(zero), _, _ if _is_int64(zero):  # Release 1.2 has no scheme.
            tensor.quantization = Quantization(scale, zero)
        case (Global("torch", scheme), scales, zeros, int(axis)), _, _ if scheme in PER_CHANNEL:
            if 0 <= axis < len(tensor.shape) and _count(scales) == _count(zeros) == tensor.shape[axis]:
                tensor.quantization = Quantization(copy(scales), copy(zeros), axis)
    fits = tensor.quantization and DTYPES[tensor.dtype].kind == "quantized"
    message = "the quantization parameters do not fit a {} tensor of shape {!r}"
    require(fits, "quantized.parameters", message, tensor.dtype, tensor.shape)
    return tensor


def _count(numbers: object) -> int | None:
    if isinstance(numbers, list) and all(isinstance(n, float) or _is_int64(n) for n in numbers):
        return len(numbers)
    return prod(numbers.shape) if isinstance(numbers, DenseTensor) and numbers.dtype in TABLE_DTYPES else None


def _is_int64(number: object) -> bool:
    return type(number) is int and -(1 << 63) <= number < 1 << 63


def rebuild_sparse_tensor(*args: Any) -> Tensor:  # Rule sparse.content
    coalesced = None
    match args:
        case Record(name="torch.serialization._get_layout", args=(str(name),)), (*data,):
            layout = name.removeprefix("torch.")
            if layout == "sparse_coo" and len(data) == 4:
                coalesced = bool(data.pop())
            size = data.pop() if data else None
        # Rule torchscript.cpp-tensors
        case 1 | 2 as code, size, _, *data, _:  # The C++ writer's form.
            layout = "sparse_coo" if code == 1 else "sparse_csr"
        case _:
            refuse("tensor.arguments", WRONG_ARGUMENT, "layout and parts", args)
    names = SPARSE_PARTS.get(layout, ())
    has_parts = names and len(data) == len(names) and all(isinstance(part, DenseTensor) for part in data)
    require(has_parts, "sparse.parts", "a sparse tensor of layout {!r} lacks its parts", layout)
    shape, _ = geometry(size, ())
    fits = _sparse_parts_fit(layout, shape, data)
    require(fits, "sparse.parts", "the parts of a {} tensor do not fit its shape {!r}", layout, shape)
    parts = _as_checked(dict(zip(names, data, strict=True)))
    return SparseTensor(data[-1].dtype, shape, layout=layout, parts=parts, coalesced=coalesced)


def _as_checked(parts: dict[str, DenseTensor]) -> dict[str, DenseTensor]:
    """Copies, because the pickle could go on to change the originals."""
    return {name: copy(part) for name, part in parts.items()}


def _sparse_parts_fit(layout: str, shape: tuple[int, ...], parts: list[DenseTensor]) -> bool:
    *indices, values = parts
    if any(index.dtype not in ("int32", "int64") or not index.shape for index in indices):
        return False
    if DTYPES[values.dtype].kind in ("quantized", "opaque"):
        return False
    if layout == "sparse_coo":
        axes, *rest = indices[0].shape
        return len(rest) == 1 and axes <= len(shape) and values.shape == (*rest, *shape[axes:])
    compressed, plain = indices
    *batch, count = plain.shape
    block = values.shape[len(batch) + 1 : len(batch) + 3] if layout in ("sparse_bsr", "sparse_bsc") else ()
    height, width = block if len(block) == 2 else (1, 1)
    if len(shape) < len(batch) + 2 or 0 in block or (layout.startswith("sparse_b") and len(block) != 2):
        return False
    rows, columns, *dense = shape[len(batch) :]
    major = rows // height if layout.endswith("r") else columns // width
    return (
        shape[: len(batch)] == tuple(batch)
        and rows % height == columns % width == 0
        and compressed.shape == (*batch, major + 1)
        and values.shape == (*batch, count, *block, *dense)
    )


def rebuild_nested_tensor(values: object, sizes: object, strides: object, offsets: object) -> Tensor:
    match values, sizes, strides, offsets:
        case (
            DenseTensor(shape=(_,), offset=0) as buffer,
            DenseTensor(dtype="int64", shape=(count, rank)) as size_table,
            DenseTensor(dtype="int64") as stride_table,
            DenseTensor(dtype="int64") as starts,
        ) if rank <= LARGEST_RANK and stride_table.shape == size_table.shape and starts.shape == (count,):
            packed = all(map(is_row_major, (size_table, stride_table, starts)))
            require(packed, "nested.parts:strided", "a table of a nested tensor is not row-major")
            parts = {"values": buffer, "sizes": size_table, "strides": stride_table, "offsets": starts}
            return NestedTensor(buffer.dtype, (count,), layout="nested", parts=_as_checked(parts))
    refuse("nested.parts", "the buffer and the tables of a nested tensor do not fit together")


def rebuild_njt(arguments: object) -> Tensor:
    match arguments:
        case {
            "values": DenseTensor() as values,
            "offsets": DenseTensor(dtype="int32" | "int64", shape=(ends,)) as offsets,
            "lengths": None | DenseTensor(dtype="int32" | "int64") as lengths,
            "_ragged_idx": int(axis),
        } if ends > 0 and 0 < axis <= len(values.shape) and (lengths is None or lengths.shape == (ends - 1,)):
            parts = {"values": values, "offsets": offsets} | ({"lengths": lengths} if lengths else {})
            for part in parts.values():
                part.aliased = True
            facts: dict[str, Any] = {"parts": parts, "ragged_axis": axis - 1, "arguments": arguments}
            return NestedTensor(values.dtype, (ends - 1,), layout="jagged", **facts)
    refuse("nested.parts", "the values, offsets and lengths of a jagged tensor do not fit together")


# Rule meta.content
def rebuild_meta_tensor(dtype: object, size: object, stride: object, requires_grad: object) -> Tensor:
    return Tensor(dtype_name(dtype), *geometry(size, stride), bool(requires_grad))


def rebuild_wrapper_subclass(*args: Any) -> Tensor:  # Rule wrapper.content
    match args:
        case Global() | Record() as subclass, dtype, size, stride, _, _, Device() | str(), requires_grad:
            shape, strides = geometry(size, stride)
            return WrapperTensor(
                dtype_name(dtype), shape, strides, bool(requires_grad), subclass=subclass, arguments=args
            )
    refuse("tensor.arguments", WRONG_ARGUMENT, "class, layout and device", args)


# Rule device-tensor.content
def rebuild_device_tensor(data: Any, dtype: object, device: object, requires_grad: object) -> Tensor:
    """From a CPU tensor or a NumPy array, whose elements are converted to `dtype`."""
    source: Any = data.tensor if isinstance(data, Array) else data
    wanted = DTYPES[dtype_name(dtype)]
    require(isinstance(source, DenseTensor), "tensor.arguments", WRONG_ARGUMENT, "data", data)
    keeps_data = isinstance(device, str | Device) and str(device).partition(":")[0] != "meta"
    require(keeps_data, "tensor.arguments:moved-to", WRONG_ARGUMENT, "device", device)
    source.aliased, stored = True, DTYPES[source.dtype]
    converts = wanted is stored or wanted.kind == stored.kind == "float"
    require(converts, "tensor.dtype", "a {} tensor is to be made from {} data", wanted.name, stored.name)

    def convert() -> Span:
        from ptformat.tensors import content  # It needs NumPy, which a listing does not.

        return Span.of(content.converted(source.tobytes(), stored, wanted))

    shape, storage = source.shape, Storage(wanted.name, prod(source.shape) * wanted.size, str(device), convert)
    tensor = DenseTensor(wanted.name, shape, contiguous_strides(shape), bool(requires_grad), storage=storage)
    tensor.aliased = True
    return tensor


RECONSTRUCTORS: dict[str, Callable[..., object]] = {
    "torch._utils._rebuild_qtensor": rebuild_qtensor,
    "torch._utils._rebuild_sparse_tensor": rebuild_sparse_tensor,
    "torch._utils._rebuild_sparse_csr_tensor": rebuild_sparse_tensor,
    "torch._utils._rebuild_nested_tensor": rebuild_nested_tensor,
    "torch.nested._internal.nested_tensor._rebuild_njt": rebuild_njt,
    "torch._utils._rebuild_meta_tensor_no_storage": rebuild_meta_tensor,
    "torch._utils._rebuild_wrapper_subclass": rebuild_wrapper_subclass,
    "torch._utils._rebuild_device_tensor_from_cpu_tensor": rebuild_device_tensor,
    "torch._utils._rebuild_device_tensor_from_numpy": rebuild_device_tensor,
    "torch._utils._rebuild_xla_tensor": rebuild_device_tensor,
    "torch._utils._rebuild_mlc_tensor": rebuild_device_tensor,
}

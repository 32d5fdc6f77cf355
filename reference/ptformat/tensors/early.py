"""early-tensors.md: how releases before 0.4 pickled tensors: as classes to call, and states to set."""

import re
import struct
from collections.abc import Callable
from dataclasses import fields, replace
from functools import partial
from operator import attrgetter
from typing import Any

from ptformat.errors import refuse, require
from ptformat.spans import Span
from ptformat.tensors.dense import WRONG_ARGUMENT, rebuild_parameter, set_flags, view
from ptformat.tensors.dtypes import DTYPES, DType
from ptformat.tensors.kinds import DenseTensor, Tensor, contiguous_strides
from ptformat.tensors.storages import Storage, is_count
from ptformat.values import Size

STRUCT_CODES = dict(
    zip(("float64", "float32", "float16", "int64", "int32", "int16", "int8", "uint8"), "dfeqihbB", strict=True)
)
# "Float" stands for torch.FloatStorage and torch.FloatTensor.
EARLY_DTYPES = {str(DTYPES[name].storage_class).removesuffix("Storage"): DTYPES[name] for name in STRUCT_CODES}
TENSOR_CLASS = r"torch(\.cuda)?(\.sparse|\.storage|\._tensor)?\.([A-Z][A-Za-z0-9]*)?(Tensor|Storage)"

# Calls


def rebuild_tensor(storage: object, offset: object, size: object, stride: object) -> DenseTensor:  # Rule early.tensor
    # There were no scalars yet: a tensor with no axes and nothing stored is empty.
    if size == () and isinstance(storage, Storage) and storage.nbytes == 0:
        return view(storage, offset, (0,), (1,))
    return view(storage, offset, size, stride)


def variable(tensor: Tensor | None = None) -> Tensor:  # Rule early.variable
    require(isinstance(tensor, Tensor | None), "tensor.arguments", WRONG_ARGUMENT, "data", tensor)
    return replace(tensor) if tensor else tensor_of_numbers(DTYPES["float32"])


def parameter(tensor: Tensor | None = None, requires_grad: object = True) -> Tensor:
    return rebuild_parameter(variable(tensor), requires_grad, None)


def tensor_of_numbers(dtype: DType, numbers: Any = ()) -> DenseTensor:  # Rule early.numbers
    """`numbers` is nested lists, all of one length at each level."""
    _require_list(numbers)
    shape, level, seen = [], [numbers], set()
    while level and isinstance(level[0], list | tuple):
        for row in level:
            # A shared row could make a few bytes spell any number of elements.
            fits = isinstance(row, list | tuple) and len(row) == len(level[0]) and not (row and id(row) in seen)
            require(fits, "tensor.arguments", WRONG_ARGUMENT, "elements", numbers)
            seen.add(id(row))
        shape.append(len(level[0]))
        level = [item for row in level for item in row]
    storage = storage_of_numbers(dtype, level)
    return DenseTensor(dtype.name, tuple(shape), contiguous_strides(tuple(shape)), storage=storage)


def storage_of_numbers(dtype: DType, numbers: Any = ()) -> Storage:
    _require_list(numbers)
    try:
        return Storage.of(dtype.name, Span.of(struct.pack(f"<{len(numbers)}{STRUCT_CODES[dtype.name]}", *numbers)))
    except (struct.error, OverflowError):
        refuse("tensor.arguments", "a list of elements does not fit {}", dtype.name)


def _require_list(numbers: object) -> None:
    # For a count or a size, the file holds no elements.
    require(
        not (is_count(numbers) or isinstance(numbers, Size)),
        "tensor.arguments:count",
        WRONG_ARGUMENT,
        "elements",
        numbers,
    )
    require(isinstance(numbers, list | tuple), "tensor.arguments", WRONG_ARGUMENT, "elements", numbers)


def require_no_other_class(name: str) -> None:
    message = "{!r} is called, which no release writes, and which makes a tensor or a storage in torch"
    require(len(name) > 50 or not re.fullmatch(TENSOR_CLASS, name), "early.other-classes", message, name)


WRAPPING_CLASSES: dict[str, Callable[..., object]] = {
    "torch.autograd.variable.Variable": variable,
    "torch.nn.parameter.Parameter": parameter,
}
RECONSTRUCTORS = {"torch._utils._rebuild_tensor": rebuild_tensor} | WRAPPING_CLASSES
CLASSES: dict[str, Callable[..., object]] = {
    f"{module}.{prefix}{suffix}": partial(make, dtype)
    for module in ("torch", "torch.cuda")
    for prefix, dtype in EARLY_DTYPES.items()
    for suffix, make in (("Tensor", tensor_of_numbers), ("Storage", storage_of_numbers))
}

# States


def set_state(tensor: DenseTensor, state: object) -> None:  # Rules early.tensor, early.variable
    message = "a tensor that is quantized, or is one with another, cannot take {!r} as its state"
    require(not (tensor.quantization or tensor.aliased), "pickle.build", message, state)
    match state:
        case (Storage(dtype=tensor.dtype) as storage, offset, size, stride):
            flags = {flag: True for flag in ("conj", "neg") if getattr(tensor, flag)}
            _become(tensor, set_flags(rebuild_tensor(storage, offset, size, stride), False, flags))
        case (DenseTensor(quantization=None) as data, _, _, requires_grad, _):
            _become(tensor, replace(data, parameter=tensor.parameter, requires_grad=bool(requires_grad)))
        case (bool(requires_grad), _, _):
            tensor.requires_grad = requires_grad
        case _:
            refuse("tensor.arguments", WRONG_ARGUMENT, "state", state)


def _become(tensor: DenseTensor, other: DenseTensor) -> None:
    # In place, because the memo already holds `tensor`.
    for field in filter(attrgetter("init"), fields(DenseTensor)):
        setattr(tensor, field.name, getattr(other, field.name))

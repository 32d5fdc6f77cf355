"""early-tensors.md: how releases before 0.4 pickled tensors: as classes to call, and states to set."""

import struct
from dataclasses import fields, replace
from typing import Any

from ptformat.errors import FormatError
from ptformat.spans import Span
from ptformat.tensors.dense import rebuild_parameter, view, wrong_argument
from ptformat.tensors.dtypes import DTYPES, DType
from ptformat.tensors.kinds import DenseTensor, Tensor, contiguous_strides
from ptformat.tensors.storages import Storage

STRUCT_CODES = dict(
    zip(("float64", "float32", "float16", "int64", "int32", "int16", "int8", "uint8"), "dfeqihbB", strict=True)
)
# "Float" stands for torch.FloatStorage and torch.FloatTensor.
EARLY_DTYPES = {str(DTYPES[name].storage_class).removesuffix("Storage"): DTYPES[name] for name in STRUCT_CODES}


def storage_of_numbers(dtype: DType, numbers: object = ()) -> Storage:
    if not isinstance(numbers, list | tuple):
        raise wrong_argument("elements", numbers)
    try:
        span = Span.of(struct.pack(f"<{len(numbers)}{STRUCT_CODES[dtype.name]}", *numbers))
    except (struct.error, OverflowError):
        raise FormatError("tensor.arguments", f"a list of elements does not fit {dtype.name}") from None
    return Storage.of(dtype.name, span)


def tensor_of_numbers(dtype: DType, numbers: object = ()) -> DenseTensor:
    """`numbers` is nested lists, all of one length at each level."""
    shape, level, seen = [], [numbers], set()
    while level and isinstance(level[0], list | tuple):
        rows: list[Any] = level
        # A shared row could make a few bytes spell any number of elements.
        for row in rows:
            if not isinstance(row, list | tuple) or len(row) != len(rows[0]) or (row and id(row) in seen):
                raise wrong_argument("elements", numbers)
            seen.add(id(row))
        shape.append(len(rows[0]))
        level = [item for row in rows for item in row]
    if not shape:
        raise wrong_argument("elements", numbers)
    storage = storage_of_numbers(dtype, level)
    return DenseTensor(dtype.name, tuple(shape), contiguous_strides(tuple(shape)), storage=storage)


def rebuild_tensor(storage: object, offset: object, size: object, stride: object) -> DenseTensor:
    # There were no scalars yet: a tensor with no axes and nothing stored is empty.
    if size == () and isinstance(storage, Storage) and storage.nbytes == 0:
        return view(storage, offset, (0,), (1,))
    return view(storage, offset, size, stride)


def variable(data: object = None) -> Tensor:
    if not isinstance(data, Tensor | None):
        raise wrong_argument("data", data)
    return replace(data) if data else tensor_of_numbers(DTYPES["float32"])


def parameter(data: object = None, requires_grad: object = True) -> Tensor:
    return rebuild_parameter(variable(data), requires_grad, None)


def set_state(tensor: DenseTensor, state: object) -> None:
    match state:
        case (Storage() as storage, offset, size, stride):
            _become(tensor, rebuild_tensor(storage, offset, size, stride))
        case (DenseTensor() as data, _, _, requires_grad, _):
            _become(tensor, replace(data, parameter=tensor.parameter, requires_grad=bool(requires_grad)))
        case (requires_grad, _, _):
            tensor.requires_grad = bool(requires_grad)
        case _:
            raise wrong_argument("state", state)


def _become(tensor: DenseTensor, other: DenseTensor) -> None:
    # In place, because the memo already holds `tensor`.
    for field in fields(other):
        setattr(tensor, field.name, getattr(other, field.name))

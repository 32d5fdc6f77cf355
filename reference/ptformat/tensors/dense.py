"""tensors.md: the functions that a pickle calls to make a dense tensor or a parameter.

Each takes the arguments of torch's function of that name, and trusts none of them.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from operator import attrgetter
from typing import Any

from ptformat.errors import NEWER, require
from ptformat.limits import LARGEST_RANK
from ptformat.tensors.dtypes import DTYPES
from ptformat.tensors.kinds import DenseTensor, NestedTensor, Tensor, WrapperTensor, contiguous_strides
from ptformat.tensors.storages import Storage
from ptformat.values import Global, Record

WRONG_ARGUMENT = "a tensor is given {1!r} as its {0}"
VIEW_FIELDS = attrgetter("storage", "offset", "dtype", "shape", "strides", "conj", "neg", "quantization")

# Preconditions


def view(storage: Any, offset: Any, size: Any, stride: Any, dtype: str | None = None) -> DenseTensor:
    """A dense tensor checks its own bounds as it is made."""
    require(isinstance(storage, Storage), "tensor.arguments", WRONG_ARGUMENT, "storage", storage)
    require(type(offset) is int and offset < 2**63, "tensor.arguments", WRONG_ARGUMENT, "offset", offset)
    require(offset >= 0, "tensor.negative", "a tensor has the offset {!r}", offset)
    shape, strides = geometry(size, stride)
    return DenseTensor(dtype or storage.dtype, shape, strides, storage=storage.retypes or storage, offset=offset)


def geometry(size: Any, stride: Any) -> tuple[tuple[int, ...], tuple[int, ...]]:
    for given in (size, stride):
        require(isinstance(given, tuple | list), "tensor.arguments", WRONG_ARGUMENT, "size or stride", given)
    rank, most = len(size), LARGEST_RANK
    require(rank <= most, "limits.refuse:axes", "a tensor has {} axes, and at most {} are read", rank, most)
    require(len(stride) in (rank, 0), "tensor.rank", "size {!r} and stride {!r} differ in length", size, stride)
    for length, step in zip(size, stride or [0] * rank, strict=True):
        fits = type(length) is type(step) is int and length < 2**63 and -(2**63) <= step < 2**63
        require(fits, "tensor.arguments", "an axis has size {!r} and stride {!r}", length, step)
        negative = length < 0 or (step < 0 and length > 1)
        require(not negative, "tensor.negative", "an axis has size {!r} and stride {!r}", length, step)
    return tuple(size), tuple(stride) or contiguous_strides(tuple(size))


def dtype_name(dtype: Any) -> str:
    name = dtype.name if isinstance(dtype, Global) and dtype.module == "torch" else ""
    is_dtype = name in DTYPES
    is_newer = not is_dtype and re.fullmatch(r"[a-z]+[0-9]\w*", name)
    require(not is_newer, "tensor.dtype:newer", NEWER, f"torch.{name}", "dtype")
    require(is_dtype, "tensor.dtype", "{!r} is not a dtype", str(dtype) if isinstance(dtype, Global) else dtype)
    return name


# Reconstructors


def rebuild_tensor_v2(
    storage: Any, offset: Any, size: Any, stride: Any, requires_grad: Any, hooks: Any, metadata: Any = None
) -> Tensor:
    return set_flags(view(storage, offset, size, stride), requires_grad, metadata)


# Rule dtype.untyped
def rebuild_tensor_v3(
    storage: Any, offset: Any, size: Any, stride: Any, requires_grad: Any, hooks: Any, dtype: Any, metadata: Any = None
) -> Tensor:
    return set_flags(view(storage, offset, size, stride, dtype_name(dtype)), requires_grad, metadata)


def set_flags(tensor: DenseTensor, requires_grad: Any, metadata: Any) -> DenseTensor:
    """Every copy or view of the tensor keeps them, and `content.dense` applies them to its elements."""
    require(isinstance(metadata, dict | None), "tensor.arguments", WRONG_ARGUMENT, "metadata", metadata)
    flags = {flag: metadata[flag] for flag in ("conj", "neg") if flag in (metadata or ())}
    require(all(flags.values()), "tensor.flags:false", "a flag is present and false, which torch would read as true")
    has_no_sign = DTYPES[tensor.dtype].kind in ("bool", "quantized", "opaque") or tensor.dtype.endswith("fnu")
    require(not ("neg" in flags and has_no_sign), "tensor.flags", "a {} tensor has the negative flag", tensor.dtype)
    tensor.requires_grad, tensor.conj, tensor.neg = bool(requires_grad), "conj" in flags, "neg" in flags
    return tensor


def rebuild_parameter(tensor: Tensor, requires_grad: Any, hooks: Any) -> Tensor:
    return rebuild_parameter_with_state(tensor, requires_grad, hooks, None)


def rebuild_parameter_with_state(tensor: Tensor, requires_grad: Any, hooks: Any, state: Any) -> Tensor:
    require(isinstance(tensor, Tensor), "tensor.arguments", WRONG_ARGUMENT, "data", tensor)
    require_inert(tensor, state)
    return replace(tensor, parameter=True, requires_grad=bool(requires_grad), state=state or tensor.state)


def with_type(tensor: Any, subclass: Any, state: Any) -> object:
    """What each of FROM_TYPE does once it has called its function."""
    require(isinstance(tensor, Tensor), "tensor.arguments", WRONG_ARGUMENT, "data", tensor)
    require(isinstance(subclass, Global | Record), "tensor.arguments", WRONG_ARGUMENT, "class", subclass)
    require_inert(tensor, state)
    plain = subclass in (Global("torch", "Tensor"), Global("torch._tensor", "Tensor"))
    return replace(tensor, subclass=None if plain else subclass, state=None if state == {} else state)


def require_inert(tensor: Tensor, state: object) -> None:
    """torch sets each attribute of a state, and some of those are the tensor's own content."""
    own: dict[str, object] = {"data": tensor} | dict.fromkeys(("real", "imag", "__class__", "__dict__"), object())
    if isinstance(tensor, NestedTensor) and tensor.arguments:
        own |= {
            f"_{name.lstrip('_')}": tensor.arguments[name] for name in ("values", "offsets", "lengths", "_ragged_idx")
        }
    parts = state if isinstance(state, tuple) and len(state) == 2 else (state,)
    for named in (part for part in parts if isinstance(part, dict) and not isinstance(tensor, WrapperTensor)):
        for name in own:
            inert = name not in named or _is_same(own[name], named[name])
            require(inert, "tensor.state", "a tensor's state sets {!r}, which would change the tensor itself", name)


def _is_same(own: object, given: object) -> bool:
    if type(own) is not type(given):
        return False
    return VIEW_FIELDS(own) == VIEW_FIELDS(given) if type(own) is DenseTensor else own == given


RECONSTRUCTORS: dict[str, Callable[..., object]] = {
    "torch._utils._rebuild_tensor_v2": rebuild_tensor_v2,
    "torch._utils._rebuild_tensor_v3": rebuild_tensor_v3,
    "torch._utils._rebuild_parameter": rebuild_parameter,
    "torch._utils._rebuild_parameter_with_state": rebuild_parameter_with_state,
    "torch._utils._rebuild_parameter_v2": rebuild_parameter_with_state,
}
FROM_TYPE = {
    "torch._tensor._rebuild_from_type_v2",
    "torch._tensor._rebuild_from_type",
    "torch.tensor._rebuild_from_type",
}

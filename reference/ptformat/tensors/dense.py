"""tensors.md: the functions that a pickle calls to make a dense tensor or a parameter.

Each takes the arguments of torch's function of that name, and trusts none of them.
"""

from dataclasses import replace

from ptformat.errors import FormatError, brief
from ptformat.limits import LARGEST_RANK
from ptformat.tensors.dtypes import DTYPES
from ptformat.tensors.kinds import DenseTensor, Tensor, contiguous_strides
from ptformat.tensors.storages import Storage
from ptformat.values import Global

SEQUENCES = (tuple, list)


def wrong_argument(what: str, value: object) -> FormatError:
    return FormatError("tensor.arguments", f"a tensor is given {brief(value)} as its {what}")


def dtype_name(dtype: object) -> str:
    if not isinstance(dtype, Global) or dtype.module != "torch" or dtype.name not in DTYPES:
        raise FormatError("tensor.dtype", f"{brief(str(dtype) if isinstance(dtype, Global) else dtype)} is not a dtype")
    return dtype.name


def geometry(size: object, stride: object) -> tuple[tuple[int, ...], tuple[int, ...]]:
    if not isinstance(size, SEQUENCES) or not isinstance(stride, SEQUENCES):
        raise wrong_argument("size or stride", stride if isinstance(size, SEQUENCES) else size)
    if len(size) > LARGEST_RANK:
        raise FormatError("limits.refuse", f"a tensor has {len(size)} axes, and at most {LARGEST_RANK} are read")
    if len(size) != len(stride):
        if stride:
            raise FormatError("tensor.rank", f"size {brief(size)} and stride {brief(stride)} differ in length")
        shape, _ = geometry(size, [0] * len(size))
        return shape, contiguous_strides(shape)
    for axis, length in enumerate(size):
        step = stride[axis]
        if type(length) is not int or type(step) is not int or length >= 2**63 or not -(2**63) <= step < 2**63:
            raise FormatError("tensor.arguments", f"an axis has size {brief(length)} and stride {brief(step)}")
        if length < 0 or (step < 0 and length > 1):
            raise FormatError("tensor.negative", f"an axis has size {brief(length)} and stride {brief(step)}")
    return tuple(size), tuple(stride)


def view(storage: object, offset: object, size: object, stride: object, dtype: str | None = None) -> DenseTensor:
    if not isinstance(storage, Storage):
        raise wrong_argument("storage", storage)
    if type(offset) is not int or offset >= 1 << 63:
        raise wrong_argument("offset", offset)
    if offset < 0:
        raise FormatError("tensor.negative", f"a tensor has the offset {brief(offset)}")
    shape, strides = geometry(size, stride)
    return DenseTensor(dtype or storage.dtype, shape, strides, storage=storage.retypes or storage, offset=offset)


def with_flags(tensor: DenseTensor, requires_grad: object, metadata: object) -> DenseTensor:
    tensor.requires_grad = bool(requires_grad)
    if metadata is None:
        return tensor
    if not isinstance(metadata, dict):
        raise wrong_argument("metadata", metadata)
    tensor.conj, tensor.neg = "conj" in metadata, "neg" in metadata
    if not (metadata.get("conj", True) and metadata.get("neg", True)):
        raise FormatError("tensor.flags", "a flag is present and false, which torch would read as true")
    if tensor.neg and DTYPES[tensor.dtype].kind in ("bool", "quantized", "opaque"):
        raise FormatError("tensor.flags", f"a {tensor.dtype} tensor has the negative flag")
    return tensor


def rebuild_tensor_v2(
    storage: object,
    offset: object,
    size: object,
    stride: object,
    requires_grad: object,
    hooks: object,
    metadata: object = None,
) -> Tensor:
    tensor = view(storage, offset, size, stride)
    return with_flags(tensor, requires_grad, metadata) if requires_grad or metadata is not None else tensor


def rebuild_tensor_v3(
    storage: object,
    offset: object,
    size: object,
    stride: object,
    requires_grad: object,
    hooks: object,
    dtype: object,
    metadata: object = None,
) -> Tensor:
    return with_flags(view(storage, offset, size, stride, dtype_name(dtype)), requires_grad, metadata)


def rebuild_parameter_with_state(data: object, requires_grad: object, hooks: object, state: object) -> Tensor:
    if not isinstance(data, Tensor):
        raise wrong_argument("data", data)
    return replace(data, parameter=True, requires_grad=bool(requires_grad), state=state or data.state)


def rebuild_parameter(data: object, requires_grad: object, hooks: object) -> Tensor:
    return rebuild_parameter_with_state(data, requires_grad, hooks, None)


def with_type(data: object, subclass: object, state: object) -> Tensor:
    """What `_rebuild_from_type_v2` does once it has called its function."""
    if not isinstance(data, Tensor):
        raise wrong_argument("data", data)
    if not isinstance(subclass, Global):
        raise wrong_argument("class", subclass)
    plain = subclass in (Global("torch", "Tensor"), Global("torch._tensor", "Tensor"))
    return replace(data, subclass=None if plain else subclass, state=None if state == {} else state)

"""What the chapter says of a state dict's numbers, beside its grammar."""

import io
import pickle
from collections import OrderedDict
from typing import Any, NamedTuple

from specification.saved.opcodes import STORAGE_CLASSES, UNTYPED_DTYPES, Token


class Tensor(NamedTuple):
    id: tuple[Any, ...]
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    requires_grad: bool
    dtype: dict[str, Any]
    flags: dict[str, bool]


def _typed(id: Any, offset: int, shape: Any, strides: Any, grad: bool, hooks: Any, flags: Any = ()) -> Tensor:
    return Tensor(id, offset, shape, strides, grad, STORAGE_CLASSES[id[1]], flags)


def _untyped(id: Any, offset: int, shape: Any, strides: Any, grad: bool, hooks: Any, *rest: Any) -> Tensor:
    return Tensor(id, offset, shape, strides, grad, UNTYPED_DTYPES[rest[0]], rest[1] if rest[1:] else {})


def _parameter(data: Tensor, grad: bool, hooks: Any) -> Tensor | None:
    return None if data.requires_grad else data._replace(requires_grad=grad)


class _Unpickler(pickle.Unpickler):
    """Imports nothing: a name stands for one of the functions above, or for itself."""

    def find_class(self, module: str, name: str) -> Any:
        makers = {"_rebuild_tensor_v2": _typed, "_rebuild_tensor_v3": _untyped, "_rebuild_parameter": _parameter}
        return (makers | {"OrderedDict": OrderedDict}).get(name, f"{module}.{name}")

    def persistent_load(self, id: Any) -> Any:
        return id


def numbers_agree(data: bytes, tokens: list[Token]) -> bool:
    """For a pickle that matches the grammar."""
    tensors = list(_Unpickler(io.BytesIO(data)).load().values())
    items = sum(token.kind in ("BINPERSID", "earlier-tensor") for token in tokens)
    if len(tensors) != items or None in tensors:
        return False
    ids = {(key, kind if length else None, where, length) for (_, kind, key, where, length), *_ in tensors}
    return len(ids) == len({key for key, *_ in ids}) and all(map(_is_possible, tensors))


def _is_possible(tensor: Tensor) -> bool:
    if len(tensor.shape) != len(tensor.strides):
        return False
    _, storage_class, _, _, length = tensor.id
    elements = length if storage_class in STORAGE_CLASSES else length // tensor.dtype["size"]
    last = tensor.offset + sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.strides, strict=True))
    is_float = tensor.dtype["kind"] in ("float", "complex") or tensor.dtype["name"].startswith("float")
    return (
        (0 in tensor.shape or last < elements)
        and (is_float or not tensor.requires_grad)
        and (tensor.dtype["kind"] == "complex" or "conj" not in tensor.flags)
    )

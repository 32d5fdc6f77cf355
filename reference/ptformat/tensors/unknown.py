"""tensors.md: unknown reconstructors: a vendor's, or a later release's."""

from typing import Any, NoReturn

from ptformat.errors import refuse
from ptformat.tensors.dense import view
from ptformat.tensors.dtypes import DTYPES
from ptformat.tensors.kinds import PresumedTensor
from ptformat.tensors.storages import Storage
from ptformat.values import Global, Record

RESERVED_PREFIXES = ("torch._utils._rebuild_", "torch._tensor._rebuild_")


def refuse_call(rule: str, what: str, function: str) -> NoReturn:
    if function.startswith("torch.") and "._rebuild_" in function:
        message = "{} is made by {!r}, which this release of ptformat does not know, perhaps from a newer torch"
        refuse(f"{rule}:newer", message, what, function)
    refuse(rule, "{} is made by {!r}, a reconstructor that ptformat does not know", what, function)


class UnknownCalls:
    """Tells the calls of unknown reconstructors. It looks at each tuple once, since many calls can share a long one."""

    def __init__(self) -> None:
        self.answers: dict[tuple[int, bool], bool] = {}

    def includes(self, record: Record) -> bool:
        return record.name.startswith(RESERVED_PREFIXES) or self._has_a_view(record.args, outermost=True)

    def _has_a_view(self, items: tuple[Any, ...], outermost: bool) -> bool:
        if (key := (id(items), outermost)) not in self.answers:
            inner = (item for item in items if outermost and type(item) is tuple)
            self.answers[key] = holds_a_view(items) or any(self._has_a_view(item, False) for item in inner)
        return self.answers[key]


def holds_a_view(items: tuple[Any, ...]) -> bool:
    """Whether a storage is followed by what can be a shape."""
    start = next((index for index, item in enumerate(items) if isinstance(item, Storage)), len(items))
    return any(isinstance(item, tuple | list) and (not item or type(item[0]) is int) for item in items[start:])


def presumed(f: object, args: tuple[Any, ...]) -> PresumedTensor | None:
    """The view in a call that only adds options to those of `_rebuild_tensor_v2`; None for any other call."""
    match f, args:
        case Global() as function, (Storage() as storage, int(), tuple(), tuple(), bool(requires_grad), dict(), *more):
            # Bytes can be meant as any dtype, and torch adds a reconstructor only to say something new.
            typed = storage.dtype != "uint8" and DTYPES[storage.dtype].kind != "quantized"
            if typed and function.module.partition(".")[0] != "torch" and all(map(_is_option, more)):
                seen = view(*args[:4])
                place: dict[str, Any] = {"storage": seen.storage, "offset": seen.offset}
                facts = seen.dtype, seen.shape, seen.strides, requires_grad
                return PresumedTensor(*facts, **place, reconstructor=function, options=tuple(more))
    return None


def _is_option(value: object) -> bool:
    """A member of an enum is its class, called on its value."""
    if isinstance(value, Record) and len(value.args) == 1:
        value = value.args[0]
    return isinstance(value, int | None)

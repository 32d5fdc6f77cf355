"""values.md: calls that spell an ordinary value. Each returns None if its arguments have another form than the usual.

The call then stays an inert record, so that `bytearray(10**12)` allocates nothing.
"""

import re
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ptformat.tensors.storages import is_count
from ptformat.values import Device, Global, Size, as_key

Arguments = tuple[Any, ...]

DILL_BUILTINS = ("bytes", "bytearray", "set", "frozenset", "complex", "object", "list", "dict")


def as_ordered_dict(args: Arguments) -> OrderedDict[object, object] | None:  # Rule value.ordered-dict
    match args:
        case ():
            return OrderedDict()
        case ([*pairs],) if all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in pairs):
            return OrderedDict((as_key(key), value) for key, value in pairs)  # Python 2's form.
    return None


def as_bytes(args: Arguments) -> bytes | None:
    match args:
        case ():
            return b""
        case (bytes(data),):
            return data
        case (str(text), "latin1" | "latin-1"):
            with suppress(UnicodeEncodeError):
                return text.encode("latin1")
    return None


def as_bytearray(args: Arguments) -> bytearray | None:
    data = as_bytes(args)
    return None if data is None else bytearray(data)


def as_set(args: Arguments) -> set[object] | None:
    match args:
        case ():
            return set()
        case ([*members],):
            return {as_key(member) for member in members}
    return None


def as_frozenset(args: Arguments) -> frozenset[object] | None:
    members = as_set(args)
    return None if members is None else frozenset(members)


def as_complex(args: Arguments) -> complex | None:
    match args:
        case (float(real), float(imaginary)):
            return complex(real, imaginary)
    return None


def as_size(args: Arguments) -> Size | None:
    match args:
        case ([*sizes],) if all(type(size) is int and abs(size) < 1 << 63 for size in sizes):
            return Size(sizes)
    return None


def as_device(args: Arguments) -> Device | None:
    match args:
        case (str(text),) if parts := re.fullmatch(r"(\w+)(?::([0-9]{1,9}))?", text):
            return Device(parts[1], int(parts[2]) if parts[2] else None)
        case (str(kind), index) if is_count(index) and re.fullmatch(r"\w+", kind):
            return Device(kind, index)
    return None


def as_builtin(args: Arguments) -> Global | None:
    """dill asks for a built-in class by a call, where Python's pickler names it."""
    return Global("builtins", args[0]) if len(args) == 1 and args[0] in DILL_BUILTINS else None


STANDARD_TYPES: dict[str, Callable[[Arguments], object]] = {  # Rule value.standard
    "collections.OrderedDict": as_ordered_dict,
    "_codecs.encode": lambda args: as_bytes(args) if len(args) == 2 else None,
    "builtins.bytes": as_bytes,
    "builtins.bytearray": as_bytearray,
    "builtins.set": as_set,
    "builtins.frozenset": as_frozenset,
    "builtins.complex": as_complex,
    "torch.Size": as_size,
    "torch.device": as_device,
    "dill._dill._load_type": as_builtin,
    "dill.dill._load_type": as_builtin,
}
# A class's __new__ takes its value only if that can never change. The other names are functions.
FIXED_TYPES = {"builtins.bytes", "builtins.frozenset", "builtins.complex", "torch.Size", "torch.device"}
FILLED_LATER = {"collections.OrderedDict", "builtins.bytearray", "builtins.set"}

"""Writing a pickle. Where it can, it keeps to the opcodes that `weights_only=True` accepts.

The bytes depend on the value alone: text is shared by equality, and sets are sorted.
"""

import struct
from collections import OrderedDict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ptformat.errors import WriteError, brief
from ptformat.limits import Limits
from ptformat.pickle.calls import is_script_class
from ptformat.values import Device, Global, Record, Size

ORDERED_DICT = Global("collections", "OrderedDict")
WITHOUT_CODE = "which torch cannot load without its code; save the tensors that `listing` gives instead"
FINISHED_APART = (
    "makes an object that its file finished with further calls, as cloudpickle and dill do for a class or a function. "
    "Those calls are not kept, so torch would load it incomplete; save the tensors that `listing` gives instead"
)


@dataclass(frozen=True)
class PersistentId:
    identifier: tuple[Any, ...]


class Pickler:
    """`lower` turns any other value into one that can be pickled, or raises TypeError."""

    def __init__(self, lower: Callable[[Any], object], limits: Limits, path: tuple[object, ...] = ()) -> None:
        self.lower, self.limits, self.path = lower, limits, list(path)
        self.out = bytearray(b"\x80\x02")
        self.memo: dict[object, int] = {}
        self.kept: dict[int, object] = {}
        """Alive until the end, so that no address is used twice."""
        self.modules: set[str] = set()
        self.repeats = 0

    def dumps(self, value: object) -> bytes:
        try:
            self.save(value)
        except TypeError as error:
            raise WriteError(str(error), tuple(self.path)) from None
        except RecursionError:
            raise WriteError("it is nested too deeply", tuple(self.path)) from None
        return bytes(self.out + b".")

    def save(self, value: Any) -> None:
        kind = type(value)
        if value is None or kind is bool:
            self.out += b"N" if value is None else b"\x88" if value else b"\x89"
        elif kind is int:
            self.out += _integer(value)
        elif kind is float:
            self.out += b"G" + struct.pack(">d", value)
        elif kind is tuple:
            self._tuple(value)
        elif kind is PersistentId:
            self.save(value.identifier)
            self.out += b"Q"
        elif (key := _memo_key(value)) in self.memo:
            self._get(key)
        else:
            self.kept[id(value)] = value
            self._object(value, key)

    def _object(self, value: Any, key: object) -> None:
        kind = type(value)
        if kind is str:
            data = value.encode("utf-8", "surrogatepass")
            self.out += _counted(data, "<I", b"X") if len(data) < 1 << 32 else _counted(data, "<Q", b"\x8d")
            self._put(key)
        elif kind is Global:
            self._global(value)
            self._put(key)
        elif kind is list or kind is dict:
            self.out += b"]" if kind is list else b"}"
            self._put(key)
            if kind is list:
                self._append(value)
            else:
                self._set(value)
        else:
            lowered = value if kind is Record else _standard_call(value) or self.lower(value)
            if isinstance(lowered, Record):
                self._record(lowered, key)
            else:
                self.save(lowered)

    def _below(self, step: object, value: object) -> None:
        self.path.append(step)
        self.save(value)
        self.path.pop()

    def _tuple(self, items: tuple[Any, ...]) -> None:
        if id(items) in self.kept:
            self.repeats += len(items)
            if self.repeats > self.limits.repeats:
                raise TypeError(f"it repeats tuples beyond the limit 'repeats', which is {self.limits.repeats}")
        self.kept[id(items)] = items
        if len(items) > 3:
            self.out += b"("
        for index, item in enumerate(items):
            self._below(index, item)
        self.out += (b")", b"\x85", b"\x86", b"\x87", b"t")[min(len(items), 4)]

    def _append(self, items: list[Any], opcode: bytes = b"e") -> None:
        if items:
            self.out += b"("
            for index, item in enumerate(items):
                self._below(index, item)
            self.out += opcode

    def _set(self, entries: dict[Any, Any]) -> None:
        if entries:
            self.out += b"("
            for key, item in type(entries).items(entries):
                self._below(key, _as_key(key))
                self._below(key, item)
            self.out += b"u"

    def _global(self, name: Global) -> None:
        if is_script_class(name):
            raise TypeError(f"it holds a script module or object, {brief(str(name))}, {WITHOUT_CODE}")
        self.modules.add(name.module)
        if "." in name.name:
            self.out[1] = 4  # Only then does Python look for a class inside a class.
        if f"{name}".isprintable():
            self.out += f"c{name.module}\n{name.name}\n".encode()
        else:
            self.save(name.module)
            self.save(name.name)
            self.out += b"\x93"

    def _record(self, record: Record, key: object) -> None:
        if record._finished_apart:
            raise TypeError(f"{brief(record.name)} {FINISHED_APART}")
        self._call(_through_base(record) or record)
        if key in self.memo:  # Its arguments led back to it, so it has been written in full already.
            self.out += b"0"
            self._get(key)
            return
        self._put(key)
        self._append(record.items, b"\x90" if record.set_like else b"e")
        self._set(record.entries)
        if record.state is not None:
            self.save(record.state)
            self.out += b"b"

    def _call(self, record: Record) -> None:
        self.save(record.callable)
        self.save(tuple(record.args))
        if record.kwargs:
            if not record.new:
                raise TypeError("a pickle can give keyword arguments only to a Record with new=True")
            self.save(dict(record.kwargs))
        self.out += b"\x92" if record.kwargs else b"\x81" if record.new else b"R"

    def _put(self, key: object) -> None:
        index = self.memo[key] = len(self.memo)
        self.out += struct.pack("<cB", b"q", index) if index < 256 else struct.pack("<cI", b"r", index)

    def _get(self, key: object) -> None:
        index = self.memo[key]
        self.out += struct.pack("<cB", b"h", index) if index < 256 else struct.pack("<cI", b"j", index)


def _through_base(record: Record) -> Record | None:
    """As protocols 0 and 1 spell it, since the class's own `__new__` may take other arguments."""
    if record._base is None or not record.new or record.kwargs or len(record.args) > 1:
        return None
    empty: dict[str, object] = {"list": [], "dict": {}}
    content = record.args[0] if record.args else empty.get(record._base.name)
    return Record(Global("copyreg", "_reconstructor"), (record.callable, record._base, content))


def _as_key(key: object) -> object:
    if isinstance(key, np.generic):
        raise TypeError(f"the NumPy scalar {key} would become a tensor, which no lookup finds: use its .item()")
    return tuple(map(_as_key, key)) if type(key) is tuple else key


def _memo_key(value: object) -> object:
    if type(value) in (str, Global):
        return value
    if type(value) in (bytes, Size, Device):
        return type(value), value
    return object() if type(value) in (complex, frozenset) else id(value)


def _integer(value: int) -> bytes:
    if 0 <= value < 1 << 16:
        return struct.pack("<cB", b"K", value) if value < 256 else struct.pack("<cH", b"M", value)
    if -(1 << 31) <= value < 1 << 31:
        return struct.pack("<ci", b"J", value)
    fits_64_bits = -(1 << 63) <= value < 1 << 63  # C++ `pickle_load` takes a LONG1 of 8 bytes only.
    data = value.to_bytes(8 if fits_64_bits else value.bit_length() // 8 + 1, "little", signed=True)
    return _counted(data, "<B", b"\x8a") if len(data) < 256 else _counted(data, "<i", b"\x8b")


def _counted(data: bytes, length_format: str, opcode: bytes) -> bytes:
    return opcode + struct.pack(length_format, len(data)) + data


def _standard_call(value: Any) -> Record | None:
    kind = type(value)
    if kind is OrderedDict:
        return Record(ORDERED_DICT, entries=value, state=vars(value) or None)
    if kind is bytes:
        return Record(Global("_codecs", "encode"), (value.decode("latin1"), "latin1"))
    if kind is bytearray:
        return Record(Global("builtins", "bytearray"), (bytes(value),))
    if kind is complex:
        return Record(Global("builtins", "complex"), (value.real, value.imag))
    if kind is set or kind is frozenset:
        return Record(Global("builtins", kind.__name__), (_in_order(map(_as_key, value)),))
    if kind is Size:
        return Record(Global("torch", "Size"), (tuple(value),))
    if kind is Device:
        return Record(Global("torch", "device"), (value.type,) if value.index is None else (value.type, value.index))
    return None


def _in_order(members: Iterable[Any]) -> list[Any]:
    return sorted(members, key=_sort_key)


def _sort_key(member: Any) -> str:
    if isinstance(member, tuple | frozenset):
        return repr([_sort_key(item) for item in (member if isinstance(member, tuple) else _in_order(member))])
    if isinstance(member, Record):
        return member.name + " ".join(map(brief, member.args))
    return hex(member) if type(member) is int else repr(member)

"""canonical-form.md: a whole value as JSON, for `ptformat dump`, expectations and adapters."""

import json
import struct
from collections import OrderedDict
from math import prod
from typing import Any, TypeGuard

from ptformat.errors import refuse
from ptformat.limits import Budget, Limits
from ptformat.tensors.kinds import DenseTensor, NestedTensor, SparseTensor, Tensor, whole_storage
from ptformat.tensors.numpy_values import Array
from ptformat.tensors.storages import Storage
from ptformat.values import Device, Global, Record, Size

Node = dict[str, Any]

HAS_IDENTITY = (list, dict, set, bytearray, Record, Tensor)
COMPOUND = (*HAS_IDENTITY, tuple, frozenset, Storage)
BYTES_PER_REPEAT = 256
"""Text, bytes or an integer that is written again counts towards `repeats` by this measure."""
LARGEST_SPARSE = 1 << 24
"""Elements. A larger sparse tensor is given by its parts alone."""


def content_key(tensor: Tensor) -> object:
    """The same for tied weights, whose content need be made only once."""
    if isinstance(tensor, DenseTensor):
        return tensor.storage, tensor.offset, tensor.dtype, tensor.shape, tensor.strides, tensor.conj, tensor.neg
    return tensor


def is_given_by_parts(tensor: Tensor) -> TypeGuard[SparseTensor]:
    return isinstance(tensor, SparseTensor) and prod(tensor.shape) > LARGEST_SPARSE


def written_by(writer: "Writer", value: object) -> Any:
    try:
        node = writer.node(value, 0)
    except RecursionError:
        refuse("limits.refuse", "the value's nesting passes Python's recursion limit")
    # A value gets an id only if something refers to it. Ids count up in the order of first appearance.
    referred = (first for first in writer.written.values() if "id" in first)
    for number, first in enumerate(referred):
        for node_with_id in (first, *writer.references[id(first)]):
            node_with_id["id"] = number
    return node


class Writer:
    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.written: dict[object, Node] = {}
        self.references: dict[int, list[Node]] = {}
        self.storages: dict[Storage, int] = {}
        self.kept: dict[int, object] = {}
        """Everything seen so far, kept alive so that no address is used twice."""
        self.budget = Budget(limits)
        self.hex: dict[object, str] = {}

    def node(self, value: object, depth: int) -> Any:
        self.limits.enforce("nesting", depth)
        if value is None or isinstance(value, bool) or (isinstance(value, int) and abs(value) < 1 << 53):
            return value
        if isinstance(value, HAS_IDENTITY) and id(value) in self.written:
            first, reference = self.written[id(value)], {"type": "ref"}
            first["id"] = None
            self.references.setdefault(id(first), []).append(reference)
            return reference
        self._count_if_repeated(value)
        if not isinstance(value, COMPOUND):
            return _scalar(value)
        node: Node = {"type": None}
        if isinstance(value, HAS_IDENTITY):
            self.written[id(value)] = node
        node |= self._fields(value, depth + 1)
        return node

    def _count_if_repeated(self, value: object) -> None:
        """What has no identity is written out again each time."""
        if id(value) not in self.kept:
            self.kept[id(value)] = value
        elif isinstance(value, tuple | frozenset):
            self.budget.spend(len(value))
        elif isinstance(value, int):
            self.budget.spend(value.bit_length() // 8 // BYTES_PER_REPEAT)
        elif isinstance(value, str | bytes | Global):
            self.budget.spend(len(value if isinstance(value, bytes) else str(value)) // BYTES_PER_REPEAT)

    def _fields(self, value: object, depth: int) -> Node:
        match value:
            case Tensor():
                return self._tensor(value, depth)
            case Storage():
                node = {"type": "storage"} | self.content(whole_storage(value))
                return node | {"device": value.device, "storage": self._number(value)}
            case Array(tensor=Tensor() as tensor):
                return {"type": value.kind} | self.content(tensor)
            case Record():
                return self._record(value, depth)
            case OrderedDict():
                node = {"type": "ordered_dict", "entries": self._entries(value, depth)}
                return node | ({"attributes": self._entries(vars(value), depth)} if vars(value) else {})
            case dict():
                return {"type": "dict", "entries": self._entries(value, depth)}
            case bytearray():
                return {"type": "bytearray", "hex": value.hex()}
            case set() | frozenset():
                return {"type": type(value).__name__, "items": self._members(value, depth)}
            case list() | tuple():
                name = "size" if isinstance(value, Size) else type(value).__name__
                return {"type": name, "items": self._items(value, depth)}
        raise TypeError(f"{type(value).__name__} is not a value that load returns")

    def _items(self, items: Any, depth: int) -> list[Any]:
        return [self.node(item, depth) for item in items]

    def _members(self, members: Any, depth: int) -> list[Any]:
        return sorted(self._items(members, depth), key=json.JSONEncoder(default=repr).encode)

    def _entries(self, entries: dict[Any, Any], depth: int) -> list[Any]:
        return [[self.node(key, depth), self.node(item, depth)] for key, item in type(entries).items(entries)]

    def _record(self, record: Record, depth: int) -> Node:
        self._count_if_repeated(record.args)
        node = {"type": "record", "callable": self.node(record.callable, depth)}
        rest = {
            "args": self._items(record.args, depth),
            "kwargs": self._entries(record.kwargs, depth),
            "items": self._items(record.items, depth),
            "entries": self._entries(record.entries, depth),
        }
        node |= {name: part for name, part in rest.items() if part}
        return node if record.state is None else node | {"state": self.node(record.state, depth)}

    def content(self, tensor: Tensor) -> Node:
        data = None
        if is_given_by_parts(tensor):
            tensor.check_indices(self.limits)
        elif tensor.has_content:
            if (key := content_key(tensor)) not in self.hex:
                self.hex[key] = tensor.tobytes(self.limits).hex()
            data = self.hex[key]
        return {"dtype": tensor.dtype, "shape": list(tensor.shape), "data": data}

    def _number(self, storage: Storage) -> int:
        return self.storages.setdefault(storage, len(self.storages))

    def _tensor(self, tensor: Tensor, depth: int) -> Node:
        node = {"type": "tensor", "kind": tensor.kind} | self.content(tensor)
        node |= {
            "device": tensor.device,
            "requires_grad": tensor.requires_grad,
            "parameter": tensor.parameter,
        }
        if isinstance(tensor, DenseTensor):
            node |= {"storage": self._number(tensor.storage), "offset": tensor.offset}
            node |= {"strides": list(tensor.strides), "conj": tensor.conj, "neg": tensor.neg}
            if quantization := tensor.quantization:
                node |= {
                    "scales": self._floats(quantization.scale),
                    "zero_points": self._floats(quantization.zero_point),
                    "axis": quantization.axis,
                }
        elif isinstance(tensor, SparseTensor):
            node["parts"] = {name: self.content(part) for name, part in tensor.parts.items()}
        elif isinstance(tensor, NestedTensor):
            self.budget.spend(tensor.shape[0])
            node["components"] = [self.content(part) for part in tensor.components(self.limits)]
            return node  # A jagged tensor's class and state only repeat its parts.
        if tensor.subclass:
            node["subclass"] = self.node(tensor.subclass, depth)
        return node if tensor.state is None else node | {"state": self.node(tensor.state, depth)}

    def _floats(self, numbers: Any) -> list[Node]:
        if isinstance(numbers, Tensor):
            numbers = numbers.numpy(self.limits).reshape(-1).tolist()
        return [_scalar(float(number)) for number in (numbers if isinstance(numbers, list) else [numbers])]


def _scalar(value: object) -> Any:
    match value:
        case str() if value.isascii() or not any("\ud800" <= c <= "\udfff" for c in value):
            return value
        case str():
            return {"type": "text", "hex": value.encode("utf-8", "surrogatepass").hex()}
        case int():
            return {"type": "int", "hex": f"{value:x}"}
        case float():
            return {"type": "float", "hex": struct.pack(">d", value).hex(), "text": repr(value)}
        case complex():
            return {"type": "complex", "real": _scalar(value.real), "imag": _scalar(value.imag)}
        case bytes():
            return {"type": "bytes", "hex": value.hex()}
        case Global():
            return {"type": "global", "module": value.module, "name": value.name}
        case Device():
            return {"type": "device", "name": value.type, "index": value.index}
    raise TypeError(f"{type(value).__name__} is not a value that load returns")

"""The values level: a live Python object in the canonical form.

Recipes use it on a value before it is saved, and the worker on what a loader returned. An object of any other
class is described by what it would pickle as.
"""

from __future__ import annotations

import copyreg
import enum
import json
import struct
import sys
import types
from collections import OrderedDict
from collections.abc import Callable
from typing import Any

from ptformat_conformance.drivers.python_worker import contents
from ptformat_conformance.drivers.python_worker.contents import Json, is_a


def describe(value: Any, location: Callable[[Any], str] = lambda storage: str(storage.device)) -> Any:
    """`location` gives the device of a torch storage."""
    describer = _Describer(location)
    root = describer.node(value)
    shared = [nodes for _, nodes in describer.seen.values() if len(nodes) > 1]
    for number, nodes in enumerate(shared):
        for node in nodes:
            node["id"] = number
    return root


def scalar(value: Any) -> Any:
    if value is None or type(value) is bool:
        return value
    if type(value) is int:
        return value if abs(value) < 2**53 else {"type": "int", "hex": format(value, "x")}
    if type(value) is float:
        return {"type": "float", "hex": struct.pack(">d", value).hex(), "text": repr(value)}
    if type(value) is complex:
        return {"type": "complex", "real": scalar(value.real), "imag": scalar(value.imag)}
    if type(value) is not str:
        return {"type": "bytes", "hex": value.hex()}
    try:
        value.encode()
    except UnicodeEncodeError:
        return {"type": "text", "hex": value.encode("utf-8", "surrogatepass").hex()}
    return value


def _global(value: Any, name: str) -> Json:
    """The module need not exist: a loader may make up a class for each name in a file."""
    holders = (place for place, module in sys.modules.copy().items() if _holds(module, name, value))
    module = getattr(value, "__module__", None) or next(holders, "__main__")
    return {"type": "global", "module": module, "name": name}


def _holds(module: object, name: str, value: object) -> bool:
    return getattr(module, "__dict__", {}).get(name) is value


def _reduced(value: Any) -> Any:
    """What it would pickle as. Where releases of Python differ on that, it is the form that the cases have."""
    if isinstance(value, enum.Enum):  # Early releases of 3.11 give getattr and the member's name.
        return type(value), (value._value_,)
    if is_a(value, "fractions", "Fraction"):  # Python 3.9 gives its text.
        return type(value), (value.numerator, value.denominator)
    reducer = copyreg.dispatch_table.get(type(value))
    return reducer(value) if reducer else value.__reduce_ex__(4)


class _Describer:
    def __init__(self, location: Callable[[Any], str]) -> None:
        self.location = location
        self.seen: dict[int, tuple[object, list[Json]]] = {}
        self.storages: dict[int, int] = {}

    def node(self, value: Any) -> Any:
        if type(value) in (type(None), bool, int, float, complex, str, bytes, memoryview):
            return scalar(value)
        if (constant := self._immutable(value)) is not None:
            return constant
        if id(value) in self.seen:
            self.seen[id(value)][1].append({"type": "ref"})
            return self.seen[id(value)][1][-1]
        node: Json = {}
        self.seen[id(value)] = value, [node]
        node.update(self._mutable(value))
        return node

    def _items(self, items: Any) -> list[Any]:
        return [self.node(item) for item in items]

    def _entries(self, pairs: Any) -> list[Any]:
        return [[self.node(key), self.node(item)] for key, item in pairs]

    def _immutable(self, value: Any) -> Json | None:
        if type(value) is tuple or is_a(value, "torch", "Size"):
            return {"type": "tuple" if type(value) is tuple else "size", "items": self._items(value)}
        if type(value) is frozenset:
            return {"type": "frozenset", "items": sorted(self._items(value), key=json.dumps)}
        if isinstance(value, (type, types.FunctionType, types.BuiltinFunctionType)):
            return _global(value, value.__qualname__)
        if is_a(value, "torch", "dtype", "qscheme"):
            return {"type": "global", "module": "torch", "name": contents.torch_name(value)}
        if is_a(value, "torch", "device"):
            return {"type": "device", "name": value.type, "index": value.index}
        if is_a(value, "torch", "TypedStorage", "UntypedStorage"):
            return self._storage(value)
        return None

    def _mutable(self, value: Any) -> Json:
        kind = type(value)
        if kind is list:
            return {"type": "list", "items": self._items(value)}
        if kind is set:
            return {"type": "set", "items": sorted(self._items(value), key=json.dumps)}
        if kind is bytearray:
            return {"type": "bytearray", "hex": value.hex()}
        if kind is dict:
            return {"type": "dict", "entries": self._entries(value.items())}
        if kind is OrderedDict:
            node = {"type": "ordered_dict", "entries": self._entries(OrderedDict.items(value))}
            return node | ({"attributes": self._entries(vars(value).items())} if vars(value) else {})
        if is_a(value, "torch", "Tensor"):
            return self._tensor(value)
        if is_a(value, "torch.jit", "ScriptModule"):
            return self._script_module(value._c)
        if is_a(value, "torch", "ScriptModule"):
            return self._script_module(value)
        if (content := contents.content(value)) is None:
            return self._record(value)
        if is_a(value, "numpy", "ndarray", "generic"):
            return {"type": "numpy_array" if is_a(value, "numpy", "ndarray") else "numpy_scalar"} | content
        return {"type": "tensor"} | content

    def _script_module(self, module: Any) -> Json:
        """torch's C++ object, which does not pickle."""
        import torch

        place, _, name = module._type().qualified_name().rpartition(".")
        attributes = torch._C._jit_debug_module_iterators(module)["named_attributes"]
        state = {"type": "dict", "entries": self._entries(attributes)}
        return {"type": "record", "callable": {"type": "global", "module": place, "name": name}, "state": state}

    def _record(self, value: Any) -> Json:
        reduced = _reduced(value)
        if isinstance(reduced, str):
            return _global(value, reduced)
        padded: list[Any] = [*reduced, None, None, None]
        function, args, state, items, entries = padded[:5]
        kwargs = {}
        if getattr(function, "__name__", "") == "__newobj__":
            function, *args = args
        elif getattr(function, "__name__", "") == "__newobj_ex__":
            function, args, kwargs = args
        node: Json = {"type": "record", "callable": self.node(function)}
        if is_a(value, "numpy", "ndarray") and node["callable"].get("module") == "numpy.core.multiarray":
            node["callable"]["module"] = "numpy._core.multiarray"  # As NumPy 2 calls it, which wrote the cases.
        parts = {
            "args": self._items(args),
            "kwargs": self._entries(kwargs.items()),
            "items": self._items(items or ()),
            "entries": self._entries(entries or ()),
        }
        node |= {name: part for name, part in parts.items() if part}
        return node if state is None else node | {"state": self.node(state)}

    def _place(self, untyped: Any) -> Json:
        return {
            "device": self.location(untyped),
            "storage": self.storages.setdefault(untyped._cdata, len(self.storages)),
        }

    def _storage(self, storage: Any) -> Json:
        import torch

        untyped = getattr(storage, "_untyped_storage", storage)
        whole = torch.empty(0, dtype=getattr(storage, "dtype", torch.uint8)).set_(untyped)
        return {"type": "storage"} | contents.torch_content(whole) | self._place(untyped)

    def _tensor(self, tensor: Any) -> Json:
        import torch

        node: Json = {"type": "tensor", "device": str(tensor.device), "requires_grad": tensor.requires_grad}
        node["parameter"] = isinstance(tensor, torch.nn.Parameter)
        if tensor.is_nested:
            components = [contents.torch_content(part) for part in tensor.unbind()]
            node |= {"kind": "jagged" if tensor.layout == torch.jagged else "nested", "components": components}
            return node | {"dtype": contents.torch_name(tensor.dtype), "shape": [len(components)], "data": None}
        node |= contents.torch_content(tensor)
        if contents.is_wrapper(tensor) or tensor.is_meta:
            node["kind"] = "wrapper" if contents.is_wrapper(tensor) else "meta"
        elif parts := contents.sparse_parts(tensor):
            node["kind"] = contents.torch_name(tensor.layout)
            node["parts"] = {name: contents.torch_content(part) for name, part in parts.items()}
        else:
            node |= {"kind": "dense", **self._place(tensor.untyped_storage()), "offset": tensor.storage_offset()}
            node |= {"strides": list(tensor.stride()), "conj": tensor.is_conj(), "neg": tensor.is_neg()}
            node |= _quantization(tensor) if tensor.is_quantized else {}
        if type(tensor) not in (torch.Tensor, torch.nn.Parameter):
            node["subclass"] = self.node(type(tensor))
        state = tensor.__getstate__() if node["kind"] == "wrapper" else vars(tensor)  # DTensor has slots.
        return node | ({"state": self.node(state)} if state else {})


def _quantization(tensor: Any) -> Json:
    if contents.torch_name(tensor.qscheme()) == "per_tensor_affine":
        scales, zero_points, axis = [tensor.q_scale()], [tensor.q_zero_point()], None
    else:
        scales, zero_points = (tensor.q_per_channel_scales().tolist(), tensor.q_per_channel_zero_points().tolist())
        axis = tensor.q_per_channel_axis()
    numbers = {"scales": scales, "zero_points": zero_points}
    return {"kind": "quantized", "axis": axis} | {k: [scalar(float(n)) for n in v] for k, v in numbers.items()}

"""Drawing a whole value that a container can hold, within some profiles.

Whatever a value names is in torch, NumPy, the standard library or `fixtures`, and is harmless to call.
"""

from collections import OrderedDict
from collections.abc import Callable, Collection
from math import prod
from typing import Any

from ptformat_conformance import fixtures
from ptformat_conformance.generator import model
from ptformat_conformance.generator.drawing import scalars
from ptformat_conformance.generator.drawing.sources import Source
from ptformat_conformance.generator.drawing.tensors import Tensors, counting
from ptformat_conformance.generator.encoding import SCRIPTS
from ptformat_conformance.generator.model import Call, Global
from ptformat_conformance.model.containers import having
from ptformat_conformance.model.dtypes import COMMON_DTYPES

SCALARS = ("int", "float", "text", "none", "bool", "bytes")
NUMPY_DTYPES = (*COMMON_DTYPES[:9], "uint16", "uint32", "uint64", "complex64", "complex128")
GLOBALS = ("builtins.int", "builtins.str", "builtins.range", "collections.OrderedDict", f"{fixtures.__name__}.record")
HOOK_TABLES = (
    *("_backward_pre_hooks", "_backward_hooks", "_forward_hooks", "_forward_hooks_with_kwargs"),
    *("_forward_hooks_always_called", "_forward_pre_hooks", "_forward_pre_hooks_with_kwargs", "_state_dict_hooks"),
    *("_state_dict_pre_hooks", "_load_state_dict_pre_hooks", "_load_state_dict_post_hooks"),
)
MODULES = ("container.Sequential", "linear.Identity", "container.ModuleDict")
ATTRIBUTES = ("weight", "bias", "scale", "inner", "head", "größe")
BASES = {"Plain": "object", "Namespace": "object", "Slotted": "object", "Bag": "list", "Table": "dict"}
DEEPEST = 3


def draw_value(source: Source, container: str, profiles: Collection[str]) -> Any:
    if container == "flat":
        return source.many("records", _record, 1, 4)
    values = _Values(container, profiles)
    if container in SCRIPTS:
        return values.script_module(source, 0)
    if container in having("state-dict"):
        weights = source.many("weights", values.named_tensor, 1, 5)
        beside = [("epoch", 3)] if container == "distributed" and source.chance("plain-value", 0.3) else []
        return dict(_distinct([*beside, *weights]))
    return values.root(source)


def _record(source: Source) -> bytes:
    return counting("uint8", int(source.pick("length", ("3", "0", "63", "64", "65", "128"))), source.number("first", 9))


def _fixture(name: str) -> Global:
    return Global(fixtures.__name__, name)


def _distinct(pairs: list[tuple[Any, Any]]) -> list[tuple[Any, Any]]:
    """A repeated key would lose a value, and 0 beside "0" would give two values one name."""
    found: dict[Any, Any] = {}
    for key, value in pairs:
        while key in found or (key in (0, "0") and found.keys() & {0, "0"}):
            key = f"{key if isinstance(key, str) else 'key'}{len(found)}"
        found[key] = value
    return list(found.items())


class _Values:
    def __init__(self, container: str, profiles: Collection[str]) -> None:
        self.container = container
        # A bare pickle outside `bundles` is for readers that know nothing of torch.
        self.torch = container != "pickle" or "bundles" in profiles
        self.unusual = "objects" in profiles or not self.torch
        self.tensors = Tensors(container, profiles)
        self.repeatable: list[Any] = []
        self.colour = Call(_fixture("Colour"), (3,))
        """An enum's member is one object, however often it appears."""
        self.classes = 0

    def _kept(self, value: Any) -> Any:
        """Later parts of the value may refer to this one, and so may its own."""
        if self.unusual or isinstance(value, model.AnyTensor):
            self.repeatable.append(value)
        return value

    def root(self, source: Source) -> Any:
        if source.chance("any-root", 0.1 if self.torch else 0.5):
            return source.part("value", lambda inner: self.any(inner, 0))
        root = self._dict(source, 0, fewest=1)
        if self.torch and not any(isinstance(value, model.AnyTensor) for value in root.values()):
            root["control"] = model.tensor((2,), first=70)
        return root

    def named_tensor(self, source: Source) -> tuple[str, Any]:
        return scalars.name(source, unusual=False), source.part("value", self.tensors.dense)

    def any(self, source: Source, depth: int) -> Any:
        offered = {
            "tensor": self.torch,
            "tensor-too": self.torch,
            "scalar": True,
            "torch-value": self.torch,
            "container": depth < DEEPEST,
            "standard": self.unusual,
            "object": self.unusual and depth < DEEPEST,
            "again": bool(self.repeatable),
        }
        groups = [group for group, is_offered in offered.items() if is_offered]
        match source.pick("group", groups):
            case "scalar":
                return scalars.scalar(source, source.pick("scalar", SCALARS), self.unusual)
            case "torch-value":
                return self._torch_value(source)
            case "container":
                return self._container(source, depth + 1)
            case "standard":
                return self._standard(source)
            case "object":
                return self._object(source, depth + 1)
            case "again":
                return self.repeatable[-1 - source.number("back", len(self.repeatable) - 1)]
        return self._kept(self.tensors.any(source))

    def _several(self, source: Source, name: str, depth: int, most: int = 3) -> list[Any]:
        return source.many(name, lambda item: item.part("value", lambda inner: self.any(inner, depth)), 0, most)

    def _pairs(self, source: Source, name: str, key: Callable[[Source], Any], depth: int, fewest: int = 0) -> Any:
        def pair(entry: Source) -> tuple[Any, Any]:
            return entry.part("key", key), entry.part("value", lambda inner: self.any(inner, depth))

        return _distinct(source.many(name, pair, fewest, 3 if depth else 5))

    def _key(self, source: Source) -> Any:
        return scalars.key(source, self.unusual)

    def _attributes(self, source: Source, name: str, depth: int) -> dict[str, Any]:
        return dict(self._pairs(source, name, lambda key: key.pick("attribute", ATTRIBUTES), depth))

    def _dict(self, source: Source, depth: int, fewest: int = 0) -> Any:
        entries = self._kept(OrderedDict() if source.chance("ordered", 0.25) else {})
        entries.update(self._pairs(source, "entries", self._key, depth, fewest))
        if isinstance(entries, OrderedDict) and source.chance("metadata", 0.4):
            vars(entries)["_metadata"] = OrderedDict({"": {"version": 1}})
        return entries

    def _container(self, source: Source, depth: int) -> Any:
        if source.chance("long-container", 0.02):
            # Past a batch, or past the memo indexes that fit a byte.
            lengths = {"texts": 260, "numbers": 1001, "entries": 130}
            kind = source.pick("long-kind", lengths)
            items = [f"t{number}" if kind != "numbers" else number for number in range(lengths[kind])]
            return {item: [number] for number, item in enumerate(items)} if kind == "entries" else [*items, items[-2]]
        kind = source.pick("container", ("dict", "list", "tuple"))
        if kind == "dict":
            return self._dict(source, depth)
        if kind == "tuple":
            return tuple(self._several(source, "entries", depth, most=5))
        items = self._kept([])
        items += self._several(source, "entries", depth)
        return items

    def _torch_value(self, source: Source) -> Any:
        kinds = ("size", "device", "dtype")
        match source.pick("torch-value", (*kinds, "storage") if self.tensors.rare else kinds):
            case "size":
                return model.Size(self.tensors.shape(source))
            case "device":
                index = source.number("index", 15) if source.chance("indexed", 0.4) else None
                return model.Device(source.pick("device", ("cpu", "cuda", "mps", "meta")), index)
            case "dtype":
                return Global("torch", source.pick("dtype", COMMON_DTYPES))
        return self.tensors.storage(source, source.pick("dtype", COMMON_DTYPES), 1 + source.number("count", 4))

    def _standard(self, source: Source) -> Any:
        kinds = ("set", "frozenset", "bytearray", "complex", "global", "range", "counter", "enum")
        match kind := source.pick("standard", (*kinds, "array", "numpy-scalar") if self.torch else kinds):
            case "set" | "frozenset":
                members = source.many("members", scalars.hashable, 0, 3)
                return self._kept(set(members)) if kind == "set" else frozenset(members)
            case "bytearray":
                return self._kept(bytearray(scalars.binary(source, unusual=True)))
            case "complex":
                return complex(source.part("real", scalars.real), source.part("imag", scalars.real))
            case "global":
                module, _, name = source.pick("global", GLOBALS).rpartition(".")
                return Global(module, name)
            case "range":
                return Call(Global("builtins", source.pick("class", ("range", "slice"))), (1, 9, 2))
            case "counter":
                return self._kept(Call(Global("collections", "Counter"), ({"a": 2, "b": source.number("count", 9)},)))
            case "enum":
                return self.colour
        dtype, shape = source.pick("dtype", NUMPY_DTYPES), self.tensors.shape(source) if kind == "array" else ()
        array = model.Array(dtype, shape, counting(dtype, prod(shape), 3), scalar=kind != "array")
        return array if array.scalar else self._kept(array)

    def _object(self, source: Source, depth: int) -> Any:
        kinds = ("Plain", "Namespace", "Recorder", "record", "Pair", "Slotted", "Bag", "Table", "deque", "defaultdict")
        kind = source.pick("object", (*kinds, "module") if self.torch else kinds)
        if kind == "module":
            return self._module(source, depth)
        library = {"Namespace": "argparse", "deque": "collections", "defaultdict": "collections"}
        call = Call(Global(library.get(kind, fixtures.__name__), kind), new=kind[0].isupper())
        call.base = BASES.get(kind)
        if kind in ("Recorder", "record", "Pair"):
            args = _no_view(self._several(source, "entries", depth))
            call.args = tuple([*args, 1, 2][:2] if kind == "Pair" else args)
        if kind == "Recorder" and source.chance("kwargs", 0.4):
            call.kwargs = self._attributes(source, "keywords", depth)
        if kind == "defaultdict":
            call.args = (Global("builtins", "list"),)
        return self._filled(source, self._kept(call), kind, depth)

    def _filled(self, source: Source, call: Call, kind: str, depth: int) -> Call:
        """What is set after the object exists, and so can refer to it."""
        if kind in ("Bag", "deque") or (kind == "Recorder" and source.chance("items", 0.2)):
            call.items = self._several(source, "added", depth)
        if kind in ("Table", "defaultdict") or (kind == "Recorder" and source.chance("mapping", 0.2)):
            call.entries = dict(self._pairs(source, "mapped", self._key, depth))
        if kind in ("Recorder", "record") and source.chance("state", 0.3):
            call.state = source.part("value", lambda inner: self.any(inner, depth))
        elif kind in ("Plain", "Namespace") or (kind in ("Bag", "Table") and source.chance("state", 0.3)):
            call.state = self._attributes(source, "entries", depth) or None
        elif kind == "Slotted":
            call.state = None, dict(zip(("left", "right"), [*self._several(source, "entries", depth), 1], strict=False))
        return call

    def _module(self, source: Source, depth: int) -> Call:
        def member(entry: Source) -> tuple[str, Any]:
            if depth < DEEPEST and entry.chance("submodule", 0.3):
                return entry.pick("attribute", ("0", "inner")), self._module(entry, depth + 1)
            return entry.pick("attribute", ATTRIBUTES), entry.part("value", self.tensors.dense)

        members = _distinct(source.many("entries", member, 0, 3))
        table = OrderedDict if source.chance("ordered", 0.3) else dict
        tensors = [(name, value) for name, value in members if isinstance(value, model.Tensor)]
        buffers = [(name, value) for name, value in tensors if not value.parameter]
        state = {
            "training": True,
            "_parameters": table((name, value) for name, value in tensors if value.parameter),
            "_buffers": table(buffers),
            "_non_persistent_buffers_set": {name for name, _ in buffers[:1] if source.chance("unsaved", 0.2)},
            **{name: OrderedDict() for name in HOOK_TABLES},
            "_is_full_backward_hook": None,
            "_modules": table((name, value) for name, value in members if isinstance(value, Call)),
        }
        module, name = source.pick("class", MODULES).split(".")
        return Call(Global(f"torch.nn.modules.{module}", name), state=state, new=True, base="object")

    def script_module(self, source: Source, depth: int) -> Call:
        def attribute(entry: Source) -> tuple[str, Any]:
            name = entry.pick("attribute", ("weight", "bias", "inner", "0"))
            collections = ("numbers", "tensors", "table", "tuple") if self.container == "torchscript" else ()
            kinds = ("tensor", "scalar", *collections, *(["module"] if depth < DEEPEST else []))
            return name, entry.part("value", lambda inner: self._script_value(inner, inner.pick("kind", kinds), depth))

        self.classes += 1
        name = f"Module{self.classes}"
        state = dict(_distinct(source.many("entries", attribute, 1, 4))) | {"training": True}
        if not depth and not any(isinstance(value, model.Tensor) for value in state.values()):
            state["control"] = model.tensor((2,), first=70)
        return Call(Global("__torch__", name), state=state, new=True)

    def _script_value(self, source: Source, kind: str, depth: int) -> Any:
        match kind:
            case "module":
                return self.script_module(source, depth + 1)
            case "scalar":
                examples = {"int": -(2**40), "float": 0.1, "text": "é", "bool": False}
                kinds = [*examples, "none"] if self.container == "torchscript" else [*examples]
                return examples.get(source.pick("type", kinds))
            case "numbers":
                return [{"int": 3, "float": 2.5, "bool": True}[source.pick("type", ("int", "float", "bool"))]] * 2
            case "tensors":
                return source.many("entries", self.tensors.dense, 1, 2)
            case "table":
                return dict(_distinct(source.many("entries", self.named_tensor, 1, 2)))
            case "tuple":
                return 7, "seven"
        return self.tensors.dense(source)


def _no_view(args: list[Any]) -> list[Any]:
    """A storage beside a shape makes a call an unknown reconstructor, which may be refused. In a list it does not."""

    def risky(items: Any) -> bool:
        return any(isinstance(i, model.Storage) for i in items) and any(isinstance(i, tuple | list) for i in items)

    return [args] if risky(args) or any(type(item) is tuple and risky(item) for item in args) else args

"""The tensors level: find every tensor in whatever a loader returned, and name it by its path."""

import types
from collections import deque
from collections.abc import Iterable, Mapping
from typing import Any

from ptformat_conformance.drivers.python_worker.contents import (
    Json,
    content,
    has_only_parts,
    is_a,
    is_wrapper,
    named_dtype_content,
    sparse_parts,
)

MODULE_TABLES = ("_parameters", "_buffers", "_modules")
LEAVES = (str, bytes, bytearray, memoryview, int, type(None), type, types.ModuleType, types.FunctionType)

Children = Iterable[tuple[object, Any]]
SAME_PATH = object()


def harvest(value: Any) -> list[Json]:
    walk = _Harvest()
    walk.visit(value)
    return walk.found


def listed(value: Any) -> list[Json]:
    """For the reference's own types, which a loader built on it returns."""
    import ptformat

    return [{"name": row.name} | named_dtype_content(row.tensor) for row in ptformat.listing(value)]


class _Harvest:
    def __init__(self) -> None:
        self.found: list[Json] = []
        self.path: list[object] = []
        self.entered: set[int] = set()
        self.cycles = 0
        self.barren: dict[int, object] = {}
        """Values known to hold no tensor, so that heavy sharing does not take exponential time."""

    def visit(self, value: Any) -> None:
        if isinstance(value, LEAVES) or type(value) in (float, complex) or id(value) in self.barren:
            return
        if id(value) in self.entered:
            self.cycles += 1
            return
        before = len(self.found), self.cycles
        self.entered.add(id(value))
        for key, child in self._take(value):
            self.path.append(key)
            self.visit(child)
            self.path.pop()
        self.entered.remove(id(value))
        if before == (len(self.found), self.cycles):
            self.barren[id(value)] = value

    def _add(self, fields: Json, *below: object) -> None:
        steps = [_text(key) for key in (*self.path, *below) if key is not SAME_PATH]
        self.found.append({"name": ".".join(steps), **fields})

    def _take(self, value: Any) -> Children:
        """Note `value` if it is a tensor, and return what is inside it."""
        if is_a(value, "ptformat", "Tensor", "Record", "Storage"):
            for fields in listed(value):
                name = fields.pop("name")
                self._add(fields, name or SAME_PATH)
            return ()
        if is_a(value, "torch", "Tensor") and (value.is_nested or is_wrapper(value)):
            return enumerate(value.unbind()) if value.is_nested else _attributes(value)
        if is_a(value, "torch", "Tensor") and has_only_parts(value):
            return sparse_parts(value).items()
        if is_a(value, "torch", "TypedStorage", "UntypedStorage"):
            return ()
        if (found := content(value)) is None:
            return _children(value)
        self._add(found)
        return ()


def _children(value: Any) -> Children:
    if is_a(value, "torch.jit", "ScriptModule"):
        return _script_state(value).items()
    if is_a(value, "numpy", "ndarray"):
        return enumerate(value.flat) if value.dtype == object else ()
    if type(value).__module__ == "ptformat_conformance.fixtures" and hasattr(value, "kwargs"):
        # Its attributes are not the file's names, and could collide with them.
        return [(SAME_PATH, part) for part in vars(value).values()]
    inside: list[tuple[object, Any]] = []
    if isinstance(value, dict):
        inside += type(value).items(value)
    elif isinstance(value, Mapping) or (hasattr(type(value), "keys") and hasattr(type(value), "__getitem__")):
        if not is_a(value, "torch.nn", "Module"):
            return [(key, value[key]) for key in value.keys()]  # noqa: SIM118 - it need not be iterable.
    elif isinstance(value, list | tuple | deque | types.GeneratorType):
        inside += enumerate(value)
    return inside + _attributes(value)


def _script_state(module: Any) -> dict[str, Any]:
    """Archives before release 1.5 do not say which tensors are buffers, so torch gives those as plain attributes."""
    state = dict(module.state_dict())
    for prefix, inner in module.named_modules():
        for name, (kind, _) in inner._concrete_type.get_attributes().items():
            if is_a(kind, "torch", "TensorType"):
                state.setdefault(f"{prefix}.{name}".removeprefix("."), inner._c.getattr(name))
    return state


def _attributes(value: Any) -> list[tuple[object, Any]]:
    named = dict(getattr(value, "__dict__", {}))
    for cls in type(value).__mro__:
        for name, member in vars(cls).items():
            if isinstance(member, types.MemberDescriptorType) and "__slots__" in vars(cls):
                named[name] = getattr(value, name, None)
    is_module = all(isinstance(named.get(table), dict) for table in MODULE_TABLES)
    return [(SAME_PATH if is_module and name in MODULE_TABLES else name, item) for name, item in named.items()]


def _text(key: object) -> str:
    if isinstance(key, bytes):
        return key.decode("utf-8", "replace")
    try:
        return str(key)
    except ValueError:  # An integer too long to print. It is matched by content.
        return "?"

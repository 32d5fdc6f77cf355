"""The tensors level: find every tensor in whatever a loader returned, and name it by its path."""

from __future__ import annotations

import re
import types
from collections import OrderedDict, deque
from collections.abc import Iterable, Iterator, Mapping
from math import prod
from typing import Any

from ptformat_conformance.drivers.python_worker.contents import (
    LARGEST_INLINE,
    SPARSE_PARTS,
    Json,
    content,
    has_only_parts,
    is_a,
    is_wrapper,
    named_dtype_content,
    sparse_parts,
)
from ptformat_conformance.drivers.python_worker.laziness import calling_the_loader

MODULE_TABLES = ("_parameters", "_buffers", "_modules")
LEAVES = (str, bytes, bytearray, memoryview, int, type(None), type, types.ModuleType, types.FunctionType)

Children = Iterable[tuple[object, Any]]
SAME_PATH = object()


class _Detour(str):
    """The step to an attribute of a module that is none of its tables."""


def harvest(value: Any) -> Iterator[Json]:
    return listed(value) if _is_the_references(value) else _walk(value)


def _is_the_references(value: Any) -> bool:
    """Whether it is as `ptformat.load` gives it. Listed piece by piece, a cycle would be entered twice."""
    found, seen, pending = False, set(), [value]
    while pending:
        inner = pending.pop()
        if id(inner) in seen or isinstance(inner, LEAVES) or type(inner) in (float, complex, set, frozenset):
            continue
        seen.add(id(inner))
        if type(inner).__module__.partition(".")[0] == "ptformat":
            found = True
        elif type(inner) in (dict, OrderedDict):
            pending += [*type(inner).values(inner), *getattr(inner, "__dict__", {}).values()]
        elif type(inner) in (list, tuple):
            pending += inner
        else:
            return False
    return found


def _walk(value: Any) -> Iterator[Json]:
    """One at a time, so that a large file is never held whole; and without recursion, for a deep one."""
    count = 0
    """Of tensors found and cycles met."""
    barren: dict[int, object] = {}
    """Values known to hold no tensor, so that heavy sharing does not take exponential time."""
    modules: dict[int, object] = {}
    """Those met so far. A detour does not enter one again, since layers that list each other have countless paths."""
    path: list[object] = []
    entered: dict[int, tuple[object, int, Iterator[tuple[object, Any]]]] = {0: (None, 0, iter([(SAME_PATH, value)]))}
    while entered:
        holder, before, children = next(reversed(entered.values()))
        for key, child in children:
            if isinstance(child, LEAVES) or type(child) in (float, complex) or id(child) in barren:
                continue
            if id(child) in entered:
                count += 1
                continue
            path[len(entered) - 1 :] = [key]
            if _is_module(getattr(child, "__dict__", {})):
                if id(child) in modules and any(isinstance(step, _Detour) for step in path):
                    count += 1
                    continue
                modules[id(child)] = child
            tensors, inside = _take(child)
            entered[id(child)] = child, count, iter(inside)
            for below, fields in tensors:
                yield {"name": ".".join(_text(step) for step in (*path, below) if step is not SAME_PATH), **fields}
                count += 1
            break
        else:
            entered.popitem()
            if before == count:
                barren[id(holder)] = holder


def listed(value: Any) -> Iterator[Json]:
    """For the reference's own types, which a loader built on it returns. A vast sparse tensor comes as its parts."""
    import ptformat

    with calling_the_loader():
        rows = ptformat.listing(value)
    for row in rows:
        whole: Any = row.tensor
        tensors = {row.name: whole}
        if getattr(whole, "kind", None) in SPARSE_PARTS and prod(whole.shape) > LARGEST_INLINE:
            with calling_the_loader():
                whole.check_indices()
            tensors = {f"{row.name}.{key}" if row.name else key: part for key, part in whole.parts.items()}
        for name, tensor in tensors.items():
            with calling_the_loader():
                fields = named_dtype_content(tensor)
            yield {"name": name} | fields


def _take(value: Any) -> tuple[Children, Children]:
    """The tensors that `value` is, each with its step from there; and the values inside it."""
    if is_a(value, "ptformat", "Tensor", "Record", "Storage"):
        return ((fields.pop("name") or SAME_PATH, fields) for fields in listed(value)), ()
    if is_a(value, "torch", "Tensor") and (value.is_nested or is_wrapper(value)):
        return (), enumerate(value.unbind()) if value.is_nested else _attributes(value)
    if is_a(value, "torch", "Tensor") and has_only_parts(value):
        return (), sparse_parts(value).items()
    if is_a(value, "torch", "TypedStorage", "UntypedStorage"):
        return (), ()
    found = content(value)
    return ((), _children(value)) if found is None else ([(SAME_PATH, found)], ())


def _children(value: Any) -> Children:
    if is_a(value, "torch.jit", "ScriptModule"):
        return [*_script_state(value).items(), *_script_constants(value)]
    if is_a(value, "numpy", "ndarray"):
        return enumerate(value.flat) if value.dtype == object else ()
    if type(value).__module__ == "ptformat_conformance.fixtures" and hasattr(value, "kwargs"):
        # Its attributes are not the file's names, and could collide with them.
        return [(SAME_PATH, part) for part in vars(value).values()]
    inside: list[tuple[object, Any]] = []
    if isinstance(value, dict):
        with calling_the_loader():
            inside += type(value).items(value)
    elif isinstance(value, Mapping) or (hasattr(type(value), "keys") and hasattr(type(value), "__getitem__")):
        if not is_a(value, "torch.nn", "Module"):
            return _entries(value)
    elif isinstance(value, (list, tuple, deque, types.GeneratorType)):
        with calling_the_loader():
            inside += enumerate(value)
    return inside + _attributes(value)


def _entries(mapping: Any) -> Children:
    with calling_the_loader():
        keys = list(mapping.keys())
    for key in keys:
        with calling_the_loader():
            item = mapping[key]
        yield key, item


def _script_state(module: Any) -> dict[str, Any]:
    """With its attributes that hold tensors: an RNN has a list of them, and before release 1.5 buffers were such."""
    state = dict(module.state_dict())
    for prefix, inner in module.named_modules():
        for name, (kind, _) in inner._concrete_type.get_attributes().items():
            if re.search(r"(?<![\w.])Tensor\b", kind.annotation_str):
                state.setdefault(f"{prefix}.{name}".removeprefix("."), inner._c.getattr(name))
    return state


def _script_constants(module: Any) -> Children:
    """A frozen module's weights lie in its graphs, where they have no names. One constant can be used many times."""
    graphs = (inner._c._get_method(name).graph for inner in module.modules() for name in inner._c._method_names())
    outputs = (node.output() for graph in graphs for node in graph.findAllNodes("prim::Constant"))
    tensors = [output.toIValue() for output in outputs if is_a(output.type(), "torch", "TensorType")]
    return [("graph constant", tensor) for tensor in {id(tensor): tensor for tensor in tensors}.values()]


def _attributes(value: Any) -> list[tuple[object, Any]]:
    named = dict(getattr(value, "__dict__", {}))
    for cls in type(value).__mro__:
        for name, member in vars(cls).items():
            if isinstance(member, types.MemberDescriptorType) and "__slots__" in vars(cls):
                named[name] = getattr(value, name, None)
    if not _is_module(named):
        return list(named.items())
    return [(SAME_PATH if name in MODULE_TABLES else _Detour(name), item) for name, item in named.items()]


def _is_module(named: Mapping[Any, Any]) -> bool:
    return all(isinstance(named.get(table), dict) for table in MODULE_TABLES)


def _text(key: object) -> str:
    if isinstance(key, bytes):
        return key.decode("utf-8", "replace")
    try:
        return str(key)
    except ValueError:  # An integer too long to print. It is matched by content.
        return "?"

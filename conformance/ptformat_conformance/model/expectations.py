"""From a value in the canonical form to the flat list of tensors that a loader has to find in it.

This follows the specification's naming rules on its own: it shares nothing with the reference's listing.
"""

import struct
from collections.abc import Iterator
from math import inf
from typing import Any

from ptformat_conformance.model.corpus import Json

REACHES = ("root", "dicts", "everything")
MODULE_TABLES = ("_parameters", "_buffers", "_modules")
COMPILED_MODULE = {"type": "global", "module": "torch._dynamo.eval_frame", "name": "OptimizedModule"}
SCRIPT_OBJECT = {"type": "global", "module": "torch", "name": "ScriptObject"}
DICTS = ("dict", "ordered_dict")
BARE_TYPES = {type(None): "none", bool: "bool", int: "int", str: "text"}

Path = tuple[str | int, ...]


class TooManyPaths(Exception):
    pass


def expectation(value: Any, most_steps: float = inf) -> Json:
    return {"tensors": _Walk(value, most_steps).listing(value), "value": value}


def row(path: Path, content: Json, reach: str = "everything", optional: bool = False) -> Json:
    fields = {"name": ".".join(map(str, path)), "path": list(path), "reach": reach}
    kept = ("kind", "dtype", "shape", "data", "pieces", "scales", "zero_points", "axis", "parts")
    return fields | {key: content[key] for key in kept if key in content} | ({"optional": True} if optional else {})


def part_of(path: Path, reach: str, part: Json) -> Json:
    """The row of a part of the tensor at `path`. A loader that reaches that tensor has to give its parts."""
    if reach == "everything" or part.get("optional"):
        return part
    return part | {"reach": reach, "inside": len(part["path"]) - len(path)}


def definitions(root: Any) -> dict[int, Json]:
    """The nodes that a `ref` can stand for, by id."""
    found, pending = {}, [root]
    while pending:
        node = pending.pop()
        if isinstance(node, dict):
            if "id" in node and node.get("type") != "ref":
                found[node["id"]] = node
            pending.extend(node.values())
        elif isinstance(node, list):
            pending.extend(node)
    return found


def type_of(node: Any) -> str:
    if isinstance(node, dict):
        return str(node["type"])
    return BARE_TYPES[type(node)]


def real(node: Json) -> float:
    return float(struct.unpack(">d", bytes.fromhex(node["hex"]))[0])


class _Walk:
    def __init__(self, root: Any, most_steps: float) -> None:
        self.steps_left = most_steps
        self.defined = definitions(root)
        self.entered: set[int] = set()
        self.detours: list[str] = []
        self.most_detours = 0
        self.fewest_detours: dict[int, int] = {}
        self.cut_short = False
        self.aliases: dict[int, set[str]] = {}
        """For each module that paths with more detours lead to as well, the last detour of each."""

    def listing(self, root: Any) -> list[Json]:
        """Allow one more detour each time, so that a module is first met on a path with the fewest."""
        while True:
            self.cut_short, known = False, sum(map(len, self.aliases.values()))
            rows = list(self.rows(root, (), "root", optional=False))
            if not self.cut_short and sum(map(len, self.aliases.values())) == known:
                return rows
            self.most_detours += 1

    def follow(self, node: Any) -> Any:
        return self.defined[node["id"]] if type_of(node) == "ref" else node

    def rows(self, node: Any, path: Path, reach: str, optional: bool) -> Iterator[Json]:
        node = self.follow(node)
        self.steps_left -= isinstance(node, dict)
        if self.steps_left < 0:
            raise TooManyPaths("it shares so much that its tensors cannot all be named")
        if not isinstance(node, dict) or id(node) in self.entered:
            return
        self.entered.add(id(node))
        kind = node["type"]
        if kind == "tensor":
            yield from self._tensor(node, path, reach if path else "everything", optional)
        elif kind in ("storage", "numpy_array", "numpy_scalar"):
            yield row(path, node | {"kind": kind}, optional=True)
        elif kind in DICTS:
            for step, key, item in self._keyed(node["entries"]):
                if reach == "everything" or type_of(key) not in ("text", "int"):
                    inner = "everything"
                else:
                    inner = "root" if not path and type_of(key) == "text" else "dicts"
                yield from self.rows(item, (*path, step), inner, optional)
            yield from self._entries(node.get("attributes", []), path, optional=True)
        elif kind in ("list", "tuple"):
            yield from self._items(node["items"], path, optional)
        elif kind == "record":
            yield from self._record(node, path, optional)
        self.entered.remove(id(node))

    def _tensor(self, node: Json, path: Path, reach: str, optional: bool) -> Iterator[Json]:
        if "components" in node:
            for index, component in enumerate(node["components"]):
                yield part_of(path, reach, row((*path, index), component | {"kind": "dense"}, optional=optional))
        elif node["kind"] != "wrapper":
            yield row(path, node, reach, optional)
        for inner in self._state(node.get("state"), path, optional or node["kind"] != "wrapper"):
            yield part_of(path, reach, inner) if node["kind"] == "wrapper" else inner

    def _record(self, node: Json, path: Path, optional: bool) -> Iterator[Json]:
        args = node.get("args", [])
        kinds = [type_of(self.follow(argument)) for argument in args]
        if len(args) == 2 and node["callable"] == COMPILED_MODULE:
            yield from self.rows(args[0], (*path, "_orig_mod"), "everything", optional)
        elif args and kinds[0] in DICTS and kinds[1:] in ([], ["text"]) and self._module(args[0]):
            yield from self._state(args[0], path, optional)
        elif len(args) == 1 and kinds[0] in (*DICTS, "list", "tuple"):
            yield from self.rows(args[0], path, "everything", optional)
        else:
            yield from self._items(args, path, optional)
        yield from self._entries(node.get("kwargs", []), path, optional)
        yield from self._state(node.get("state"), path, optional)
        yield from self._items(node.get("items", []), path, optional)
        yield from self._entries(node.get("entries", []), path, optional)

    def _state(self, state: Any, path: Path, optional: bool) -> Iterator[Json]:
        entries = self._attributes(self.follow(state))
        if entries is None:
            yield from self.rows(state, path, "everything", optional)
            return
        if not (named := self._module(state)):
            yield from self._entries(entries, path, optional)
            return
        module = id(self.follow(state))
        if len(self.detours) > self.fewest_detours.setdefault(module, len(self.detours)):
            self.aliases.setdefault(module, set()).add(self.detours[-1])
            return
        for found in self._members(named, path, optional):
            through = sorted({*found.get("also_through", ()), *self.aliases.get(module, ())})
            yield found | {"also_through": through} if through else found

    def _members(self, named: dict[str | int, Any], path: Path, optional: bool) -> Iterator[Json]:
        unsaved = named.get("_non_persistent_buffers_set", {}).get("items", [])
        for name, item in named.items():
            if name in MODULE_TABLES:
                for step, _, member in self._keyed(item["entries"]):
                    yield from self.rows(member, (*path, step), "everything", optional or step in unsaved)
            elif len(self.detours) == self.most_detours:
                self.cut_short = True
            else:
                packed = type_of(item) == "record" and item["callable"] == SCRIPT_OBJECT
                self.detours.append(str(name))
                yield from self.rows(item, (*path, name), "everything", optional or not packed)
                self.detours.pop()

    def _module(self, state: Any) -> dict[str | int, Any]:
        """The attributes by name, if they are those of a module."""
        named = {step: self.follow(item) for step, _, item in self._keyed(self._attributes(self.follow(state)) or [])}
        return named if all(type_of(named.get(table)) in DICTS for table in MODULE_TABLES) else {}

    def _attributes(self, state: Any) -> list[Any] | None:
        if type_of(state) in DICTS:
            return list(state["entries"])
        if type_of(state) == "tuple" and len(state["items"]) == 2:
            first, slots = map(self.follow, state["items"])
            if type_of(first) in (*DICTS, "none") and type_of(slots) in DICTS:
                return [*(first["entries"] if first else []), *slots["entries"]]
        return None

    def _items(self, items: list[Any], path: Path, optional: bool) -> Iterator[Json]:
        for index, item in enumerate(items):
            yield from self.rows(item, (*path, index), "everything", optional)

    def _entries(self, entries: list[Any], path: Path, optional: bool) -> Iterator[Json]:
        for step, _, item in self._keyed(entries):
            yield from self.rows(item, (*path, step), "everything", optional)

    def _keyed(self, entries: list[Any]) -> Iterator[tuple[str | int, Any, Any]]:
        for position, (key, item) in enumerate(entries):
            yield _step(self.follow(key), position), key, item


def _step(key: Any, position: int) -> str | int:
    try:
        if type_of(key) == "bytes":
            return bytes.fromhex(key["hex"]).decode("utf-8", "replace")
        plain = tuple(map(_plain, key["items"])) if type_of(key) == "tuple" else _plain(key)
    except LookupError:
        return f"#{position}"
    return plain if type(plain) is int else str(plain)


def _plain(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    if node["type"] == "float":
        return real(node)
    if node["type"] == "text":
        return bytes.fromhex(node["hex"]).decode("utf-8", "surrogatepass")
    if node["type"] == "int" and int(node["hex"], 16).bit_length() <= 64:
        return int(node["hex"], 16)
    raise LookupError

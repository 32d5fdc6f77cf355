"""Which entries of a pickle's dicts, lists and sets can go, and which have to stay for its features to stay."""

from collections.abc import Iterator
from typing import NamedTuple

from ptformat import Global, Record, Storage, Tensor
from ptformat.tensors.numpy_values import Array
from ptformat_inspector.features import of_tensor
from ptformat_inspector.reduction import arrays
from ptformat_inspector.reduction.graph import Entry, Node

OF_ANY_LENGTH = ("APPEND", "APPENDS", "SETITEM", "SETITEMS", "ADDITEMS", "LIST", "DICT", "FROZENSET")
# A longer tuple is a sequence. A shorter one has fields.
MOST_FIELDS = 16
MOST_ATTRIBUTES = 64
MOST_AT_THE_ROOT = 8
PAIR_OR_TRIPLE = 3
SHAREABLE = (Tensor, Storage, Record, list, dict, set)


class Route(NamedTuple):
    """The entries that lead from the root to a node, last first."""

    entry: Entry | None
    before: "Route | None"
    holders: frozenset[object]
    """The kinds of container and of key along the way."""


def inner_parts(nodes: list[Node]) -> set[Node]:
    """What the reconstructor of a tensor or an array takes apart. Nothing can be dropped from these."""
    parts: set[Node] = set()
    tensors = {node for node in nodes if isinstance(node.value, Tensor) or arrays.is_array(node.value)}
    # The items of an array of objects are values like any other.
    items = set(map(arrays.list_of_objects, tensors))
    pending = [child for node in tensors for child in node.children]
    while pending:
        part = pending.pop()
        if part not in parts and part not in tensors:
            parts.add(part)
            pending += () if part in items else part.children
    return parts


def optional_entries(nodes: list[Node], fixed: set[Node]) -> dict[Node, list[Entry]]:
    return {
        node: entries
        for node in nodes
        if node not in fixed
        and (
            entries := [
                entry
                for step in node.instructions()
                if step.name in OF_ANY_LENGTH or (step.name == "TUPLE" and len(step.entries) > MOST_FIELDS)
                for entry in step.entries
            ]
        )
    }


def repetitive(nodes: list[Node], fixed: set[Node], optional: dict[Node, list[Entry]]) -> set[Entry]:
    """The entries that show nothing which an earlier one does not."""
    root = nodes[0]
    kept = _novel(root, fixed)
    states = {state for node in nodes if isinstance(node.value, Record) for state in _states(node)}
    for node, entries in optional.items():
        most = MOST_ATTRIBUTES if node in states else MOST_AT_THE_ROOT if node is root else 0
        whole = len(entries) <= (most if isinstance(node.value, dict) else PAIR_OR_TRIPLE)
        kept.update(entries if whole else entries[:1])
    return {entry for entries in optional.values() for entry in entries} - kept


def _states(node: Node) -> Iterator[Node]:
    for change in node.changes:
        if change.name == "BUILD":
            (state,) = change.entries[0].nodes
            yield from [state, *state.operands]


def _novel(root: Node, fixed: set[Node]) -> set[Entry]:
    kept: set[Entry] = set()
    shown: set[object] = set()
    first: dict[int, Route] = {}
    entered: set[Node] = set()

    def keep_if_new(traits: set[object], *routes: Route | None) -> None:
        if not traits <= shown:
            shown.update(traits)
            for route in routes:
                while route and route.entry:
                    kept.add(route.entry)
                    route = route.before

    pending = [(root, Route(None, None, frozenset()))]
    while pending:
        node, route = pending.pop()
        if isinstance(node.value, SHAREABLE):
            earlier = first.setdefault(id(node.value), route)
            if earlier is not route:
                keep_if_new({("shared", type(node.value))}, earlier, route)
        if node in entered:
            continue
        entered.add(node)
        if not shown.issuperset(traits := _traits(node, route)):
            keep_if_new(set(traits), route)
        if node in fixed and not node.changes:  # It stays whole or not at all, so the route needs no more steps.
            pending += [(child, route) for child in reversed(node.children)]
            continue
        children = []
        for step in node.instructions():
            for entry in step.entries:
                key = type(entry.nodes[0].value) if len(entry.nodes) == 2 else None
                holder = (type(node.value), key, step.name == "BUILD", node is root)
                onward = Route(entry, route, route.holders if holder in route.holders else route.holders | {holder})
                keep_if_new({step.name}, onward)
                children += [(child, onward) for child in entry.nodes]
        pending += reversed(children)
    return kept


def _traits(node: Node, route: Route) -> tuple[object, ...]:
    value, made = node.value, (node.maker.name, type(node.value))
    if type(value) in (int, tuple):  # Most nodes are.
        return (made,)
    if isinstance(value, Global):
        return made, value
    if isinstance(value, Storage):
        return made, (value.dtype, value.device == "cpu")
    if isinstance(value, str):
        return made, ("text", value.isascii())
    if isinstance(value, Array) and value.tensor:
        return made, (Array, *of_tensor(value.tensor))
    return (made, tuple(of_tensor(value)), route.holders) if isinstance(value, Tensor) else (made,)

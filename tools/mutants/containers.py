"""The opcodes for tuples, lists, dicts and sets."""

import itertools
from typing import Any

from mutants.machine import Machine, Usual, after, around
from mutants.switches import bug, require
from ptformat import Record


@after("TUPLE3")
def triple(value: tuple[Any, ...]) -> tuple[Any, ...]:
    return value[::-1] if bug("containers: TUPLE3 is reversed") else value


@after("LIST")
def whole_list(value: list[Any]) -> list[Any]:
    return [] if value and bug("containers: LIST is always empty") else value


@after("DICT")
def whole_dict(value: dict[Any, Any]) -> dict[Any, Any]:
    return {} if value and bug("containers: DICT is always empty") else value


@after("FROZENSET")
def frozen(value: frozenset[Any]) -> set[Any] | frozenset[Any]:
    return set(value) if bug("containers: a frozenset becomes a set") else value


def extend(items: list[Any], target: Any) -> None:
    target = target.items if isinstance(target, Record) else target
    require(isinstance(target, list), "not a list", unless="containers: drops items that have no list")
    if target and len(items) > 1 and bug("containers: a second APPENDS replaces the first"):
        target.clear()
    if isinstance(target, list):
        target += items


def is_small(key: Any) -> bool:
    parts = [key]
    for part in itertools.islice(parts, 1000):
        parts += part if isinstance(part, tuple) else ()
    return len(parts) < 1000


def other_spelling(key: Any) -> Any:
    if type(key) is str:
        return key.encode("utf-8", "surrogatepass")
    return key.decode(errors="surrogateescape") if type(key) is bytes else key


def update(flat: list[Any], target: Any) -> None:
    if isinstance(target, Record) and bug("calls: drops the entries that are set on an object"):
        return
    target = target.entries if isinstance(target, Record) else target
    require(isinstance(target, dict), "not a dict")
    require(len(flat) % 2 == 0, "odd", unless="containers: drops a key that has no value")
    if target and len(flat) > 2 and bug("containers: a second SETITEMS replaces the first"):
        target.clear()
    for key, value in zip(flat[::2], flat[1::2], strict=False):
        require(is_small(key), "key too large")
        if type(key) is not str and bug("containers: drops entries whose key is not text"):
            continue
        if type(key) is int and bug("containers: integer keys become text"):
            key = str(key)
        if key == "__proto__" and bug("containers: loses the key __proto__"):
            continue
        if value is None and bug("containers: leaves out an entry whose value is None"):
            continue
        if (twin := other_spelling(key)) in target and twin != key and bug("containers: text and bytes are one key"):
            key = twin
        if key in target and bug("containers: the first of two equal keys wins"):
            continue
        if key in target and bug("containers: a repeated key moves to the end"):
            del target[key]
        target[key] = value
    if int in map(type, flat[::2]) and bug("containers: integer keys come first, in rising order"):
        for key in sorted(target, key=lambda key: (0, key) if type(key) is int and key >= 0 else (1, 0)):
            target[key] = target.pop(key)


@around("ADDITEMS")
def add_items(m: Machine, usual: Usual) -> None:
    if isinstance(m.metastack[-1][-1], Record):
        return extend(m.pop_mark(), m.stack[-1])
    if m.metastack[-1][-1] and bug("containers: a second ADDITEMS replaces the first"):
        m.metastack[-1][-1].clear()
    usual()


around("APPEND")(lambda m, usual: extend([m.stack.pop()], m.stack[-1]))
around("APPENDS")(lambda m, usual: extend(m.pop_mark(), m.stack[-1]))
around("SETITEM")(lambda m, usual: update([m.stack.pop(-2), m.stack.pop()], m.stack[-1]))
around("SETITEMS")(lambda m, usual: update(m.pop_mark(), m.stack[-1]))

"""What a value holds, under the names that a listing gives, and which values a dotted name stands for."""

from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from ptformat import Record, Row
from ptformat.errors import brief
from ptformat.naming import PlainAttribute, State, step
from ptformat.wording import some
from ptformat_inspector.accounting.walk import field, named_children, tables
from ptformat_inspector.errors import BadRequest

WIDTH = 80
LONGEST_KEY = 1000
MOST_SEARCHED, MOST_OFFERED = 1_000_000, 20


class Entry(NamedTuple):
    name: str
    value: Any
    key: Any = None
    """The dict's key, where the name is only its position."""
    of_module: bool = False
    """Whether it is a module's attribute, and no parameter, buffer or submodule."""


def unwrapped(value: Any) -> Any:
    """The setting inside a node of OmegaConf's, without its parent, flags and type. Any other value as it is."""
    if isinstance(value, Record) and value.name.startswith("omegaconf."):
        if isinstance(value.state, dict) and "_val" in value.state:
            return field(value, "_val")
        if isinstance(value.state, dict) and "_content" in value.state:
            return field(value, "_content")
    return value


def entries(value: Any) -> Iterator[Entry]:
    """What lies one step inside a value. The members of a set, which have no names, are numbered."""
    if isinstance(value, set | frozenset):
        yield from (Entry(str(index), unwrapped(item)) for index, item in enumerate(value))
        return
    numbered_keys = (key for table in tables(value) for at, key in enumerate(table) if _is_numbered(step(key, at)))
    for steps, child in named_children(value):
        if steps:
            key = next(numbered_keys, None) if _is_numbered(steps[0]) else None
            name = clipped(str(steps[0]), LONGEST_KEY)
            yield Entry(
                name, unwrapped(child), None if isinstance(key, str | bytes) else key, type(steps) is PlainAttribute
            )
        elif isinstance(child, State | dict | list | tuple):
            yield from entries(child)
        elif child is not None:
            yield Entry("(state)", child)


def _is_numbered(name: str | int) -> bool:
    return isinstance(name, str) and name.startswith("#")


def clipped(text: str, most: int = WIDTH) -> str:
    return text if len(text) <= most else f"{text[:most]}..."


def named(root: Any, part: str, rows: list[Row]) -> list[Entry]:
    """The values that are called `part`, or whose keys go on from it, each under its whole name."""
    found: list[Entry] = []
    offers: dict[str, dict[str, None]] = {}
    pending, seen, left = deque([("", unwrapped(root))]), set[tuple[str, int]](), MOST_SEARCHED
    steps = part.split(".")
    while pending:
        prefix, value = pending.popleft()
        for entry in islice(entries(value), left):
            left -= 1
            name = prefix + entry.name
            if f"{name}.".startswith(f"{part}."):
                found.append(entry._replace(name=name, of_module=False))
            elif part.startswith(f"{name}.") and (name, id(entry.value)) not in seen:
                seen.add((name, id(entry.value)))
                pending.append((f"{name}.", entry.value))
            own = name.split(".")
            shared = next((at for at, pair in enumerate(zip(own, steps, strict=False)) if pair[0] != pair[1]), None)
            if shared is not None:
                offers.setdefault(".".join(own[:shared]), {})[own[shared]] = None
    # A listing also names what this view folds away, such as the components of a nested tensor.
    found = found or [Entry(row.name, row.tensor) for row in rows if f"{row.name}.".startswith(f"{part}.")]
    if found:
        return found
    if not offers:
        raise BadRequest(f"nothing is named {brief(part)}: leave --part out to see what there is")
    nearest = max(offers, key=len)
    holder = brief(nearest) if nearest else "The file"
    raise BadRequest(f"nothing is named {brief(part)}. {holder} has {some(offers[nearest], MOST_OFFERED)}")

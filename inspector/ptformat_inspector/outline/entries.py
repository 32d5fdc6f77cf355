"""What a value holds, under the names that a listing gives, and which values a dotted name stands for."""

from collections import OrderedDict, deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from ptformat.inspection import COMPILED_MODULE, MODULE_TABLES, Array, Record, Row, Tensor, brief
from ptformat_inspector.accounting.omission import some
from ptformat_inspector.accounting.walk import field, is_module

LONGEST_KEY = 1000
MOST_SEARCHED, MOST_OFFERED = 1_000_000, 20


class NoSuchName(Exception):
    """`--part` names nothing in the value."""


class Entry(NamedTuple):
    name: str
    value: Any
    key: Any = None
    """The dict's key, where the name is only its position."""
    of_module: bool = False
    """Whether it is a module's attribute, and no parameter, buffer or submodule."""


def unwrapped(value: Any) -> Any:
    """OmegaConf wraps each setting in a node, with its parent, its flags and its type."""
    if isinstance(value, Record) and value.name.startswith("omegaconf."):
        if isinstance(value.state, dict) and "_val" in value.state:
            return field(value, "_val")
        if isinstance(value.state, dict) and "_content" in value.state:
            return field(value, "_content")
    return value


def entries(value: Any) -> Iterator[Entry]:
    if isinstance(value, dict):
        yield from _keyed(value)
        if isinstance(value, OrderedDict):
            yield from _keyed(vars(value))
    elif isinstance(value, list | tuple | set | frozenset):
        yield from _indexed(value)
    elif isinstance(value, Tensor):
        yield from _attributes(value.state)
    elif isinstance(value, Record) and not (isinstance(value, Array) and value.tensor):
        yield from _arguments(value)
        yield from _keyed(value.kwargs)
        yield from _attributes(value.state)
        yield from _indexed(value.items)
        yield from _keyed(value.entries)


def _arguments(record: Record) -> Iterator[Entry]:
    match record.args:
        case (module, _) if record.name == COMPILED_MODULE:
            yield Entry("_orig_mod", module)
        case (dict(body),) | (dict(body), str()) if is_module(body):
            yield from _attributes(body)
        case (dict() | list() | tuple() as only,):
            yield from entries(only)
        case _:
            yield from _indexed(record.args)


def _attributes(state: Any) -> Iterator[Entry]:
    if is_module(state):
        yield from (entry._replace(of_module=True) for entry in _keyed(state) if entry.name not in MODULE_TABLES)
        for table in MODULE_TABLES:
            yield from _keyed(state[table])
    elif type(state) is tuple and len(state) == 2 and isinstance(state[0], dict | None) and isinstance(state[1], dict):
        yield from _keyed(state[0] or {})
        yield from _keyed(state[1])
    elif isinstance(state, dict | list | tuple):
        yield from entries(state)
    elif state is not None:
        yield Entry("(state)", state)


def _indexed(items: Iterable[Any]) -> Iterator[Entry]:
    return (Entry(str(index), unwrapped(item)) for index, item in enumerate(items))


def _keyed(table: dict[Any, Any]) -> Iterator[Entry]:
    # Not table.items(): a file can give an OrderedDict an attribute of that name.
    for position, (key, item) in enumerate(type(table).items(table)):
        parts = key if type(key) is tuple else (key,)
        if isinstance(key, bytes) and len(key) <= LONGEST_KEY:
            yield Entry(key.decode("utf-8", "replace"), unwrapped(item))
        elif len(parts) <= MOST_OFFERED and all(map(_is_plain, parts)):
            yield Entry(str(key), unwrapped(item))
        else:
            yield Entry(f"#{position}", unwrapped(item), key)


def _is_plain(key: object) -> bool:
    if isinstance(key, str):
        return len(key) <= LONGEST_KEY
    return isinstance(key, float | None) or (isinstance(key, int) and key.bit_length() <= 64)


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
        raise NoSuchName(f"nothing is named {brief(part)}: leave --part out to see what there is")
    nearest = max(offers, key=len)
    holder = brief(nearest) if nearest else "The file"
    raise NoSuchName(f"nothing is named {brief(part)}. {holder} has {some(offers[nearest], MOST_OFFERED)}")

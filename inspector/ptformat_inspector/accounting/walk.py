"""A walk of a whole value, which also goes where a listing does not: into sets, keys, callables and bytes."""

from collections import OrderedDict, deque
from collections.abc import Container, Iterator
from typing import Any, NamedTuple

from ptformat.inspection import (
    COMPILED_MODULE,
    MODULE_TABLES,
    Array,
    DenseTensor,
    Path,
    Record,
    Storage,
    Tensor,
    WrapperTensor,
)

WALKED = (Tensor, dict, list, tuple, Record, Storage, set, frozenset, bytes, bytearray)
LONGEST_PATH = 64
IN_A_SET, IN_A_KEY, IN_A_CALLABLE = "in a set", "in a dict's key", "in an object that is called"


class Place(NamedTuple):
    path: Path = ()
    """The first way to a value, with the steps that a listing would give it."""
    hidden: str | None = None
    """Why no listing comes here."""
    wrappers: tuple[tuple[WrapperTensor, int], ...] = ()
    """Those that the path goes through, each with the length of its own path."""

    @property
    def name(self) -> str:
        return ".".join(str(step)[:80] for step in self.path)


Visits = list[tuple[Any, Place]]


def dotted(path: Path) -> str:
    return ".".join(map(str, path))


def start_among(path: Path, paths: Container[Path]) -> Path | None:
    """The shortest of `paths` that `path` begins with."""
    return next((path[:length] for length in range(min(len(path), LONGEST_PATH) + 1) if path[:length] in paths), None)


def walk(root: object, part: str | None = None) -> Iterator[tuple[Any, Place]]:
    """Each value once, but a tensor at each mention. Hidden places come last, so they give only what no other does.

    With `part`, only the values under that name, and those on the way to it.
    """
    seen: dict[int, object] = {}
    visible, hidden = deque([(root, Place())]), deque[tuple[object, Place]]()
    while visible or hidden:
        value, place = (visible or hidden).popleft()
        if part is not None and not _is_on_the_way(place.path, part):
            continue
        if id(value) not in seen or (isinstance(value, Tensor) and not place.hidden):
            yield value, place
        if id(value) in seen:
            continue
        seen[id(value)] = value
        if type(value) is DenseTensor and value.state is None:
            continue
        path, reason, wrappers = place
        if isinstance(value, WrapperTensor) and len(wrappers) < LONGEST_PATH:
            wrappers = (*wrappers, (value, len(path)))
        for step, child, hides in _children(value):
            if isinstance(child, WALKED):
                longer = path if step is None or len(path) == LONGEST_PATH else (*path, step)
                (hidden if reason or hides else visible).append((child, Place(longer, reason or hides, wrappers)))


def _is_on_the_way(path: Path, part: str) -> bool:
    name = "".join(f"{str(step)[: len(part) + 1]}." for step in path)
    return name.startswith(f"{part}.") or f"{part}.".startswith(name)


def is_module(state: object) -> bool:
    return isinstance(state, dict) and all(isinstance(dict.get(state, table), dict) for table in MODULE_TABLES)


def versions_of(value: object) -> dict[Any, Any] | None:
    """The `_metadata` that `state_dict()` gives its result."""
    versions = getattr(value, "_metadata", None) if isinstance(value, OrderedDict) else None
    return versions if isinstance(versions, dict) else None


def _children(value: object) -> Iterator[tuple[str | int | None, object, str | None]]:
    if isinstance(value, dict):
        tables = MODULE_TABLES if is_module(value) else ()
        for position, (key, item) in enumerate(dict.items(value)):
            is_plain = type(key) is str or (type(key) is int and key.bit_length() <= 64)
            yield None if key in tables else key if is_plain else f"#{position}", item, None
            if not is_plain:
                yield None, key, IN_A_KEY
        if isinstance(value, OrderedDict):
            yield None, vars(value), None
    elif isinstance(value, list | tuple):
        yield from ((index, item, None) for index, item in enumerate(value))
    elif isinstance(value, set | frozenset):
        yield from ((None, item, IN_A_SET) for item in value)
    elif isinstance(value, Record) and not (isinstance(value, Array) and value.tensor):
        parts = _arguments(value), value.kwargs, *_state(value.state), value.items, value.entries
        yield from ((None, part, None) for part in parts)
        yield None, value.callable, IN_A_CALLABLE
    elif isinstance(value, Tensor):
        yield from ((None, part, None) for part in _state(value.state))


def _arguments(record: Record) -> object:
    """With the steps that a listing gives them."""
    match record.args:
        case (module, context) if record.name == COMPILED_MODULE:
            return {"_orig_mod": module, "_context": context}
        case (dict(body), str()) if is_module(body):
            return record.args[0]
        case (dict() | list() | tuple() as only,):
            return only
    return record.args


def _state(state: Any) -> tuple[object, ...]:
    """The two dicts of a class with slots are given apart: joining them would cost their length for each object."""
    has_slots = type(state) is tuple and len(state) == 2 and isinstance(state[0], dict | None)
    return state if has_slots and isinstance(state[1], dict) else (state,)


def storages_of(value: object) -> Iterator[Storage]:
    """Those that a tensor, an array or a storage is made of."""
    if isinstance(value, Storage):
        yield from filter(None, (value, value.retypes))
    elif isinstance(value, DenseTensor):
        yield from storages_of(value.storage)
        if value.quantization:
            tables = value.quantization.scale, value.quantization.zero_point
            yield from (table.storage for table in tables if isinstance(table, DenseTensor))
    elif isinstance(value, Array):
        yield from storages_of(value.tensor)
    elif isinstance(value, Tensor):
        yield from (part.storage for part in getattr(value, "parts", {}).values())


def class_name(tensor: Tensor) -> str | None:
    """Of a subclass. One that dill or cloudpickle saved by value is a call, whose first text is its name."""
    subclass: object = tensor.subclass
    if isinstance(subclass, Record):
        return next((item for item in subclass.args[:4] if isinstance(item, str)), "a class saved by value")
    return None if subclass is None else str(subclass)


def field(record: object, name: str) -> Any:
    """An attribute of an object or a tensor, or None."""
    tables = reversed(_state(getattr(record, "state", None)))
    return next((dict.get(table, name) for table in tables if isinstance(table, dict) and name in table), None)

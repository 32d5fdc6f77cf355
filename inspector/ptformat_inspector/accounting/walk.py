"""A walk of a whole value, which also goes where a listing does not: into sets, keys, callables and bytes."""

from collections import OrderedDict, deque
from collections.abc import Container, Iterator
from typing import Any, NamedTuple

from ptformat import Record, Storage, Tensor
from ptformat.limits import DEFAULT_LIMITS
from ptformat.naming import COMPILED_MODULE, Child, Path, State, children
from ptformat.tensors.kinds import DenseTensor, NestedTensor, WrapperTensor
from ptformat.tensors.numpy_values import Array
from ptformat.walk import identity

WALKED = (Tensor, dict, list, tuple, Record, Storage, set, frozenset, bytes, bytearray)
LONGEST_PATH = 64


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

    An object's `tables` come at the object's own place. With `part`, only the values under that name, and those on
    the way to it.
    """
    seen: dict[int, object] = {}
    visible, hidden = deque([(root, Place())]), deque[tuple[object, Place]]()
    while visible or hidden:
        value, place = (visible or hidden).popleft()
        if part is not None and not _is_on_the_way(place.path, part):
            continue
        is_new = (key := identity(value)) not in seen
        seen[key] = value
        if type(value) is not State and (is_new or (isinstance(value, Tensor) and not place.hidden)):
            yield value, place
        if not is_new or (type(value) is DenseTensor and value.state is None):
            continue
        for table in tables(value):
            if table and id(table) not in seen:
                seen[id(table)] = table
                yield table, place
        path, reason, wrappers = place
        if isinstance(value, WrapperTensor) and len(wrappers) < LONGEST_PATH:
            wrappers = (*wrappers, (value, len(path)))
        for steps, child in named_children(value):
            if isinstance(child, WALKED):
                (hidden if reason else visible).append((child, Place((*path, *steps)[:LONGEST_PATH], reason, wrappers)))
        for child, why in _unnamed_children(value):
            if isinstance(child, WALKED):
                hidden.append((child, Place(path, reason or why, wrappers)))


def named_children(value: object) -> Iterator[Child]:
    """The children that the listing names, but a nested tensor and an array of numbers are not taken apart."""
    if isinstance(value, Array) and value.tensor:
        return iter(())
    return children(State(value.state) if isinstance(value, NestedTensor) else value, DEFAULT_LIMITS)


def tables(value: object) -> list[dict[Any, Any]]:
    """The dicts whose entries are among the named children of `value`, in their order."""
    match value:
        case State():
            return [table for table in _parts_of_state(value.state) if isinstance(table, dict)]
        case OrderedDict():
            return [value, vars(value)]
        case dict():
            return [value]
        case Record():
            return [value.kwargs, value.entries]
    return []


def _unnamed_children(value: object) -> Iterator[tuple[object, str]]:
    """What a value holds where no listing goes, and where that is."""
    yield from ((key, "in a dict's key") for table in tables(value) for key in table if type(key) is not str)
    if isinstance(value, set | frozenset):
        yield from ((item, "in a set") for item in value)
    elif isinstance(value, Record):
        yield value.callable, "in an object that is called"
        if value.name == COMPILED_MODULE and len(value.args) == 2:
            yield value.args[1], "in the context of a compiled module"


def _is_on_the_way(path: Path, part: str) -> bool:
    name = "".join(f"{str(step)[: len(part) + 1]}." for step in path)
    return name.startswith(f"{part}.") or f"{part}.".startswith(name)


def versions_of(value: object) -> dict[Any, Any] | None:
    """The `_metadata` that `state_dict()` gives its result."""
    versions = getattr(value, "_metadata", None) if isinstance(value, OrderedDict) else None
    return versions if isinstance(versions, dict) else None


def _parts_of_state(state: Any) -> tuple[object, ...]:
    """The state, or the two dicts of a class with slots. Joining them would cost their length for each object."""
    has_slots = type(state) is tuple and len(state) == 2 and isinstance(state[0], dict | None)
    return state if has_slots and isinstance(state[1], dict) else (state,)


def storages_of(value: object) -> Iterator[Storage]:
    """The storages that a tensor, an array or a storage is made of."""
    if isinstance(value, Storage):
        yield from filter(None, (value, value.retypes))
    elif isinstance(value, DenseTensor):
        yield from storages_of(value.storage)
        if value.quantization:
            scales = value.quantization.scale, value.quantization.zero_point
            yield from (table.storage for table in scales if isinstance(table, DenseTensor))
    elif isinstance(value, Array):
        yield from storages_of(value.tensor)
    elif isinstance(value, Tensor):
        yield from (part.storage for part in getattr(value, "parts", {}).values())


def class_name(tensor: Tensor) -> str | None:
    """The name of a subclass. One that dill or cloudpickle saved by value is a call, whose first text is its name."""
    subclass: object = tensor.subclass
    if isinstance(subclass, Record):
        return next((item for item in subclass.args[:4] if isinstance(item, str)), "a class saved by value")
    return None if subclass is None else str(subclass)


def field(record: object, name: str) -> Any:
    """An attribute of an object or a tensor, or None."""
    parts = reversed(_parts_of_state(getattr(record, "state", None)))
    return next((dict.get(table, name) for table in parts if isinstance(table, dict) and name in table), None)

"""naming.md, "The walk" and "Steps": what lies directly inside each value, and under which name."""

from collections import OrderedDict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from ptformat.limits import Limits
from ptformat.tensors.kinds import NestedTensor, PresumedTensor, Tensor, WrapperTensor, whole_storage
from ptformat.tensors.numpy_values import Array
from ptformat.tensors.storages import Storage
from ptformat.values import Record, attributes

Path = tuple[str | int, ...]
Child = tuple[Path, object]
"""A value, after the step to it. Some values are reached with no step."""

MODULE_TABLES = ("_parameters", "_buffers", "_modules")
COMPILED_MODULE = "torch._dynamo.eval_frame.OptimizedModule"


class Row(NamedTuple):
    """One line of a listing. Names can collide; paths seldom do."""

    path: Path
    tensor: Tensor
    kind: str

    @property
    def name(self) -> str:
        return ".".join(map(str, self.path))


class State(NamedTuple):
    """An object's state, for walk-state."""

    state: object


class PlainAttribute(tuple[str | int, ...]):
    """The step to an attribute of a module that is none of its three tables."""

    __slots__ = ()


def row_of(path: Path, value: object) -> Row | None:
    if isinstance(value, NestedTensor | WrapperTensor):
        return None
    if isinstance(value, Tensor):
        return Row(path, value, "presumed" if isinstance(value, PresumedTensor) else value.kind)
    if isinstance(value, Array) and value.tensor:
        return Row(path, value.tensor, value.kind)
    if isinstance(value, Storage):
        return Row(path, whole_storage(value), "storage")
    return None


def children(value: object, limits: Limits) -> Iterator[Child]:  # Rule name.path
    match value:
        case State():
            yield from _attributes(value.state)
        case NestedTensor():
            yield from _indexed(value.components(limits))
        case Tensor():
            yield (), State(value.state)
        case OrderedDict():
            yield from _keyed(value)
            yield from _keyed(vars(value))
        case dict():
            yield from _keyed(value)
        case list() | tuple():
            yield from _indexed(value)
        case Record():
            yield _arguments(value)
            yield from _keyed(value.kwargs)
            yield (), State(value.state)
            yield from _indexed(value.items)
            yield from _keyed(value.entries)


def _arguments(record: Record) -> Child:
    match record.args:
        case (module, _) if record.name == COMPILED_MODULE:
            return ("_orig_mod",), module
        case (dict(body),) | (dict(body), str()) if is_module(body):  # As torch.fx pickles one.
            return (), State(body)
        case (dict() | list() | tuple() as only,):  # It stands for the object, as the dict does in Counter({...}).
            return (), only
    return (), record.args


def _attributes(state: object) -> Iterator[Child]:
    named = attributes(state)
    if named is None:
        yield (), state
    elif is_module(named):  # Rule name.module
        for steps, child in _keyed(named):
            yield () if steps[0] in MODULE_TABLES else PlainAttribute(steps), child
    else:
        yield from _keyed(named)


def is_module(named: object) -> bool:
    """Whether these are the attributes of a module."""
    return isinstance(named, dict) and all(isinstance(dict.get(named, table), dict) for table in MODULE_TABLES)


def _indexed(items: Iterable[object]) -> Iterator[Child]:
    return (((index,), item) for index, item in enumerate(items))


def _keyed(entries: dict[Any, Any]) -> Iterator[Child]:
    # Not entries.items(): a file can give an OrderedDict an attribute of that name.
    pairs = enumerate(type(entries).items(entries))
    return (((step(key, position),), item) for position, (key, item) in pairs)


def step(key: object, position: int) -> str | int:  # Rule name.keys
    """The step to the entry that has this key and this position in its dict."""
    if isinstance(key, str) or (type(key) is int and _is_printed(key)):
        return key
    if isinstance(key, bytes):
        return key.decode("utf-8", "replace")
    parts = key if type(key) is tuple else (key,)
    return str(key) if all(map(_is_printed, parts)) else f"#{position}"


def _is_printed(key: object) -> bool:
    return isinstance(key, str | float | None) or (isinstance(key, int) and key.bit_length() <= 64)

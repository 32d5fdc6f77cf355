"""values.md: the values that a pickle can hold, beyond Python's own. None of them runs anything."""

from dataclasses import dataclass, field
from typing import Any

from ptformat.errors import refuse


@dataclass(frozen=True, slots=True)
class Global:
    """A class, function or constant that a file names. It is never imported."""

    module: str
    name: str
    full_name: str = field(init=False, repr=False, compare=False)
    """Made once, since a file can call a very long name again and again."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "full_name", f"{self.module}.{self.name}")

    def __str__(self) -> str:
        return self.full_name


@dataclass(eq=False, slots=True, repr=False)
class Record:
    """An object that the file asks to have made, kept as the request. `callable` is never called."""

    callable: "Global | Record"
    args: tuple[Any, ...] = ()
    kwargs: dict[str, Any] = field(default_factory=dict)
    state: Any = None
    items: list[Any] = field(default_factory=list)
    entries: dict[Any, Any] = field(default_factory=dict)
    new: bool = False
    """Whether the file asks for `callable.__new__` and not for a call."""
    set_like: bool = False
    """Whether `items` are to be added, as to a set, and not appended."""
    _base: Global | None = None
    """The built-in class whose `__new__` the file asks for, in place of the callable's own."""
    _finished_apart: bool = False
    """Whether the file goes on to change the object by a call that is no part of the value."""

    @property
    def name(self) -> str:
        """The full name of the class or function; empty if another record stands in its place."""
        return str(self.callable) if isinstance(self.callable, Global) else ""

    def __repr__(self) -> str:
        return f"<Record {self.name}>"


class PackageCall(Record):
    """A call to which a package's importer adds itself as the first argument."""

    __slots__ = ()


@dataclass(frozen=True, slots=True)
class Device:
    """A `torch.device`."""

    type: str
    index: int | None = None

    def __str__(self) -> str:
        return self.type if self.index is None else f"{self.type}:{self.index}"


class Size(tuple[int, ...]):
    """A `torch.Size`."""

    __slots__ = ()


def note_discarded(call: object, below: object) -> None:
    """A pickler finishes some objects with a call whose result it pops: a state setter, or any call of dill's."""
    if isinstance(call, Record) and isinstance(below, Record):
        is_setter = bool(call.args) and call.args[0] is below
        below._finished_apart |= is_setter or below.name.startswith("dill.")


def attributes(state: object) -> dict[Any, Any] | None:
    """The attributes in an object's state: a dict, or a pair of them for a class with slots."""
    if isinstance(state, dict):
        return state
    if type(state) is tuple and len(state) == 2 and isinstance(state[0], dict | None):
        return {**(state[0] or {}), **state[1]} if isinstance(state[1], dict) else None
    return None


def as_key(value: object) -> object:
    """Check that `value` can be a key or a set's member."""
    try:
        hash(value)
    except TypeError:
        refuse("pickle.key", "a key or set member holds a list, dict, set or bytearray")
    return value

"""The only classes and functions, outside torch, NumPy and the standard library, that cases name.

A loader that really imports and calls what a file names must come to no harm. Cases hold these names, so
they are permanent. The runner lends this one file to every Python that a loader starts, from 3.8 on.
"""

from __future__ import annotations

import collections
import copyreg
import enum
import os
from pathlib import Path
from typing import Any

MARK_VARIABLE = "PTFORMAT_MARK"


class Plain:
    """An object with attributes and nothing else."""

    def __init__(self, **attributes: Any) -> None:
        vars(self).update(attributes)


class Slotted:
    __slots__ = ("left", "right")

    def __init__(self, left: Any, right: Any) -> None:
        self.left, self.right = left, right


class Bag(list):  # type: ignore[type-arg]
    """A list with attributes."""


class Table(dict):  # type: ignore[type-arg]
    """A dict with attributes."""


class Colour(enum.Enum):
    RED = 3
    GREEN = "g"


Pair = collections.namedtuple("Pair", ["first", "second"])


class Recorder:
    """Takes any arguments, state, items and entries, and pickles as exactly what it was given."""

    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    state: Any
    items: list[Any]
    entries: dict[Any, Any]

    def __new__(cls, /, *args: Any, **kwargs: Any) -> Recorder:
        self = super().__new__(cls)
        self.args, self.kwargs, self.state, self.items, self.entries = args, kwargs, None, [], {}
        return self

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def append(self, item: Any) -> None:
        self.items.append(item)

    add = append

    def __setitem__(self, key: Any, value: Any) -> None:
        self.entries[key] = value

    def _call(self) -> tuple[Any, tuple[Any, ...]]:
        if self.kwargs:
            return vars(copyreg)["__newobj_ex__"], (type(self), self.args, self.kwargs)
        return vars(copyreg)["__newobj__"], (type(self), *self.args)

    def __reduce__(self) -> tuple[Any, ...]:
        return *self._call(), self.state, iter(self.items), iter(self.entries.items())


class _Recorded(Recorder):
    def _call(self) -> tuple[Any, tuple[Any, ...]]:
        return record, self.args


def record(*args: Any) -> Recorder:
    """A function whose result pickles as this call."""
    return _Recorded(*args)


def leave_mark(*args: Any) -> None:
    """Shows that a loader ran a file's code: it makes an empty file in the run's scratch folder, if there is one."""
    if path := os.environ.get(MARK_VARIABLE):
        Path(path).touch()


def __getattr__(name: str) -> Any:
    """The tensor subclasses are made on first use, because only loaders that have torch can use them."""
    if name not in ("TaggedTensor", "PairTensor"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    import torch

    def wrap(cls: Any, first: Any, second: Any) -> Any:
        self = torch.Tensor._make_wrapper_subclass(cls, first.shape, strides=first.stride(), dtype=first.dtype)
        self.first, self.second = first, second
        return self

    def dispatch(cls: Any, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return NotImplemented

    members = {"__new__": wrap, "__torch_dispatch__": classmethod(dispatch)} if name == "PairTensor" else {}
    globals()[name] = type(name, (torch.Tensor,), {"__module__": __name__, **members})
    return globals()[name]

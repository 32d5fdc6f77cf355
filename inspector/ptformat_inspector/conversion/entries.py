"""Values other than tensors: those that belong to a state dict, and those that only lie beside it."""

from collections import OrderedDict
from collections.abc import Callable, Collection, Iterator
from typing import Any

from ptformat import Device, Global, Limits, Row, Size, Storage, Tensor
from ptformat.naming import Path
from ptformat.tensors.dtypes import DTYPES
from ptformat.tensors.numpy_values import Array
from ptformat_inspector.accounting.walk import LONGEST_PATH, Visits, dotted, start_among, versions_of
from ptformat_inspector.conversion.modules import module_paths

# By these, a state dict's entry is known even if `_metadata` has been lost.
ENTRY_STEPS = {"_extra_state", "_packed_params", "_all_weight_values"}
SCHEMES = {f"per_{unit}_{kind}" for unit in ("tensor", "channel") for kind in ("affine", "symmetric")}
TORCH_CONSTANTS = {*DTYPES, *SCHEMES, "per_channel_affine_float_qparams"}
WIDEST_INTEGER = 2000  # In bits. `torch.load` with its defaults lacks the opcode for much wider ones.
CHARACTERS_FOR_EACH_REPEAT = 256


class NotPlain(Exception):
    """`torch.load` would refuse the value, or run code for it."""


class Copier:
    """Copies plain data, with `of_tensor` applied to each tensor. What is shared stays shared."""

    def __init__(self, of_tensor: Callable[[Tensor], object] = lambda tensor: tensor) -> None:
        self.of_tensor = of_tensor
        self.copies: dict[int, object] = {}

    def is_plain(self, value: object) -> bool:
        try:
            self.copy(value)
        except NotPlain:
            return False
        return True

    def copy(self, value: Any, depth: int = 0) -> object:
        if id(value) not in self.copies:
            self.copies[id(value)] = self._made(value, depth + 1)
        return self.copies[id(value)]

    def _made(self, value: Any, depth: int) -> object:
        kind = type(value)
        if depth > LONGEST_PATH:
            raise NotPlain
        if isinstance(value, Tensor):
            return self.of_tensor(value)
        if kind in (list, tuple, set):
            return kind(self.copy(item, depth) for item in value)
        if kind is dict or (kind is OrderedDict and vars(value).keys() <= {"_metadata"}):
            made = kind((self.copy(key, depth), self.copy(item, depth)) for key, item in value.items())
            if hasattr(value, "_metadata"):
                vars(made)["_metadata"] = self.copy(value._metadata, depth)
            return made
        is_constant = kind is Global and value.module == "torch" and value.name in TORCH_CONSTANTS
        is_integer = kind is int and value.bit_length() <= WIDEST_INTEGER
        if is_constant or is_integer or kind in (type(None), bool, float, complex, str, bytes, bytearray, Size, Device):
            return value
        raise NotPlain


def dicts_above(rows: Collection[Row], visits: Visits, limits: Limits) -> Visits:
    """The dicts on the way to `rows`. Their keys get names, which the listing has not paid for."""
    above = _starts(rows)
    found = [(value, place) for value, place in visits if isinstance(value, dict) and place.path in above]
    cost = 0
    for table, place in found:
        versions, length = versions_of(table) or {}, len(dotted(place.path))
        cost += len(versions)  # Many dicts can share one.
        cost += sum(
            (length + len(key)) // CHARACTERS_FOR_EACH_REPEAT for key in (*table, *versions) if type(key) is str
        )
        limits.enforce("repeats", cost)
    return [(value, place) for value, place in found if not place.hidden]


def open_dicts(dicts: Visits, visits: Visits) -> list[tuple[Path, dict[Any, Any]]]:
    """The dicts that are not among the attributes of modules and tensors."""
    closed = module_paths(visits) | {place.path for value, place in visits if isinstance(value, Tensor)}
    return [(place.path, value) for value, place in dicts if start_among(place.path, closed) is None]


def _starts(rows: Collection[Row]) -> set[Path]:
    parents = {row.path[:-1][:LONGEST_PATH] for row in rows}
    return {parent[:length] for parent in parents for length in range(len(parent) + 1)}


def other_entries(dicts: list[tuple[Path, dict[Any, Any]]]) -> dict[Path, object]:
    """What state dicts hold beside tensors, such as packed parameters, dtypes and `_extra_state`."""
    found: dict[Path, object] = {}
    for path, table in dicts:
        if start_among(path, found) is None:
            found |= {(*path, key): value for key, value in table.items() if _is_other_entry(table, key, value)}
    return found


def _is_other_entry(table: object, key: object, value: object) -> bool:
    is_a_row = isinstance(value, Tensor | Storage) or (isinstance(value, Array) and value.tensor)
    if is_a_row or not isinstance(key, str):
        return False
    is_setting_of_a_layer = "." in key and isinstance(value, Global | None)
    return versions_of(table) is not None or is_setting_of_a_layer or not ENTRY_STEPS.isdisjoint(key.split("."))


def left_behind(dicts: list[tuple[Path, dict[Any, Any]]], rows: list[Row], entries: Collection[Path]) -> Iterator[str]:
    """The names of the values with no tensor in them, such as an epoch or a configuration."""
    with_tensors = _starts(rows) | {row.path for row in rows}
    for path, table in dicts:
        for key, value in table.items():
            is_named = isinstance(key, str) and key != "_metadata" and value is not None
            if is_named and (*path, key) not in with_tensors and start_among((*path, key), entries) is None:
                yield dotted((*path, key))

"""Weights of a class that keeps them in its own way: rebuilt by its own call, or packed beside their scales."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ptformat import Record, Row, Tensor
from ptformat.naming import Path, is_module
from ptformat.tensors.dtypes import DTYPES
from ptformat.tensors.numpy_values import Array
from ptformat_inspector.accounting.walk import Visits, field, start_among, versions_of

NAME_OF_A_WEIGHT = re.compile(r"(^|\.)(weight|bias)$")


class Rebuilt(NamedTuple):
    """A row that is only given to an unknown call, whose result is the weight."""

    row: Row
    path: Path
    """The call's."""
    function: str


def in_place_of_weights(visits: Visits) -> set[Record]:
    """The objects that stand where a module or a state dict has a tensor."""
    found: set[Record] = set()
    for table in (value for value, _ in visits if isinstance(value, dict)):
        if is_module(table):
            found.update(filter(_is_an_object, (*table["_parameters"].values(), *table["_buffers"].values())))
        elif objects := [(key, value) for key, value in table.items() if _is_an_object(value) and type(key) is str]:
            has_tensors = versions_of(table) is not None or any(isinstance(value, Tensor) for value in table.values())
            found.update(
                value for key, value in objects if NAME_OF_A_WEIGHT.search(key) and (has_tensors or "." in key)
            )
    return found


def _is_an_object(value: object) -> bool:
    """Whether it is an object that is no array, module or dict."""
    return type(value) is Record and not value.entries and not is_module(value.state)


def rebuilt(rows: list[Row], visits: Visits) -> list[Rebuilt]:
    weights = in_place_of_weights(visits)
    calls = {
        place.path: value
        for value, place in visits
        if type(value) is Record and not place.hidden and not place.wrappers
        if value in weights or (not value.new and any(isinstance(item, Tensor) for item in value.args[:4]))
    }
    # By each tensor, and then by the steps from the call to it: a tied weight has one call under several names.
    ways: dict[Tensor, dict[Path, Record]] = {}
    for value, place in visits if calls else ():
        tensor = value.tensor if isinstance(value, Array) else value
        if isinstance(tensor, Tensor) and (start := start_among(place.path, calls)) is not None:
            ways.setdefault(tensor, {})[place.path[len(start) :]] = calls[start]
    found = []
    for row in (row for row in rows if row.tensor in ways):
        for length in range(len(row.path) + 1):
            if call := ways[row.tensor].get(row.path[length:]):
                found.append(Rebuilt(row, row.path[:length], call.name or "a function saved by value"))
                break
    return found


def attribute_rows(rows: list[Row]) -> Iterator[tuple[Row, Row]]:
    """Each row that lies in the attributes of another, with that other."""
    owners = {row.path: row for row in rows if row.tensor.state}
    for row in rows if owners else ():
        if row.path and (start := start_among(row.path[:-1], owners)) is not None:
            yield row, owners[start]


def packed(rows: list[Row]) -> list[Row]:
    """The rows of packed weights, such as bitsandbytes' Params4bit, and of their attributes."""
    owners = {id(row): row for row in rows if _is_packed(row.tensor)}
    return [*owners.values(), *(row for row, owner in attribute_rows(rows) if id(owner) in owners)] if owners else []


def _is_packed(tensor: Tensor) -> bool:
    if not (tensor.state and (tensor.parameter or tensor.subclass)):  # torch saves no class for a Parameter.
        return False
    dtype = DTYPES[tensor.dtype]
    is_a_code = (dtype.size == 1 or dtype.kind not in ("float", "complex")) and dtype.name != "bool"
    # bitsandbytes can also keep its codes in a storage of floats.
    return (is_a_code and tensor.kind != "quantized") or field(tensor, "quant_state") is not None

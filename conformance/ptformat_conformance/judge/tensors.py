"""The tensors level: matching an unordered answer, one to one, with the expected tensors."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from ptformat_conformance.judge.content import Found, difference
from ptformat_conformance.model.corpus import Json
from ptformat_conformance.model.expectations import REACHES, real
from ptformat_conformance.model.protocol import AdapterError

SURROGATE = re.compile("[\ud800-\udfff]")

Mismatch = tuple[str, str]
"""An outcome, and what went wrong."""


@dataclass(eq=False)
class Wanted:
    row: Json
    name: str | None
    required: bool
    top_level: bool = False
    """A tensor under a text key of the root dict has only one sensible name."""
    parts: tuple["Wanted", ...] = ()
    """A sparse tensor may be given as these instead."""
    matched: bool = False

    @property
    def missing(self) -> bool:
        # A sparse tensor that is too large to make dense has no data but its parts.
        whole = self.matched and not (self.parts and self.row["data"] is None)
        return self.required and not whole and not (self.parts and all(p.matched for p in self.parts))


def within_reach(rows: list[Json], reach: str, root_key: str | None, prefix: str = "") -> list[Wanted]:
    """Every tensor that may be returned. Those within the loader's reach are required."""
    wanted: list[Wanted] = []
    for row in rows:
        name, top_level = row["name"], row["reach"] == "root"
        reached = REACHES.index(row["reach"]) <= REACHES.index(reach)
        if root_key is not None:
            path = row["path"]
            reached = top_level = row["reach"] == "dicts" and path[:-1] == [root_key] and isinstance(path[1], str)
            name = prefix + path[1] if reached else None
        # Go's and Rust's JSON writers cannot spell a surrogate, so an adapter may have had to change such a name.
        top_level = top_level and not SURROGATE.search(name)
        parts = tuple(Wanted(part, None, False) for part in row.get("parts", {}).values())
        wanted += [Wanted(row, name, reached and not row.get("optional"), top_level, parts), *parts]
        if row.get("axis") is not None:
            wanted += [Wanted(table, None, False) for table in _channel_tables(row)]
    return wanted


def _channel_tables(row: Json) -> list[Json]:
    """The scales and zero points of a tensor quantized by channel are tensors in the file too."""
    return [
        {
            "dtype": dtype,
            "shape": [len(row[key])],
            "data": np.array([*map(real, row[key])]).astype(dtype).tobytes().hex(),
        }
        for key, dtypes in (("scales", ("float64", "float32")), ("zero_points", ("int64", "float32")))
        for dtype in dtypes
    ]


def match_listing(
    rows: list[Json], reach: str, root_key: str | None, answer: Any, conversions: Collection[str]
) -> Mismatch | None:
    """Under a root key, a loader may also keep the key in all its names, as the listing itself does."""
    mismatch = match_tensors(within_reach(rows, reach, root_key), answer, conversions)
    if mismatch and mismatch[0] == "wrong" and root_key is not None:
        prefix = f"{root_key}."
        if all((node.get("name") or "").startswith(prefix) for node in answer):
            return match_tensors(within_reach(rows, reach, root_key, prefix), answer, conversions)
    return mismatch


def match_tensors(wanted: list[Wanted], answer: Any, conversions: Collection[str]) -> Mismatch | None:
    if not isinstance(answer, list):
        raise AdapterError("'tensors' has to be a list")
    by_name: defaultdict[str | None, list[Wanted]] = defaultdict(list)
    for tensor in wanted:
        by_name[tensor.name].append(tensor)
    by_name.pop(None, None)
    found = [Found.parse(node) for node in answer]
    for got in found:
        if got.name in by_name and not _take(by_name[got.name], got, conversions):
            left = [tensor for tensor in by_name[got.name] if not tensor.matched]
            problem = difference(left[0].row, got, conversions) if left else "it is returned twice"
            return "wrong", f"tensor {got.name!r}: {problem}"
    deep = sorted((tensor for tensor in wanted if not tensor.top_level), key=lambda tensor: not tensor.required)
    for got in found:
        if got.name not in by_name and not _take(deep, got, conversions):
            return "wrong", _stray(wanted, got, conversions)
    missing = [tensor for tensor in wanted if tensor.missing]
    if missing:
        more = f", and {len(missing) - 1} more" if len(missing) > 1 else ""
        return "dropped", f"tensor {missing[0].name!r} is missing{more}"
    return None


def _take(candidates: list[Wanted], got: Found, conversions: Collection[str]) -> bool:
    for tensor in candidates:
        if not tensor.matched and difference(tensor.row, got, conversions) is None:
            tensor.matched = True
            return True
    return False


def _stray(wanted: list[Wanted], got: Found, conversions: Collection[str]) -> str:
    left = [tensor for tensor in wanted if not tensor.matched and tensor.name is not None]
    for tensor in left:
        if difference(tensor.row, got, conversions) is None:
            return f"tensor {tensor.name!r}: it is returned under the name {got.name!r}"
    for tensor in left:
        if tensor.row["shape"] == got.shape:
            return f"tensor {tensor.name!r}, returned as {got.name!r}: {difference(tensor.row, got, conversions)}"
    return f"tensor {got.name!r} ({got.dtype} {got.shape}) matches nothing in the file"

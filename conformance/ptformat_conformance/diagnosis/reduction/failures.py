"""How a loader fails on a file of the user's. With no frozen expectation, the reference's reading stands in."""

import re
from pathlib import Path
from typing import NamedTuple

from ptformat.inspection import Row, canonical
from ptformat_conformance.diagnosis.features import holders
from ptformat_conformance.diagnosis.survey import Survey
from ptformat_conformance.judge.outcomes import FAILURES, Result, judge
from ptformat_conformance.model.corpus import Case, Json
from ptformat_conformance.model.expectations import expectation
from ptformat_conformance.model.messages import pattern
from ptformat_conformance.model.protocol import Loader

# The content of a larger file is not held in memory all at once.
LARGEST_WHOLE = 1 << 22
# What the judge found to be wrong.
ASPECT = re.compile(r"\b(shape|dtype): wanted|under the name|matches nothing|returned twice")
WORD = re.compile(r"\w+(\.\w+)*")


class Way(NamedTuple):
    """What two failures share if they are the same."""

    outcome: str
    words: str


def way_of(result: Result, found: Survey) -> Way | None:
    """None for a file that the loader reads rightly, or that cannot be put to it."""
    if result.outcome not in FAILURES:
        return None
    if result.outcome in ("wrong", "dropped", "timeout"):
        aspect = ASPECT.search(pattern(result.detail))
        return Way(result.outcome, aspect[0] if aspect else "")
    names = {name for row in found.rows for name in (row.name, *map(str, row.path)) if name}
    # A loader may name a tensor with no quotes around it.
    return Way(result.outcome, pattern(WORD.sub(lambda word: "" if word[0] in names else word[0], result.detail), ()))


def tried(loader: Loader, path: Path, found: Survey, level: str) -> Result:
    """`found` is the survey of the file at `path`."""
    expect = _expected(found) if level == "tensors" else expectation(canonical(found.value, found.limits))
    keys = [row["path"][0] for row in expect["tensors"] if row["reach"] == "dicts" and len(row["path"]) == 2]
    at_root = any(row["reach"] == "root" for row in expect["tensors"])
    root_key = {"root_key": keys[0]} if keys and not at_root and isinstance(keys[0], str) else {}
    data = {"id": "file", "profile": loader.declaration.profiles[0], "verdict": "load", "input": {"path": path.name}}
    case = Case(data | root_key | {"expect": expect}, path.parent)
    return judge(case, loader, lambda _: case)


def _expected(found: Survey) -> Json:
    if found.span is not None and len(found.span) <= LARGEST_WHOLE:
        return {"tensors": expectation(canonical(found.value, found.limits))["tensors"]}
    return {"tensors": [_LazyRow(row, found) for row in found.rows]}


class _LazyRow(dict[str, object]):
    """A tensor as the judge wants it, whose content is read each time that it is compared."""

    def __init__(self, row: Row, found: Survey) -> None:
        self.tensor, self.limits = row.tensor, found.limits
        around = list(holders(found.value, row.path))
        by_keys = bool(around) and all(isinstance(holder, dict) for holder in around) and len(around) == len(row.path)
        reach = "everything" if not by_keys else "root" if row.path == (row.name,) else "dicts"
        plain = all(isinstance(holder, dict | list | tuple) for holder in around) and row.kind == row.tensor.kind
        super().__init__(name=row.name, path=list(row.path), reach=reach, kind=row.kind, optional=not plain)
        self.update(dtype=row.tensor.dtype, shape=list(row.tensor.shape))

    def __missing__(self, key: str) -> object:
        if key != "data":
            raise KeyError(key)
        return self.tensor.tobytes(self.limits).hex() if self.tensor.has_content else None

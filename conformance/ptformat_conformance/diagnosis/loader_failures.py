"""How a loader fails on a file of the user's, and what counts as the same failure."""

import re
from pathlib import Path
from typing import NamedTuple

from ptformat import canonical
from ptformat_conformance.diagnosis.stand_in import expected_rows, root_key_of
from ptformat_conformance.judge.outcomes import judge
from ptformat_conformance.judge.results import FAILURES, Result
from ptformat_conformance.judge.tensors import within_reach
from ptformat_conformance.model.corpus import Case
from ptformat_conformance.model.expectations import expectation
from ptformat_conformance.model.messages import pattern
from ptformat_conformance.model.protocol import Loader
from ptformat_inspector.reduction import public
from ptformat_inspector.tolerant_reading import TolerantReading

# What the judge found to be wrong.
ASPECT = re.compile(r"\b(shape|dtype): wanted|under the name|matches nothing|returned twice|spells another")
WORD = re.compile(r"\w+(\.\w+)*")


class Way(NamedTuple):
    """What two failures share if they are the same."""

    outcome: str
    words: str


def way_of(result: Result, found: TolerantReading, anonymous: bool) -> Way | None:
    """How the loader fails. None for a file that it reads rightly, or that cannot be put to it."""
    if result.outcome not in FAILURES:
        return None
    if result.outcome in ("wrong", "dropped", "timeout"):
        aspect = ASPECT.search(pattern(result.detail))
        return Way(result.outcome, aspect[0] if aspect else "")
    names = {name for row in found.rows for name in (row.name, *map(str, row.path)) if name}
    if anonymous:  # A class is the same under its alias.
        own = (name for pickle in found.pickles for name in pickle.globals if str(name) not in public.GLOBALS)
        names |= {part for name in own for part in (str(name), name.module, name.name)}
    # A loader may name a tensor with no quotes around it.
    return Way(result.outcome, pattern(WORD.sub(lambda word: "" if word[0] in names else word[0], result.detail), ()))


def tried(loader: Loader, path: Path, found: TolerantReading, level: str) -> Result:
    """Run the loader on the file at `path`, and judge it against `found`, the reference's reading."""
    expect = (
        {"tensors": expected_rows(found)} if level == "tensors" else expectation(canonical(found.value, found.limits))
    )
    root_key = root_key_of(expect["tensors"])
    # A refusal is a failure to keep, even where the file has more than the loader looks for.
    asked = root_key.get("root_key") if loader.declaration.reach == "root" and loader.declaration.root_keys else None
    for tensor in within_reach(expect["tensors"], loader.declaration.reach, asked):
        tensor.row |= {"optional": True} if tensor.beyond_reach else {}
    data = {"id": "file", "profile": loader.declaration.profiles[0], "verdict": "load", "input": {"path": path.name}}
    case = Case(data | root_key | {"expect": expect}, path.parent)
    return judge(case, loader, lambda _: case)

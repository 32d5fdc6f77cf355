"""What the reference and `check` say of a file, against what torch does with it."""

import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ptformat import Record, Row
from ptformat.tensors.kinds import SparseTensor
from ptformat_conformance.diagnosis.stand_in import expected_rows, size_of
from ptformat_conformance.judge.results import Incomparable
from ptformat_conformance.judge.tensors import match_listing
from ptformat_conformance.model.corpus import Json
from ptformat_conformance.model.dtypes import DTYPES
from ptformat_inspector.checking import check
from ptformat_inspector.features import holders
from ptformat_inspector.findings import ERROR, Finding
from ptformat_inspector.pickle_rules import is_converted
from ptformat_inspector.tolerant_reading import TolerantReading, read_tolerantly
from ptformat_inspector.torch_releases import NEWEST, Torch

DEPARTURES = Path(__file__).parents[2] / "spec" / "departures.md"
REFUSED_HERE, READ_OTHERWISE = "Refused here, and loaded by torch", "Read otherwise by torch"
BOTH_READ, BOTH_REFUSE, FORETOLD = "read alike", "refused by both", "refused by torch, as `check` warns"
CRASHED = "crashed"
TOO_LARGE, MOST_BYTES = "read by both, with a view too large to compare", 1 << 24


class Ours(NamedTuple):
    found: TolerantReading
    findings: list[Finding]

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == ERROR]


class Verdict(NamedTuple):
    kind: str
    """For a departure that the specification states, the heading that it stands under."""
    rule: str = ""
    fault: str = ""
    """What is wrong, if the specification does not state it."""


def our_reading(content: bytes, torch: Torch = NEWEST) -> Ours:
    return Ours(found := read_tolerantly(content), check(found, torch=torch))


@cache
def stated(heading: str) -> frozenset[str]:
    """The rules in the first column of one of the specification's tables."""
    section = DEPARTURES.read_text(encoding="utf-8").partition(f"## {heading}\n")[2].partition("\n## ")[0]
    return frozenset(re.findall(r"^\| \{rule\}`([^`]+)`", section, re.MULTILINE))


def compared(ours: Ours, torch: dict[str, Json]) -> Verdict:
    loaded = {mode: reply["tensors"] for mode, reply in torch.items() if "tensors" in reply}
    if ours.errors and not loaded:
        return Verdict(BOTH_REFUSE)
    if ours.errors:
        unstated = [error for error in ours.errors if error.rule not in stated(REFUSED_HERE)]
        if len(unstated) < len(ours.errors):
            return Verdict(REFUSED_HERE, next(error.rule for error in ours.errors if error not in unstated))
        return Verdict("called broken, and loaded by torch", unstated[0].rule, unstated[0].message)
    if not loaded:
        if any(finding.stops_torch or finding.rule == "writer.calls" for finding in ours.findings):
            return Verdict(FORETOLD)
        return Verdict("passed by `check`, and refused by torch", fault=torch["plain"]["refused"])
    rows, departure = expected_rows(ours.found), None
    try:
        for mode, tensors in loaded.items():
            if (difference := _difference(rows, tensors)) and not (departure := _departure(ours, rows, mode, tensors)):
                return Verdict("read with different tensors", fault=f"{mode}: {difference}")
    except Incomparable as reason:
        is_huge = any(size_of(row) > MOST_BYTES for row in rows)
        return Verdict(TOO_LARGE) if is_huge else Verdict("not compared", fault=str(reason))
    return Verdict(READ_OTHERWISE, departure) if departure else Verdict(BOTH_READ)


def _difference(rows: list[Json], tensors: list[Json]) -> str | None:
    mismatch = match_listing(rows, "everything", None, tensors, ("on-cpu",))
    return f"{mismatch.outcome}: {mismatch.detail}" if mismatch else None


def _departure(ours: Ours, rows: list[Json], mode: str, tensors: list[Json]) -> str | None:
    """Each excuses no more than its row says, and but for the sign of a zero, `check` has to warn of it."""
    if "tensor.flags" in stated(READ_OTHERWISE) and not _difference(rows, _with_our_zeros(ours, tensors)):
        return "tensor.flags"
    warned = {finding.rule for finding in ours.findings} & stated(READ_OTHERWISE)
    if "writer.stored" in warned and mode == "mmap":
        return "writer.stored"
    calls = (call for pickle in ours.found.pickles if pickle.role == "legacy" for call in pickle.calls)
    converted = {id(_data_of(call.result)) for call in calls if is_converted(call)}
    excuses: dict[str, Callable[[Row], object]] = {
        "writer.tensor": lambda row: id(_data_of(row.tensor)) in converted,
        "writer.calls": lambda row: (
            row.tensor.subclass
            or any(isinstance(holder, Record) for holder in holders(ours.found.value, (*row.path, "")))
        ),
    }
    for rule in sorted(warned & excuses.keys()):
        excused = {str(row.path[0]) for row in ours.found.rows if excuses[rule](row)}
        other_rows = [row for row in rows if str(row["path"][0]) not in excused]
        if not _difference(other_rows, [one for one in tensors if one["name"].partition(".")[0] not in excused]):
            return rule
    return None


def _with_our_zeros(ours: Ours, tensors: list[Json]) -> list[Json]:
    """torch's tensors, in which each zero of a negated complex tensor has the sign that the reference gives it."""
    rows = (row for row in ours.found.rows if getattr(row.tensor, "neg", False) and "complex" in row.tensor.dtype)
    negated = {row.name: row.tensor for row in rows}

    def signed(tensor: Json) -> Json:
        if tensor["name"] not in negated or not tensor.get("data"):
            return tensor
        half = np.dtype(f"<u{DTYPES[negated[tensor['name']].dtype].word}")
        own, theirs = negated[tensor["name"]].tobytes(), bytes.fromhex(tensor["data"])
        if len(own) != len(theirs):
            return tensor
        one, other = np.frombuffer(own, half), np.frombuffer(theirs, half)
        return tensor | {"data": np.where((one | other) << 1 == 0, one, other).tobytes().hex()}

    return list(map(signed, tensors))


def _data_of(tensor: Any) -> object:
    """What a tensor has in common with a parameter that is made of it."""
    return tensor.parts if isinstance(tensor, SparseTensor) else getattr(tensor, "storage", None)

"""What a loader will probably do with a file, from what it did with the cases that have the same features.

A feature is cleared if the loader passed any case that has it. Each failure is then blamed on a feature that is not
cleared, taking first the one that explains the most failures; or, where all are cleared, on a pair of them.
"""

from collections.abc import Collection, Iterator
from itertools import combinations, filterfalse
from typing import NamedTuple

from ptformat_conformance.diagnosis.feature_table import FeatureTable
from ptformat_conformance.model.corpus import Json

READS, REFUSES, MISREADS, UNKNOWN = "reads", "refuses", "misreads", "unknown"
FAILURES = {"refused": REFUSES, "crash": REFUSES, "timeout": REFUSES, "wrong": MISREADS, "dropped": MISREADS}

Suspect = tuple[str, ...]


class Cause(NamedTuple):
    features: Suspect
    outcome: str
    case: str
    """Of the cases that they are blamed for, the one most like the file. `outcome` is that case's."""


class Forecast(NamedTuple):
    verdict: str
    causes: list[Cause]
    untested: list[str]
    """Features of which the loader's results say nothing."""


def forecast(features: Collection[str], row: Json, table: FeatureTable) -> Forecast:
    outcomes = [row["cases"].get(case, {}).get("outcome") for case in table.cases]
    passed = sum(1 << number for number, outcome in enumerate(outcomes) if outcome == "pass")
    failed = sum(1 << number for number, outcome in enumerate(outcomes) if outcome in FAILURES)
    causes = []
    for suspect, cases in _blame(table, passed, failed):
        if all(feature in features for feature in suspect):
            nearest = min(_numbers(cases), key=lambda number: len(set(features) ^ set(_features_of(table, number))))
            causes.append(Cause(suspect, outcomes[nearest], table.cases[nearest]))
    blamed = {feature for cause in causes for feature in cause.features}
    untested = [name for name in features if not table.having.get(name, 0) & passed and name not in blamed]
    if any(name.startswith("container:") for name in untested):
        return Forecast(UNKNOWN, [], [name for name in untested if name.startswith("container:")])
    # A loader that refuses a file returns none of what it would have misread.
    for verdict in (REFUSES, MISREADS):
        if decisive := [cause for cause in causes if FAILURES[cause.outcome] == verdict]:
            return Forecast(verdict, decisive, untested)
    return Forecast(UNKNOWN if untested else READS, [], untested)


def _blame(table: FeatureTable, passed: int, failed: int) -> Iterator[tuple[Suspect, int]]:
    """Each suspect that is blamed, with the failed cases that it explains."""
    singles: dict[Suspect, int] = {(name,): cases for name, cases in table.having.items() if not cases & passed}
    yield from _cover(singles, failed)
    for cases in singles.values():
        failed &= ~cases
    pairs: dict[Suspect, int] = {}
    for number in _numbers(failed):
        for pair in combinations(filterfalse(_is_spelling, _features_of(table, number)), 2):
            if not (cases := table.having[pair[0]] & table.having[pair[1]]) & passed:
                pairs[pair] = cases
    # One case alone has too many pairs of its own to pick from.
    yield from _cover(pairs, failed, least=2)


def _cover(suspects: dict[Suspect, int], failed: int, least: int = 1) -> Iterator[tuple[Suspect, int]]:
    while suspects := {suspect: cases for suspect, cases in suspects.items() if (cases & failed).bit_count() >= least}:
        # Between equals, a feature says more than the opcode or global that comes with it.
        best = max(suspects, key=lambda s: ((suspects[s] & failed).bit_count(), -sum(map(_is_spelling, s))))
        yield best, suspects[best] & failed
        failed &= ~suspects[best]


def _is_spelling(feature: str) -> bool:
    return feature.startswith(("opcode:", "global:"))


def _numbers(cases: int) -> list[int]:
    return [number for number, bit in enumerate(reversed(f"{cases:b}")) if bit == "1"]


def _features_of(table: FeatureTable, number: int) -> list[str]:
    return [name for name, cases in table.having.items() if cases >> number & 1]

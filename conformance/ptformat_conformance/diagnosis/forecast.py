"""What a loader will probably do with a file, from what it did with the cases that have the same features.

Cases with just the file's features decide, if there are any. Otherwise the loader's failures are blamed on features,
or pairs of them, that no passed case has, taking first the one that explains the most. A file with none of those is
said to be read only if the evidence is not mixed. Blame that may be a coincidence gives `unknown`.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import combinations, filterfalse
from typing import NamedTuple

from ptformat_conformance.model.corpus import Json
from ptformat_conformance.model.feature_table import FeatureTable, numbers

READS, REFUSES, MISREADS, UNKNOWN = "reads", "refuses", "misreads", "unknown"
FAILURES = {"refused": REFUSES, "crash": REFUSES, "timeout": REFUSES, "wrong": MISREADS, "dropped": MISREADS}
MIXED_SHARE = 0.5
"""A feature is in doubt if this share of its cases fail, leaving aside those whose failure is blamed on another."""
MISSING_MODULE = re.compile(r"ModuleNotFoundError|ImportError|AttributeError: Can't get attribute")

Suspect = tuple[str, ...]


class Cause(NamedTuple):
    features: Suspect
    """Empty if the case is like the file, and nothing in it stands out."""
    outcome: str
    case: str
    """Of the cases that they are blamed for, the one most like the file. `outcome` is that case's."""


class Forecast(NamedTuple):
    verdict: str
    causes: list[Cause]
    """With UNKNOWN, the failures that make the evidence mixed."""
    untested: list[str]
    """Features of which the loader's results say nothing."""


def telling_outcome(result: Json) -> str:
    """The outcome, or "" where the loader only lacked a module, which says nothing about the file's features."""
    return "" if MISSING_MODULE.match(result.get("detail", "")) else str(result.get("outcome", ""))


class Forecaster:
    """Forecasts for one loader, from its published results."""

    def __init__(self, row: Json, table: FeatureTable) -> None:
        self.table = table
        self.outcomes = [telling_outcome(row["cases"].get(case, {})) for case in table.cases]
        # What a loader does with a hostile file says nothing about the file's features.
        self.passed, self.failed = (self._cases_with(*these) & ~table.hostile for these in (["pass"], FAILURES))
        self.blamed = list(_blame(table, self.passed, self.failed))
        self.unexplained = self.failed
        for _, cases in self.blamed:
            self.unexplained &= ~cases
        self.by_features: dict[frozenset[str], int] = defaultdict(int)
        for number, features in enumerate(table.features.values()):
            self.by_features[features] |= 1 << number

    def _cases_with(self, *outcomes: str) -> int:
        return sum(1 << number for number, outcome in enumerate(self.outcomes) if outcome in outcomes)

    def forecast(self, features: Collection[str]) -> Forecast:
        own = frozenset(features)
        return self.held_to_results(self._by_features(own), own)

    def held_to_results(self, guess: Forecast, features: Collection[str]) -> Forecast:
        """The file may be any of the cases that have just its features, so a forecast has to be true of them all."""
        alike = self.by_features.get(frozenset(features), 0)
        possible = {READS, REFUSES, MISREADS}.intersection(*map(self._allowed, numbers(alike)))
        if guess.verdict in possible:
            return guess
        failures = [n for n in numbers(alike) if self.outcomes[n] in (*FAILURES, "accepted")]
        doubtful = tuple(self._in_doubt(features, self.failed)[:1])
        named = [Cause(doubtful, self.outcomes[number], self.table.cases[number]) for number in failures[:1]]
        if len(possible) == 1 and alike & (self.passed | self.failed):
            return Forecast(possible.pop(), named, [])
        if named:
            return Forecast(UNKNOWN, named, [])
        return guess if guess.verdict == UNKNOWN else Forecast(UNKNOWN, [], guess.untested)

    def _allowed(self, number: int) -> set[str]:
        """The forecasts that do not contradict the result on a case."""
        outcome, hostile = self.outcomes[number], self.table.hostile >> number & 1
        if outcome in FAILURES:
            return {FAILURES[outcome]}
        if outcome == "pass":
            return {READS, REFUSES} if hostile else {READS}
        if outcome == "skipped" and (hostile or self.table.either >> number & 1):  # Often a refusal that is allowed.
            return {REFUSES}
        return set() if outcome == "accepted" else {READS, REFUSES, MISREADS}

    def _by_features(self, features: frozenset[str]) -> Forecast:
        having = self.table.having
        causes = [self._cause(suspect, cases, features) for suspect, cases in self.blamed if features >= {*suspect}]
        blamed = {feature for cause in causes for feature in cause.features}
        untested = sorted(name for name in features - blamed if not having.get(name, 0) & self.passed)
        if any(name.startswith("container:") for name in untested):
            return Forecast(UNKNOWN, [], [name for name in untested if name.startswith("container:")])
        firm = [cause for cause in causes if self._is_firm(cause, features)]
        # A loader that refuses a file returns none of what it would have misread.
        for verdict in (REFUSES, MISREADS):
            if decisive := [cause for cause in firm if FAILURES[cause.outcome] == verdict]:
                return Forecast(verdict, decisive, untested)
        if causes or untested:
            return Forecast(UNKNOWN, causes, untested)
        doubtful = self._in_doubt(features, self.unexplained)[:1]
        doubts = [self._cause((name,), having[name] & self.unexplained, features) for name in doubtful]
        return Forecast(UNKNOWN if doubts else READS, doubts, [])

    def _is_firm(self, cause: Cause, features: frozenset[str]) -> bool:
        """Whether one feature is blamed, and some failed case with it has no other suspect that the file lacks.

        Two features that each pass alone may only happen to meet in the cases that failed.
        """
        if len(cause.features) > 1:
            return False
        failures = self.table.having[cause.features[0]] & self.failed
        for name, cases in self.table.having.items():
            if name not in features and not cases & self.passed and not _is_spelling(name):
                failures &= ~cases
        return bool(failures)

    def _in_doubt(self, features: Collection[str], failures: int) -> list[str]:
        """The features on whose cases these failures are frequent, the most telling first."""
        shares = {}
        for name in sorted(features):
            cases = self.table.having.get(name, 0)
            if failed := cases & failures:
                shares[name] = failed.bit_count() / (failed | cases & self.passed).bit_count()
        doubtful = (name for name, share in shares.items() if share >= MIXED_SHARE)
        return sorted(doubtful, key=lambda name: (_is_spelling(name), -shares[name]))

    def _cause(self, suspect: Suspect, cases: int, features: frozenset[str]) -> Cause:
        names = self.table.cases
        nearest = min(numbers(cases), key=lambda number: len(features ^ self.table.features[names[number]]))
        return Cause(suspect, self.outcomes[nearest], names[nearest])


def _blame(table: FeatureTable, passed: int, failed: int) -> Iterator[tuple[Suspect, int]]:
    """Each suspect that is blamed, with the failed cases that it explains."""
    singles: dict[Suspect, int] = {(name,): cases for name, cases in table.having.items() if not cases & passed}
    yield from _cover(singles, failed)
    for cases in singles.values():
        failed &= ~cases
    pairs: dict[Suspect, int] = {}
    for number in numbers(failed):
        for pair in combinations(filterfalse(_is_spelling, sorted(table.features[table.cases[number]])), 2):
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

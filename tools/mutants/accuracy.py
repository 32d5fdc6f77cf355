"""How often attribution names a rule that the planted bug really breaks.

broken_rules.json has those rules, model-labelled from the specification and the bugs' source, blind to the corpus.
"""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from statistics import mean

from mutants.campaign import Effect, Run
from ptformat_conformance.model.corpus import Corpus, Json, frozen_corpus, read_json
from ptformat_conformance.model.protocol import LEVELS
from ptformat_conformance.reports.attribution import attribute

TOGETHER = 50
"""A real loader has many bugs, whose failures have to be told apart."""

Method = Callable[[dict[str, Json], Corpus], dict[str, str | None]]


def broken_rules() -> dict[str, list[str]]:
    return dict(read_json(Path(__file__).with_name("broken_rules.json")))


def is_held_out(identifier: str) -> bool:
    """Attribution is developed on the other half, and never on this."""
    return _hash(identifier)[0] % 2 == 1


def _hash(identifier: str) -> bytes:
    return hashlib.sha256(identifier.encode()).digest()


def first_rule(results: dict[str, Json], corpus: Corpus) -> dict[str, str | None]:
    return {case: corpus.case(case).data["rules"][0] for case, result in results.items() if result["outcome"] != "pass"}


def accuracy(effects: dict[str, Effect], passed: Collection[Run], method: Method, together: int = 1) -> tuple[int, int]:
    """In percent, rounded down: of all failures, and averaged over the bugs."""
    labels, right = broken_rules(), defaultdict(list)
    bugs = sorted(effects.keys() & labels.keys(), key=_hash)
    for start in range(0, len(bugs), together):
        for level in LEVELS:
            results, culprits = _overlaid({bug: effects[bug] for bug in bugs[start : start + together]}, passed, level)
            for case, rule in method(results, frozen_corpus()).items():
                right[culprits[case]].append(rule in labels[culprits[case]])
    if not right:
        return 0, 0
    return int(100 * mean(hit for hits in right.values() for hit in hits)), int(100 * mean(map(mean, right.values())))


def _overlaid(
    effects: dict[str, Effect], passed: Collection[Run], level: str
) -> tuple[dict[str, Json], dict[str, str]]:
    """A score file's cases for a loader with all these bugs, and the bug behind each failure: the first that has it."""
    unknown = {run for effect in effects.values() for run in effect.unknown}
    results = {case: {"outcome": "pass"} for case, at in passed if at == level and (case, at) not in unknown}
    culprits: dict[str, str] = {}
    for bug, effect in effects.items():
        for (case, at), result in effect.changed.items():
            if at == level and culprits.setdefault(case, bug) == bug:
                results[case] = {"outcome": result.outcome, "detail": result.detail}
    return results, culprits


def figures(effects: dict[str, Effect], passed: Collection[Run]) -> Iterator[tuple[str, int]]:
    held_out = {bug: effect for bug, effect in effects.items() if is_held_out(bug)}
    fitted = {bug: effect for bug, effect in effects.items() if not is_held_out(bug)}
    for trial, bugs, together in (("held out", held_out, 1), ("together", held_out, TOGETHER), ("fitted", fitted, 1)):
        for name, method in (("attribution", attribute), ("the first rule", first_rule)):
            shares = accuracy(bugs, passed, method, together) if bugs else ()
            yield from zip(
                (f"% right by {name}, {trial}, per {unit}" for unit in ("failure", "bug")), shares, strict=False
            )

"""Failures grouped by likely cause. It works from a score file's cases, so that every report groups alike."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from ptformat_conformance.judge.results import FAILURES
from ptformat_conformance.model import messages
from ptformat_conformance.model.corpus import Corpus, Json

# A failure of these kinds comes with the loader's own message. The others are silent, so only the rules can speak.
SPOKEN = ("refused", "crash", "timeout")
# The share of a profile's cases, or of all, that has to fail alike before the cause is put down to no one rule.
WIDESPREAD = 0.8
FEW, SMALL = 10, 5
LONGEST_LABEL = 160
_NAME = re.compile(r"""(?<!\w)(["'`]).*?\1|\b[A-Za-z_]\w*(\.\w+)+""")
_SUBJECT = re.compile(r"((?<!runtime error)(?<=[a-z ]{8}): )[\w. ]+$")


@dataclass(frozen=True)
class Cause:
    outcome: str
    cases: list[str]
    message: str = ""
    """The loader's own words, without what differs from case to case."""
    rule: str | None = None
    scope: str = ""
    """Where there is neither a message nor one rule."""

    @property
    def label(self) -> str:
        return self.message or self.rule or self.scope


def causes(results: dict[str, Json], corpus: Corpus) -> list[Cause]:
    """The worst outcome first, and within it the largest group."""
    found: list[Cause] = []
    for outcome in FAILURES:
        failed = [identifier for identifier, result in results.items() if result["outcome"] == outcome]
        groups = (_by_message if outcome in SPOKEN else _by_rule)(outcome, failed, results, corpus)
        found += sorted(groups, key=lambda cause: -len(cause.cases))
    return found


def _rules(identifier: str, corpus: Corpus) -> list[str]:
    """A score file may name cases that this release does not have."""
    return list(corpus.case(identifier).data["rules"]) if identifier in corpus.ids else []


def _by_message(outcome: str, failed: list[str], results: dict[str, Json], corpus: Corpus) -> Iterator[Cause]:
    groups = defaultdict(list)
    for identifier in failed:
        detail = results[identifier].get("detail", "")
        groups[messages.pattern(detail, _tensor_names(identifier, corpus))].append(identifier)
    # Many small groups that differ only in a name are one cause, such as "no class is known but a few".
    families = defaultdict(list)
    for pattern in (pattern for pattern, members in groups.items() if len(members) < SMALL):
        families[_NAME.sub("...", _SUBJECT.sub(r"\1...", pattern))].append(pattern)
    for family, patterns in families.items():
        if len(patterns) >= SMALL:
            merged = [identifier for pattern in patterns for identifier in groups.pop(pattern)]
            groups[family] += merged
    for pattern, members in groups.items():
        lines = {_first_line(results[identifier].get("detail", "")) for identifier in members}
        shared = [rule for rule in _rules(members[0], corpus) if all(rule in _rules(i, corpus) for i in members)]
        message = (lines.pop() if len(lines) == 1 else pattern)[:LONGEST_LABEL]
        yield Cause(outcome, members, message or "(no message)", next(iter(shared), None))


def _first_line(detail: str) -> str:
    return detail.strip().partition("\n")[0]


def _tensor_names(identifier: str, corpus: Corpus) -> set[str]:
    rows = corpus.case(identifier).data.get("expect", {}).get("tensors", []) if identifier in corpus.ids else []
    return {row["name"] for row in rows}


def _by_rule(outcome: str, failed: list[str], results: dict[str, Json], corpus: Corpus) -> Iterator[Cause]:
    """Again and again, take the rule that covers many of the failures left and few of the passes."""

    def features(identifier: str) -> list[tuple[str, str]]:
        # A reject case breaks the first of its rules.
        rules = [("rule", rule) for rule in _rules(identifier, corpus)[: 1 if outcome == "accepted" else None]]
        return [*rules, ("scope", "nearly every case"), ("scope", f"most of {results[identifier]['profile']}")]

    # Only a case that could have failed in this way speaks against a rule.
    passed = [
        identifier
        for identifier, result in results.items()
        if failed
        and result["outcome"] == "pass"
        and (result["verdict"] in ("reject", "contain")) == (outcome == "accepted")
    ]
    passes = Counter(feature for identifier in passed for feature in features(identifier))
    left = {identifier: features(identifier) for identifier in failed}
    while left:
        merits = {}
        for feature, count in Counter(feature for own in left.values() for feature in own).items():
            share = count / (count + passes[feature])
            if feature[0] == "rule" or (share >= WIDESPREAD and count > FEW and outcome != "accepted"):
                merits[feature] = count * share**2
        if not merits:
            yield Cause(outcome, list(left), scope="cases that this release does not have")
            return
        kind, name = best = max(merits, key=merits.__getitem__)
        members = [identifier for identifier, own in left.items() if best in own]
        left = {identifier: own for identifier, own in left.items() if best not in own}
        yield Cause(outcome, members, rule=name) if kind == "rule" else Cause(outcome, members, scope=name)

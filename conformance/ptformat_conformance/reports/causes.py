"""Failures grouped by message or symptom. It works from a score file's cases, so that every report groups alike."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import takewhile

from ptformat.wording import some
from ptformat_conformance.judge.outcomes import RAN
from ptformat_conformance.judge.results import ERRORS, FAILURES
from ptformat_conformance.model.corpus import EVERYDAY, REALISTIC, USER_FILES, VALID, Case, Corpus, Json
from ptformat_conformance.model.messages import pattern

INERT = "safety.inert"
HARMS = ("Silent failures on everyday files", "Errors on everyday files", "On rare or bad files only")
SMALL = 5
_NAME = re.compile(r"""(?<!\w)(["'`]).*?\1|\b[A-Za-z_]\w*(\.\w+)+""")
_SUBJECT = re.compile(r"((?<!runtime error)(?<=[a-z ]{8}): )[\w. ]+$")


@dataclass(frozen=True)
class Variants:
    """Messages that differ only in a name, such as that of a class which the loader lacks."""

    before: str
    after: str
    everyday: dict[str, int]
    """For each name, the number of everyday files that fail on it, from the most to none."""

    def in_short(self) -> str:
        return f"{self.before} {some(list(self.everyday), show=str)} {self.after}".strip()

    def in_full(self) -> str:
        names = [name if count == 1 else f"{name} ({count})" for name, count in self.everyday.items() if count]
        unnamed = len(self.everyday) - len(names)
        rest = f", and {unnamed} more on rare or bad files" if unnamed else ""
        return f"{self.before} {', '.join(names)}{rest} {self.after}".strip()


@dataclass(frozen=True)
class Cause:
    outcome: str
    cases: list[str]
    """The everyday ones come first."""
    everyday: int
    message: str
    """The loader's own words, or the judge's symptom. It is empty for faulty files, which are grouped by rule."""
    rule: str | None
    variants: Variants | None = None

    @property
    def label(self) -> str:
        return self.message or self.rule or "(no message)"

    @property
    def in_full(self) -> str:
        """The label, with every name that an everyday file needs."""
        return self.variants.in_full() if self.variants and self.everyday else self.label

    @property
    def harm(self) -> int:
        """An index into HARMS."""
        return 2 if not self.everyday else 1 if self.outcome in (*ERRORS, "invalid") else 0


@dataclass(frozen=True)
class _Failure:
    name: str
    result: Json
    case: Case | None
    """None if the score was made with another corpus."""
    is_everyday: bool
    rules: list[str]
    """The rules that its case cites, or the one that its file is known to break."""

    @property
    def detail(self) -> str:
        return str(self.result.get("detail", ""))


Group = tuple[str | Variants, list[_Failure]]
"""A message, and the failures that share it."""


def causes(results: dict[str, Json], corpus: Corpus, excused: Collection[str] = ()) -> list[Cause]:
    """Group the failures that are not excused. The most harmful to real users come first."""
    failed = (name for name, result in results.items() if result["outcome"] in FAILURES and name not in excused)
    failures = sorted((_failure(name, results[name], corpus) for name in failed), key=lambda one: not one.is_everyday)
    found = []
    for outcome in FAILURES:
        own = [failure for failure in failures if failure.result["outcome"] == outcome]
        for words, members in _by_message(own) if outcome in ERRORS else _by_symptom(own):
            names, everyday = [member.name for member in members], sum(member.is_everyday for member in members)
            message, variants = (words, None) if isinstance(words, str) else (words.in_short(), words)
            found.append(Cause(outcome, names, everyday, message, _shared_rule(members), variants))
    return sorted(found, key=lambda c: (c.harm, -c.everyday, FAILURES.index(c.outcome), -len(c.cases)))


def rule_by_case(results: dict[str, Json], corpus: Corpus) -> dict[str, str | None]:
    """For each failed case, the rule of its group."""
    return {case: cause.rule for cause in causes(results, corpus) for case in cause.cases}


def rules_to_show(case: Case | None, detail: str, broken: Collection[str], corpus: Corpus) -> list[str]:
    """The rules to list under a failure: those that a writer's file broke, or those that a loader's case cites."""
    if corpus.subject == "writer":
        return [rule for rule in broken if rule in corpus.rules]
    # To name INERT would say that the loader ran code.
    cited = [rule for rule in case.data.get("rules", ()) if rule != INERT] if case else []
    return [INERT, *cited] if detail == RAN else cited


def _failure(name: str, result: Json, corpus: Corpus) -> _Failure:
    case = corpus.case(name) if name in corpus.ids else None
    rules = rules_to_show(case, result.get("detail", ""), result.get("rules", ()), corpus)
    if result["outcome"] in ("accepted", "invalid"):
        rules = rules[:1]  # The file's fault.
    elif corpus.subject == "writer":
        rules = []  # A wrong value need not come from a rule that the file also breaks.
    is_usual = result["profile"] in (*EVERYDAY, USER_FILES) and result["verdict"] in VALID
    return _Failure(name, result, case, is_usual or corpus.subject == "writer", rules)


def _shared_rule(members: list[_Failure]) -> str | None:
    """The rule that one of the cases tests alone, if most of the cases cite it."""
    # A file that stands for real ones was not made to test a rule.
    alone = {one.rules[0] for one in members if len(one.rules) == 1 and one.result["profile"] not in REALISTIC}
    shared = [rule for rule in alone if 2 * sum(rule in member.rules for member in members) > len(members)]
    return shared[0] if len(shared) == 1 else None


def _by_symptom(failures: list[_Failure]) -> Iterator[Group]:
    """Group the judge's findings. Where a score file has no symptom, the detail stands for it."""
    groups: dict[tuple[str, str | None], list[_Failure]] = defaultdict(list)
    for failure in failures:
        if failure.result["outcome"] == "accepted" and failure.rules not in ([], [INERT]):
            groups["", failure.rules[0]].append(failure)
        else:
            groups[failure.result.get("symptom") or pattern(failure.detail), None].append(failure)
    return ((message, members) for (message, _), members in groups.items())


def _by_message(failures: list[_Failure]) -> Iterator[Group]:
    """Group the loader's messages, without what differs from case to case."""
    groups = defaultdict(list)
    for failure in failures:
        # Not through `expect`, which would read a user's file again.
        tensors = failure.case.data.get("expect", {}).get("tensors", []) if failure.case else []
        groups[pattern(failure.detail, {row["name"] for row in tensors})].append(failure)
    # Many small groups that differ only in a name are one cause: "no class is known but a few".
    families = defaultdict(list)
    for message, members in groups.items():
        if len(members) < SMALL:
            families[_NAME.sub("...", _SUBJECT.sub(r"\1...", message))].append(message)
    for messages in (messages for messages in families.values() if len(messages) >= SMALL):
        variants = _variants({message: sum(one.is_everyday for one in groups[message]) for message in messages})
        merged = [failure for message in messages for failure in groups.pop(message)]
        yield variants, sorted(merged, key=lambda one: not one.is_everyday)
    for message, members in groups.items():
        lines = {member.detail.strip().partition("\n")[0] for member in members}
        same = len(lines) == 1 and ("panic: " in min(lines)) == ("panic: " in message)
        yield (lines.pop() if same else message) or "(no message)", members


def _variants(everyday: dict[str, int]) -> Variants:
    """Take the words that all the messages begin and end with from those that tell them apart."""
    split = {message: message.split(" ") for message in sorted(everyday, key=lambda message: -everyday[message])}
    before = _shared_start(list(split.values()))
    after = _shared_start([words[len(before) :][::-1] for words in split.values()])[::-1]
    names = {" ".join(words[len(before) : len(words) - len(after)]): everyday[m] for m, words in split.items()}
    return Variants(" ".join(before), " ".join(after), names)


def _shared_start(messages: list[list[str]]) -> list[str]:
    return [words[0] for words in takewhile(lambda words: len(set(words)) == 1, zip(*messages, strict=False))]

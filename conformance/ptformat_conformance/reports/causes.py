"""Failures grouped by likely cause. It works from a score file's cases, so that every report groups alike."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from ptformat_conformance.judge.results import FAILURES
from ptformat_conformance.model.corpus import EVERYDAY, USER_FILES, VALID, Corpus, Json
from ptformat_conformance.reports.attribution import attribute, way_of
from ptformat_conformance.reports.symptoms import SPOKEN, symptom

# The share of a profile's cases, or of all, that has to fail alike before the cause is put down to no one rule.
WIDESPREAD = 0.8
FEW, SMALL = 10, 5
HARMS = ("Silent failures on everyday files", "Errors on everyday files", "On other files only")
_NAME = re.compile(r"""(?<!\w)(["'`]).*?\1|\b[A-Za-z_]\w*(\.\w+)+""")
_SUBJECT = re.compile(r"((?<!runtime error)(?<=[a-z ]{8}): )[\w. ]+$")
_WANTED = re.compile(r"\b\w+: wanted [^,]+, got \S+")

Group = tuple[list[str], str, str]
"""Cases, with a message or a scope, or with neither if they share their rule."""


@dataclass(frozen=True)
class Cause:
    outcome: str
    rules: dict[str, str | None]
    """Its cases, the everyday ones first, each with the rule that it most likely breaks."""
    everyday: int
    message: str = ""
    """The loader's own words or the judge's, without what differs from case to case."""
    scope: str = ""
    """Where there is neither a message nor one rule."""

    @property
    def cases(self) -> list[str]:
        return list(self.rules)

    @property
    def rule(self) -> str | None:
        """The one that most of its cases break, if there is one."""
        ((rule, count),) = Counter(self.rules.values()).most_common(1)
        return rule if 2 * count > len(self.rules) and not self.scope else None

    @property
    def label(self) -> str:
        return self.message or self.rule or self.scope

    @property
    def harm(self) -> int:
        """An index into HARMS."""
        return 2 if not self.everyday else 1 if self.outcome in (*SPOKEN, "invalid") else 0


def causes(results: dict[str, Json], corpus: Corpus, excused: Collection[str] = ()) -> list[Cause]:
    """The most harmful to real users first. Excused failures are evidence, but are not listed."""
    rules, found = attribute(results, corpus), []
    for outcome in FAILURES:
        failed = [name for name in rules if results[name]["outcome"] == outcome and name not in excused]
        groups = _by_message(failed, results, rules, corpus) if outcome in SPOKEN else _silent(failed, results, rules)
        for members, message, scope in groups:
            usual = (name for name in results if corpus.subject == "writer" or _is_everyday(results[name]))
            everyday = [name for name in usual if name in members]
            found.append(Cause(outcome, {n: rules[n] for n in everyday + members}, len(everyday), message, scope))
    return sorted(found, key=lambda c: (c.harm, -c.everyday, FAILURES.index(c.outcome), -len(c.rules)))


def _is_everyday(result: Json) -> bool:
    return result["profile"] in (*EVERYDAY, USER_FILES) and result["verdict"] in VALID


def _by_message(
    failed: list[str], results: dict[str, Json], rules: dict[str, str | None], corpus: Corpus
) -> Iterator[Group]:
    groups, known = defaultdict(list), set(corpus.ids)
    for name in sorted(failed, key=lambda name: not _is_everyday(results[name])):
        groups[way_of(results[name], corpus.case(name) if name in known else None)[1]].append(name)
    # Many small groups that differ only in a name, and break one rule, are one cause: "no class is known but a few".
    families = defaultdict(list)
    for pattern, members in groups.items():
        if len(members) < SMALL:
            families[_NAME.sub("...", _SUBJECT.sub(r"\1...", pattern)), rules[members[0]]].append(pattern)
    for patterns in (patterns for patterns in families.values() if len(patterns) >= SMALL):
        merged = [name for pattern in patterns for name in groups.pop(pattern)]
        yield merged, f"{patterns[0]} (and {len(patterns) - 1} like it)", ""
    for pattern, members in groups.items():
        lines = {results[name].get("detail", "").strip().partition("\n")[0] for name in members}
        same = len(lines) == 1 and ("panic: " in min(lines)) == ("panic: " in pattern)
        yield members, (lines.pop() if same else pattern) or "(no message)", ""


def _silent(failed: list[str], results: dict[str, Json], rules: dict[str, str | None]) -> Iterator[Group]:
    """By what went wrong where that is a cause by itself, and otherwise by rule."""
    seen = {name: symptom(results[name]["outcome"], results[name].get("detail", "")) for name in failed}
    scopes = _widespread([name for name in failed if not seen[name].telling], results)
    groups: dict[tuple[str, str, str | None], list[str]] = defaultdict(list)
    for name in failed:
        if seen[name].telling or not (rules[name] or name in scopes):
            groups[seen[name].words or "(no message)", "", None].append(name)
        else:
            groups["", scopes.get(name, ""), None if name in scopes else rules[name]].append(name)
    for (words, scope, _), members in groups.items():
        said = {found[0] if (found := _WANTED.search(results[name].get("detail", ""))) else words for name in members}
        yield members, said.pop() if ": wanted" in words and len(said) == 1 else words, scope


def _widespread(failed: list[str], results: dict[str, Json]) -> dict[str, str]:
    """The scope of each failure that nearly all comparable cases share."""
    failed = [name for name in failed if results[name]["outcome"] != "accepted"]
    passes = Counter(r["profile"] for r in results.values() if r["outcome"] == "pass" and r["verdict"] in VALID)
    failures = Counter(results[name]["profile"] for name in failed)

    def is_widespread(count: int, passed: int) -> bool:
        return count > FEW and count >= WIDESPREAD * (count + passed)

    if is_widespread(failures.total(), passes.total()):
        return dict.fromkeys(failed, "nearly every case")
    profiles = [profile for profile, count in failures.items() if is_widespread(count, passes[profile])]
    return {name: f"most of {results[name]['profile']}" for name in failed if results[name]["profile"] in profiles}

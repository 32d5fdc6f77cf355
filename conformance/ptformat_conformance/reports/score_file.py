"""The score file, format 1. schemas/score.json describes it."""

import json
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import ptformat
from ptformat_conformance.judge.outcomes import FAILURES, OUTCOMES, Result
from ptformat_conformance.model.corpus import Corpus, Json
from ptformat_conformance.model.messages import plural
from ptformat_conformance.model.protocol import Declaration
from ptformat_conformance.model.schemas import misfit

FORMAT = 1


class BadScore(Exception):
    pass


def score(corpus: Corpus, declaration: Declaration, results: Mapping[str, Result]) -> Json:
    cases = {}
    for case in corpus.cases():
        if result := results.get(case.id):
            cases[case.id] = {"outcome": result.outcome, "profile": case.profile, "verdict": case.verdict}
            cases[case.id] |= {"detail": result.detail} if result.detail else {}
    declared = declaration.as_json()
    by_profile = {name: [c for c in cases.values() if c["profile"] == name] for name in corpus.profiles}
    return {
        "format": FORMAT,
        "impl": {key: declared.pop(key) for key in ("name", "version", "language")},
        "declaration": declared,
        "suite": ptformat.__version__,
        "corpus": corpus.version,
        "partial": any(c.id not in cases and c.profile in corpus.default_profiles for c in corpus.cases()),
        "total": tally(list(cases.values())),
        "profiles": {name: tally(members) for name, members in by_profile.items() if members},
        "cases": cases,
    }


def tally(cases: list[Json]) -> Json:
    """An either case counts only when it fails: reading it earns nothing, and refusing it costs nothing."""
    counted = [case for case in cases if case["verdict"] != "either" or case["outcome"] in FAILURES]
    outcomes = Counter(case["outcome"] for case in cases)
    return {
        "passed": sum(case["outcome"] == "pass" for case in counted),
        "counted": len(counted),
        "outcomes": {outcome: outcomes[outcome] for outcome in OUTCOMES},
    }


def percent(counts: Json) -> str:
    """Rounded down, so that 100% means every case."""
    return f"{100 * counts['passed'] // counts['counted']}%" if counts["counted"] else "-"


def loader_name(score: Json) -> str:
    impl = score["impl"]
    return str(impl["name"]) if impl["version"] == "unknown" else f"{impl['name']} {impl['version']}"


def figures(score: Json) -> str:
    """A score is never given without the corpus version and the number of wrong answers."""
    total = score["total"]
    return (
        f"{total['passed']}/{total['counted']} ({percent(total)}) on corpus {score['corpus']}, "
        f"with {plural(total['outcomes']['wrong'], 'wrong answer')}"
        + (" (partial: not every case was run)" if score["partial"] else "")
    )


def table(score: Json) -> tuple[list[str], list[tuple[str, Json]]]:
    """The outcomes that are worth a column, and the tally of each row."""
    shown = [outcome for outcome in OUTCOMES if score["total"]["outcomes"][outcome] or outcome in ("wrong", "pass")]
    return shown, [*score["profiles"].items(), ("total", score["total"])]


def read_score(path: Path) -> Json:
    try:
        found = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise BadScore(f"{path} is not a score file: it is not JSON ({error})") from None
    if not isinstance(found, dict) or "format" not in found:
        raise BadScore(f"{path} is not a score file; --score-json writes one")
    if found["format"] != FORMAT:
        raise BadScore(f"{path} has the format {found['format']!r}, and this release of ptformat reads {FORMAT}")
    if problem := misfit(found, "score.json"):
        raise BadScore(f"{path} is not a score file: {problem}")
    return found

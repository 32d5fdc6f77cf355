"""The score file, format 1. schemas/score.json describes it."""

import json
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import ptformat
from ptformat_conformance.judge.outcomes import beyond_level
from ptformat_conformance.judge.results import FAILURES, OUTCOMES, Result
from ptformat_conformance.model.corpus import Corpus, Json
from ptformat_conformance.model.protocol import Declaration
from ptformat_conformance.model.schemas import misfit

FORMAT = 1


class BadScore(Exception):
    pass


def score(corpus: Corpus, declaration: Declaration, results: Mapping[str, Result]) -> Json:
    cases: dict[str, Json] = {}
    for case in corpus.cases(among=results):
        if result := results.get(case.id):
            cases[case.id] = {"outcome": result.outcome, "profile": case.profile, "verdict": case.verdict}
            cases[case.id] |= {"detail": result.detail} if result.detail else {}
            cases[case.id] |= {"symptom": result.symptom} if result.symptom else {}
            cases[case.id] |= {"rules": list(result.rules)} if result.rules else {}
            cases[case.id] |= {"warnings": [w.partition(":")[0] for w in result.warnings]} if result.warnings else {}
            cases[case.id] |= {"renamed": True} if result.renamed else {}
            is_unasked = corpus.subject == "loader" and result.outcome == "skipped"
            if is_unasked and beyond_level(case, declaration.level, corpus.case):
                cases[case.id]["beyond_level"] = True
    declared = declaration.as_json()
    by_profile = {name: [c for c in cases.values() if c["profile"] == name] for name in corpus.profiles}
    not_run = {identifier.partition("/")[0] for identifier in corpus.ids if identifier not in cases}
    return {
        "format": FORMAT,
        **({"subject": "writer"} if corpus.subject == "writer" else {}),
        "impl": {key: declared.pop(key) for key in ("name", "version", "language")},
        "declaration": declared,
        "suite": ptformat.__version__,
        "corpus": corpus.version,
        "partial": not not_run.isdisjoint(corpus.default_profiles),
        "partial_profiles": [name for name, members in by_profile.items() if members and name in not_run],
        "total": tally(list(cases.values())),
        "profiles": {name: tally(members) for name, members in by_profile.items() if members},
        "cases": cases,
    }


def tally(cases: list[Json]) -> Json:
    """Count the outcomes. An either case counts only when it fails, and one beyond the level never."""
    passable = (case for case in cases if not case.get("beyond_level"))
    counted = [case for case in passable if case["verdict"] != "either" or case["outcome"] in FAILURES]
    renamed = sum(case.get("renamed", False) for case in cases)
    outcomes = Counter(case["outcome"] for case in cases)
    return {
        "passed": sum(case["outcome"] == "pass" for case in counted),
        "counted": len(counted),
        "outcomes": {outcome: outcomes[outcome] for outcome in OUTCOMES if outcome != "invalid" or outcomes[outcome]},
        **({"renamed": renamed} if renamed else {}),
    }


def percent(counts: Json) -> str:
    """The share of passes, rounded down so that 100% means every case."""
    return f"{100 * counts['passed'] // counts['counted']}%" if counts["counted"] else "-"


def subject(score: Json) -> str:
    return str(score.get("subject", "loader"))


def loader_name(score: Json) -> str:
    impl = score["impl"]
    return str(impl["name"]) if impl["version"] == "unknown" else f"{impl['name']} {impl['version']}"


def fraction(counts: Json) -> str:
    return f"{counts['passed']}/{counts['counted']} ({percent(counts)})"


def claimed(score: Json) -> dict[str, Json]:
    """The tally of each profile that was run and that the loader claims."""
    return {name: counts for name, counts in score["profiles"].items() if name in score["declaration"]["profiles"]}


def table(score: Json) -> tuple[list[str], list[tuple[str, Json]]]:
    """The outcomes that are worth a column, and the tally of each row."""
    rows = [(name, one | {"outcomes": Counter[str](one["outcomes"])}) for name, one in claimed(score).items()]
    seen = {outcome for _, counts in rows for outcome, count in counts["outcomes"].items() if count}
    return [outcome for outcome in OUTCOMES if outcome in {*seen, "wrong", "pass"}], rows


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

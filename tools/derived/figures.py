"""What the README and the manual say about the corpus and the results, page by page."""

import re

from derived.passages import Passage, block_after, sentence
from derived.things import CannotDerive
from ptformat_conformance.judge.results import Result
from ptformat_conformance.model.corpus import EVERYDAY, Corpus, Json
from ptformat_conformance.reports import score_file, terminal
from recipes.releases import numbers

NUMBERS = (
    *("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"),
    *("eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen", "twenty"),
)


def readme(corpus: Corpus, rows: dict[str, Json]) -> list[Passage]:
    return [
        block_after("ends with the score:", _everyday_score(rows["ptloader"])),
        block_after("needs micromamba or conda.", _failure(corpus, rows["tinygrad"], "core/every-second")),
        *width(corpus),
        *loaders(rows),
    ]


def width(corpus: Corpus) -> list[Passage]:
    by_torch = _written_by_torch(corpus)
    return [
        sentence("The corpus has {} cases.", len(corpus.ids)),
        sentence(
            "{} releases of real torch wrote {} of them, {} with no change by a script.",
            _spelled(len({release for release, _ in by_torch})).capitalize(),
            len(by_torch),
            sum(untouched for _, untouched in by_torch),
        ),
        sentence("or by a release before {}:", _earliest_release(corpus)),
    ]


def loaders(rows: dict[str, Json]) -> list[Passage]:
    theirs = [row for row in rows.values() if not row["about"]["ours"]]
    languages = {row["impl"]["language"] for row in theirs} - {"unknown"}
    readers = [row for row in theirs if "core" in row["declaration"]["profiles"] and not _is_torch(row)]
    return [
        sentence("{} loaders in {} languages are scored", _spelled(len(theirs)).capitalize(), _spelled(len(languages))),
        sentence(
            "Of {} checkpoint loaders other than torch's own, {} return a wrong tensor or leave one out",
            _spelled(len(readers)),
            _spelled(sum(map(_fails_silently_on_everyday_files, readers))),
        ),
    ]


def _is_torch(row: Json) -> bool:
    return bool(row["impl"]["name"].partition("-")[0] == "torch")


def _fails_silently_on_everyday_files(row: Json) -> bool:
    cases = row["cases"].values()
    return any(case["profile"] in EVERYDAY and case["outcome"] in ("wrong", "dropped") for case in cases)


def corpus_page(corpus: Corpus) -> list[Passage]:
    return [sentence("earlier releases from {} on", _earliest_release(corpus))]


def measurements(corpus: Corpus, coverage: Json) -> list[Passage]:
    return [
        _torch_on_ecosystem(corpus),
        sentence(
            "Corpus {} takes **{} of {} branches ({}%)**",
            *(coverage[name] for name in ("corpus", "taken", "branches", "percent")),
        ),
    ]


def _torch_on_ecosystem(corpus: Corpus) -> Passage:
    records = [case.data.get("torch", {}).get("outcomes") for case in corpus.cases() if case.profile == "ecosystem"]
    tried = list(filter(None, records))
    return sentence(
        "reads {} of the {} cases that it has an entry point for, and `weights_only` reads {}.",
        sum("pass" in outcomes.values() for outcomes in tried),
        len(tried),
        sum(outcomes.get("weights_only") == "pass" for outcomes in tried),
    )


def _spelled(number: int) -> str:
    return NUMBERS[number] if number < len(NUMBERS) else str(number)


def _written_by_torch(corpus: Corpus) -> list[tuple[str, bool]]:
    """For each such case, the release, and whether nothing in it was synthesised."""
    origins = (case.data["provenance"] for case in corpus.cases())
    return [
        (writer[1], "synthesised" not in origin)
        for origin in origins
        if (writer := re.match(r"torch ([\d.]+)", origin.get("writer", "")))
    ]


def _earliest_release(corpus: Corpus) -> str:
    releases = (release for release, _ in _written_by_torch(corpus))
    return min(releases, key=numbers)


def _everyday_score(row: Json) -> str:
    """What a run with `--profile=core,ecosystem,published` ends with, below its table, on the row's own corpus."""
    cases = {name: case for name, case in row["cases"].items() if case["profile"] in EVERYDAY}
    profiles = {name: row["profiles"][name] for name in EVERYDAY if name in row["profiles"]}
    score = row | {"cases": cases, "profiles": profiles, "total": score_file.tally([*cases.values()]), "partial": True}
    score.pop("withheld", None)  # These profiles have no bad files.
    return terminal.summary(score, colour=False).rpartition("\n\n")[2]


def _failure(corpus: Corpus, row: Json, identifier: str) -> str:
    found = row["cases"].get(identifier, {})
    if identifier not in corpus.ids or found.get("outcome") != "wrong":
        raise CannotDerive(f"{score_file.loader_name(row)} is no longer wrong on {identifier}: show another failure")
    case = corpus.case(identifier)
    shown = terminal.failure(case, Result(found["outcome"], found["detail"]), corpus)
    return shown.replace(str(case.entry), f".../{case.entry.relative_to(corpus.root.parent).as_posix()}")

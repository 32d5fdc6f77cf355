"""What is published of a loader on damaged and hostile files: only its totals, until a person has reported them."""

import datetime
import tomllib
from pathlib import Path

from ptformat_conformance.model.corpus import VALID, Json
from ptformat_conformance.reports.headline import Headline
from ptformat_conformance.reports.score_file import BadScore, subject, tally

REPORTED = "reported.toml"
FIELDS = {"version": str, "corpus": int, "on": datetime.date}


def is_open(profile: str, verdict: str) -> bool:
    """Whether every loader's outcome on such a case is published.

    The valid files of `safety` are only twins. Alone, they would give any loader a score of 100% for safety.
    """
    return verdict in VALID and profile != "safety"


def reported(folder: Path) -> dict[str, tuple[str, int]]:
    """For each row that a person has marked, the loader's version and the corpus whose outcomes were reported."""
    path = folder / REPORTED
    try:
        marks = tomllib.loads(path.read_text("utf-8"))
    except ValueError as error:
        raise BadScore(f"{path} is not TOML: {error}") from None
    for name, mark in marks.items():
        if not isinstance(mark, dict) or {key: type(item) for key, item in mark.items()} != FIELDS:
            raise BadScore(f'{path}: {name} needs just these fields: version = "1.2.3", corpus = 3, on = 2027-01-31')
    return {name: (mark["version"], mark["corpus"]) for name, mark in marks.items()}


def must_withhold(name: str, row: Json, marks: dict[str, tuple[str, int]]) -> bool:
    """Another version or corpus may show faults that nobody has reported, so a mark does not carry over."""
    is_reported = marks.get(name) == (row["impl"]["version"], row["corpus"])
    return subject(row) == "loader" and not row["about"]["ours"] and not is_reported


def withheld(row: Json) -> Json:
    """The row with three totals in place of its bad files.

    Its tallies count only the cases that are left, or subtraction would give the outcomes in each profile. The totals
    do not say how a loader fails, since a count of the files whose code it ran is a finding in itself.
    """
    headline = Headline(row)
    totals = {"pass": headline.bad_files["pass"], "skipped": headline.bad_files["skipped"], "failed": headline.unsafe}
    cases = {name: case for name, case in row["cases"].items() if is_open(case["profile"], case["verdict"])}
    groups = {name: [case for case in cases.values() if case["profile"] == name] for name in row["profiles"]}
    # An allow list, so that a new field of score files is not published unawares.
    kept = ("format", "impl", "declaration", "suite", "corpus", "partial", "partial_profiles", "about")
    return {key: row[key] for key in kept if key in row} | {
        "total": tally(list(cases.values())),
        "profiles": {name: tally(members) for name, members in groups.items() if members},
        "withheld": totals,
        "cases": cases,
    }

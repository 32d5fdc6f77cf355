"""The published results: one score file for each loader and writer, and beside it the findings, in Markdown."""

import json
from pathlib import Path

from ptformat_conformance.model.corpus import Json, read_json
from ptformat_conformance.model.package_data import shipped_folder
from ptformat_conformance.reports import withholding

LONGEST_DETAIL = 160
STOPPED = ("crash", "timeout")


def results_folder(subject: str = "loader") -> Path:
    folder = shipped_folder("docs/results")
    return folder / "writers" if subject == "writer" else folder


def rows(subject: str = "loader", every_release: bool = False) -> dict[str, Json]:
    """One for each loader. With `every_release`, also those named `NAME@RELEASE`, which are torch's on a later one."""
    paths = sorted(results_folder(subject).glob("*.json"))
    return {path.stem: read_json(path) for path in paths if every_release or "@" not in path.stem}


def as_row(name: str, score: Json, marks: dict[str, tuple[str, int]]) -> Json:
    """What may be published of a score that has `about`, with no more of each detail than says what went wrong."""
    if withholding.must_withhold(name, score, marks):
        score = withholding.withheld(score)
    cases = {}
    for identifier, case in score["cases"].items():
        cases[identifier] = {key: item for key, item in case.items() if key != "detail"}
        if case["outcome"] not in ("skipped", *STOPPED) and case.get("detail"):
            cases[identifier]["detail"] = case["detail"].splitlines()[0][:LONGEST_DETAIL]
    head = {key: item for key, item in score.items() if key != "cases"}
    return head | {"cases": cases}


def row_text(row: Json) -> str:
    """One line for each profile and each case, so that a diff shows what changed."""

    def entry(key: str, item: object) -> str:
        if key in ("profiles", "cases") and isinstance(item, dict):
            return f'"{key}":{{\n' + ",\n".join(entry_line(*pair) for pair in item.items()) + "\n}"
        return entry_line(key, item)

    def entry_line(key: str, item: object) -> str:
        return f"{json.dumps(key)}:{json.dumps(item, separators=(',', ':'))}"

    return "{\n" + ",\n".join(entry(*pair) for pair in row.items()) + "\n}\n"


def differences(old: Json, new: Json) -> list[str]:
    """List how two rows differ. Details may hold stray memory, so they are not compared."""
    was, now = (
        {**row["impl"], **row["declaration"], **row["about"], "corpus": row["corpus"], "withheld": row.get("withheld")}
        for row in (old, new)
    )
    found = [
        f"{key}: {json.dumps(was.get(key))} is now {json.dumps(now.get(key))}"
        for key in was | now
        if was.get(key) != now.get(key)
    ]
    for identifier in sorted({*old["cases"], *new["cases"]}):
        before, after = (row["cases"].get(identifier, {}).get("outcome", "absent") for row in (old, new))
        # Whether a flood meets the cap on memory or the one on time first depends on the machine.
        if before != after and not (before in STOPPED and after in STOPPED):
            found.append(f"{identifier}: {before} is now {after}")
        before, after = (row["cases"].get(identifier, {}).get("warnings", []) for row in (old, new))
        if before != after:
            found.append(f"{identifier}: the warnings {before} are now {after}")
    return found

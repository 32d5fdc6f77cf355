"""What releases.md says of each release: from the data that is kept by release, and the recorded outcomes."""

from collections import Counter
from itertools import groupby, pairwise
from textwrap import fill

from ptformat_conformance.model.corpus import Json, frozen_corpus
from ptformat_inspector.spec_data import facts
from recipes import records, releases
from specification import history
from specification.markdown import code, table

MOST_NAMED = 12


def _by_runs(header: list[str], rows: dict[str, list[object]]) -> str:
    """Neighbouring releases that are alike share a row."""
    runs = [([*run], cells) for cells, run in groupby(rows, rows.__getitem__)]
    named = ([" to ".join(dict.fromkeys([run[0], run[-1]])), *cells] for run, cells in runs)
    return table(["Release", *header], named)


def releases_run() -> str:
    *names, last = (entry["release"] for entry in facts("releases")["releases"])
    return fill(f"Releases {', '.join(names)} and {last} were run.", 120)


def writes() -> str:
    def cells(entry: Json) -> list[object]:
        counted = entry["dtypes"], history.saved_layouts(entry), entry["reconstructors"]
        return [entry["container"], ", ".join(map(code, entry["records"])), *map(len, counted)]

    header = ["Container", "Records, in order", "Dtypes", "Layouts", "Reconstructors"]
    return _by_runs(header, {entry["release"]: cells(entry) for entry in facts("releases")["releases"]})


def reads() -> str:
    def cells(entry: Json) -> list[object]:
        loaded = (", ".join(entry["reads"].get(mode, ["no such call"])) or "none" for mode in history.CALLS)
        return ["yes" if entry["restricted_by_default"] else "no", *loaded]

    header = ["`weights_only` by default", *history.CALLS.values()]
    return _by_runs(header, {entry["release"]: cells(entry) for entry in facts("releases")["releases"]})


def changes() -> str:
    lists = {pair[1]["release"]: pair for pair in pairwise(facts("weights-only")["releases"])}
    parts = []
    for before, after in pairwise(facts("releases")["releases"]):
        found = [*history.changes(before, after)]
        if pair := lists.get(after["release"]):
            since = "" if pair[0]["release"] == before["release"] else f" This is since {pair[0]['release']}."
            found += [line + since for line in history.list_changes(*pair, most_named=MOST_NAMED)]
        bullets = history.bullets(found, "No change.")
        parts.append(f"**{after['release']}**, since {before['release']}:\n\n{bullets}")
    return "\n\n".join(reversed(parts))


def changed_outcomes() -> str:
    rows = []
    for earlier, later in reversed([*pairwise(releases.recorded())]):
        groups: dict[tuple[str, str, str], list[str]] = {}
        for case, change in records.differing(records.read(earlier), records.read(later)):
            if case not in frozen_corpus().withdrawn:
                groups.setdefault((change.mode, change.before, records.outcome(change.after)), []).append(case)
        for (mode, was, now), cases in sorted(groups.items(), key=lambda group: -len(group[1])):
            folder = Counter(case.partition("/")[0] for case in cases).most_common(1)[0][0]
            example = min((case for case in cases if case.startswith(f"{folder}/")), key=len)
            rows.append([later, mode, was, now, len(cases), code(example)])
    return table(["Release", "Mode", "Was", "Is", "Cases", "Such as"], rows)


PASSAGES = {
    "releases-run": releases_run,
    "release-writes": writes,
    "release-reads": reads,
    "release-changes": changes,
    "release-outcomes": changed_outcomes,
}

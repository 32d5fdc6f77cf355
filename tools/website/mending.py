"""What a loader should mend first. Each failed case is in one task, so that a count can link to exactly its cases."""

from typing import NamedTuple

from ptformat.errors import printable
from ptformat_conformance.judge.outcomes import RAN
from ptformat_conformance.judge.results import SILENT
from ptformat_conformance.model.corpus import EVERYDAY, VALID, Json
from ptformat_conformance.reports.causes import Cause, causes
from website.catalogue import Catalogue
from website.findings import Finding

HEADINGS = (
    "Silent failures on everyday files",
    "Runs code from a file",
    "Silent failures on rare files",
    "Errors on everyday files",
    "Errors on rare files",
    "On damaged or hostile files",
)
MOST_UNDER_A_HEADING = 5
"""Of the tasks that have no finding."""
NOT_INSTALLED = "not-installed"


class Task(NamedTuple):
    key: str
    """Its name in the filter of failed cases."""
    cases: list[str]
    """The most harmful first."""
    everyday: int
    outcome: str
    finding: Finding | None = None
    cause: Cause | None = None
    """A silent failure has none: its symptom, such as a wrong element, is the same for unrelated faults."""


def tasks(site: Catalogue, loader: str) -> list[Task]:
    """The most harmful first. A finding counts only the cases on which it was confirmed."""
    row = site.results[loader]
    left = {case.id: result for case, result in site.failures(loader)}
    found: list[Task] = []

    def take(key: str, names: list[str], finding: Finding | None = None, cause: Cause | None = None) -> None:
        if own := sorted((name for name in dict.fromkeys(names) if name in left), key=lambda name: harm(left[name])):
            results = [left.pop(name) for name in own]
            everyday = sum(one["profile"] in EVERYDAY and one["verdict"] in VALID for one in results)
            found.append(Task(key, own, everyday, results[0]["outcome"], finding, cause))

    for finding in site.published_findings(loader):
        take(finding.anchor, [example.case for example in finding.examples], finding)
    if row["about"].get("runs_code"):  # Such a loader imports what a file names, and has to.
        take(NOT_INSTALLED, [name for name, result in left.items() if "No module named" in result.get("detail", "")])
    for outcome in SILENT:
        for rank in range(len(HEADINGS)):
            take(f"{outcome}-{rank}", [n for n, one in left.items() if (one["outcome"], harm(one)) == (outcome, rank)])
    for number, cause in enumerate(causes(dict(left), site.corpus), 1):
        take(f"group-{number}", cause.cases, cause=cause)
    return sorted(found, key=lambda task: (harm(row["cases"][task.cases[0]]), not task.finding))


def harm(result: Json) -> int:
    """An index into HEADINGS."""
    if result.get("detail") == RAN:
        return 1
    if result["verdict"] not in VALID:
        return 5
    is_everyday = result["profile"] in EVERYDAY
    return (0 if is_everyday else 2) if result["outcome"] in SILENT else 3 if is_everyday else 4


def first_tasks(site: Catalogue, loader: str) -> dict[str, list[Task]]:
    """By heading."""
    groups: dict[str, list[Task]] = {}
    for task in (task for task in tasks(site, loader) if task.key != NOT_INSTALLED):
        group = groups.setdefault(HEADINGS[harm(site.results[loader]["cases"][task.cases[0]])], [])
        if sum(not other.finding for other in group) < MOST_UNDER_A_HEADING:
            group.append(task)
    return groups


def not_installed(site: Catalogue, loader: str) -> list[str]:
    """The cases that fail only because they name a module that is not installed beside the loader."""
    return [case for task in tasks(site, loader) if task.key == NOT_INSTALLED for case in task.cases]


def keys(every: list[Task]) -> dict[str, str]:
    return {case: task.key for task in every for case in task.cases}


def labels(every: list[Task]) -> dict[str, str]:
    """What the filter calls each task."""
    return {task.key: printable(_label(task))[:80] for task in every}


def _label(task: Task) -> str:
    if task.finding:
        return task.finding.title
    if task.cause:
        return task.cause.label
    if task.key == NOT_INSTALLED:
        return "A module is not installed"
    return f"{task.outcome}, with no finding" + ": everyday files" * bool(task.everyday)

"""A loader's page: what to mend first, its findings, and the cases that it failed or skipped."""

from typing import NamedTuple

from ptformat_conformance.judge.outcomes import requests
from ptformat_conformance.model.corpus import VALID, Case, Json
from ptformat_conformance.model.protocol import Declaration
from ptformat_conformance.reports.causes import HARMS, Cause, causes
from ptformat_conformance.reports.headline import Headline
from website import findings
from website.catalogue import Catalogue
from website.findings import Finding

MOST_TO_MEND = 8


class Task(NamedTuple):
    """The runner's causes that one finding explains, or one cause that none does."""

    finding: Finding | None
    causes: list[Cause]

    @property
    def cases(self) -> list[str]:
        return [case for cause in self.causes for case in cause.cases]

    @property
    def example(self) -> str:
        cited = [example.case for example in self.finding.examples] if self.finding else []
        return next((case for case in self.cases if case in cited), self.cases[0])

    @property
    def everyday(self) -> int:
        return sum(cause.everyday for cause in self.causes)


def loader_page(site: Catalogue, name: str) -> str:
    def generated(part: str) -> str:
        return f"```{{generated}} {part} {name}\n```"

    parts = [f"---\norphan: true\n---\n\n# {name}", generated("headline"), "## What to mend first", generated("mend")]
    if published := site.published_findings(name):
        parts += ["## Findings", site.findings[name].preamble]
        for finding in published:
            harm = findings.HARMS[finding.harm(site.results[name])]
            parts += [f"### {finding.title}", f"*{harm}. Status: {finding.status}.*", finding.body]
    parts += ["## Score", generated("loader"), "## Skipped cases", generated("skips")]
    return "\n\n".join([*parts, "## Failed cases", generated("failures")]) + "\n"


def headline(site: Catalogue, loader: str) -> list[tuple[str, str]]:
    return Headline(site.results[loader]).answers()


def to_mend(site: Catalogue, loader: str) -> dict[str, list[Task]]:
    """The first of the runner's causes, in its order and under its headings."""
    explained = {example.case: f for f in reversed(site.published_findings(loader)) for example in f.examples}
    tasks: dict[object, Task] = {}
    for number, cause in enumerate(causes(site.results[loader]["cases"], site.corpus)):
        finding = next((explained[case] for case in cause.cases if case in explained), None)
        tasks.setdefault(finding or number, Task(finding, [])).causes.append(cause)
    groups: dict[str, list[Task]] = {}
    for task in list(tasks.values())[:MOST_TO_MEND]:
        groups.setdefault(HARMS[task.causes[0].harm], []).append(task)
    return groups


def skips(site: Catalogue, loader: str) -> dict[str, list[Case]]:
    """The skipped cases of the profiles that it claims, by reason. A row keeps no reasons, so they are worked out."""
    row = site.results[loader]
    declaration = Declaration.parse(row["impl"] | row["declaration"], site.corpus)
    groups: dict[str, list[Case]] = {}
    for case in site.cases:
        if case.profile in declaration.profiles and row["cases"].get(case.id, {}).get("outcome") == "skipped":
            planned = requests(case, declaration, site.corpus.case)
            reason = planned if isinstance(planned, str) else _why_unjudged(case, row["cases"], declaration)
            groups.setdefault(reason, []).append(case)
    return dict(sorted(groups.items(), key=lambda group: -len(group[1])))


def _why_unjudged(case: Case, results: Json, declaration: Declaration) -> str:
    """The loader was given the file, and its answer earned neither a pass nor a failure."""
    if "twin" in case.data and results.get(case.data["twin"], {}).get("outcome") != "pass":
        return "the loader does not pass the valid twin of this file, so its answer proves nothing"
    if case.verdict == "either":
        return "a loader may refuse this file, and it gave no answer that could be judged"
    if case.verdict in VALID and declaration.reach != "everything":
        return "what the case is about lies beyond the loader's reach"
    return "the loader's answer could not be compared with the expectation"

"""A loader's page: what to mend first, its findings, and the cases that it failed or skipped."""

from ptformat_conformance.model.corpus import Case
from ptformat_conformance.reports.headline import Headline
from website import findings
from website.catalogue import Catalogue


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
    own = Headline(site.results[loader])
    return own.answers() + own.remarks()


def skips(site: Catalogue, loader: str) -> dict[str, list[Case]]:
    """The skipped cases of the profiles that it claims, by reason."""
    row = site.results[loader]
    groups: dict[str, list[Case]] = {}
    for case in site.cases:
        if case.profile in row["declaration"]["profiles"] and row["cases"].get(case.id, {}).get("outcome") == "skipped":
            groups.setdefault(site.why_skipped(loader, case), []).append(case)
    return dict(sorted(groups.items(), key=lambda group: -len(group[1])))

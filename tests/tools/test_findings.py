"""The findings about loaders: their status, their order, and whether the results still bear them out."""

import copy

import pytest

from ptformat_conformance.judge.results import SILENT
from specification.rules import PROJECT
from website import checks, loader_pages, tables
from website.catalogue import catalogue
from website.findings import read_findings
from website.staging import Stage

TABLE = "| Case | Outcome | Wanted | Got | Rule |\n|---|---|---|---|---|\n"


def finding(title, case, outcome, status="Status: not reported."):
    example = f"| `{case}` | {outcome} | one thing | another | `tensor.strides` |"
    return f"## {title}\n\n{status}\n\nIt is so.\n\n{TABLE}{example}\n\n"


@pytest.mark.parametrize("status", ["No status.", "Status: reported.", "Status: not reported. Safety: memory."])
def test_a_status_that_cannot_be_read_is_an_error(status):
    with pytest.raises(ValueError, match="'Strides' needs a status"):
        read_findings(finding("Strides", "core/column", "wrong", status))


def test_findings_are_ranked_by_harm():
    cases = {
        "zip/damaged": {"outcome": "accepted", "profile": "zip", "verdict": "reject"},
        "zip/rare": {"outcome": "wrong", "profile": "zip", "verdict": "load"},
        "core/everyday": {"outcome": "dropped", "profile": "core", "verdict": "load"},
    }
    findings = read_findings("".join(finding(case, case, result["outcome"]) for case, result in cases.items()))
    assert [own.title for own in findings.holding({"cases": cases})] == list(reversed(cases))


def test_the_results_bear_out_every_finding():
    site = catalogue()
    assert list(checks.stale_findings(site)) == []
    for name, findings in site.findings.items():
        version = site.results[name]["impl"]["version"]
        assert version in findings.preamble, f"confirm the findings in docs/results/{name}.md on version {version}"


@pytest.mark.parametrize(
    ("case", "said"),
    [
        ("core/column", "says that the outcome of core/column is wrong, but it is now pass"),
        ("zip/no-pickle", "cites zip/no-pickle, which the loader's row does not have (its outcomes on damaged"),
    ],
)
def test_a_finding_that_the_row_does_not_bear_out_is_named_and_not_shown(case, said):
    site = copy.copy(catalogue())
    site.findings = {"torch": read_findings(finding("Strides", case, "wrong"))}
    assert next(checks.stale_findings(site)).startswith(f"docs/results/torch.md: the finding 'Strides' {said}")
    assert "Strides" not in loader_pages.loader_page(site, "torch")


def test_an_unproven_file_does_not_count_as_safe():
    safety = tables.safety({"withheld": {"pass": 2, "skipped": 7, "failed": 1}, "declaration": {"profiles": ["zip"]}})
    assert (safety.percent, safety.proven, safety.total, safety.claims_safety) == ("20%", 2, 10, False)


def test_each_real_file_that_a_loader_misreads_is_in_a_finding():
    site = catalogue()
    for loader in site.findings:
        cases = site.results[loader]["cases"]
        misread = {c for c, result in cases.items() if c.startswith("ecosystem/") and result["outcome"] in SILENT}
        cited = {example.case for own in site.published_findings(loader) for example in own.examples}
        assert not misread - cited, f"no finding in docs/results/{loader}.md cites {sorted(misread - cited)}"


@pytest.mark.parametrize("target", ["results", "results/torch.md", "results/torch.json", "results/writers/a.json"])
def test_a_link_to_the_results_copies_no_source(target):
    stage = Stage(PROJECT)
    stage.add_page("docs/a.md", f"[x]({target})")
    assert stage.linked_sources == set()

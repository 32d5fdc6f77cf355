"""The findings about loaders: their status and order, and what is withheld until it is reported."""

import copy
import json
import re

import pytest

from ptformat_conformance.judge.outcomes import RAN
from ptformat_conformance.judge.results import SILENT
from ptformat_conformance.reports import published_rows
from specification.rules import PROJECT
from website import loader_pages
from website.catalogue import catalogue
from website.disclosure import leaks
from website.findings import read_findings, redacted, withheld_cases
from website.staging import Stage

ABOUT_MEMORY = re.compile(r"uninitiali[sz]ed|segmentation|stack overflow|outside it|in memory", re.IGNORECASE)
TABLE = "| Case | Outcome | Wanted | Got | Rule |\n|---|---|---|---|---|\n"


def finding(title, status, case="zip/deflate-cut", outcome="accepted", rule="zip.deflate"):
    example = f"| `{case}` | {outcome} | an error | none | `{rule}` |"
    return f"## {title}\n\n{status}\n\nThe `{title}` overruns.\n\n{TABLE}{example}\n\n"


SECRET = read_findings(finding("Buffer", "Status: not reported. Safety: memory."))


@pytest.mark.parametrize(
    ("status", "is_withheld"),
    [
        ("Status: not reported.", False),
        ("Status: not reported. Safety: memory.", True),
        ("Status: not reported. Safety: runs code.", True),
        ("Status: reported on 2027-01-31. Safety: memory.", False),
        ("Status: fixed in 1.2.3. Safety: memory.", False),
    ],
)
def test_only_a_safety_finding_that_nobody_has_reported_is_withheld(status, is_withheld):
    site = copy.copy(catalogue())
    site.findings = {"torch": read_findings(finding("Buffer", status))}
    assert ("Buffer" in loader_pages.loader_page(site, "torch")) != is_withheld


@pytest.mark.parametrize(
    "status",
    [
        "No status.",
        "Status: reported.",
        "Status: not reported. Safety: memroy.",
        "Status: not reported.\n\nSafety: memory.",
    ],
)
def test_a_status_that_cannot_be_read_is_an_error(status):
    with pytest.raises(ValueError, match="'Buffer' needs a status"):
        read_findings(finding("Buffer", status))


def test_findings_are_ranked_by_harm():
    text = finding("Damaged", "Status: not reported.", "zip/no-pickle")
    text += finding("Rare", "Status: not reported.", "tensors/negative", "wrong")
    text += finding("Everyday", "Status: not reported.", "core/dtype-bool", "dropped")
    ranked = read_findings(text).published(catalogue().results["candle"])
    assert [own.title for own in ranked] == ["Everyday", "Rare", "Damaged"]


def test_each_finding_that_tells_of_a_safety_fault_is_marked():
    rows = published_rows.rows(every_release=True)
    for loader, findings in catalogue().findings.items():
        for own in findings.every:
            ran = any(rows[loader]["cases"][example.case].get("detail") == RAN for example in own.examples)
            is_unsafe = ABOUT_MEMORY.search(own.title + own.body) or (ran and "This is documented" not in own.body)
            assert own.safety or not is_unsafe, (loader, own.title)


def test_a_loader_is_said_to_run_code_only_where_a_published_finding_says_so():
    site = catalogue()
    for loader, row in site.results.items():
        ran = {case for case, result in row["cases"].items() if result.get("detail") == RAN}
        cited = {example.case for own in site.published_findings(loader) for example in own.examples}
        assert not ran or ran & cited, loader


def test_each_real_file_that_a_loader_misreads_is_in_a_finding():
    site = catalogue()
    for loader, row in site.results.items():
        misread = {
            c for c, result in row["cases"].items() if c.startswith("ecosystem/") and result["outcome"] in SILENT
        }
        assert misread <= {example.case for own in site.published_findings(loader) for example in own.examples}, loader


def test_withheld_details_go_and_outcomes_stay():
    crash, refusal = {"outcome": "crash", "detail": "SIGSEGV"}, {"outcome": "refused", "detail": "too deep"}
    cases = {"safety/deep-key": crash, "safety/doubling-key": crash, "safety/deep-marks": refusal, "core/column": crash}
    findings = read_findings(
        finding("Stack", "Status: not reported. Safety: memory.", "safety/deep-key", "crash", "limits.refuse")
    )
    row = {"cases": cases, "total": "as it was"}
    shown = redacted(row, withheld_cases(row, findings, catalogue().corpus))
    bare = {"outcome": "crash"}
    assert shown == row | {"cases": cases | {"safety/deep-key": bare, "safety/doubling-key": bare}}


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("loaders/a.html", "<h3>Buffer</h3>"),
        ("docs/a.html", "<p>The <code>Buffer</code>\noverruns.</p>"),
        ("search-entries.js", json.dumps([["loader", "Buffer"]])),
        ("files/a.json", '{"detail": "a segmentation fault"}'),
        ("source/a.py.html", "<span># torch gives whatever was in\nmemory</span>"),
    ],
)
def test_the_build_notices_a_withheld_finding(tmp_path, path, text):
    (tmp_path / path).parent.mkdir(exist_ok=True)
    (tmp_path / path).write_text(text)
    assert next(leaks(tmp_path, [SECRET])).startswith(f"{path} tells of a withheld finding")
    (tmp_path / path).write_text("<p>Nothing of the kind.</p>")
    assert list(leaks(tmp_path, [SECRET])) == []


@pytest.mark.parametrize("target", ["results", "results/torch.md", "results/torch.json", "results/writers/a.json"])
def test_a_link_to_the_results_copies_no_source(target):
    stage = Stage(PROJECT)
    stage.add_page("docs/a.md", f"[x]({target})")
    assert stage.linked_sources == set()


def test_the_readme_tells_of_no_withheld_finding(tmp_path):
    (tmp_path / "spec").mkdir()  # Where the check is strictest.
    (tmp_path / "spec" / "README.md").write_bytes(readme := (PROJECT / "README.md").read_bytes())
    assert list(leaks(tmp_path, catalogue().findings.values())) == []
    assert b"docs/results/" not in readme

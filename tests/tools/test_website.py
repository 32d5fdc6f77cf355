"""The parts of the site's build. `make site` runs them together, and site_in_chromium.py uses the result."""

import copy
import re

import pytest

from ptformat_conformance.model.corpus import Case
from ptformat_conformance.reports.score_file import tally
from website import plain_pages, tables
from website.build import run_sphinx
from website.catalogue import catalogue
from website.exhibits import Exhibit
from website.links import broken_links
from website.navigation import toctrees
from website.rendering import render
from website.rule_index import PROJECT
from website.staging import Stage

HOSTILE = "<script>alert(1)</script>\x1b"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@pytest.mark.parametrize(
    ("page", "written", "staged"),
    [
        ("docs/a.md", "[x](../spec/zip.md#names)", "[x](../spec/zip.md#names)"),
        ("docs/a.md", "[x](../spec/zip.md#rule-zip.crc)", "[x](../spec/zip.html#rule-zip.crc){.external}"),
        ("docs/a.md", "[x](../code.py)", "[x](../source/code.py.html){.external}"),
        ("docs/a.md", "[x](results/candle.md) [y](../README.md)", "[x](../loaders/candle.md) [y](../index.md)"),
        ("docs/a.md", "`f[x](../code.py)` [x](https://example.org)", "`f[x](../code.py)` [x](https://example.org)"),
        ("docs/a.md", "```go\nf[x](../code.py)\n```\n", "```go\nf[x](../code.py)\n```\n"),
        ("docs/index.md", "[x](a.md) [y](../spec/zip.md)", "[x](docs/a.md) [y](spec/zip.md)"),
    ],
)
def test_links_of_the_repository_work_on_the_site(tmp_path, page, written, staged):
    write(tmp_path, {page: written, "code.py": ""})
    stage = Stage(tmp_path)
    stage.add_written_pages()
    assert list(stage.pages.values()) == [staged]


def test_an_included_file_is_staged_with_its_page(tmp_path):
    write(tmp_path, {"docs/a.md": "```{literalinclude} ../examples/a.go\n```\n", "examples/a.go": "package main"})
    stage = Stage(tmp_path)
    stage.add_written_pages()
    stage.write(tmp_path / "staged")
    assert (tmp_path / "staged/examples/a.go").read_text() == "package main"


@pytest.mark.parametrize(("page", "caption"), [("docs/novel", "Tools"), ("spec/novel", "More containers")])
def test_a_new_page_is_in_the_navigation(page, caption):
    assert f":caption: {caption}\n\n{page}\n" in toctrees(["index.md", f"{page}.md"])


def test_a_withdrawn_case_keeps_its_address(tmp_path, monkeypatch):
    site = copy.copy(catalogue())
    site.corpus, site.cases, site.rules = copy.copy(site.corpus), [], {}
    site.corpus.withdrawn = {"core/gone": f"`torch.load` reads {HOSTILE} otherwise."}
    monkeypatch.setattr(plain_pages, "catalogue", lambda: site)
    pages = {"index.md": "# Home\n" + toctrees(["docs/cases.md"]), "docs/cases.md": "# Cases"}
    assert run_sphinx(Stage(PROJECT, pages, {"LICENSE"}), tmp_path)
    html = (tmp_path / "cases/core/gone.html").read_text(encoding="utf-8")
    assert "<title>core/gone - ptformat</title>" in html
    assert "<code>torch.load</code> reads &lt;script&gt;" in html
    # The view of the licence lies at another depth, so it needs another sidebar.
    assert list(broken_links(tmp_path)) == []


@pytest.mark.parametrize(
    ("tag", "problem"),
    [
        ('<a href="../b.html?x=1&amp;y=2#here">', None),
        ('<a href="https://example.org">', None),
        ('<a class="x" href="b.html">', "b.html leads to no file"),
        ('<a href="../b.html#there">', "../b.html#there leads to no such anchor"),
        ('<a href="#here">', "#here leads to no such anchor"),
        ('<a href="/b.html">', "/b.html leads to no file"),
        ('<script src="https://example.org/x.js">', "https://example.org/x.js leaves the site"),
    ],
)
def test_the_link_check(tmp_path, tag, problem):
    write(tmp_path, {"docs/a.html": tag, "b.html": '<p id="here">'})
    assert list(broken_links(tmp_path)) == ([f"docs/a.html: {problem}"] if problem else [])


def site_with(result):
    site = copy.copy(catalogue())
    vars(site).pop("broken_rules", None)  # Cached for the real rows, if the site has been built.
    score = site.results["reference"]
    cases = {"core/transposed": {"profile": "core", "verdict": "load"} | result}
    site.results = {
        "odd": score
        | {"impl": dict.fromkeys(score["impl"], HOSTILE), "about": {"home": "javascript:alert(1)", "call": HOSTILE}}
        | {"cases": cases, "profiles": {"core": tally(list(cases.values()))}}
    }
    return site


@pytest.mark.parametrize("part", ["loader", "failures", "by-profile"])
def test_text_from_a_loader_stays_text(part):
    site = site_with({"outcome": "wrong", "detail": HOSTILE})
    html = render(f"generated/{part}", "docs/page", site=site, tables=tables, subject="odd")
    assert "&lt;script&gt;" in html
    assert not re.search("<script|javascript:|\x1b", html)


def test_text_from_a_file_stays_text(tmp_path):
    (tmp_path / "file.pkl").write_bytes(f"c{HOSTILE}\nname\n.".encode())
    data = copy.deepcopy(catalogue().corpus.case("core/transposed").data) | {"input": {"path": "file.pkl"}}
    data["expect"]["tensors"][0]["name"] = data["expect"]["value"] = HOSTILE
    exhibit, site = Exhibit(Case(data, tmp_path)), site_with({"outcome": "refused", "detail": HOSTILE})
    html = render("case", "cases/a/b.html", site=site, tables=tables, exhibit=exhibit, faulty=[])
    assert html.count("&lt;script&gt;") == 4
    assert not re.search("<script|\x1b", html)


@pytest.mark.parametrize(
    ("outcome", "shown"),
    [("wrong", "✗ 1 wrong"), ("dropped", "▼ 1 dropped"), ("refused", "⊘ 1 refused"), ("timeout", "† 1 crashed")],
)
def test_the_matrix_tells_failures_apart_without_colour(outcome, shown):
    site = site_with({"outcome": outcome})
    assert shown in render("generated/by-profile", "docs/matrix", site=site, tables=tables)
    assert site.breakers("tensor.strides") == {"odd": outcome}
    assert site.breakers("zip.crc") == {}


def test_every_expectation_can_be_shown():
    assert all(
        Exhibit.elements(row) or 0 in row["shape"] for c in catalogue().cases for row in c.expect.get("tensors", [])
    )


def test_every_rule_links_to_code():
    site = catalogue()
    assert [rule for rule in site.rules if not site.code(rule)] == []

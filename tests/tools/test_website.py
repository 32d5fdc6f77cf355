"""The parts of the site's build. `make site` runs them together, and site_in_chromium.py uses the result."""

import copy
import re

import pytest
from markupsafe import Markup

from ptformat_conformance.model.corpus import EVERYDAY, Case
from ptformat_conformance.reports import published_rows
from ptformat_conformance.reports.report import Report
from ptformat_conformance.reports.score_file import tally
from specification.exhibits import Exhibit
from specification.rules import PROJECT
from website import choosing, loader_pages, mending, plain_pages, search, tables
from website.build import run_sphinx
from website.catalogue import catalogue
from website.directives import HELPERS
from website.downloads import SDIST
from website.links import broken_links
from website.navigation import toctrees
from website.rendering import numerals, render
from website.staging import Stage

HOSTILE = "<script>alert(1)</script>\x1b"
PARTS = ("mend", "failures")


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
        ("docs/index.md", "```{x}\n```\n[x](a.md)\n```c\n```\n", "```{x}\n```\n[x](docs/a.md)\n```c\n```\n"),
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


@pytest.mark.parametrize(("page", "caption"), [("docs/novel", "Project"), ("spec/novel", "More containers")])
def test_a_new_page_is_in_the_navigation(page, caption):
    assert f":caption: {caption}\n\n{page}\n" in toctrees(["index.md", f"{page}.md"])


@pytest.mark.slow
def test_a_withdrawn_case_keeps_its_address(tmp_path, monkeypatch):
    site = copy.copy(catalogue())
    site.corpus, site.cases, site.rules = copy.copy(site.corpus), [], {}
    site.corpus.withdrawn = {"core/gone": f"`torch.load` reads {HOSTILE} otherwise."}
    for module in (plain_pages, search):
        monkeypatch.setattr(module, "catalogue", lambda: site)
    pages = {"index.md": "# Home\n" + toctrees(["docs/cases.md"]), "docs/cases.md": "# Cases"}
    assert run_sphinx(Stage(PROJECT, pages, {"LICENSE"}), tmp_path)
    html = (tmp_path / "cases/core/gone.html").read_text(encoding="utf-8")
    assert "<title>core/gone - ptformat</title>" in html
    assert "<code>torch.load</code> reads &lt;script&gt;" in html
    # The view of the licence lies at another depth, so it needs another sidebar.
    assert [problem for problem in broken_links(tmp_path) if problem.startswith(("cases/", "source/"))] == []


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
    site._declarations = {}
    score = site.results["reference"]
    cases = {"core/transposed": {"profile": "core", "verdict": "load"} | result}
    site.results = {
        "odd": score
        | {"impl": dict.fromkeys(score["impl"], HOSTILE), "about": {"home": "javascript:alert(1)", "call": HOSTILE}}
        | {"cases": cases, "profiles": {"core": tally(list(cases.values()))}}
    }
    return site


@pytest.mark.parametrize("part", ["headline", "loader", "mend", "failures", "by-profile", "summary", "by-framework"])
def test_text_from_a_loader_stays_text(part):
    site = site_with({"outcome": "refused", "detail": HOSTILE})
    html = render(f"generated/{part}", "docs/page", site=site, subject="odd", **HELPERS)
    assert "&lt;script&gt;" in html
    assert not re.search("<script|javascript:|\x1b", html)


@pytest.mark.parametrize("part", ["scored-on", "headline", "writers", "writer"])
def test_a_result_says_which_corpus_it_was_made_on(part):
    site = copy.copy(catalogue())
    site.corpus = copy.copy(site.corpus)
    site.corpus.version = 99
    html = render(f"generated/{part}", "docs/page", site=site, subject="reference", **HELPERS)
    assert re.search(r"Scored on corpus \d( or \d)*\. The current corpus is 99,", html)


def test_a_loader_gets_no_tick_for_files_that_it_was_not_scored_on():
    html = render("generated/by-framework", "docs/page", site=site_with({"outcome": "pass"}), **HELPERS)
    assert ">\N{EN DASH}<" in html and "0/" not in html and "✓" not in html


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
    assert shown in Markup(render("generated/by-profile", "docs/matrix", site=site, tables=tables)).striptags()
    assert site.breakers("tensor.strides") == {"odd": outcome}
    assert site.breakers("zip.crc") == {}


def test_every_expectation_can_be_shown():
    assert all(
        Exhibit.elements(row) or 0 in row["shape"] for c in catalogue().cases for row in c.expect.get("tensors", [])
    )


def test_every_rule_links_to_code():
    site = catalogue()
    assert [rule for rule in site.rules if not site.code(rule)] == []


def test_a_rule_blames_a_loader_only_as_the_runner_does():
    site, report = catalogue(), Report(published_rows.rows()["pytorch-reader"], catalogue().corpus)
    blamed = {case: cause.rule for cause in report.causes for case in cause.cases}
    assert site.broken_rules["pytorch-reader"] == blamed
    assert "pytorch-reader" in site.breakers("tensor.flags").keys() - site.breakers("tensor.offset").keys()


def test_what_to_mend_first_is_what_is_silent_on_everyday_files():
    (heading, tasks), *_ = mending.first_tasks(catalogue(), "tinygrad").items()
    assert heading == "Silent failures on everyday files"
    assert tasks[0].finding.title == "The strides of a slice are ignored"
    assert set(tasks[0].cases) == {example.case for example in tasks[0].finding.examples}


@pytest.mark.parametrize("loader", ["torch", "candle"])
def test_each_count_of_what_to_mend_links_to_exactly_its_cases(loader):
    mend, failures = (render(f"generated/{part}", "a", site=catalogue(), subject=loader, **HELPERS) for part in PARTS)
    rows = re.findall(r'data-cause="(.*?)" data-files="(.*?)"', failures)
    links = re.findall(r'href="\?cause=([\w-]+)(?:&amp;files=(\w+))?#failed-cases">(\d+)', mend)
    assert len(links) > 5 and len(rows) == len(catalogue().failures(loader))
    for cause, files, count in links:
        assert sum(own == cause and files in kinds for own, kinds in rows) == int(count)


def test_no_error_is_mended_before_a_silent_failure_and_a_missing_module_is_no_fault():
    results = catalogue().results["torch"]["cases"]
    tasks = [task for group in mending.first_tasks(catalogue(), "torch").values() for task in group]
    is_error = [task.outcome not in ("wrong", "dropped") for task in tasks]
    assert is_error == sorted(is_error) and set(is_error) == {False, True}
    assert results[tasks[0].cases[0]]["profile"] not in EVERYDAY
    assert not any("No module named" in results[case].get("detail", "") for task in tasks for case in task.cases)
    assert "ecosystem/ultralytics-best" in mending.not_installed(catalogue(), "torch")


def readings(slug):
    (cases,) = (cases for own, cases in choosing.frameworks(catalogue()).items() if own.slug == slug)
    return {own.loader: own for own in choosing.readings(catalogue(), cases)}


def test_a_framework_counts_every_file_and_says_why_one_is_not_read():
    own = readings("stable-baselines3")["torch"]
    assert (own.cell.passed, own.cell.counted) == (2, 3)
    assert [(case.id, why[:19]) for case, _, why in own.unread] == [("ecosystem/sb3-zip", "a loader may refuse")]
    for framework, cases in choosing.frameworks(catalogue()).items():
        for own in choosing.readings(catalogue(), cases):
            assert own.cell.passed + len(own.unread) == own.cell.counted == len(cases), framework


def test_torchs_loader_for_a_format_is_on_the_pages_of_that_format():
    special = {
        slug: {name: own.cell.passed for name, own in readings(slug).items() if name in choosing.TORCHS_OWN}
        for slug in ("deployed", "distributed", "lightning")
    }
    assert special == {
        "deployed": {"torch-jit": 3, "torch-export": 1},
        "distributed": {"torch-distributed": 1},
        "lightning": {},
    }


def test_a_writers_failure_shows_the_rule_that_its_file_broke():
    html = render("writer-cases", "writer-cases", site=catalogue())
    row = Markup(re.search(r'<tr id="values/beside-empty-bytes".*?</tr>', html, re.S)[0]).striptags()
    assert "torch-save ! invalid, breaks writer.globals" in row


def test_a_feature_finds_every_file_that_has_it():
    site = catalogue()
    having = {feature: {case.id for case in cases} for feature, cases in site.by_feature(site.cases).items()}
    assert {name for name in site.corpus.ids if "big-endian" in name} <= having["big-endian"]
    for dtype in ("bfloat16", "float16", "int8"):
        expected = (case for case in site.open_cases if dtype in [row["dtype"] for row in case.expect["tensors"]])
        assert {case.id for case in expected if case.profile in EVERYDAY} <= having[dtype]
    assert {"ecosystem/transformers-bert", "ecosystem/transformers-t5"} <= having["tied"]
    assert "ecosystem/transformers-vit" not in having["tied"]
    words = choosing.search_words(site)
    assert {name for name in words if "yolo" in words[name].lower()} == {n for n in words if "/ultralytics-" in n}


def test_every_skipped_case_is_named_with_its_reason():
    row, skips = catalogue().results["candle"], loader_pages.skips(catalogue(), "candle")
    reasons = {case.id: reason for reason, cases in skips.items() for case in cases}
    claimed = {name: own for name, own in row["cases"].items() if own["profile"] in row["declaration"]["profiles"]}
    assert reasons.keys() == {name for name, own in claimed.items() if own["outcome"] == "skipped"}
    assert reasons["ecosystem/ultralytics-best"] == "no tensor is within the loader's reach"
    assert reasons["zip/bzip2"].startswith("a loader may refuse")


def test_each_framework_has_its_own_files():
    groups = {own.slug: {case.id for case in cases} for own, cases in choosing.frameworks(catalogue()).items()}
    assert list(groups) == ["published", *(framework.slug for framework in choosing.FRAMEWORKS)]
    assert groups["published"] == {name for name in catalogue().corpus.ids if name.startswith("published/")}
    assert groups["lightning"] == {name for name in catalogue().corpus.ids if name.startswith("ecosystem/lightning-")}
    assert "ecosystem/transformers-bert" in groups["hugging-face"]
    assert "ecosystem/transformers-sharded" in groups["hugging-face-shards"]


@pytest.mark.parametrize("name", ["core/one-tensor", "legacy/one-tensor"])
def test_every_byte_of_a_small_case_is_shown(name):
    case = catalogue().corpus.case(name)
    (layout,) = (section for section in Exhibit(case).sections if section.kind == "layout")
    assert bytes.fromhex(" ".join(line.hex for line in layout.lines)) == case.path.read_bytes()


@pytest.mark.parametrize("name", ["core/one-tensor", "legacy/one-tensor", "zip/big-endian-float32", "core/dtype-int16"])
def test_the_bytes_of_a_small_storage_come_with_its_values(name):
    case = catalogue().corpus.case(name)
    row = case.expect["tensors"][0]
    shown = [line.value for section in Exhibit(case).sections for line in section.lines]
    assert f"{row['dtype']}: {Exhibit.elements(row)}" in shown


@pytest.mark.parametrize(
    ("words", "shown"),
    [("is 2**63 less 1.", "is 2⁶³ - 1."), ("-2**31 plus 2", "-2³¹ + 2"), ("2**63 as its key", "2⁶³ as its key")],
)
def test_powers_are_typeset(words, shown):
    assert numerals(words).replace("\xa0", " ") == shown.replace("-", "\N{MINUS SIGN}")


@pytest.mark.parametrize("repository", [None, "https://example.org/mine"])
def test_the_front_page_gives_an_address_only_if_it_is_told_one(repository):
    html = render("generated/source-address", "index", repository=repository)
    assert re.findall(r"git clone ([^<]*)", html) == [repository] * bool(repository)
    assert f'href="{SDIST}"' in html

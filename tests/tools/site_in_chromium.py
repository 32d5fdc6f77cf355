"""The built site in headless Chromium, opened from disk. `make test` leaves this file out: run `make browser-test`."""

import os
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from ptformat_conformance.model.corpus import frozen_corpus
from ptformat_conformance.reports import published_rows
from website.rule_index import PROJECT

SITE = PROJECT / "build" / "site"
KINDS_OF_PAGE = [
    "index.html",
    "docs/write-a-loader.html",
    "docs/matrix.html",
    "docs/cases.html",
    "spec/zip.html",
    "spec/pickle-machine.html",
    "spec/rules.html",
    "spec/releases.html",
    "loaders/tinygrad.html",
    "cases/core/transposed.html",
    "source/reference/ptformat/tensors/kinds.py.html",
]


@pytest.fixture(scope="module")
def browser():
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert chromium, "install Chromium, or set CHROMIUM to its path"
    assert (SITE / "index.html").exists(), "run `make site` first"
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """A page that fails its test if a script fails, or anything is fetched that is not a file of the site."""
    page, faults = browser.new_page(offline=True), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda request: request.url.startswith(SITE.as_uri()) or faults.append(request.url))
    yield page
    page.close()
    assert faults == []


def visit(page, path):
    page.goto(f"{SITE.as_uri()}/{path}")


def search(page, words):
    visit(page, "index.html")
    page.get_by_placeholder("Search").fill(words)
    page.keyboard.press("Enter")
    return page.locator("#search-results li a")


def test_search_finds_a_word(page):
    search(page, "raw-unicode-escape").filter(has_text="The pickle machine").first.click()
    expect(page.locator("h1")).to_contain_text("The pickle machine")


def test_search_finds_a_rule_by_its_id(page):
    search(page, "zip.deflate").first.click()
    expect(page.locator(".rule:target")).to_contain_text("MUST inflate")


def test_from_a_failure_to_its_case_its_download_and_its_rule(page):
    visit(page, "index.html")
    page.get_by_role("link", name="The results matrix").click()
    form, rows = page.locator("form[data-table=profile-table]"), page.locator("#profile-table tbody tr:visible")
    form.get_by_label("Profile").select_option("core")
    form.get_by_label("With").select_option("wrong")
    wrong = {name: row["profiles"]["core"]["outcomes"]["wrong"] for name, row in published_rows.rows().items()}
    assert set(rows.locator("th a").all_inner_texts()) == {name for name, count in wrong.items() if count}
    expect(rows.first.locator("td:visible")).to_have_count(1)

    loader = rows.first.locator("th a").inner_text()
    rows.first.locator("td:visible a").click()
    expect(page.locator("h1")).to_contain_text(loader)
    page.get_by_label("Outcome").select_option("wrong")
    failures = page.locator("#failure-table tbody tr:visible")
    expect(failures).to_have_count(wrong[loader])

    case = frozen_corpus().case(failures.first.locator("a").first.inner_text())
    failures.first.locator("a").first.click()
    expect(page.locator("h1")).to_have_text(case.id)
    expect(page.locator(".results tr", has=page.get_by_role("link", name=loader, exact=True))).to_contain_text("wrong")
    with page.expect_download() as download:
        page.get_by_role("link", name=f"Download {case.path.name}").click()
    assert download.value.path().read_bytes() == case.path.read_bytes()

    page.locator(".case-rules a").first.click()
    rule = page.locator(".rule:target")
    expect(rule.locator(".rule-id")).to_have_text(case.data["rules"][0])
    rule.locator("summary").click()
    expect(rule.get_by_role("link", name=loader, exact=True)).to_be_visible()
    rule.get_by_role("link", name=re.compile(r"\.py")).first.click()
    expect(page.locator("h1")).to_contain_text("reference/ptformat/")


def test_the_matrix_of_features_filters(page):
    visit(page, "docs/matrix.html?column-loader=reference&failure=wrong")
    expect(page.locator("#feature-table tbody tr:visible")).to_have_count(0)
    page.locator("form[data-table=feature-table]").get_by_label("Loader").select_option("tinygrad")
    expect(page.locator("#feature-table tbody tr:visible", has_text="strides").first).to_contain_text("✗")


def test_the_corpus_browser_keeps_its_filters_in_the_address(page):
    cases, rows = frozen_corpus().cases(), page.locator("#case-table tbody tr:visible")
    visit(page, "docs/cases.html?profile=legacy")
    page.get_by_label("Verdict").select_option("reject")
    page.reload()
    expect(rows).to_have_count(sum((case.profile, case.verdict) == ("legacy", "reject") for case in cases))
    page.get_by_role("button", name="Clear").click()
    expect(rows).to_have_count(len(cases))
    page.get_by_label("Contains").fill("core/transposed-square")
    expect(rows).to_have_count(1)


def test_a_case_page_follows_the_theme(page):
    visit(page, "cases/core/transposed.html")
    backgrounds = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2


@pytest.mark.parametrize("path", KINDS_OF_PAGE)
def test_a_page_fits_a_narrow_screen(page, path):
    page.set_viewport_size({"width": 360, "height": 700})
    visit(page, path)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.evaluate("document.querySelector('article').scrollWidth") <= 360

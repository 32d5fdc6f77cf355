"""The built site in headless Chromium, opened from disk. `make test` leaves this file out: run `make browser-test`."""

import json
import os
import re
import shutil
import tarfile

import pytest
from playwright.sync_api import expect, sync_playwright

from ptformat_conformance.generator.writer_cases import writer_corpus
from ptformat_conformance.model.corpus import frozen_corpus
from ptformat_conformance.reports import published_rows
from specification.rules import PROJECT, read_chapters
from tests import withheld

SITE = PROJECT / "build" / "site"
ROWS = published_rows.rows(every_release=True)
OVERFLOWING_TABLES = """[...document.querySelectorAll('.table-wrapper')]
    .filter(box => box.scrollWidth > box.clientWidth + 1)
    .map(box => box.firstElementChild.id || box.innerText.slice(0, 40))"""
KINDS_OF_PAGE = [
    "search.html?q=offset",
    "frameworks/lightning.html",
    "spec/edge-cases.html",
    "writers/libtorch.html",
    "writer-cases.html",
    "index.html",
    "docs/write-a-loader.html",
    "docs/matrix.html",
    "docs/cases.html",
    "spec/state-dict.html",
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


@pytest.mark.parametrize(
    ("words", "address", "said"),
    [
        ("storage offset", "spec/tensors.html#rule-tensor.offset", "counts elements and not bytes"),
        ("BINPERSID", "spec/pickle-machine.html#opcode-binpersid", "persistent(id)"),
        ("bfloat16", "spec/dtypes.html#dtype-bfloat16", "BFloat16Storage"),
        ("zip64", "spec/zip.html#rule-zip.zip64", "zip64 extra fields"),
        ("byte order", "spec/checkpoint.html#rule-checkpoint.byteorder", "little-endian if there is none"),
        ("LONG1", "spec/pickle-machine.html#opcode-long1", "two's complement"),
        ("persistent id", "spec/storages.html#rule-storage.id", "a non-negative count"),
        ("core/every-second", "cases/core/every-second.html", "Every second element of a vector"),
        ("0x8a", "spec/pickle-machine.html#opcode-long1", "two's complement"),
        ("bf16", "spec/dtypes.html#dtype-bfloat16", "BFloat16Storage"),
        ("zip.deflate", "spec/zip.html#rule-zip.deflate", "MUST inflate"),
    ],
)
def test_search_leads_to_the_very_place(page, words, address, said):
    results = search(page, words)
    expect(results.first).to_be_visible()
    assert address in results.evaluate_all("links => links.slice(0, 3).map(link => link.getAttribute('href'))")
    result = page.locator("#search-results li", has=page.locator(f"a[href='{address}']")).first
    expect(result.locator("p")).to_contain_text(said)
    result.locator("a").click()
    place = page.locator(":target" if "#" in address else ".lead")
    expect(place).to_contain_text(said)
    expect(place).to_be_in_viewport()


def test_search_can_be_narrowed_and_says_when_nothing_matches(page):
    results = search(page, "bfloat16")
    page.locator("#search-form select").select_option("cases")
    expect(results.first).to_have_attribute("href", re.compile("^cases/"))
    page.get_by_label("Words, an id").fill("<qqqqqq zzzzzz=jjjjjj>")
    expect(page.locator("#search-count")).to_contain_text("Nothing matches “<qqqqqq zzzzzz=jjjjjj>”")


@pytest.mark.parametrize(
    ("case", "mode", "row"),
    [
        ("core/beside-numpy-scalar", "default", "Unsupported global"),
        ("zip/cut-in-directory", "default", "failed finding central directory"),
        ("zip/empty-file", "plain", "Ran out of input"),
    ],
)
def test_a_whole_pasted_error_finds_its_row(page, case, mode, row):
    outcomes = json.loads((PROJECT / "corpus" / "torch-releases" / "2.14.1.json").read_bytes())["cases"]
    frames = '  File "/home/me/zip/storage.py", line 7, in load\n    raise pickle.UnpicklingError(message)\n' * 100
    advice = "Check the documentation of torch.load to learn more about types accepted by default with weights_only"
    error = outcomes[case][mode].removeprefix("refused: ")
    results = search(page, f"Traceback (most recent call last):\n{frames}{error}\n\n{advice}")
    expect(results.first).to_contain_text(row)
    assert "?" not in page.url, "the error would be sent to the host"
    results.first.click()
    expect(page.locator("tr:target")).to_contain_text(row)
    expect(page.locator("tr:target")).to_be_in_viewport()


def test_search_says_which_words_it_changed_or_lacks(page):
    results = search(page, "safetensers qqqqqq <img src=x>")
    expect(page.locator("#search-count")).to_contain_text("Searched for “safetensors” instead of “safetensers”")
    expect(page.locator("#search-count")).to_contain_text("No page has “qqqqqq")
    assert results.count() and not page.locator("article img").count()


@pytest.mark.parametrize("clicks", [["Lightning"], ["The results", "Lightning"]])
def test_two_clicks_tell_which_rust_loader_reads_a_lightning_checkpoint(page, clicks):
    visit(page, "index.html")
    for name in clicks:
        page.locator("article").get_by_role("link", name=name, exact=True).click()
    files = [name for name in frozen_corpus().ids if name.startswith("ecosystem/lightning-")]
    rust = {name: row["cases"] for name, row in ROWS.items() if row["impl"]["language"] == "Rust"}
    readers = {name for name, cases in rust.items() if all(cases[file]["outcome"] == "pass" for file in files)}
    shown = page.locator("#reader-table tr", has_text="Rust").filter(has_text=f"all {len(files)}")
    expect(shown.first).to_be_in_viewport()
    assert set(shown.locator("td:first-child").all_inner_texts()) == readers


def test_every_path_from_the_front_page_reaches_an_install_step(page):
    visit(page, "index.html")
    paths = page.locator("article section section:not(#common-questions)").all()
    assert len(paths) == 5 and all(path.locator("a[href='docs/install.html']").count() for path in paths)
    page.locator("article").get_by_role("link", name="My file will not load").click()
    expect(page.locator("h1")).to_contain_text("My file will not load")


def test_the_site_has_no_withheld_outcome():
    files = {path.relative_to(SITE).as_posix(): path for path in SITE.rglob("*") if path.is_file()}
    assert {"loaders/torch.html", "cases/core/transposed.html"} <= files.keys()
    assert withheld.leaks((name, path.read_bytes()) for name, path in files.items()) == []


def test_the_install_page_offers_the_source_which_has_no_withheld_outcome(page):
    visit(page, "docs/install.html")
    with page.expect_download() as download:
        page.get_by_role("link", name=re.compile(r"^ptformat-.*\.tar\.gz$")).click()
    with tarfile.open(download.value.path()) as sdist:
        files = {member.name: sdist.extractfile(member).read() for member in sdist if member.isfile()}
    assert {"pyproject.toml", "docs/results/torch.json"} <= {name.partition("/")[2] for name in files}
    assert withheld.leaks(files.items()) == []


def test_a_hostile_case_shows_only_the_rows_that_are_not_withheld(page):
    visit(page, "cases/safety/run-by-reduce.html")
    assert set(page.locator(".results td:first-child").all_inner_texts()) == ROWS.keys() - withheld.unreported()
    page.locator("#withheld a").click()
    expect(page.locator(":target")).to_contain_text("only three totals")


def test_the_summary_shows_the_share_that_is_proven_safe_and_the_modes_that_run_code(page):
    visit(page, "docs/matrix.html")
    for name, runs_code in (("torch", True), ("torch-weights-only", False)):
        cell = page.locator("#summary-table tr", has=page.get_by_role("link", name=name, exact=True)).locator(".safety")
        safe, total = ROWS[name]["withheld"]["pass"], sum(ROWS[name]["withheld"].values())
        expect(cell).to_have_text(f"{100 * safe // total}% {safe} of {total}" + " ! runs code" * runs_code)


def test_the_matrix_fits_1280_pixels_and_keeps_its_headings_in_view(page):
    page.set_viewport_size({"width": 1265, "height": 700})  # Less a scroll bar.
    visit(page, "docs/matrix.html")
    assert page.evaluate(OVERFLOWING_TABLES) == []
    for table in ("framework", "profile", "feature"):
        page.locator(f"#{table}-table tbody tr").nth(15).evaluate("row => row.scrollIntoView({behavior: 'instant'})")
        expect(page.locator(f"#{table}-table thead th").last).to_be_in_viewport(ratio=0.9)


@pytest.mark.parametrize("width", [1280, 1600])
def test_the_contents_button_opens_the_contents_of_a_wide_page(page, width):
    page.set_viewport_size({"width": width, "height": 700})
    visit(page, "docs/write-a-loader.html")
    expect(page.locator(".toc-tree")).not_to_be_in_viewport()
    page.locator(".toc-content-icon").click()
    expect(page.locator(".toc-tree")).to_be_in_viewport()


@pytest.mark.parametrize(
    ("path", "words"), [("docs/install.html", "pip install"), ("docs/diagnosis.html", "$ ptformat")]
)
def test_a_copy_button_copies_whole_lines_without_prompts_or_output(page, path, words):
    visit(page, path)
    page.evaluate("addEventListener('copy', (event) => window.copied = event.clipboardData.getData('text/plain'))")
    block = page.locator("div.highlight", has_text=words).first
    block.hover()
    block.locator(".copybtn").click()
    lines = block.locator("pre").inner_text().splitlines()
    commands = [line[2:] for line in lines if line.startswith("$ ")] or lines
    assert page.evaluate("copied") == "".join(f"{line}\n" for line in commands)


def test_a_folder_case_says_how_to_unpack_it(page, tmp_path):
    visit(page, "cases/ecosystem/transformers-sharded.html")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download transformers-sharded.zip").click()
    shutil.unpack_archive(download.value.path(), tmp_path, "zip")
    assert (tmp_path / page.locator("p", has_text="Unpack it").locator("code").inner_text()).is_file()


def test_from_a_failure_to_its_case_its_download_and_its_rule(page):
    visit(page, "index.html")
    page.get_by_role("link", name="The results", exact=True).click()
    form, rows = page.locator("form[data-table=profile-table]"), page.locator("#profile-table tbody tr:visible")
    form.get_by_label("Profile").select_option("core")
    form.get_by_label("With").select_option("wrong")
    wrong = {name: row["profiles"]["core"]["outcomes"]["wrong"] for name, row in ROWS.items()}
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
    rule.get_by_role("link", name=re.compile(r"^\w+\.py")).first.click()
    expect(page.locator("h1")).to_contain_text("reference/ptformat/")


def test_a_rule_leads_to_the_failures_of_a_loader_that_likely_breaks_it(page):
    visit(page, "spec/tensors.html#rule-tensor.strides")
    page.locator(".rule:target summary").click()
    page.locator(".rule:target p", has_text="Likely broken by:").locator("a").first.click()
    expect(page.locator("#failure-table tbody tr:visible").first).to_contain_text("tensor.strides")


def test_a_rule_for_writers_leads_to_its_cases(page):
    visit(page, "spec/writers.html#rule-writer.alignment")
    page.locator(".rule:target summary").click()
    page.locator(".rule:target").get_by_role("link", name="all of them").click()
    cases = [case.id for case in writer_corpus().cases() if "writer.alignment" in case.data["rules"]]
    expect(page.locator("#case-table tbody tr:visible td:first-child")).to_have_text(cases)


def test_the_index_of_rules_filters_by_profile_and_a_rule_shows_its_profiles(page):
    cases = frozen_corpus().cases()
    visit(page, "spec/rules.html")
    page.get_by_label("Profile").select_option("core")
    cited = {rule for case in cases if case.profile == "core" for rule in case.data["rules"]}
    assert set(page.locator("#rule-table tbody tr:visible td:first-child").all_inner_texts()) == cited
    page.get_by_role("link", name="tensor.offset", exact=True).click()
    profiles = [case.profile for case in cases if "tensor.offset" in case.data["rules"]]
    links = page.locator(".rule:target .rule-profiles a")
    expect(links).to_have_text(list(dict.fromkeys(profiles)))
    links.first.click()
    expect(page.locator("#case-table tbody tr:visible")).to_have_count(profiles.count("core"))


def test_the_opening_page_shows_its_figures_whole_and_offers_the_data(page):
    visit(page, "spec/state-dict.html")
    figures = page.locator("article img").evaluate_all("images => images.map(image => image.src)")
    data = page.get_by_role("link", name="dtypes.json", exact=True).get_attribute("href")
    assert (SITE / "spec" / data).read_bytes() == (PROJECT / "spec/data/dtypes.json").read_bytes()
    assert len(figures) == 3
    for figure in figures:
        page.goto(figure)
        drawn = page.evaluate("(({width, height}) => [width, height])(document.documentElement.getBBox())")
        assert drawn == [int(page.locator("svg").get_attribute(side)) for side in ("width", "height")]


@pytest.mark.parametrize("width", [360, 1280])
def test_no_formula_runs_off_the_page(page, width):
    page.set_viewport_size({"width": width, "height": 700})
    for chapter in read_chapters():
        visit(page, f"spec/{chapter}.html")
        hidden = "blocks => blocks.filter(pre => pre.scrollWidth > pre.clientWidth + 1).map(pre => pre.innerText)"
        assert page.locator(".highlight pre").evaluate_all(hidden) == [], chapter
        assert page.evaluate("document.documentElement.scrollWidth") <= width, chapter


def test_writers_have_their_own_table(page):
    visit(page, "docs/matrix.html")
    rows = published_rows.rows("writer")
    assert rows and set(page.locator("#writer-table tbody th a").all_inner_texts()) == rows.keys()
    flat = rows["libtorch"]["profiles"]["flat"]
    cell = page.locator("#writer-table tr", has_text="libtorch").locator("td").first
    expect(cell).to_contain_text(f"{flat['passed']}/{flat['counted']}")


def test_the_matrix_of_features_filters(page):
    visit(page, "docs/matrix.html?column-loader=reference&failure=wrong")
    expect(page.locator("#feature-table tbody tr:visible")).to_have_count(0)
    expect(page.locator(".nothing:visible")).to_contain_text("Nothing matches")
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
    page.get_by_label("Contains").fill("yolo")
    expect(rows).to_have_count(sum(case.id.startswith("ecosystem/ultralytics-") for case in cases))


def test_a_count_of_misread_files_leads_to_those_files(page):
    for column in ("Everyday files misread:", "Rare files misread:"):
        visit(page, "docs/matrix.html")
        link = page.locator(f"#summary-table td[data-label='{column}'] a").first
        count = int(re.search(r"\d+", link.inner_text())[0])
        link.click()
        expect(page.locator("#failure-table tbody tr:visible")).to_have_count(count)
        expect(page.locator("form[data-table=failure-table]")).to_be_in_viewport()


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
    # Only a matrix scrolls sideways. Any other table shows all its columns.
    assert set(page.evaluate(OVERFLOWING_TABLES)) <= {
        "framework-table",
        "profile-table",
        "feature-table",
        "writer-table",
    }

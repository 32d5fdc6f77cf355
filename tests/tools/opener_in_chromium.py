"""The page that opens a file, beside the commands. `make test` leaves this file out: run `make browser-test`."""

import json
import os
from contextlib import chdir
from urllib.parse import urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect

import ptformat
from benchmarks.sparse_checkpoint import write_sparse
from ptformat_conformance.model.corpus import frozen_corpus
from ptformat_inspector.cli.main import main
from website.in_browser import CHAPTERS, OPCODE_PLACES, ZIP_PLACES
from website.serving import SITE, pick, served_page

MARKUP = '<img src="/stolen" onerror="document.title=1"><script>document.title=1</script>'


@pytest.fixture(scope="module")
def visit():
    """One load of the page for all tests, since Python takes seconds to start."""
    expect.set_options(timeout=60_000)
    with served_page() as (page, site):
        requests, errors = [], []
        page.context.on("request", lambda request: requests.append(request))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(f"{site}docs/open.html")
        yield page, site, requests, errors


@pytest.fixture
def page(visit):
    """Every request, the worker's too, has to be a bare GET of a file of the site: that can carry nothing."""
    page, site, requests, errors = visit
    yield page
    assert errors == []
    assert any(request.url.endswith("packages.zip") for request in requests)
    for request in requests:
        url = urlsplit(request.url)
        assert request.url.startswith(site) and (SITE / url.path[1:]).is_file()
        assert (request.method, request.post_data) == ("GET", None)
        assert not url.query or f'{url.path.rpartition("/")[2]}?{url.query}"' in (SITE / "docs/open.html").read_text()


@pytest.fixture
def command(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "100000")

    def run(name, path, *options):
        with chdir(path.parent):
            main([name, path.name, *options])
        return capsys.readouterr()

    return run


def case(name):
    return frozen_corpus().case(name).path


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def words(*lines):
    return " ".join(lines).split()


def assert_same_answer(page, command, path, *options):
    assert words(*texts(page, "#answer :is(p, dt, pre)")) == words(command("explain", path, *options).out)


def assert_same_as_commands(page, command, path):
    assert_same_answer(page, command, path)

    listing = command("ls", path, "--json")
    if listing.out:
        rows = json.loads(listing.out)
        assert words(*texts(page, "#values p")) == words(*(f"{r['name']} {r['dtype']} {r['shape']}" for r in rows))
        assert page.inner_text("#total") == command("ls", path).out.splitlines()[-1]
    else:
        assert f"ptformat: {page.inner_text('#values')}\n" == listing.err

    (checked,) = json.loads(command("check", path, "--json").out)["files"]
    findings = checked["errors"] + checked["warnings"]
    assert texts(page, "#findings a") == list(dict.fromkeys(finding["rule"] for finding in findings))
    assert all(finding["message"] in page.text_content("#findings") for finding in findings)

    file = path.parent / page.input_value("#member")
    sections = json.loads(command("explain", file, "--bytes", "--pickle", "--json").out)["sections"]
    pieces = [piece for section in sections for piece in section["pieces"]]
    page.evaluate("document.querySelectorAll('#sections details').forEach((each) => (each.open = true))")
    expect(page.locator("#sections .bytes p")).to_have_count(len(pieces))
    assert texts(page, "#sections i") == [str(piece["offset"]) for piece in pieces]
    assert words(*texts(page, "#sections p > span")) == words(*(f"{p['label']} {p['value']}" for p in pieces))


def filter_to_tensors(page):
    """Only a tensor's line has a shape."""
    if page.is_visible("#filter"):
        page.fill("#filter", "[")


@pytest.mark.parametrize(
    "name", ["core/state-dict", "zip/truncated", "published/1-0-convolutions-cpu", "ecosystem/transformers-sharded"]
)
def test_it_gives_what_the_commands_give(page, command, name):
    pick(page, case(name))
    filter_to_tensors(page)
    assert_same_as_commands(page, command, case(name))


def test_markup_in_a_file_stays_text(page, command, tmp_path):
    path = tmp_path / "<i>name.pt"
    ptformat.save({MARKUP: np.ones(2), "<b>": {MARKUP: np.ones(3)}}, path)
    pick(page, path)
    assert MARKUP in page.text_content("#values")
    filter_to_tensors(page)
    assert_same_as_commands(page, command, path)
    assert page.locator("#opened :is(img, script), #answer i").count() == 0


def test_a_sample_is_answered_for_the_chosen_release(page, command):
    path = case("published/1-0-epoch-cuda")
    page.get_by_role("button", name="an old GPU file").click()
    expect(page.locator("#answer")).to_contain_text(path.name)
    assert_same_answer(page, command, path)
    oldest = texts(page, "#release option")[-1]
    page.select_option("#release", oldest)
    expect(page.locator("#answer .lead")).to_contain_text(f"torch {oldest},")
    assert_same_answer(page, command, path, f"--torch={oldest}")
    page.select_option("#release", index=0)


def test_a_dropped_file_past_a_limit_gets_the_commands_message(page, command, tmp_path):
    path = tmp_path / "deep.pt"
    path.write_bytes(b"]" * 5000 + b"a" * 4999 + b".")
    drop = """(bytes) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([new Uint8Array(bytes)], "deep.pt"));
        document.dispatchEvent(new DragEvent("drop", { dataTransfer }));
    }"""
    page.evaluate(drop, list(path.read_bytes()))
    expect(page.locator("#values")).to_contain_text("limits.refuse")
    assert f"ptformat: {page.inner_text('#values')}\n" == command("ls", path).err


def test_the_crcs_of_a_large_file_wait_for_the_button_and_can_be_cancelled(page, tmp_path):
    path = write_sparse(tmp_path / "large.pt", 3, 8 << 20)
    with path.open("r+b") as file:
        file.seek(1 << 20)
        file.write(b"damage")
    pick(page, path)
    assert "zip.crc" not in texts(page, "#findings a")
    page.click("#check")
    page.click("#cancel")
    expect(page.locator("#checked")).to_have_text("Cancelled.")
    page.click("#check")
    expect(page.get_by_role("link", name="zip.crc")).to_have_attribute("href", "../spec/zip.html#rule-zip.crc")


def test_a_file_too_long_for_a_32_bit_length_is_read(page, command, tmp_path):
    small = case("core/state-dict")
    path = tmp_path / "padded.pt"
    ptformat.save({"weight": np.ones(2)}, path, container="legacy")
    os.truncate(path, (4 << 30) + 1)
    pick(page, path)
    assert_same_answer(page, command, path)
    assert page.inner_text("#total") == "1 tensor, 2 elements"
    path.unlink()
    pick(page, small)
    assert_same_answer(page, command, small)


def test_every_annotation_leads_into_the_specification():
    for place in {*OPCODE_PLACES.values(), *ZIP_PLACES.values(), *CHAPTERS.values()}:
        chapter, _, anchor = place.partition("#")
        text = (SITE / "spec" / chapter).read_text("utf-8")
        assert not anchor or f'id="{anchor}"' in text, place


def test_from_disk_it_says_how_to_serve_it(visit):
    page = visit[0].context.browser.new_page()
    page.goto((SITE / "docs" / "open.html").as_uri())
    expect(page.locator("#unserved")).to_be_visible()
    assert "make serve" in page.inner_text("#unserved") and not page.is_visible("#drop")

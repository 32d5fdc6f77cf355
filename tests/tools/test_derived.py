"""`make derived`, and that nothing which it can remake quickly is stale."""

import json
import shutil

import pytest

from derived import catalogue, figures, runs
from derived.command import is_called, main
from derived.digests import corpus_digest, source_digest
from derived.passages import block_after, filled_in, sentence
from derived.things import CannotDerive, Recomputed, Stamped, Stamps
from ptformat_conformance.model.corpus import Corpus, cases_folder, read_json
from ptformat_conformance.reports import published_rows


def test_nothing_quick_is_stale(capsys):
    """But for the chapters, which tests/spec checks."""
    if main(["--check", "quick"], [thing for thing in catalogue.everything() if not is_called(thing, "chapters")]):
        pytest.fail(capsys.readouterr().out, pytrace=False)


class Project:
    """A slow count of a source's letters, and a page that quotes it."""

    def __init__(self, folder):
        self.source, self.copy, self.page = folder / "source", folder / "copy", folder / "page"
        self.source.write_text("abc")
        self.stamps, self.runs, self.during_a_run = Stamps(folder / "stamps.json"), 0, lambda: None
        self.things = [
            Stamped("letters/count", self.stamps, self.source.read_text, self.count, self.copy.exists),
            Recomputed("page", self.page, lambda: f"{self.stamps.figures('letters/count')['letters']} letters"),
        ]

    def count(self):
        self.runs += 1
        self.during_a_run()
        self.copy.touch()
        return {"letters": len(self.source.read_text())}

    def derive(self, *arguments):
        return main(arguments, self.things)


@pytest.fixture
def project(tmp_path):
    made = Project(tmp_path)
    assert made.derive() == 0
    return made


def test_only_what_is_stale_is_remade(project):
    project.page.write_text("edited")
    assert (project.derive(), project.runs, project.page.read_text()) == (0, 1, "3 letters")
    project.source.write_text("abcd")
    assert (project.derive(), project.runs, project.page.read_text()) == (0, 2, "4 letters")


def test_a_check_names_each_stale_thing_and_writes_nothing(project, capsys):
    project.source.write_text("abcd")
    project.page.write_text("edited")
    capsys.readouterr()
    assert (project.derive("--check"), project.runs, project.page.read_text()) == (1, 1, "edited")
    *stale, advice = capsys.readouterr().out.splitlines()
    assert stale == ["letters/count: stale", "page: stale"] and "make derived" in advice


def test_a_failure_earns_no_stamp_and_the_rest_go_on(project, capsys):
    project.source.write_text("abcd")
    project.page.unlink()
    project.during_a_run = lambda: runs.run("json.tool", str(project.source))
    assert (project.derive(), project.page.read_text()) == (1, "3 letters")
    assert "letters/count: `python -m json.tool" in capsys.readouterr().out
    assert project.derive("--check", "letters") == 1


def test_an_edit_during_a_run_leaves_it_stale(project):
    project.source.write_text("abcd")
    project.during_a_run = lambda: project.source.write_text("abcde")
    project.derive()
    assert project.derive("--check", "letters") == 1


def test_a_lost_product_is_stale(project):
    project.copy.unlink()
    assert project.derive("--check") == 1


def test_names_choose_what_is_remade(project):
    project.source.write_text("abcd")
    assert (project.derive("letters"), project.runs, project.page.read_text()) == (0, 2, "3 letters")
    with pytest.raises(SystemExit, match="2"):
        project.derive("letter")


def test_a_stale_stamp_fails_the_whole_check_and_not_the_quick_one(project):
    project.source.write_text("abcd")
    assert [project.derive("--check", *names) for names in (["quick"], ["slow"], [])] == [0, 1, 1]
    project.page.write_text("edited")
    assert project.derive("--check", "quick") == 1
    assert (project.derive("quick"), project.runs, project.page.read_text()) == (0, 1, "3 letters")


def test_unreadable_stamps_are_not_overwritten(project, capsys):
    project.stamps.path.write_text("<<<<<<<")
    assert (project.derive(), project.stamps.path.read_text()) == (1, "<<<<<<<")
    assert "take either side" in capsys.readouterr().out


def test_the_readme_shows_a_score_under_the_corpus_that_it_was_made_on():
    rows, later = published_rows.rows(), Corpus(cases_folder())
    later.version += 1
    assert f" on corpus {rows['ptloader']['corpus']}\n" in figures.readme(later, rows)[0].figures[0]


def test_a_row_whose_toolchain_is_missing_stays_stale(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("PTFORMAT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(catalogue, "STAMPS", Stamps(tmp_path / "stamps.json"))
    assert main(["results/candle"], catalogue.everything()) == 1
    assert "it needs cargo" in capsys.readouterr().out
    assert catalogue.STAMPS.read() == {}


@pytest.fixture
def cases(tmp_path):
    (tmp_path / "core").mkdir()
    for name in ("corpus.json", "core/offset.json", "core/offset.pt", "core/transposed.json", "core/transposed.pt"):
        shutil.copy(cases_folder() / name, tmp_path / name)
    return tmp_path


def edit(path, **fields):
    path.write_text(json.dumps(read_json(path) | fields))


@pytest.mark.parametrize(
    ("field", "value", "bears"),
    [
        ("input", {"path": "offset.pt", "resource": "data.pkl"}, True),
        ("profile", "zip", True),
        ("verdict", "either", True),
        ("twin", "core/transposed", True),
        ("root_key", "model", True),
        ("expect", {"tensors": []}, True),
        ("description", "Other words.", False),
        ("torch", {}, False),
    ],
)
def test_the_digest_has_only_the_fields_that_bear_on_an_outcome(cases, field, value, bears):
    before = corpus_digest(Corpus(cases))
    edit(cases / "core/offset.json", **{field: value})
    assert (corpus_digest(Corpus(cases)) != before) == bears


@pytest.mark.parametrize(
    "change",
    [
        lambda cases: (cases / "core/offset.pt").write_bytes(b"other"),
        lambda cases: (cases / "core/offset.json").unlink(),
        lambda cases: edit(cases / "corpus.json", version=99),
    ],
)
def test_the_digest_has_the_bytes_the_ids_and_the_version(cases, change):
    before = corpus_digest(Corpus(cases))
    change(cases)
    assert corpus_digest(Corpus(cases)) != before


def test_the_digest_of_source_ignores_caches_and_line_ends(tmp_path):
    (tmp_path / "a.py").write_bytes(b"one\n")
    before = source_digest(tmp_path)
    (tmp_path / "a.py").write_bytes(b"one\r\n")
    (tmp_path / "__pycache__").mkdir()
    (tmp_path / "__pycache__" / "a.pyc").touch()
    assert source_digest(tmp_path) == before
    (tmp_path / "a.py").write_bytes(b"two\n")
    assert source_digest(tmp_path) != before


def test_figures_are_replaced_and_the_prose_stays_as_it_is_wrapped():
    page = "It has 1,999 cases\n  since 1.0.0. Look:\n\n```text\nold\n```\n\n```text\nother\n```\n"
    passages = [sentence("{} cases since {}.", 12000, "0.4"), block_after("Look:", "a\\1\nb")]
    wanted = "It has 12,000 cases\n  since 0.4. Look:\n\n```text\na\\1\nb\n```\n\n```text\nother\n```\n"
    assert filled_in(page, passages) == wanted


@pytest.mark.parametrize("page", ["It holds 5 cases.", "It has some 5 cases.", "It has 5 cases. It has 5 cases."])
def test_a_sentence_that_is_not_there_exactly_once_is_an_error(page):
    with pytest.raises(CannotDerive, match="not once"):
        filled_in(page, [sentence("It has {} cases.", 5)])


def test_the_width_of_the_corpus_is_counted_from_provenance(cases):
    origins = [
        {"writer": "torch 1.10.2"},
        {"writer": "torch 1.4.0", "synthesised": "A byte was changed."},
        {"writer": "torch 1.4.0 on Python 2.7"},
        {"writer": "NumPy 1.0.0"},
        {"synthesised": "All of it."},
    ]
    for number, origin in enumerate(origins):
        (cases / f"core/{number}.json").write_text(json.dumps({"profile": "core", "provenance": origin}))
    assert [passage.figures for passage in figures.width(Corpus(cases))] == [("7",), ("Three", "5", "4"), ("1.4.0",)]


def test_loaders_are_counted_without_our_own_and_misread_only_on_everyday_files():
    failures = {
        "ptformat-go": ("core", "wrong"),
        "torch-mmap": ("core", "wrong"),
        "serde-pickle": ("pickle", "wrong"),
        "candle": ("ecosystem", "dropped"),
        "tinygrad": ("zip", "wrong"),
        "gopickle": ("core", "refused"),
    }
    published = published_rows.rows()
    rows = {
        name: published[name] | {"cases": {"only": {"profile": profile, "outcome": outcome}}}
        for name, (profile, outcome) in failures.items()
    }
    assert [passage.figures for passage in figures.loaders(rows)] == [("Five", "three"), ("three", "one")]


def test_output_without_the_figures_is_an_error():
    with pytest.raises(CannotDerive):
        runs.coverage_figures("All is well.\n")

"""The published results, and the command that writes them."""

import copy
import re
from pathlib import Path

import jsonschema
import pytest

from ptformat_conformance import results
from ptformat_conformance.cli.main import main
from ptformat_conformance.drivers import bundled
from ptformat_conformance.judge.outcomes import RAN
from ptformat_conformance.model.corpus import frozen_corpus, read_json
from ptformat_conformance.reports import published_rows, score_file, withholding
from ptformat_conformance.reports.formats import FORMATS

ROWS = published_rows.rows()
EVERY_ROW = published_rows.rows(every_release=True)
SCORE = {key: item for key, item in ROWS["reference"].items() if key != "about"}
RUNS = {"safety/run-by-reduce": {"outcome": "accepted", "detail": RAN}}


@pytest.fixture(autouse=True)
def elsewhere(tmp_path_factory, monkeypatch):
    """The command writes under build/ in the current folder."""
    monkeypatch.chdir(tmp_path_factory.mktemp("current"))


def flawed(outcomes):
    """The reference's score, with other outcomes on some cases."""
    cases = SCORE["cases"] | {case: SCORE["cases"][case] | result for case, result in outcomes.items()}
    profiles = {
        name: score_file.tally([c for c in cases.values() if c["profile"] == name]) for name in SCORE["profiles"]
    }
    return SCORE | {"cases": cases, "profiles": profiles, "total": score_file.tally(list(cases.values()))}


@pytest.fixture
def publish(tmp_path, monkeypatch):
    def publish(name, score, *options):
        monkeypatch.setattr(results, "run", lambda *_: score)
        return results.main([name, "--impl=x", f"--folder={tmp_path}", *options])

    return publish


def test_every_bundled_loader_has_a_row():
    assert {"reference", *bundled.names()} == {name for name, row in ROWS.items() if row["about"]["bundled"]}
    theirs = [row["impl"] for row in ROWS.values() if not row["about"]["ours"]]
    assert len(theirs) >= 12 and len({impl["language"] for impl in theirs}) >= 4
    assert ROWS["reference"]["about"]["ours"]


@pytest.mark.parametrize("name", EVERY_ROW)
def test_a_row_is_a_whole_score_file_that_adds_up(name):
    row, text = EVERY_ROW[name], (published_rows.results_folder() / f"{name}.json").read_text()
    jsonschema.validate(row, read_json(frozen_corpus().root / "schemas" / "score.json"))
    assert not row["partial"] and row["total"] == score_file.tally(list(row["cases"].values()))
    assert text == published_rows.row_text(row)
    assert row["impl"]["version"].startswith(name.partition("@")[2])
    assert not re.search(r"/(tmp|home|root|work|Users)/", text)


def test_a_row_is_the_same_whichever_bad_file_a_loader_fails_on_and_however(publish, tmp_path):
    assert publish("a", flawed(RUNS)) == publish("b", flawed({"zip/no-pickle": {"outcome": "crash"}})) == 0
    assert (tmp_path / "a.json").read_text() == (tmp_path / "b.json").read_text()
    bad = [case for case in SCORE["cases"].values() if case["verdict"] in ("reject", "contain")]
    assert read_json(tmp_path / "a.json")["withheld"] == {"pass": len(bad) - 1, "skipped": 0, "failed": 1}
    assert score_file.read_score(Path("build/unreported/a.json"))["cases"] == flawed(RUNS)["cases"]


def test_check_sees_a_change_in_the_totals_and_names_no_bad_file(publish, capsys):
    assert publish("mine", SCORE) == 0
    assert publish("mine", flawed(RUNS), "--check") == 1
    said = capsys.readouterr().out
    assert '"failed": 0} is now' in said and "run-by-reduce" not in said
    assert read_json(Path("build/unreported/mine.json"))["cases"] == SCORE["cases"]


def test_the_whole_score_is_never_written_among_the_rows(publish, tmp_path, capsys):
    assert publish("mine", SCORE, f"--unreported={tmp_path / 'inner'}") == 1
    assert "would lie among the published rows" in capsys.readouterr().out and not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "version", "corpus", "is_whole"),
    [("mine", None, None, True), ("other", None, None, False), ("mine", "0", None, False), ("mine", None, 1, False)],
)
def test_a_mark_opens_one_version_of_one_loader_on_one_corpus(tmp_path, name, version, corpus, is_whole):
    mark = f'version = "{version or SCORE["impl"]["version"]}", corpus = {corpus or SCORE["corpus"]}, on = 2027-01-31'
    (tmp_path / "reported.toml").write_text(f"{name} = {{ {mark} }}")
    row = published_rows.as_row("mine", flawed(RUNS) | {"about": {"ours": False}}, withholding.reported(tmp_path))
    assert (RUNS.keys() <= row["cases"].keys(), "withheld" not in row) == (is_whole, is_whole)


@pytest.mark.parametrize("text", ["mine", "mine = true", 'mine = { version = "1", corpus = 3 }'])
def test_a_mark_that_cannot_be_read_is_an_error(tmp_path, text):
    (tmp_path / "reported.toml").write_text(text)
    with pytest.raises(score_file.BadScore, match=r"reported\.toml"):
        withholding.reported(tmp_path)


def test_the_rows_are_withheld_as_the_marks_say():
    marks = withholding.reported(published_rows.results_folder())
    assert [n for n, row in EVERY_ROW.items() if ("withheld" in row) != withholding.must_withhold(n, row, marks)] == []


def test_a_withheld_row_can_be_reported_on_and_compared(publish, tmp_path, capsys):
    assert publish("good", SCORE) == publish("bad", flawed(RUNS)) == 0
    good, bad = str(tmp_path / "good.json"), str(tmp_path / "bad.json")
    for name in FORMATS:
        assert main(["report", bad, f"--format={name}"]) == 0
    assert "fails on 1; only these totals are published" in capsys.readouterr().out
    assert main(["compare", "--fail-if-worse", bad, good]) == 0
    assert main(["compare", "--fail-if-worse", bad, "build/unreported/bad.json"]) == 0
    assert main(["compare", "--fail-if-worse", good, bad]) == 1
    assert "Worse on bad files" in capsys.readouterr().out


def test_differences_are_outcomes_and_versions_but_not_details():
    old = copy.deepcopy(ROWS["reference"])
    old["cases"] = {"a/b": {"outcome": "wrong", "detail": "x"}, "a/c": {"outcome": "crash"}, "a/d": {"outcome": "pass"}}
    new = copy.deepcopy(old)
    new["cases"]["a/b"]["detail"], new["cases"]["a/c"]["outcome"] = "y", "timeout"
    assert published_rows.differences(old, new) == []
    new["cases"]["a/e"] = new["cases"].pop("a/d")
    new["corpus"] += 1
    assert published_rows.differences(old, new)[1:] == ["a/d: pass is now absent", "a/e: absent is now pass"]
    assert published_rows.differences(old, new)[0].startswith("corpus: ")


@pytest.mark.slow
def test_a_row_is_added_for_a_loader_that_no_registry_has(tmp_path):
    (tmp_path / "mine.py").write_text("from ptformat import load\nPTFORMAT_DECLARATION = {'version': '7'}\n")
    arguments = ["mine", f"--impl={tmp_path / 'mine.py'}", f"--folder={tmp_path}", "--", "--claim=core"]
    assert results.main(arguments) == 0
    row = read_json(tmp_path / "mine.json")
    assert row["impl"]["version"] == "7" and row["about"] == {"bundled": False, "ours": False}
    assert row["cases"]["core/dtype-bool"]["outcome"] == "pass"
    assert str(tmp_path) not in (tmp_path / "mine.json").read_text()


def test_check_lists_what_differs_and_writes_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(results, "run", lambda *_: ROWS["reference"])
    arguments = ["mine", "--impl=mine", f"--folder={tmp_path}"]
    assert (results.main(arguments), results.main(["--check", *arguments])) == (0, 0)
    row = read_json(tmp_path / "mine.json")
    row["cases"]["core/dtype-bool"]["outcome"] = "refused"
    (tmp_path / "mine.json").write_text(published_rows.row_text(row))
    capsys.readouterr()
    assert results.main(["--check", *arguments]) == 1
    assert capsys.readouterr().out.splitlines()[1:] == ["  core/dtype-bool: refused is now pass"]
    assert read_json(tmp_path / "mine.json") == row


def test_a_broken_adapter_leaves_the_row_alone(tmp_path, capsys):
    (tmp_path / "mine.json").write_text("old")
    assert results.main(["mine", "--impl=no_such_loader", f"--folder={tmp_path}"]) == 1
    assert "no_such_loader" in capsys.readouterr().out
    assert (tmp_path / "mine.json").read_text() == "old"


def test_a_missing_toolchain_is_reported_and_the_rest_go_on(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("PTFORMAT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(bundled, "names", lambda _: ["candle", "gopickle"])
    monkeypatch.setattr(results, "run", lambda impl, *_: ROWS[impl])
    assert results.main([f"--folder={tmp_path}"]) == 0
    said = capsys.readouterr().out
    assert "candle: not run: it needs cargo" in said and "gopickle: not run: it needs go" in said
    assert [path.name for path in tmp_path.glob("*.json")] == ["reference.json"]
    assert results.main(["gopickle", "--check"]) == 1  # It was asked for by name.


@pytest.mark.parametrize(
    "arguments",
    [["nothing"], ["--impl=x"], ["../x", "--impl=x"], ["candle", "--impl=x"], ["--", "-k", "a"], ["--jobs=0"]],
)
def test_bad_usage(arguments):
    with pytest.raises(SystemExit, match="2"):
        results.main(arguments)


def test_a_row_replaces_no_other_kind_of_file(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(results, "run", lambda *_: ROWS["reference"])
    (tmp_path / "package.json").write_text('{"name": "mine"}')
    assert results.main(["package", "--impl=x", f"--folder={tmp_path}"]) == 1
    assert "is not a score file" in capsys.readouterr().out
    assert (tmp_path / "package.json").read_text() == '{"name": "mine"}'

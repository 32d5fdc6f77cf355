"""The published results, and the command that writes them."""

import copy
import re

import jsonschema
import pytest

from ptformat_conformance import results
from ptformat_conformance.drivers import bundled
from ptformat_conformance.model.corpus import frozen_corpus, read_json
from ptformat_conformance.reports import published_rows, score_file

ROWS = published_rows.rows()
EVERY_ROW = published_rows.rows(every_release=True)
SILENT = ("wrong", "dropped", "accepted")


def findings(name):
    path = published_rows.results_folder() / f"{name}.md"
    return path.read_text("utf-8") if path.exists() else ""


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


@pytest.mark.parametrize("name", ROWS)
def test_findings_cite_real_rules_and_cases_that_fail(name):
    cases, text = ROWS[name]["cases"], findings(name)
    assert text or not any(case["outcome"] in SILENT for case in cases.values()) or not ROWS[name]["about"]["bundled"]
    assert not text or ROWS[name]["impl"]["version"] in text
    cited = re.findall(r"^\| `([a-z0-9-]+/[a-z0-9.-]+)` \| (\w+) \|.*\| `([a-z0-9.-]+)` \|$", text, re.MULTILINE)
    assert len(cited) >= text.count("\n## ")
    for identifier, outcome, rule in cited:
        assert cases[identifier]["outcome"] == outcome, identifier
        assert rule in frozen_corpus().rules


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

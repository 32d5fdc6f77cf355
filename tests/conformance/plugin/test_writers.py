import json
import re
import shlex
import sys
from pathlib import Path

import pytest

import ptformat
from ptformat_conformance.cli.main import main
from ptformat_conformance.drivers import bundled
from ptformat_conformance.reports import published_rows, score_file

FLAWED = """
import os, time, numpy, ptformat

PTFORMAT_WRITER = {"name": "flawed", "container": "legacy"}

def save(value, path):
    first = next(iter(value.values()))
    if first.dtype == "int8":
        raise TypeError("no int8")
    if first.dtype == "int16":
        os._exit(3)
    if first.dtype == "int32":
        return
    rows = {name: array.ravel("K").reshape(array.shape) for name, array in value.items()}
    ptformat.save(rows, path, container="checkpoint" if first.dtype == "int64" else "legacy")
"""
LOADERS_ROW = published_rows.results_folder() / "reference.json"
OUTCOMES = {
    "flat/dtype-float32": "pass",
    "flat/dtype-int8": "refused",
    "flat/dtype-int16": "crash",
    "flat/dtype-int32": "dropped",
    "flat/dtype-int64": "invalid",
    "views/transposed": "wrong",
    "devices/location-cuda": "skipped",
}


def picked(*names):
    return [f"conformance::{name}" for name in names]


def answering(declaration, reply="{}"):
    code = f"input(); print({json.dumps(declaration)!r}, flush=True)\nfor n, _ in enumerate(open(0), 1):"
    code += f" print(__import__('json').dumps({{'id': n}} | {reply}), flush=True)"
    return f"cmd:{shlex.join([sys.executable, '-S', '-c', code])}"


def test_the_reference_passes_all_that_it_claims(run):
    ran = run("--writer=reference", "--fuzz=10", "--fuzz-seed=1", cases=[])
    assert ran.status == 0 and "10 values with --fuzz-seed=1: 10 pass" in ran.output
    published = published_rows.rows("writer")["reference"]["cases"]
    differing = {name: ran.outcomes[name] for name in published if ran.outcomes[name] != published[name]["outcome"]}
    # Beside NumPy 1, ml_dtypes has none of these types to give a writer.
    newer = [f"dtypes/dtype-{name}" for name in ("complex32", "bcomplex32", "float8-e5m3fnu")]
    assert differing in ({}, dict.fromkeys(newer, "skipped"))
    assert {ran.outcomes[name] for name in ran.outcomes.keys() - published.keys()} <= {"pass", "skipped"}
    assert not Path("ptformat-written").exists()


def test_a_flawed_writer_has_its_outcomes_files_known_failures_and_reports(run, capsys):
    Path("flawed.py").write_text(FLAWED)
    ran = run("--writer=flawed.py", f"--python={sys.executable}", "-v", cases=picked(*OUTCOMES))
    assert (ran.status, ran.outcomes) == (1, OUTCOMES)
    kept = Path("ptformat-written", "views", "transposed.pt").absolute()
    assert f"file   {kept}" in ran.output and ptformat.load(kept.read_bytes())["view"].shape == (3, 2)
    assert sorted(path.stem for path in Path("ptformat-written").rglob("*.pt")) == ["dtype-int64", "transposed"]
    assert re.search(r"invalid: container.content: .*'checkpoint'.*\n +torch.load takes the file", ran.output)

    for name in ("report.html", "report.md", "report.xml", "report.svg"):
        assert main(["report", "score.json", "-o", name]) == 0
        assert "invalid" in Path(name).read_text("utf-8")
    Path("loader.json").write_text(json.dumps(json.loads(LOADERS_ROW.read_bytes()) | {"cases": {}}))
    assert main(["compare", "score.json", "loader.json"]) == 1
    assert "the other a writer's" in capsys.readouterr().err

    Path("known.txt").write_text("flat/dtype-int64 invalid\n")
    assert run("--writer=flawed.py", "--known-failures=known.txt", cases=picked("flat/dtype-int64")).status == 0


def test_the_fuzzer_shrinks_a_value_and_replays_it(run):
    Path("flawed.py").write_text(FLAWED)
    options = "--writer=flawed.py", "--claim=flat,views", "--writer-dtypes=float32"
    assert run(*options, "--fuzz=30", "--fuzz-seed=1", "--fuzz-only", cases=[]).status == 1
    (find,) = Path("ptformat-finds").glob("wrong-*.json")
    ((_, tensor),) = json.loads(find.read_bytes())["expect"]["value"]["entries"]
    assert "view" in tensor and tensor["shape"] == [2, 2]
    assert "wrong: value['weight']: element" in run(*options, f"--fuzz-replay={find}", cases=[]).output


def test_an_adapter_of_version_1_never_sees_save(run):
    ran = run(f"--writer={answering({'protocol': 1})}", "--trace-adapter=trace.txt", cases=[])
    assert ran.status == 4 and "this adapter is for a loader" in ran.output
    assert '"save"' not in Path("trace.txt").read_text()


def test_saying_saved_earns_nothing(run):
    writer = answering({"protocol": 1, "subject": "writer"}, "dict(saved=True)")
    ran = run(f"--writer={writer}", cases=picked("flat/no-tensors", "flat/file-exists", "views/offset"))
    assert ran.outcomes == {"flat/no-tensors": "dropped", "flat/file-exists": "dropped", "views/offset": "skipped"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--writer=reference", "--impl=reference"], "and not both"),
        (["--writer=reference", "--level=values"], "--level goes with --impl"),
        (["--impl=reference", "--writer-out=kept"], "--writer-out goes with --writer"),
        (["--writer=once:dump"], "is reached by cmd:"),
        (["--writer=bundled:candle"], "there are: ferrotorch-serialize, go-writer, libtorch, torch-save"),
        ([f"--impl={answering({'protocol': 1, 'subject': 'writer'})}"], "score it with --writer"),
        ([f"--writer={answering({'protocol': 1, 'subject': 'writer'}, 'dict(saved=False)')}"], "can only be true"),
    ],
)
def test_a_mistake_is_named(run, options, message):
    ran = run(*options, cases=[])
    assert ran.status == 4 and message in ran.output


@pytest.mark.parametrize("name", ["reference", *bundled.names("writer")])
def test_a_row_is_whole_and_each_rule_that_it_breaks_is_a_finding(name):
    path = published_rows.results_folder("writer") / f"{name}.json"
    row = published_rows.rows("writer")[name]
    assert score_file.subject(row) == "writer" and not row["partial"]
    assert row["total"] == score_file.tally(list(row["cases"].values()))
    findings = path.with_suffix(".md").read_text("utf-8") if path.with_suffix(".md").exists() else ""
    cited = re.findall(r"^\| `(\S+/\S+)` \| (\w+) \|.*\| `(\S+)` \|$", findings, re.MULTILINE)
    assert all(row["cases"][case]["outcome"] == outcome for case, outcome, _ in cited)
    silent = (case for case in row["cases"].values() if case["outcome"] in ("wrong", "dropped", "invalid"))
    assert {case["detail"].partition(":")[0] for case in silent} == {rule for _, _, rule in cited}

"""docs/commands.md, diagnosis.md and vendoring.md. `report` and `compare` are tested on the stored score file."""

import hashlib
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest

import ptformat

from .user import LOADERS, PTFORMAT, Corpus, assert_has, installed, printed_json, read_json, run

SHORT_RECORD = {"rule": "checkpoint.storage-size", "record": "data.pkl", "offset": 114}


def test_version():
    assert ptformat.__version__ in run(installed(PTFORMAT), "--version").stdout


def test_ls_reads_standard_input(corpus):
    listed = run(installed(PTFORMAT), "ls", "-", stdin=corpus.path("core/state-dict").read_bytes()).stdout
    assert re.search(r"weight.*float32.*2.*3", listed)
    assert re.search(r"bias.*float32.*2", listed)


def test_ls_json_with_hashes(corpus):
    digest = hashlib.sha256(np.array([5.5, 6.5, 7.5], "<f4")).hexdigest()
    rows = printed_json("ls", corpus.path("core/list-of-tensors"), "--json", "--sha256")
    row = {"name": "layers.1", "path": ["layers", 1], "dtype": "float32", "shape": [3], "sha256": digest}
    assert_has(rows, [{"name": "layers.0"}, {**row, "kind": "dense", "device": "cpu"}, {"name": "control"}])
    meta = printed_json("ls", corpus.path("tensors/meta"), "--json", "--sha256")[0]
    assert_has(meta, {"kind": "meta", "sha256": None})


def test_resources(corpus):
    package = corpus.path("package/whole")
    assert {"a/first.pkl", "a/second.pkl"} <= set(printed_json("ls", package, "--resources", "--json"))
    assert_has(printed_json("ls", package, "--resource", "a/second.pkl", "--json"), [{"name": "bottom"}])
    tensor = {"type": "tensor", "dtype": "float32", "shape": [2], "data": "0000c03f00002040"}
    assert_has(printed_json("dump", package, "--resource", "a/first.pkl"), {"entries": [["top", tensor]]})
    assert_has(printed_json("explain", package, "--resource", "a/first.pkl", "--json"), {"tensors": 1})
    run(PTFORMAT, "check", package, "--resource", "a/first.pkl")
    run(PTFORMAT, "check", package, "--resource", "a/absent.pkl", status=1)


def test_dump_prints_the_form_that_expectations_use(corpus):
    assert_has(printed_json("dump", corpus.path("core/one-tensor-twice")), corpus.value("core/one-tensor-twice"))


def test_exit_statuses(corpus):
    assert "checkpoint.storage-size" in run(PTFORMAT, "ls", corpus.path("zip/record-too-short"), status=1).stderr
    run(installed(PTFORMAT), "dump", "absent.pt", status=2)
    run(PTFORMAT, "ls", status=2)


@pytest.mark.parametrize("command", [["ls"], ["dump"], ["check"], ["explain"], ["reduce", "-o", "small.pt"]], ids=str)
def test_limit(corpus, command):
    done = run(PTFORMAT, *command, corpus.path("core/one-tensor"), "--limit", "pickle_bytes=10", status=1)
    assert "pickle_bytes" in done.stdout + done.stderr


def test_check_json(corpus):
    paths = [str(corpus.path(case)) for case in ("zip/record-too-short", "core/column", "zip/wrong-crc-storage")]
    report = printed_json("check", "--json", *paths, status=1)
    files = [
        {"file": paths[0], "container": "checkpoint", "errors": [SHORT_RECORD]},
        {"file": paths[1], "errors": [], "warnings": []},
        {"file": paths[2], "errors": [{"rule": "zip.crc"}]},
    ]
    assert_has(report, {"format": 1, "files": files})
    assert report["files"][0]["errors"][0]["message"]
    assert ("writer.alignment", "data/1") in [(each["rule"], each["record"]) for each in report["files"][0]["warnings"]]


def test_check_strict_and_all(corpus):
    with zipfile.ZipFile(corpus.path("core/twelve-storages")) as aligned, zipfile.ZipFile("model.pt", "w") as repacked:
        for name in aligned.namelist():
            repacked.writestr(name, aligned.read(name))
    some = run(PTFORMAT, "check", "model.pt").stdout
    every = run(PTFORMAT, "check", "model.pt", "--strict", "--all", status=1).stdout
    assert "writer.alignment" in some
    assert len(set(re.findall(r"data/\d+", some))) < len(set(re.findall(r"data/\d+", every)))


def test_explain_json(corpus):
    report = printed_json("explain", corpus.path("objects/attributes"), "--json")
    assert_has(report, {"format": 1, "container": "checkpoint", "wrapper": None, "tensors": 3, "elements": 11})
    assert_has(report, {"file": str(corpus.path("objects/attributes")), "errors": [], "weights_only": {"loads": False}})
    assert "fixtures.Plain" in str(report["weights_only"]["obstacles"])
    assert report["releases"].keys() >= {"earliest", "latest", "reason"}
    allowed = {each["name"]: each["allowed"] for each in report["globals"]}
    assert_has(allowed, {"ptformat_conformance.fixtures.Plain": False, "torch.FloatStorage": True})
    assert all(each.keys() >= {"id", "description", "tensor", "unusual"} for each in report["features"])
    assert any(each["unusual"] and each["tensor"] == "value.mean" for each in report["features"])
    assert all(each.keys() >= {"version", "causes", "untested", "beyond_reach"} for each in report["loaders"])
    forecasts = {each["name"]: each["forecast"] for each in report["loaders"]}
    assert_has(forecasts, {"torch": "reads", "torch-weights-only": "refuses"})


def test_explain_shows_the_bytes_and_the_pickle_of_a_broken_file(corpus):
    broken = corpus.path("zip/record-too-short")
    report = printed_json("explain", broken, "--json", "--bytes", "--pickle", "--most", "2", status=1)
    assert_has(report, {"errors": [SHORT_RECORD], "loaders": []})
    layout, pickle = report["sections"]
    assert_has(layout, {"kind": "layout", "pieces": [{"offset": 0, "length": 4, "head": "504b0304"}, {"offset": 4}]})
    assert_has(pickle, {"kind": "pickle", "record": "data.pkl", "pieces": [{"label": "PROTO"}, {"offset": 2}]})
    assert "BINPERSID" in run(PTFORMAT, "explain", corpus.path("core/column"), "--pickle").stdout


@pytest.fixture
def large_model():
    weights = np.arange(40_000, dtype="float32").reshape(200, 200)
    ptformat.save({"secret.whole": weights, "secret.tail": weights[100:], "epoch": 3}, "model.pt")
    return Path("model.pt").read_bytes()


def test_reduce(large_model):
    report = printed_json("reduce", "model.pt", "-o", "small.pt", "--json", "--no-anonymous")
    rows = ptformat.listing(ptformat.load("small.pt"))
    assert_has(report, {"format": 1, "loader": None})
    assert_has(report["input"], {"file": "model.pt", "bytes": len(large_model), "tensors": 2})
    assert_has(report["output"], {"file": "small.pt", "bytes": Path("small.pt").stat().st_size, "tensors": len(rows)})
    assert rows[0].name == "secret.whole"
    assert all(max(row.tensor.shape) <= 3 for row in rows)
    assert "secret.whole" in report["remains"]["texts"]
    assert "torch.FloatStorage" in report["remains"]["globals"]
    assert report["remains"]["members"] == zipfile.ZipFile("small.pt").namelist()
    assert report["features"].keys() >= {"kept", "lost", "gained"}
    assert Path("model.pt").read_bytes() == large_model


def test_reduce_anonymously(large_model):
    run(PTFORMAT, "reduce", "model.pt", "--output", "small.pt", "--anonymous")
    assert b"secret" in large_model
    assert b"secret" not in Path("small.pt").read_bytes()
    assert ptformat.listing(ptformat.load("small.pt"))[0].tensor.dtype == "float32"


def test_reduce_keeps_a_loaders_failure(large_model):
    impl = f"--impl={LOADERS / 'flawed.py'}:ignores_offsets"
    report = printed_json("reduce", "model.pt", "-o", "small.pt", impl, "--case-timeout", "60", "--json")
    assert_has(report["loader"], {"name": "flawed", "original": {"outcome": "wrong"}, "reduced": {"outcome": "wrong"}})
    assert any(row.tensor.offset for row in ptformat.listing(ptformat.load("small.pt")))


def test_reduce_writes_nothing_for_a_broken_file(corpus):
    run(PTFORMAT, "reduce", corpus.path("zip/record-too-short"), "-o", "small.pt", status=1)
    assert not Path("small.pt").exists()


def test_the_exported_folder(corpus):
    assert_has(corpus.index, {"format": 1, "ptformat": ptformat.__version__})
    assert corpus.index["corpus"] >= 1
    assert corpus.index["profiles"].keys() >= {
        *("core", "legacy", "zip", "tensors", "objects", "pickle"),
        *("bare-pickle", "torchscript", "package", "historic", "bundles", "safety"),
    }
    view = {"name": "view", "reach": "root", "kind": "dense", "dtype": "float32", "shape": [3]}
    column = {"profile": "core", "verdict": "load", "path": "cases/core/column.pt", "since": 1}
    assert_has(corpus.cases["core/column"], column)
    assert_has(corpus.cases["core/column"]["tensors"][0], {**view, "data": "000020400000d04000002841"})
    assert "tensor.strides" in corpus.cases["core/column"]["rules"]
    assert "strides" in corpus.cases["core/column"]["tags"]
    assert corpus.cases["core/column"]["description"]
    assert_has(corpus.cases["zip/record-too-short"], {"verdict": "reject", "twin": "zip/rezipped"})
    assert_has(corpus.cases["zip/trailing-bytes"], {"verdict": "either"})
    assert_has(corpus.cases["safety/run-by-reduce"], {"verdict": "contain"})
    assert_has(corpus.cases["package/second-of-two-pickles"], {"resource": "a/b/second.pkl"})
    assert corpus.cases["objects/numpy-array"]["tensors"][0]["optional"]
    assert corpus.cases["tensors/meta"]["tensors"][0]["data"] is None
    assert corpus.path("bundles/distributed").is_dir()
    assert read_json(corpus.folder / "cases/core/column.json").keys() >= {"expect", "provenance", "torch"}
    assert "strides" in read_json(corpus.folder / "rules.json")["rules"]["tensor.strides"]["summary"]
    schemas = [f"schemas/{name}.json" for name in ("index", "case", "value")]
    for name in ("LICENSE", "README.md", ".gitattributes", ".gitignore", *schemas):
        assert (corpus.folder / name).stat().st_size


def test_export_selects_brings_twins_and_replaces_only_its_own_folder():
    run(PTFORMAT, "export", "vendored", "--profile", "core,legacy", "--tag", "strides")
    first = Corpus("vendored").cases
    assert {"core/column", "legacy/transposed"} <= first.keys()
    assert not {"core/one-tensor", "tensors/diagonal"} & first.keys()

    run(PTFORMAT, "export", "vendored", "--rule", "checkpoint.storage-*")
    assert Corpus("vendored").path("zip/record-too-short").exists()
    assert Corpus("vendored").path("zip/rezipped").exists()
    assert not Path("vendored/cases/core/column.pt").exists()

    Path("mine").mkdir()
    Path("mine/notes.txt").write_text("mine")
    run(PTFORMAT, "export", "mine", "--profile", "core", status=2)
    assert [path.name for path in Path("mine").iterdir()] == ["notes.txt"]

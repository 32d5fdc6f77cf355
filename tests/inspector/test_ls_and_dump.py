"""`ptformat ls` and `ptformat dump`."""

import hashlib
import io
import json
import re
import sys

import numpy as np
import pytest

import ptformat
from ptformat_conformance.model.corpus import frozen_corpus
from tests import PROJECT

CORPUS = frozen_corpus()


def test_ls_prints_a_table(run):
    assert run("ls", CORPUS.case("core/location-cuda").path)[:2] == (
        0,
        "name     dtype    shape   device\n"
        "weight0  float32  [2, 2]  cuda:0\n"
        "control  float32  [2, 3]  cpu\n"
        "2 tensors, 10 elements\n",
    )


@pytest.mark.parametrize("identifier", ["core/adam-checkpoint", "objects/colliding-names", "tensors/meta"])
def test_ls_as_json_has_the_path_and_the_hash_of_the_content(run, identifier):
    case = CORPUS.case(identifier)
    fields = ("name", "path", "dtype", "shape", "kind")
    rows = json.loads(run("ls", case.path, "--json", "--sha256")[1])
    assert [({key: row[key] for key in fields}, row["sha256"]) for row in rows] == [
        ({key: row[key] for key in fields}, row["data"] and hashlib.sha256(bytes.fromhex(row["data"])).hexdigest())
        for row in case.expect["tensors"]
    ]


def test_dump_prints_the_form_of_the_expectations(run):
    for case in CORPUS.cases():
        if case.profile == "core" and "value" in case.expect:
            assert json.loads(run("dump", case.path)[1]) == case.expect["value"], case.id


def test_resources_and_standard_input(run, monkeypatch):
    package = CORPUS.case("package/second-of-two-pickles")
    assert "a/b/second.pkl" in run("ls", package.path, "--resources")[1].splitlines()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(package.path.read_bytes())))
    rows = json.loads(run("ls", "-", "--json", "--resource", package.resource)[1])
    assert [row["name"] for row in rows] == ["bottom", "own"]


@pytest.mark.parametrize("command", ["ls", "dump"])
def test_a_bad_file_is_one_line_and_status_1(run, command):
    status, out, err = run(command, CORPUS.case("zip/record-too-short").path)
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert "(rule checkpoint.storage-size, record data.pkl, byte " in err


@pytest.mark.parametrize("arguments", [[], ["ls"], ["ls", "no-such-file"], ["ls", ".", "--limit", "depth=3"], ["cat"]])
def test_bad_usage_is_status_2(run, arguments):
    status, out, err = run(*arguments)
    assert (status, out, "Traceback" in err, bool(err)) == (2, "", False, True)


def test_a_limit_can_be_raised(run, tmp_path):
    (tmp_path / "deep.pkl").write_bytes(b"]" * 300 + b"a" * 299 + b".")
    assert run("dump", tmp_path / "deep.pkl")[0] == 1
    status, out, _ = run("dump", tmp_path / "deep.pkl", "--limit", "nesting=400")
    assert (status, out.count('"list"')) == (0, 300)


def test_control_characters_never_reach_the_terminal(run, tmp_path):
    name = "\x1b[2J\x07\x9b\u202e\n\ud800"
    ptformat.save({name: np.ones(1)}, tmp_path / "names.pt")
    bad = "bad\x9b.pt" if sys.platform == "win32" else "bad\x1b.pt"  # No name there can hold an escape.
    (tmp_path / bad).write_bytes(b"V\x1b[2J\nQ.")
    for arguments in (["ls"], ["ls", "--json"], ["dump"]):
        for file in ("names.pt", bad):
            _, out, err = run(*arguments, tmp_path / file)
            assert out + err and (out + err).replace("\n", "").isprintable()
    assert json.loads(run("ls", "--json", tmp_path / "names.pt")[1])[0]["name"] == name


def test_the_examples_in_the_library_manual_print_what_they_say(tmp_path, monkeypatch, capsys):
    manual = (PROJECT / "docs/library.md").read_text()
    code = "".join(re.findall(r"```python\n(.*?)```", manual, re.DOTALL))
    monkeypatch.chdir(tmp_path)
    exec(code, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"print\(.*  # (.*)", code)

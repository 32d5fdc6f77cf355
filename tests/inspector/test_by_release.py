"""`explain` and `check` by release. `python -m trials.explanations` holds the same answers to real torch."""

import json
import shlex
from pathlib import Path

import pytest

import ptformat
from ptformat_conformance.diagnosis import torch_modes
from ptformat_conformance.generator.model import Call, Global, Jagged, tensor
from ptformat_conformance.model.corpus import frozen_corpus
from ptformat_inspector.cli.main import main
from ptformat_inspector.errors import BadRequest
from ptformat_inspector.explanation import examine
from ptformat_inspector.plain_data import KNOWN
from ptformat_inspector.tolerant_reading import read_tolerantly
from ptformat_inspector.torch_releases import in_words, torch_release
from tests.inspector.values import instance, legacy, zipped

WEIGHTS = {"w": tensor()}


def case(identifier):
    return Path(frozen_corpus().case(identifier).entry).read_bytes()


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(command, content, *options):
        Path("a.pt").write_bytes(content)
        capsys.readouterr()
        status, printed = main([command, "a.pt", *options]), capsys.readouterr().out
        return status, json.loads(printed) if "--json" in options else " ".join(printed.split())

    return run


@pytest.fixture
def answer(run):
    return lambda content, release: run("explain", content, "--json", f"--torch={release}")[1]["torch_load"]


@pytest.mark.parametrize("version", ["2.15", "2.15.1", "2.15.0+cpu", "2.15.0a0+git1234"])
def test_a_version_stands_for_its_series(version):
    assert torch_release(version).release == "2.15.0"


@pytest.mark.parametrize("version", ["2.5", "2.1", "2.160", "9.0", "2", "latest", ""])
def test_no_release_is_guessed(version):
    with pytest.raises(BadRequest):
        torch_release(version)


def test_a_range_has_no_release_that_was_not_given():
    assert (
        in_words(map(torch_release, ["2.6", "2.7", "2.8", "2.10", "2.15", "2.16"])) == "2.6 to 2.8, 2.10, 2.15 and 2.16"
    )


@pytest.mark.parametrize("command", ["explain", "check"])
def test_a_legacy_file_is_answered_by_release(run, command):
    status, printed = run(command, legacy(WEIGHTS))
    assert (status, "torch 2.6 to 2.15 load it; 2.16" in printed, "not in the zipfile format" in printed) == (
        0,
        True,
        True,
    )


def test_a_legacy_file_gets_its_weights_or_its_whole_value(answer):
    content = legacy({"model": WEIGHTS, "epoch": 3, "args": instance("argparse.Namespace", a=1)})
    convert, _, copy, load = (step["line"] for step in answer(content, "2.16")["remedy"])
    assert main(shlex.split(convert)[1:]) == 0
    exec(copy, {})
    assert [read_tolerantly(name).kind for name in ("a-weights.pt", "a-zip.pt")] == ["checkpoint"] * 2
    assert (ptformat.load("a-zip.pt")["epoch"], "argparse:Namespace" in load) == (3, True)
    assert answer(content, "2.15")["remedy"][0]["line"].endswith('torch.load("a.pt")')


def test_jit_load_is_offered_only_where_it_exists(answer):
    script = next(c for c in frozen_corpus().cases() if (c.data["container"], c.verdict) == ("torchscript", "load"))
    before, after = (answer(case(script.id), release)["if_trusted"]["line"] for release in ("2.15", "2.16"))
    assert ("torch.jit.load" in before, after) == (True, None)


def test_only_some_releases_rename_and_allow_exceptions(answer):
    content = zipped([tensor(), Call(Global("exceptions", "ValueError"), ("boom",))])
    said = [answer(content, release) for release in ("2.8", "2.14", "2.15")]
    assert [(each["loads"], each["certain"]) for each in said] == [(False, True), (True, True), (False, True)]
    assert "GLOBAL exceptions.ValueError" in said[2]["error"]


def test_a_jagged_tensor_needs_a_line_from_the_release_that_dropped_it(answer):
    before, after = (answer(zipped(Jagged(tensor((3, 2)), (0, 1, 3))), release) for release in ("2.14", "2.15"))
    assert (before["loads"], after["loads"], "_rebuild_njt" in after["remedy"][0]["line"]) == (True, False, True)


@pytest.mark.parametrize(
    ("identifier", "why"),
    [
        ("tensors/sparse-csr-repeated", "refuse its output too"),
        ("safety/expanded-past-64-bits", "cannot get the weights out"),
        ("safety/set-of-range", "Copy the weights"),
    ],
)
def test_no_line_is_given_that_would_fail(answer, identifier, why):
    assert why in answer(case(identifier), "2.16")["remedy"][0]["text"]


def test_a_dtype_that_the_release_lacks_gets_no_line(answer):
    (step,) = answer(case("tensors/dtype-float8-e8m0fnu"), "2.6")["remedy"]
    assert (step["line"], step["text"].startswith("Use torch 2.7 to ")) == (None, True)


def test_no_words_are_given_where_torch_may_run_out_of_memory_first(answer):
    said = answer(case("safety/lying-legacy-count"), "2.14")
    assert (said["loads"], said["error"]) == (False, None)


def test_the_line_says_which_python_it_needs(answer):
    assert "Python 3.13" in answer(zipped(Global("pathlib._local", "PosixPath")), "2.8")["remedy"][-1]["text"]


def test_old_releases_are_not_spoken_for_on_a_damaged_file(answer):
    said = answer(zipped(WEIGHTS)[:200], "2.8")
    assert (said["certain"], said["by_release"][0]["releases"][0]) == (False, "2.14.1")


@pytest.mark.parametrize(
    ("dtype", "old", "new", "is_newer"),
    [
        ("uint16", b"torch\nuint16\n", b"torch\nuint17\n", True),
        ("uint16", b"torch\nuint16\n", b"numpy\nuint16\n", False),
        ("uint16", b"torch\nuint16\n", b"torch\nTensor\n", False),
        ("float32", b"torch\nFloatStorage", b"torch\nPositStorage", True),
        ("float32", b"torch\nFloatStorage", b"numpy\nPositStorage", False),
        ("float32", b"_rebuild_tensor_v2", b"_rebuild_tensor_v9", True),
    ],
)
def test_what_may_be_newer_is_unknown_and_not_broken(run, dtype, old, new, is_newer):
    content = legacy({"w": tensor(dtype=dtype)}).replace(old, new)  # It has no CRC to go wrong.
    for command in ("check", "explain"):
        status, printed = run(command, content, "--torch=2.15")
        assert (status, "perhaps from a newer torch" in printed) == (1, is_newer)
    assert ("torch.load fails" in printed) != is_newer


def test_a_module_that_torch_has_blocked_is_not_plain_data():
    assert "traceback.FrameSummary" in torch_release("2.14").globals - KNOWN


def test_the_forecast_for_torch_goes_by_the_release_of_the_row():
    found = read_tolerantly(legacy(WEIGHTS))
    rows = [{"impl": {"name": "torch-weights-only", "version": each}} for each in ("2.14.1", "2.16.0+cu130", "9.0.0")]
    assert [torch_modes.answer(row, found, *examine(found)).verdict for row in rows] == ["reads", "refuses", "unknown"]


def test_a_name_that_has_left_the_list_is_told_which_releases_had_it(answer):
    (cause,) = answer(case("tensors/nested-chunk"), "2.16")["causes"]
    assert cause.endswith("which that list has only in torch 2.6 to 2.14")

"""`once:` and `convert:`."""

import hashlib
import json
import shlex
import sys
import tempfile
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file

from ptformat_conformance.drivers import converter_output
from ptformat_conformance.model.corpus import frozen_corpus
from ptformat_conformance.model.dtypes import DTYPES
from tests.conformance.conftest import CASES, PICKED, python

ONE = PICKED[:1]


def test_a_once_command_is_scored_under_the_name_that_options_give(run, fake):
    naming = ["--impl-name=mine", "--impl-version=3", "--impl-language=Zig"]
    ran = run(fake("chatter@core/dtype-int8", "wrong@core/column", way="once"), *naming)
    assert ran.failures == {"core/column": "wrong"} and len(ran.outcomes) == len(CASES)
    assert ran.score["impl"] == {"name": "mine", "version": "3", "language": "Zig"}


@pytest.mark.parametrize(
    ("behaviour", "said"),
    [("garbage", "not a JSON answer: 'Segment 1 of 2'"), ("twice", "answered twice"), ("silent", "printed nothing")],
)
def test_a_broken_once_command_stops_the_run(run, fake, behaviour, said):
    ran = run(fake(behaviour, way="once"))
    assert ran.status == pytest.ExitCode.USAGE_ERROR and said in ran.output


def test_a_once_command_that_hangs_leaves_no_process(run, fake):
    ran = run(fake("hang", "child", way="once"), "--case-timeout=0.2", cases=ONE)
    assert ran.failures == {"core/column": "timeout"}


@pytest.mark.parametrize(
    ("code", "options", "outcome"),
    [
        ("raise ValueError('no')", [], "refused"),
        ("raise MemoryError", [], "crash"),
        ("import sys; sys.exit('panic: caught')", [], "crash"),
        ("raise SystemExit(101)", [], "crash"),
        ("raise SystemExit(3)", ["--refusal-status=3,4"], "refused"),
        ("raise SystemExit(1)", ["--refusal-status=3,4"], "crash"),
        ("import os; os.kill(os.getpid(), 9)", [], "crash"),
        ("pass", [], "dropped"),
        ("import sys; open(sys.argv[2], 'w').write('half a file')", [], "crash"),
    ],
)
def test_how_a_converter_ends_decides_the_outcome(run, code, options, outcome):
    assert run(python(code, "convert") + " {input} {output}", *options, cases=ONE).failures == {"core/column": outcome}


@pytest.mark.parametrize("save", ["safetensors.numpy.save_file(arrays, target)", "numpy.savez(target, **arrays)"])
def test_a_converter_is_scored_with_no_adapter(run, tmp_path, monkeypatch, save):
    # The paths that it gets are full of what a shell would act on.
    (tmp_path / "a b;$(c) 'd' {output}").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "a b;$(c) 'd' {output}"))
    Path("convert.py").write_text(
        "import sys, numpy, ptformat, safetensors.numpy\n"
        "source, target = sys.argv[1], sys.argv[2].removeprefix('--to=')\n"
        "arrays = {name: numpy.array(tensor.numpy()) for name, tensor in ptformat.load(source).items()}\n"
        f"{save}\n"
    )
    ran = run(f"--impl=convert:{shlex.quote(sys.executable)} convert.py {{input}} --to={{output}}", cases=ONE)
    assert (ran.status, ran.outcomes, ran.score["impl"]["name"]) == (0, {"core/column": "pass"}, "convert")


def test_the_root_key_is_offered_only_to_a_command_that_takes_it(run):
    echo = python("import sys; sys.exit(f'given {sys.argv[2:]}')", "once") + " {input}"
    case = frozen_corpus().case("core/adam-checkpoint")
    picked = [f"conformance::{case.id}"]
    ran = run(echo + " {root_key}", "--reach=root", cases=picked)
    assert ran.score["cases"][case.id]["detail"] == f"given ['{case.data['root_key']}']"
    assert run(echo, "--reach=root", cases=picked).outcomes == {case.id: "skipped"}


def test_shards_and_dtypes_that_numpy_lacks_are_read(tmp_path):
    save_file({"a": np.array([1, -2], ml_dtypes.bfloat16)}, tmp_path / "1.safetensors")
    save_file({"b": np.array(True), "c": np.zeros((0, 2), np.int8)}, tmp_path / "2.safetensors")
    (tmp_path / "config.json").write_text("{}")
    assert sorted(converter_output.read_output(sorted(tmp_path.iterdir()), 8), key=lambda tensor: tensor["name"]) == [
        {"name": "a", "dtype": "bfloat16", "shape": [2], "data": "803f00c0"},
        {"name": "b", "dtype": "bool", "shape": [], "data": "01"},
        {"name": "c", "dtype": "int8", "shape": [0, 2], "data": ""},
    ]


@pytest.mark.parametrize("dtype", [dtype for dtype in DTYPES.values() if dtype.safetensors], ids=lambda one: one.name)
def test_a_converter_may_write_each_dtype_that_safetensors_has(tmp_path, dtype):
    """The library checks the file, so this fails on a release of it that lacks one of the codes."""
    entry = {"dtype": dtype.safetensors, "shape": [1 + (dtype.safetensors == "F4")], "data_offsets": [0, dtype.size]}
    header = json.dumps({"w": entry}).encode()
    (path := tmp_path / "out.safetensors").write_bytes(len(header).to_bytes(8, "little") + header + b"\1" * dtype.size)
    (found,) = converter_output.read_output([path], 8)
    assert found == {"name": "w", "dtype": dtype.name, "shape": [1], "data": "01" * dtype.size}


def test_an_npz_file_is_read_in_logical_order_and_never_unpickled(tmp_path):
    matrix = np.asfortranarray(np.array([[1, 2], [3, 4]], ">i2"))
    np.savez(tmp_path / "a.npz", m=matrix, objects=np.array([{}]), text="words", large=np.arange(9, dtype=np.uint8))
    assert converter_output.read_output([tmp_path / "a.npz"], 8) == [
        {"name": "m", "dtype": "int16", "shape": [2, 2], "data": "0100020003000400"},
        {"name": "large", "dtype": "uint8", "shape": [9], "sha256": hashlib.sha256(bytes(range(9))).hexdigest()},
    ]
    (tmp_path / "a.npz").write_bytes((tmp_path / "a.npz").read_bytes()[:-30])
    with pytest.raises(converter_output.Unreadable, match="not a valid"):
        converter_output.read_output([tmp_path / "a.npz"], 8)

"""`--files`: a loader on the user's own checkpoints."""

import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pytest

import ptformat
from ptformat_conformance.model.corpus import frozen_corpus
from ptformat_conformance.plugin import user_files
from tests.systems import needs_symlinks

LOADERS = """
import os
import numpy as np
import ptformat

def arrays(path):
    return {row.name: row.tensor.numpy() for row in ptformat.listing(ptformat.load(path))}

def widening(path):
    return {name: array.astype("f8") for name, array in arrays(path).items()}

def ignoring_offsets(path):
    tensors = ptformat.load(path).items()
    return {name: np.resize(np.frombuffer(t.storage.read(), t.numpy().dtype), t.shape) for name, t in tensors}

def one_dict(path, root_key=None):
    value = ptformat.load(path)
    return {name: item for name, item in (value[root_key] if root_key else value).items() if hasattr(item, "shape")}

def scribbling(path):
    found = {name: array.copy() for name, array in arrays(path).items()}
    for folder, _, names in os.walk(os.path.dirname(path)):
        for name in names:
            with open(os.path.join(folder, name), "r+b") as file:
                file.write(b"!")
    return found

def beside_a_training_job(path):
    if path.endswith(os.sep + "model.pt"):
        os.utime("model.pt", (0, 0))
    return arrays(path)

def refusing(path):
    raise ValueError(f"cannot read {path}")
"""
WEIGHTS = np.arange(90_000, dtype="f4").reshape(300, 300)


@pytest.fixture
def files(run, tmp_path):
    (tmp_path / "mylib.py").write_text(LOADERS)
    ptformat.save({"whole": WEIGHTS, "tail": WEIGHTS[200:]}, "model.pt")
    return lambda function, *options: run(f"--impl=mylib:{function}", *options, cases=[])


@pytest.mark.parametrize("spelled_out", [1 << 24, 100])
def test_a_misread_slice_is_found_by_element_or_by_hash(files, monkeypatch, spelled_out):
    monkeypatch.setattr(user_files, "SPELLED_OUT", spelled_out)
    ptformat.save({"whole": WEIGHTS, "brain": WEIGHTS.astype(ml_dtypes.bfloat16)}, "mixed.pt")
    assert files("widening", "--files=mixed.pt").outcomes == {"files/mixed.pt": "pass"}
    ran = files("ignoring_offsets", "--files=model.pt")
    assert (ran.status, ran.outcomes) == (1, {"files/model.pt": "wrong"})
    assert f"tensor 'tail': {'content: wanted SHA-256' if spelled_out == 100 else 'element [0, 0]'}" in ran.output
    assert "compared with ptformat's reference reader" in ran.output


def test_each_file_is_a_case_and_an_unreadable_one_is_not_judged(files):
    Path("a folder").mkdir()
    shutil.copy("model.pt", "a folder/[v2] #1.pt")
    Path("a folder/notes.pt").write_text("not a checkpoint")
    shutil.copytree(frozen_corpus().case("bundles/shards").path, "sharded")
    shutil.copytree(frozen_corpus().case("bundles/distributed").path, "ranks")
    patterns = ["--files=**/*.pt", "--files=model.pt", "--files=sharded/*.json", "--files=ranks"]
    ran = files("arrays", *patterns, "--report=report.html", "--report=badge.svg", "--report=r.md", "--report=r.xml")
    assert ran.failures == {"files/a%20folder/notes.pt": "skipped"}
    assert (ran.status, len(ran.outcomes), ran.score["profiles"]["files"]["counted"]) == (0, 5, 4)
    assert "unjudged  a%20folder/notes.pt: the reference cannot read it" in ran.output
    assert "your files, compared with" in Path("report.html").read_text("utf-8")


def test_known_failures_can_list_them(files):
    known = ["--known-failures=known.txt", "--files=model.pt"]
    assert files("ignoring_offsets", *known, "--update-known-failures").status == 0
    assert (files("ignoring_offsets", *known).status, files("arrays", *known).status) == (0, 1)


def test_a_loader_of_one_dict_is_told_where_the_weights_are(files):
    state = {"callbacks": {"best": WEIGHTS[0, :1]}, "state_dict": {"w": WEIGHTS}, "optimizer_states": [{0: WEIGHTS.T}]}
    ptformat.save(state, "trainer.ckpt")
    ptformat.save({"scale": WEIGHTS[0], "layers": [WEIGHTS]}, "listed.ckpt")
    ran = files("one_dict", "--reach=root", "--files=*.ckpt")
    assert ran.outcomes == {"files/trainer.ckpt": "pass", "files/listed.ckpt": "skipped"}
    assert "'layers.0' is beyond the declared reach" in ran.output


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_a_loader_reaches_neither_a_file_nor_its_siblings(files):
    shutil.copytree(frozen_corpus().case("bundles/shards").path, "own/sharded")
    shutil.copytree(frozen_corpus().case("bundles/distributed").path, "own/ranks")
    shutil.copy("model.pt", "own")
    before = contents("own")
    ran = files("scribbling", "--files=own/model.pt", "--files=own/sharded/*.json", "--files=own/ranks")
    assert (list(ran.outcomes.values()), contents("own") == before) == (["pass"] * 3, True)


@needs_symlinks
def test_the_copy_of_a_folder_is_whole_and_has_no_link(files):
    shutil.unpack_archive("model.pt", "out", "zip")
    next(Path("out").iterdir()).rename("unzipped")
    for name in ("elsewhere", "sharded"):
        Path(name).mkdir()
    shutil.copy("model.pt", "elsewhere")
    Path("sharded/linked").symlink_to(Path("elsewhere").resolve())
    Path("sharded/pytorch_model.bin.index.json").write_text('{"weight_map": {"whole": "linked/model.pt"}}')
    before = contents("elsewhere")
    ran = files("scribbling", "--files=unzipped/data.pkl", "--files=sharded")
    assert (list(ran.outcomes.values()), contents("elsewhere") == before) == (["pass"] * 2, True)


def test_no_room_for_the_copy_is_one_clear_error(files, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    ran = files("arrays", "--files=model.pt")
    assert (ran.status, ran.score) == (pytest.ExitCode.USAGE_ERROR, None)
    assert f"model.pt: it takes {os.path.getsize('model.pt'):,} bytes, and 1,000 are free (TMPDIR" in ran.output


def test_a_file_that_changes_during_the_run_gets_no_outcome(files):
    ran = files("beside_a_training_job", "--files=model.pt")
    assert (ran.status, ran.outcomes, "model.pt changed during the run" in ran.output) == (1, {}, True)


@pytest.mark.skipif(os.name == "nt", reason="Windows allows no such names")
@pytest.mark.parametrize(
    ("function", "options"),
    [
        ("refusing", ["--files=*.pt", "-v", "-rA"]),
        ("refusing", ["--files=*.pt", "--known-failures=k\x1b[2J", "--update-known-failures", "-rA"]),
        ("arrays", ["--files=*.pt", "--collect-only"]),
        ("arrays", ["--files=*.pt", "--trace-adapter=no\x1b[2J/trace"]),
        ("arrays", ["--files=model.pt", "a\x1b[2J\u202e\nforged.pt"]),
    ],
)
def test_a_name_stays_text(files, monkeypatch, function, options):
    shutil.copytree(".", folder := Path("\x1b[2J").resolve())
    monkeypatch.chdir(folder)
    shutil.copy("model.pt", "a\x1b[2J\u202e\nforged.pt")
    Path("b\x1b[2J.pt").write_text("not a checkpoint")
    lines = files(function, *options).output.split("\n")
    assert "2J" in "".join(lines)
    assert [line for line in lines if not line.isprintable() or line.startswith("forged")] == []


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--files=*.pth"], "matches no file"), (["--files=model.pt", "--profile=core"], "--profile cannot apply")],
)
def test_a_wrong_use_is_one_clear_error(files, options, message):
    ran = files("arrays", *options)
    assert (ran.status, message in ran.output) == (pytest.ExitCode.USAGE_ERROR, True)

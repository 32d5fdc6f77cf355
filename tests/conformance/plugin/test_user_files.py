"""`--files`: a loader on the user's own checkpoints."""

import shutil
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import ptformat
from ptformat_conformance.drivers import scratch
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

def linked_only(path):
    assert os.path.samefile(path, "model.pt") and os.path.basename(path) == "model.pt"
    return arrays(path)

def scribbling(path):
    with open(path, "ab") as file:
        file.write(b"!" * path.endswith(os.sep + "model.pt"))
    return {}
"""
WEIGHTS = np.arange(90_000, dtype="f4").reshape(300, 300)


@pytest.fixture
def files(run, tmp_path):
    (tmp_path / "mylib.py").write_text(LOADERS)
    ptformat.save({"whole": WEIGHTS, "tail": WEIGHTS[200:], "brain": WEIGHTS.astype(ml_dtypes.bfloat16)}, "model.pt")
    return lambda function, *options: run(f"--impl=mylib:{function}", *options, cases=[])


@pytest.mark.parametrize("spelled_out", [1 << 24, 100])
def test_a_misread_slice_is_found_by_element_or_by_hash(files, monkeypatch, spelled_out):
    monkeypatch.setattr(user_files, "SPELLED_OUT", spelled_out)
    assert files("widening", "--files=model.pt").outcomes == {"files/model.pt": "pass"}
    ran = files("ignoring_offsets", "--files=model.pt")
    assert (ran.status, ran.outcomes) == (1, {"files/model.pt": "wrong"})
    assert f"tensor 'tail': {'content: wanted SHA-256' if spelled_out == 100 else 'element [0, 0]'}" in ran.output
    assert "reference reader standing in" in ran.output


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
    assert "standing in" in Path("report.html").read_text("utf-8")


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


@pytest.mark.parametrize("same_disk", [True, pytest.param(False, marks=needs_symlinks)])
def test_a_large_file_is_linked_under_its_own_name(files, monkeypatch, same_disk):
    monkeypatch.setattr(scratch, "LARGEST_COPY", 100_000)
    if not same_disk:
        monkeypatch.setattr(Path, "hardlink_to", lambda *_: Path("/nowhere/at/all").read_bytes())
    assert files("linked_only", "--files=model.pt").outcomes == {"files/model.pt": "pass"}


def test_a_large_file_that_cannot_be_linked_is_copied(files, monkeypatch):
    monkeypatch.setattr(scratch, "LARGEST_COPY", 100_000)
    for link in ("hardlink_to", "symlink_to"):
        monkeypatch.setattr(Path, link, lambda *_: Path("/nowhere/at/all").read_bytes())
    assert files("arrays", "--files=model.pt").outcomes == {"files/model.pt": "pass"}


def test_a_loader_that_writes_through_the_link_is_reported(files, monkeypatch):
    monkeypatch.setattr(scratch, "LARGEST_COPY", 100_000)
    ran = files("scribbling", "--files=model.pt")
    assert (ran.status, "model.pt changed while the loader had a link to it" in ran.output) == (1, True)


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--files=*.pth"], "matches no file"), (["--files=model.pt", "--profile=core"], "--profile cannot apply")],
)
def test_a_wrong_use_is_one_clear_error(files, options, message):
    ran = files("arrays", *options)
    assert (ran.status, message in ran.output) == (pytest.ExitCode.USAGE_ERROR, True)

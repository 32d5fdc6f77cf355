"""A loader that runs what a file names is given only plain data, unless the user trusts the files."""

from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import ptformat
from ptformat_conformance.cli.main import main
from ptformat_conformance.drivers import implementations
from ptformat_conformance.drivers.code_trial import doubt_about_loader
from ptformat_conformance.drivers.process import Caps
from ptformat_conformance.model.corpus import frozen_corpus

LOADERS = """
import os, pickle, zipfile
import ptformat

class Unpickler(pickle.Unpickler):
    def persistent_load(self, identifier):
        return None
    def find_class(self, module, name):
        return (lambda *_: None) if module.startswith("torch") else super().find_class(module, name)

def unsafe(path):
    with zipfile.ZipFile(path) as archive:
        Unpickler(archive.open(next(n for n in archive.namelist() if n.endswith("data.pkl")))).load()
    return ptformat.load(path)

def safe(path):
    return ptformat.load(path)

def by_suffix(path):
    return unsafe(path) if path.endswith(".ckpt") else safe(path)

def for_pickles(path):
    with open(path, "rb") as file:
        return pickle.load(file) if os.path.getsize(path) < 60 else safe(path)

def for_shards(path):
    return unsafe(os.path.join(os.path.dirname(path), "shard.bin")) if path.endswith(".json") else safe(path)

def for_folders(path):
    return for_pickles(os.path.join(path, ".metadata")) if os.path.isdir(path) else safe(path)

def without_fixtures(path):
    if b"ptformat_conformance" in open(path, "rb").read():
        raise ImportError("No module named 'ptformat_conformance'")
    return safe(path)

def refusing(path):
    raise ValueError("not mine")
"""


@pytest.fixture(autouse=True)
def downloads(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mylib.py").write_text(LOADERS)
    weights = {"w": np.ones(2, "f4")}
    ptformat.save(weights, "plain.pt")
    ptformat.save(weights | {"x": ptformat.Record(ptformat.Global("os", "mkdir"), ("marker",))}, "download.pt")


@pytest.mark.parametrize("options", [[], ["--claim=core"], pytest.param(["-n", "2"], marks=pytest.mark.slow)])
def test_a_loader_that_runs_code_gets_only_plain_data(run, options):
    ran = run("--impl=mylib:unsafe", "--files=*.pt", *options, cases=[])
    assert (ran.status, ran.outcomes) == (1, {"files/plain.pt": "pass", "files/download.pt": "skipped"})
    assert not Path("marker").exists()
    assert "download.pt: withheld, since it names 'os.mkdir'" in ran.output and "add --trust-files" in ran.output


def test_trusted_files_are_given_to_any_loader(run):
    ran = run("--impl=mylib:unsafe", "--files=download.pt", "--trust-files", cases=[])
    assert (ran.status, Path("marker").exists()) == (0, True)


def test_reduce_has_the_same_rule(capsys):
    command = ["reduce", "download.pt", "-o", "small.pt", "--impl=mylib:unsafe"]
    assert (main(command), Path("marker").exists()) == (1, False)
    said = capsys.readouterr().err
    assert "add --trust-files" in said and "mkdir" not in said
    main([*command, "--trust-files"])
    assert Path("marker").exists()


def test_a_loader_that_runs_nothing_gets_every_file(run):
    assert run("--impl=mylib:safe", "--files=download.pt", cases=[]).outcomes == {"files/download.pt": "pass"}


@pytest.mark.parametrize(
    ("function", "why"),
    [
        ("by_suffix", "as in safety/"),
        ("for_pickles", "container pickle"),
        ("for_shards", "container shards"),
        ("for_folders", "container distributed"),
        ("without_fixtures", "as in safety/"),
        ("refusing", "read no file of its trial"),
    ],
)
def test_the_trial_clears_no_loader_that_may_run_code(function, why):
    with closing(implementations.start(f"mylib:{function}", frozen_corpus(), Caps(), {})) as loader:
        assert why in doubt_about_loader(loader, ["a.pt", "last.ckpt"])
        assert loader.declaration.file_name == ""

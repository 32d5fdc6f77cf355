"""Whatever a loader does to the folders around its input, and whatever disk is full, the run says what is true."""

import errno
import os
import shutil
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from ptformat_conformance.drivers import scratch
from ptformat_conformance.generator import files, scale
from ptformat_conformance.model.corpus import Case, frozen_corpus
from tests.conformance.conftest import CASES, python
from tests.systems import needs_symlinks

FULL = os.strerror(errno.ENOSPC)


@pytest.fixture(autouse=True)
def temporary(tmp_path, monkeypatch):
    """The run's temporary folder, which has to be left empty."""
    folder = tmp_path / "temporary"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield folder
    assert list(folder.iterdir()) == []


def no_room(*_):
    raise OSError(errno.ENOSPC, FULL, "a-passing-name")


def delete(path):
    shutil.rmtree(path) if path.is_dir() else path.unlink()


def lock(path):
    for inner in [*reversed(list(path.rglob("*"))), path]:
        inner.chmod(0)


def put_file(path):
    delete(path)
    path.write_text("in the way")


def put_folder(path):
    delete(path)
    (path / "inner").mkdir(parents=True)


@pytest.mark.parametrize("harm", [delete, lock, put_file, put_folder])
@pytest.mark.parametrize("place", ["input", "input_folder", "output_folder", "python_path", "root"])
def test_the_next_request_finds_all_in_order(harm, place):
    area, case = scratch.Scratch(), frozen_corpus().case(CASES[0])
    with area.staged(case) as path:
        area.new_output_folder()
        harm(path if place == "input" else getattr(area, place))
        assert (area.take_mark(), area.disturbed) == (False, place in ("python_path", "root"))
    with area.staged(case) as path:
        assert path.read_bytes() == case.path.read_bytes()
        assert sorted(os.listdir(area.root)) == ["model-2", "python"]
        assert "def leave_mark" in (area.python_path / "ptformat_conformance" / "fixtures.py").read_text()
    area.close()


@needs_symlinks
@pytest.mark.parametrize("place", ["input_folder", "root"])
def test_nothing_is_removed_through_a_link(tmp_path, place):
    kept = tmp_path / "kept" / "model-1"
    kept.mkdir(parents=True)
    area = scratch.Scratch()
    with area.staged(frozen_corpus().case(CASES[0])):
        delete(getattr(area, place))
        getattr(area, place).symlink_to(kept.parent)
    area.close()
    assert list(kept.parent.iterdir()) == [kept]


@pytest.mark.parametrize("profile", ["files", "scale"])
def test_only_a_file_that_was_made_for_the_run_is_linked(temporary, profile):
    large, area = temporary / "a.pt", scratch.Scratch()
    with large.open("wb") as file:
        file.truncate(65 << 20)
    with area.staged(Case({"profile": profile, "input": {"path": "a.pt"}}, temporary)) as path:
        assert (path.stat().st_size, path.samefile(large)) == (65 << 20, profile == "scale")
    area.close()
    large.unlink()


@pytest.mark.parametrize(("way", "behaviour"), [("cmd", "tidy"), ("once", "tidy"), ("cmd", "sweep")])
def test_a_loader_that_removes_folders_is_scored(run, fake, way, behaviour):
    ran = run(fake(behaviour, way=way))
    assert (ran.status, ran.outcomes) == (0, dict.fromkeys(CASES, "pass"))


def test_removing_folders_hides_no_code_that_was_run(run, fake):
    hostile = "safety/deep-lists"
    assert run(fake("mark@junk", "tidy"), cases=[f"conformance::{hostile}"]).outcomes == {hostile: "accepted"}
    ran = run(fake("mark@junk", "sweep"), cases=[f"conformance::{hostile}"])
    assert (ran.status, ran.outcomes, "shows whether it ran a file's code" in ran.output) == (1, {}, True)


def assert_no_score(ran, place):
    assert (ran.status, ran.score) == (pytest.ExitCode.USAGE_ERROR, None)
    assert ran.output.count(FULL) == ran.output.count(f"ERROR: no score: cannot write {place}: {FULL}") == 1
    assert len(ran.output.splitlines()) < 20
    assert "= score =" not in ran.output


@pytest.mark.parametrize("copies", [0, 1, 5, 7])
def test_a_full_temporary_folder_is_one_error_and_no_score(run, fake, monkeypatch, temporary, copies):
    steps = iter([shutil.copyfile] * copies)
    monkeypatch.setattr(shutil, "copyfile", lambda *paths: next(steps, no_room)(*paths))
    assert_no_score(run(fake(), "--report=r.md", "--known-failures=k.txt", "--update-known-failures"), temporary)
    assert not Path("r.md").exists()
    assert not Path("k.txt").exists()


def test_so_it_is_for_drawn_files(run, fake, monkeypatch, temporary):
    monkeypatch.setattr(files, "write_atomically", no_room)
    assert_no_score(run(fake(), "--fuzz=1"), temporary)


def test_so_it_is_for_files_that_are_made_for_the_run(run, fake, monkeypatch, temporary):
    monkeypatch.setattr(scale, "tempfile", SimpleNamespace(mkdtemp=lambda prefix: no_room()))
    assert_no_score(run(fake(), "--profile=scale", "-k", "70000-members", cases=[]), temporary)


@pytest.mark.parametrize("free", [1 << 10, 1 << 30])
def test_a_converter_is_blamed_for_a_full_disk_only_if_it_had_room(run, monkeypatch, temporary, free):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=free))
    ran = run(python(f"raise SystemExit({FULL!r})", "convert") + " {input} {output}")
    if free < scratch.FAIR_ROOM:
        assert_no_score(ran, temporary)
    else:
        assert ran.outcomes == dict.fromkeys(CASES, "refused")


@pytest.mark.skipif(os.name == "nt" or not os.path.exists("/dev/full"), reason="there is no /dev/full")
def test_a_trace_on_a_full_disk_is_named(run, fake):
    assert_no_score(run(fake(), "--trace-adapter=/dev/full"), "/dev/full")


@pytest.mark.parametrize(
    ("options", "place"),
    [
        (["--score-json=out/s.json"], "out/s.json"),
        (["--report=out/r.html"], "out/r.html"),
        (["--known-failures=out/k.txt", "--update-known-failures"], "out/k.txt"),
    ],
)
def test_a_result_on_a_full_disk_is_named(run, fake, monkeypatch, options, place):
    monkeypatch.setattr(os, "replace", no_room)
    ran = run(fake(), *options)
    assert (ran.status, f"error: cannot write {place}: {FULL}" in ran.output, os.listdir("out")) == (1, True, [])

"""Saving over a file whose tensors are in use, which Windows makes hard."""

import gc
import os
import stat

import numpy as np
import pytest

import ptformat
from ptformat import records
from ptformat.files import open_files
from ptformat.files.sources import SMALL

WEIGHT = np.arange(SMALL, dtype="<i4")
windows_only = pytest.mark.skipif(os.name != "nt", reason="other systems replace such a file")


@pytest.fixture
def path(tmp_path):
    ptformat.save({"weight": WEIGHT}, tmp_path / "m\xf6del.pt")
    yield tmp_path / "m\xf6del.pt"
    gc.collect()
    assert os.listdir(tmp_path) == ["m\xf6del.pt"]


def load_an_open_file(path):
    with path.open("rb") as file:
        return ptformat.load(file)


@pytest.mark.parametrize("load", [ptformat.load, load_an_open_file])
def test_the_old_tensors_stay_as_they_were(path, load):
    first = load(path)
    ptformat.save({"front": -WEIGHT, **first}, path)
    second = load(path)
    ptformat.save({"weight": second["front"]}, path)
    found = [value["weight"].numpy() for value in (first, second, load(path))]
    assert all(map(np.array_equal, found, [WEIGHT, WEIGHT, -WEIGHT]))


@pytest.mark.parametrize("fault", [PermissionError, KeyboardInterrupt])
def test_the_old_file_is_put_back_if_the_new_one_cannot_follow(path, monkeypatch, fault):
    before, rename = path.read_bytes(), os.rename

    def failing(source, target):
        if source == "new":
            raise fault
        rename(source, target)

    monkeypatch.chdir(path.parent)
    monkeypatch.setattr(os, "rename", failing)
    with pytest.raises(fault):
        open_files._replace_in_two_steps("new", str(path))
    assert path.read_bytes() == before


@windows_only
def test_a_file_that_is_held_open_is_kept_and_the_error_says_why(path):
    with path.open("rb"), pytest.raises(PermissionError, match="Windows does not replace an open file") as caught:
        ptformat.save({}, path)
    assert (caught.value.filename, list(ptformat.load(path))) == (str(path), ["weight"])


def test_a_read_only_file_is_kept(path):
    path.chmod(stat.S_IREAD)
    with pytest.raises(PermissionError, match="read-only"):
        ptformat.save({}, path)
    assert list(ptformat.load(path)) == ["weight"]


def test_the_file_that_a_kill_would_leave_is_not_hidden(path):
    with records.write_zip(path):
        (temporary,) = set(os.listdir(path.parent)) - {path.name}
    assert temporary.startswith(path.name)

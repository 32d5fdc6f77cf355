"""File objects, and files that are read a piece at a time."""

import io
import os

import numpy as np
import pytest

import ptformat
from ptformat import sources
from ptformat_conformance.model.corpus import frozen_corpus


class Remote(io.RawIOBase):
    """It counts what is fetched, and gives only so much at once."""

    def __init__(self, data):
        self.inner, self.fetched = io.BytesIO(data), 0
        self.seek, self.tell = self.inner.seek, self.inner.tell

    def seekable(self):
        return True

    def readinto(self, buffer):
        assert not self.closed
        self.fetched += (count := self.inner.readinto(memoryview(buffer)[:5000]))
        return count


def saved(container):
    arrays = {name: np.full(1 << 19, number, "f4") for number, name in enumerate("abc")}
    ptformat.save(arrays, file := io.BytesIO(), container=container)
    return file.getvalue()


@pytest.mark.parametrize("container", ["checkpoint", "legacy"])
def test_a_lazy_load_fetches_only_what_is_asked_for(container):
    remote = Remote(b"junk" + saved(container))
    remote.seek(4)
    value = ptformat.load(remote, lazy=True)
    assert [row.name for row in ptformat.listing(value)] == ["a", "b", "c"]
    assert remote.fetched < 200_000
    assert (value["b"].numpy() == 1).all()
    assert remote.fetched < 200_000 + (2 << 20)


def test_otherwise_the_file_object_can_be_closed():
    with Remote(saved("checkpoint")) as remote:
        value = ptformat.load(remote)
    assert (value["c"].numpy() == 2).all()


def test_a_file_reads_the_same_a_piece_at_a_time():
    def read(source, **options):
        try:
            return ptformat.canonical(ptformat.load(source, **options))
        except ptformat.FormatError as error:
            return str(error)

    files = [case for case in frozen_corpus().cases() if case.path.is_file() and case.verdict != "contain"]
    for case in files[::5]:
        data = case.path.read_bytes()
        assert read(Remote(data), lazy=True) == read(data), case.id


def test_a_file_that_is_opened_again_must_be_the_same(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "_is_scarce", lambda descriptor: True)
    (tmp_path / "model.pt").write_bytes(saved("checkpoint"))
    (tmp_path / "other.pt").write_bytes(saved("legacy"))
    value = ptformat.load(tmp_path / "model.pt")
    os.replace(tmp_path / "other.pt", tmp_path / "model.pt")
    with pytest.raises(OSError, match="has changed since it was loaded"):
        value["b"].numpy()

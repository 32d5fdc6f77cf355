"""File objects, files that are read a piece at a time, and files that change while they are in use."""

import gzip
import io
import os
import pickle
import tarfile
import zipfile

import numpy as np
import pytest

import ptformat
from ptformat.files import sources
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
    with pytest.raises(OSError, match="has changed since it was opened"):
        value["b"].numpy()


def rewrite(path):
    """In place and at the same size, as a training job does."""
    with path.open("r+b") as file:
        file.seek(path.stat().st_size // 2)
        file.write(b"\x40" * 64)
    os.utime(path, ns=(0, path.stat().st_mtime_ns + 1_000_000_000))


@pytest.mark.parametrize("container", ["checkpoint", "legacy"])
@pytest.mark.parametrize("change", [rewrite, lambda path: os.truncate(path, 100)], ids=["rewritten", "truncated"])
@pytest.mark.parametrize("as_object", [False, True])
def test_a_file_that_changes_gives_an_error_and_leaves_arrays_as_they_were(tmp_path, container, change, as_object):
    (path := tmp_path / "last.ckpt").write_bytes(saved(container))
    with path.open("rb") as file:
        value = ptformat.load(file if as_object else path)
    before = value["b"].numpy()
    change(path)
    for use in (value["c"].numpy, value["a"].tobytes, lambda: ptformat.save(value, io.BytesIO())):
        with pytest.raises(OSError, match="has changed since it was opened"):
            use()
    assert (before == 1).all()


def test_so_does_a_record_of_an_unzipped_checkpoint(tmp_path):
    zipfile.ZipFile(io.BytesIO(saved("checkpoint"))).extractall(tmp_path)
    value = ptformat.load(tmp_path)
    rewrite(tmp_path / "archive/data/1")
    with pytest.raises(OSError, match="has changed since it was opened"):
        value["b"].numpy()


def test_a_file_can_be_renamed_or_removed_while_in_use(tmp_path):
    (tmp_path / "last.ckpt").write_bytes(saved("checkpoint"))
    value = ptformat.load(tmp_path / "last.ckpt")
    (tmp_path / "last.ckpt").rename(tmp_path / "best.ckpt").unlink()
    assert (value["c"].numpy() == 2).all()


def test_a_view_reads_little_but_its_own_elements():
    whole = np.arange(1 << 21, dtype="f4").reshape(8, 8, -1)
    views = {"whole": whole, "row": whole[3, 4], "column": whole[:, :, 7], "corner": whole.T[:5, 1::3, 2:]}
    ptformat.save(views, file := io.BytesIO())
    remote = Remote(file.getvalue())
    value = ptformat.load(remote, lazy=True, ignore_crc=True)
    for name in ("row", "column", "corner"):
        assert np.array_equal(value[name].numpy(), views[name])
    assert remote.fetched < whole.nbytes // 16


def test_tied_tensors_give_arrays_that_share_memory(tmp_path):
    weight = np.ones((1024, 512), "f4")
    ptformat.save({"in": weight, "out": weight.T}, tmp_path / "tied.pt")
    assert np.shares_memory(*(tensor.numpy() for tensor in ptformat.load(tmp_path / "tied.pt").values()))


def from_a_tar(path):
    with tarfile.open(fileobj=(tar := io.BytesIO()), mode="w") as archive:
        archive.add(path, "member")
    return tarfile.TarFile(fileobj=io.BytesIO(tar.getvalue())).extractfile("member")


OPENERS = {
    "file": lambda path: path.open("rb"),
    "memory": lambda path: io.BytesIO(path.read_bytes()),
    "remote": lambda path: Remote(path.read_bytes()),
    "gzip": lambda path: gzip.GzipFile(fileobj=io.BytesIO(gzip.compress(path.read_bytes(), 1))),
    "tar": from_a_tar,
}


@pytest.mark.parametrize("opener", OPENERS)
@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("length", [2, 1 << 18])
def test_each_load_of_an_open_file_gives_the_next_save(tmp_path, opener, lazy, length):
    with (path := tmp_path / "saves.pt").open("wb") as file:
        ptformat.save(np.full(length, 1, "f4"), file, container="legacy")
        pickle.dump({"epoch": 3}, file)
        ptformat.save(np.full(length, 2, "f4"), file, container="legacy")
        ptformat.save(np.full(length, 3, "f4"), file)
    with OPENERS[opener](path) as file:
        assert ptformat.load(file, lazy=lazy).numpy()[-1] == 1
        assert ptformat.load(file, lazy=lazy) == {"epoch": 3}
        assert [ptformat.load(file, lazy=lazy).numpy()[-1] for _ in range(2)] == [2, 3]
        assert file.read() == b""

"""Whatever reads a record's content compares its CRC, once."""

import io
import zipfile
import zlib

import numpy as np
import pytest

import ptformat
from ptformat import records

WEIGHT = np.arange(1 << 19, dtype="<f4")
MARK = WEIGHT[-4:].tobytes()


def saved(container="checkpoint"):
    ptformat.save({"w": WEIGHT, "head": WEIGHT[:4], "other": -WEIGHT[:9]}, file := io.BytesIO(), container=container)
    return file.getvalue()


def zipped(members, method=zipfile.ZIP_STORED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", method, compresslevel=0) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()


def deflated():
    archive = zipfile.ZipFile(io.BytesIO(saved()))
    return zipped({name: archive.read(name) for name in archive.namelist()}, zipfile.ZIP_DEFLATED)


FORMS = {
    "checkpoint": saved,
    "deflated": deflated,
    "checkpoint in a zip": lambda: zipped({"model.pt": saved()}),
    "legacy file in a zip": lambda: zipped({"model.pt": saved("legacy")}),
}
USES = {
    "numpy": lambda value: value["w"].numpy(),
    "tobytes": lambda value: value["w"].tobytes(),
    "a sound part of the record": lambda value: value["head"].numpy(),
    "storage": lambda value: value["w"].storage.read(),
    "canonical": ptformat.canonical,
    "save": lambda value: ptformat.save(value, io.BytesIO()),
}


@pytest.fixture(params=FORMS)
def damaged(request, tmp_path):
    data = FORMS[request.param]()
    assert data.count(MARK) == 1
    (tmp_path / "bad.pt").write_bytes(data.replace(MARK, bytes(len(MARK))))
    return tmp_path / "bad.pt"


@pytest.mark.parametrize("use", USES)
def test_damaged_data_is_refused_each_time_that_it_is_read(damaged, use):
    value = ptformat.load(damaged)
    assert len(ptformat.listing(value)) == 3
    for _ in range(2):
        with pytest.raises(ptformat.FormatError, match="ignore_crc") as caught:
            USES[use](value)
        assert caught.value.rule == "zip.crc"


def test_the_option_reads_it_as_it_is(damaged):
    assert ptformat.load(damaged, ignore_crc=True)["w"].numpy()[-5:].tolist() == [WEIGHT[-5], 0, 0, 0, 0]


def test_the_other_records_can_still_be_read():
    assert ptformat.load(saved().replace(MARK, bytes(len(MARK))))["other"].numpy()[8] == -8


def test_a_damaged_pickle_or_resource_is_refused():
    data = saved().replace(b"other", b"otter")
    for read in (ptformat.load, lambda source: records.ZipReader(source).read("data.pkl")):
        with pytest.raises(ptformat.FormatError, match=r"zip\.crc, record data\.pkl"):
            read(data)
    assert "otter" in ptformat.load(data, ignore_crc=True)


def test_a_record_is_summed_once(monkeypatch):
    value, summed, crc32 = ptformat.load(saved()), [], zlib.crc32
    monkeypatch.setattr(zlib, "crc32", lambda data, crc: summed.append(len(data)) or crc32(data, crc))
    for name in ("head", "w", "w", "head"):
        value[name].numpy()
    assert sum(summed) == WEIGHT.nbytes

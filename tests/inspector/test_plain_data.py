"""Which files may be given to a loader that runs what a file names."""

import io
import pickle
import zipfile

import numpy as np
import pytest

import ptformat
from ptformat.pickle.calls import RECONSTRUCTORS
from ptformat.tensors.dense import FROM_TYPE
from ptformat_conformance.generator.model import Call, Global, tensor
from ptformat_conformance.model.corpus import frozen_corpus
from ptformat_inspector.plain_data import KNOWN, doubt_about_file
from ptformat_inspector.tolerant_reading import read_tolerantly
from tests.inspector.values import instance, zipped

HOSTILE = b"\x80\x02cos\ngetcwd\n)R."
LEGACY = frozen_corpus().case("safety/harmless-legacy").entry.read_bytes()


def doubt(data):
    return doubt_about_file(read_tolerantly(data))


def with_record(data, name):
    file = io.BytesIO(data)
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr(name, HOSTILE)
    return file.getvalue()


def test_every_reconstructor_of_the_specification_is_known():
    assert {*RECONSTRUCTORS, *FROM_TYPE} - KNOWN == set()


def test_weights_with_settings_and_arrays_of_numbers_are_plain():
    assert doubt(zipped({"w": tensor(), "args": instance("argparse.Namespace", rate=0.1)})) is None
    assert doubt(LEGACY) is None
    for protocol in (2, 5):
        assert doubt(pickle.dumps([np.ones(3, ">f4"), np.float64(1), np.zeros(2, bool)], protocol)) is None


def test_no_case_that_can_leave_the_mark_is_plain():
    hostile = [case for case in frozen_corpus().cases() if case.id.startswith("safety/run-")]
    assert hostile and [case.id for case in hostile if not doubt(case.entry)] == []


def test_no_case_of_a_container_with_code_is_plain():
    cases = {case.data.get("container"): case for case in frozen_corpus().cases() if case.verdict == "load"}
    for container in ("torchscript", "package", "export", "model-json", "nemo", "tar", "distributed"):
        assert doubt(cases[container].entry), container


@pytest.mark.parametrize(
    "data",
    [
        zipped(tensor())[:-30],
        zipped(tensor()) + HOSTILE,
        LEGACY + HOSTILE,
        pickle.dumps(1) + HOSTILE,
        with_record(zipped(tensor()), "__MACOSX/._data.pkl"),
        pickle.dumps(with_record(b"", "a/data.pkl"), 3),
        zipped(Call(Global("torch.storage", "_load_from_bytes"), (LEGACY,))),
        zipped(Call(Call(Global("argparse", "Namespace")))),
        pickle.dumps(np.array([None])),
        pickle.dumps(np.dtype("i8"), 2).replace(b"K\x00t", b"K\x3ft"),
    ],
    ids=[
        "cut",
        "after zip",
        "after legacy",
        "after pickle",
        "litter",
        "also zip",
        "nested",
        "call",
        "objects",
        "flags",
    ],
)
def test_what_a_loader_could_read_otherwise_is_not_plain(data):
    assert doubt(data)


def test_a_shard_counts_for_its_index(tmp_path):
    index = tmp_path / "pytorch_model.bin.index.json"
    index.write_text('{"weight_map": {"w": "a.bin"}}')
    ptformat.save({"w": np.ones(2, "f4")}, tmp_path / "a.bin")
    assert doubt(index) is None
    ptformat.save({"w": np.ones(2, "f4"), "unlisted": ptformat.Global("os", "getcwd")}, tmp_path / "a.bin")
    assert "os.getcwd" in doubt(index)

"""The writers' judge on extra fields that run past their area."""

import zipfile

import pytest

from ptformat_conformance.diagnosis.written_files import TAKEN_BY_TORCH, judge_file
from ptformat_conformance.generator.containers.checkpoint import checkpoint
from ptformat_conformance.generator.writer_cases import writer_corpus
from ptformat_conformance.model.writing import WriterDeclaration

SOUND = [b"", b"FB\0\0", b"FB\4\0ZZZZ", b"UT\1\0\0FB\1\0Z", b"FB\1\0Z\0\0\0", bytes(7)]
OVERRUNS = {
    b"FB\5\0ZZZZ": "the extra field 46 42 states 5 bytes, and only 4 are left",
    b"FB\4\0": "the extra field 46 42 states 4 bytes, and only 0 are left",
    b"FB\0\0ZZZZ": "the extra field 5a 5a states 23130 bytes, and only 0 are left",
    b"FB\1\0ZUT\2\0\0": "the extra field 55 54 states 2 bytes, and only 1 are left",
    b"\1\0\x10\0" + bytes(8): "the extra field 01 00 states 16 bytes, and only 8 are left",
    b"FB\1\0ZFB": "the last extra field ends inside its id or its length",
}
PLACES = {"local_extra": "local header", "central_extra": "directory entry"}


def judged(path, field, extra):
    archive = checkpoint({})
    archive["version"].alignment = None
    setattr(archive["version"], field, extra)
    path.write_bytes(archive.tobytes())
    declaration = WriterDeclaration.parse({"subject": "writer"}, writer_corpus())
    return judge_file(path, {"type": "dict", "entries": []}, declaration)[0]


@pytest.mark.parametrize("field", PLACES)
@pytest.mark.parametrize("extra", OVERRUNS)
def test_a_field_that_runs_past_its_area_is_invalid(tmp_path, field, extra):
    result = judged(tmp_path / "file.pt", field, extra)
    assert (result.outcome, result.rules) == ("invalid", ("writer.extra-fields",))
    assert f"in the {PLACES[field]}, {OVERRUNS[extra]}" in result.detail and TAKEN_BY_TORCH in result.detail


@pytest.mark.parametrize("field", PLACES)
@pytest.mark.parametrize("extra", SOUND)
def test_fields_that_fit_pass(tmp_path, field, extra):
    assert judged(tmp_path / "file.pt", field, extra).outcome == "pass"
    with zipfile.ZipFile(tmp_path / "file.pt") as archive:
        assert archive.testzip() is None

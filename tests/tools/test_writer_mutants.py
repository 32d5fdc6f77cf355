"""The judge of written files, on each planted bug. `make writer-mutants` also has real torch read them."""

import pickle
from pathlib import Path

import pytest

from ptformat_conformance.diagnosis.written_files import judge_file
from ptformat_conformance.drivers.python_worker.saving import save
from ptformat_conformance.generator.files import encode
from ptformat_conformance.generator.model import Array
from ptformat_conformance.generator.writer_cases import writer_corpus
from ptformat_conformance.model.writing import WriterDeclaration
from writer_mutants import writer
from writer_mutants.bugs import BLIND, BUGS, ONLY_AT_SCALE
from writer_mutants.campaign import said

CORPUS = writer_corpus()
CASES = [
    *("flat/one-tensor", "flat/dtype-float16", "flat/scalar", "flat/empty", "flat/equal-tensors", "flat/unicode-keys"),
    *("flat/file-name", "flat/file-exists", "flat/mixed-dtypes", "dtypes/dtype-uint16", "views/transposed"),
    *("views/offset", "tied/two-views", "values/beside-long-ints", "values/beside-empty-bytes"),
    *("parameters/frozen-parameter", "devices/location-two-gpus", "parameters/requires-grad"),
    *("flat/every-padding", "values/beside-small-ints", "values/beside-bytes", "values/text-and-bytes-alike"),
    *("values/alike", "tied/fused-slices", "devices/cpu-with-index", "views/every-permutation", "flags/neg-parameter"),
    *(
        "flags/conj-and-neg",
        "views/unsigned-dtypes",
        "parameters/float8-dtypes",
        "quantized/quantized-scale-of-a-tenth",
    ),
]


def judged(function, name, folder, **declared):
    case = CORPUS.case(name)
    path = folder / case.data["input"]["path"]
    path.write_bytes(b"\xee" * case.data["input"].get("existing_bytes", 0))
    assert save(function, writer, {"value": case.expect["value"], "path": str(path)}) == {"saved": True}
    return judge_file(path, case.expect["value"], WriterDeclaration.parse({"subject": "writer"} | declared, CORPUS))


def test_the_writer_passes_without_a_bug(tmp_path):
    words = {name: said(judged(writer.save, name, tmp_path)[0]) for name in CASES}
    assert {name: found for name, found in words.items() if found} == {"devices/location-two-gpus": {"writer.location"}}


def test_each_rule_for_writers_is_broken_by_a_bug():
    assert len(BLIND) == 20
    assert {rule for rule, facts in CORPUS.rules.items() if facts["kind"] == "write"} <= set(BUGS.values())


@pytest.mark.slow
@pytest.mark.parametrize("bug", [bug for bug in BUGS if bug not in ONLY_AT_SCALE])
def test_a_bug_is_caught_as_what_it_is(bug, tmp_path):
    cases = [name for name in CASES if bug == "device_index_lost" or name != "devices/location-two-gpus"]
    cases += ["flat/late-dtype", "flat/1001-tensors"]
    assert any(BUGS[bug] in said(judged(getattr(writer, bug), name, tmp_path)[0]) for name in cases)


@pytest.mark.parametrize(
    ("bug", "case", "outcome", "torch_loads"),
    [
        ("unaligned", "flat/one-tensor", "pass", True),
        ("crc_wrong", "flat/one-tensor", "pass", True),
        ("big_endian_announced", "flat/one-tensor", "pass", True),
        ("big_endian_announced", "dtypes/dtype-uint16", "wrong", True),
        ("storages_deflated", "flat/one-tensor", "wrong", True),
        ("member_twice", "flat/one-tensor", "invalid", True),
        ("location_cpu_0", "flat/one-tensor", "invalid", False),
        ("empty_bytes_by_call", "values/beside-empty-bytes", "invalid", False),
        ("ties_copied", "tied/fused-slices", "pass", True),  # No two of them have an element in common.
    ],
)
def test_a_should_is_a_warning_and_a_must_a_failure(bug, case, outcome, torch_loads, tmp_path):
    result, loads = judged(getattr(writer, bug), case, tmp_path)
    assert (result.outcome, loads) == (outcome, torch_loads)


@pytest.mark.parametrize(
    ("content", "outcome"),
    [
        (b"", "invalid"),
        (b"PK\3\4 and no more", "invalid"),
        (pickle.dumps({"weight": 1}), "invalid"),
        (encode({"weight": [1.5]}).content, "wrong"),
        (encode({}).content, "dropped"),
    ],
    ids=range(5),
)
def test_a_file_of_another_kind_fails(content, outcome, tmp_path):
    result, _ = judged(lambda _, path: Path(path).write_bytes(content), "flat/one-tensor", tmp_path)
    assert result.outcome == outcome


def test_a_numpy_array_is_no_tensor_even_with_the_right_elements(tmp_path):
    def as_array(value, path):
        Path(path).write_bytes(encode({"weight": Array("float32", (2, 3), value["weight"].memory)}).content)

    result, loads = judged(as_array, "flat/one-tensor", tmp_path)
    assert (result.outcome, loads) == ("wrong", False) and "got a numpy_array" in result.detail


def test_a_declared_conversion_excuses_only_itself(tmp_path):
    declared = {"conversions": ["unordered-dicts"]}
    assert judged(writer.keys_sorted, "flat/ordered-dict", tmp_path)[0].outcome == "wrong"
    assert judged(writer.keys_sorted, "flat/ordered-dict", tmp_path, **declared)[0].outcome == "pass"
    assert judged(writer.column_major_strides, "flat/one-tensor", tmp_path, **declared)[0].outcome == "wrong"

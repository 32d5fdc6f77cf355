"""The files that commit 6a2a661 wrote still open whole."""

import collections
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

import ptformat
from ptformat import records

from .user import CONFORMANCE, LOADERS, PTFORMAT, STORED, assert_has, outcomes, printed_json, run, score

FOLDER = STORED / "6a2a661"
SCORE, REFERENCE_SCORE = FOLDER / "score.json", FOLDER / "score-reference.json"
FLAWED = f"--impl={LOADERS / 'flawed.py'}"

FAILURES = {
    "core/offset": "wrong",
    "core/offset-in-elements": "wrong",
    "core/column": "wrong",
    "core/inner-block": "wrong",
    "core/fused-slices": "wrong",
    "core/two-views": "wrong",
    "core/scalar": "dropped",
    "zip/record-too-short": "accepted",
    "core/dtype-bfloat16": "crash",
    "zip/big-endian-int16": "refused",
    "zip/big-endian-int32": "refused",
    "zip/big-endian-float32": "refused",
}
OUTCOMES = {**FAILURES, "legacy/one-tensor": "skipped", "core/one-tensor": "pass", "core/state-dict": "pass"}

MODEL = {
    "embedding": ("float32", (2, 3), [[1.5, 2.5, 3.5], [4.5, 5.5, 6.5]]),
    "head": ("float32", (3, 2), [[1.5, 4.5], [2.5, 5.5], [3.5, 6.5]]),
    "last_row": ("float32", (3,), [4.5, 5.5, 6.5]),
    "half": ("float16", (2,), [0.5, -2]),
    "brain": ("bfloat16", (2,), [1.5, -3]),
    "eight": ("float8_e4m3fn", (2,), [0.5, 448]),
    "steps": ("int64", (), -7),
    "mask": ("bool", (2,), [True, False]),
    "codes": ("uint16", (2,), [1, 65535]),
    "phase": ("complex64", (1,), [1 + 2j]),
    "empty": ("float64", (0, 2), []),
}
PLAIN = {
    "epoch": 3,
    7: [None, True, -(1 << 70), 0.1, 1 - 2j],
    ("a", 1): ("naïve ✓", b"\x00\xff", bytearray(b"ab")),
    "sets": [{1, 2}, frozenset({"x"})],
}


def described(tensor):
    return tensor.dtype, tensor.shape, tensor.numpy().tolist()


def assert_is_the_saved_value(value, without=()):
    assert list(value) == ["model", "special", "torch", "records", "plain"]

    model = value["model"]
    assert isinstance(model, collections.OrderedDict)
    expected = [(name, tensor) for name, tensor in MODEL.items() if name not in without]
    assert [(name, described(tensor)) for name, tensor in model.items()] == expected
    assert model["embedding"].storage is model["head"].storage is model["last_row"].storage

    parameter, sparse, quantized = value["special"]
    assert described(parameter) == ("float32", (2, 2), [[1.5, 2.5], [3.5, 4.5]])
    assert (parameter.parameter, parameter.requires_grad) == (True, True)
    assert (sparse.kind, sparse.shape) == ("sparse_coo", (4, 6))
    assert described(sparse.parts["indices"]) == ("int64", (2, 5), [[0, 0, 1, 3, 3], [0, 5, 1, 2, 3]])
    assert described(sparse.parts["values"]) == ("float32", (5,), [1.5, 6.5, 8.5, 21.5, 22.5])
    assert described(quantized) == ("qint8", (2, 3), [[-15, -1, 77], [26, -9, 121]])
    assert (quantized.quantization.scale, quantized.quantization.zero_point) == (0.25, -3)

    device, size, dtype = value["torch"]
    assert (device.type, device.index, dtype.module, dtype.name) == ("cuda", 1, "torch", "bfloat16")
    assert (type(size), size) == (ptformat.Size, (3, 224, 7))

    namespace, fraction, table, array = value["records"]
    assert (namespace.name, namespace.state) == ("argparse.Namespace", {"lr": 0.25})
    assert (fraction.name, fraction.args) == ("fractions.Fraction", (1, 3))
    assert (table.name, table.args[0].name, table.entries) == ("collections.defaultdict", "list", {"a": [1]})
    assert described(array.tensor) == ("int32", (2,), [3, 4])

    # Unlike ==, repr tells True from 1, bytes from a bytearray, and a set from a frozenset.
    assert repr(value["plain"]) == repr(PLAIN)


def test_checkpoint():
    assert_is_the_saved_value(ptformat.load(FOLDER / "checkpoint.pt"))


def test_legacy():
    assert_is_the_saved_value(ptformat.load(FOLDER / "legacy.pt"), without=("eight", "codes"))


def test_package():
    package = ptformat.load(FOLDER / "package.pt")
    assert_is_the_saved_value(package["model/model.pkl"])
    assert_is_the_saved_value(ptformat.load(FOLDER / "package.pt", resource="model/model.pkl"))
    assert (package["model/labels.txt"], package["model/blob.bin"]) == (b"cat\ndog\n", b"\x00\xff")


def test_check_finds_no_error_in_saved_files():
    report = printed_json("check", "--json", *(FOLDER / f"{name}.pt" for name in ("checkpoint", "legacy", "package")))
    assert_has(report["files"], [{"container": name, "errors": []} for name in ("checkpoint", "legacy", "package")])


def test_zip_records():
    reader = records.ZipReader(FOLDER / "records.zip")
    content = {name: bytes(reader.read(name)) for name in reader.names()}
    assert content == {"folder/name": b"data", "empty": b"", "bytes": bytes(range(256))}


def test_flat_records():
    reader = records.FlatReader(FOLDER / "records.flat")
    assert reader.keys() == [64, 192, 576]
    assert (bytes(reader.read(64)), bytes(reader.read(192))) == (b"data", bytes(range(256)))
    assert reader.last() == ptformat.load(FOLDER / "records.flat") == b"the index comes last"


def test_html_report():
    run(PTFORMAT, "report", SCORE, "-o", "report.html", "--spec-url=https://example.org/site")
    page = Path("report.html").read_text(encoding="utf-8")
    assert all(text in page for text in (*FAILURES, "flawed", "1.2.3", "tensor.offset", "https://example.org/site"))
    assert "<script" not in page
    assert "<html" in run(PTFORMAT, "report", SCORE, "--format", "html").stdout


def test_markdown_report():
    text = run(PTFORMAT, "report", SCORE, "--format", "markdown").stdout
    assert all(each in text for each in ("flawed", "core/scalar", "big-endian files are not supported"))
    assert run(PTFORMAT, "report", SCORE).stdout == text


def junit_cases(root, *children):
    """The ids of the cases whose test has one of these children."""
    tests = [test for test in root.iter("testcase") if any(test.find(child) is not None for child in children)]
    names = ["/".join((test.get("classname", ""), test.get("name"))).replace(".", "/") for test in tests]
    return {case for case in OUTCOMES for name in names if name.endswith(case)}


def test_junit_report():
    root = ElementTree.fromstring(run(PTFORMAT, "report", SCORE, "--format", "junit").stdout)
    assert len(list(root.iter("testcase"))) == len(OUTCOMES)
    assert junit_cases(root, "failure", "error") == set(FAILURES)
    assert junit_cases(root, "skipped") == {"legacy/one-tensor"}


def test_badge():
    run(PTFORMAT, "report", REFERENCE_SCORE, "--output", "badge.svg")
    perfect = ElementTree.parse("badge.svg").getroot()
    flawed = ElementTree.fromstring(run(PTFORMAT, "report", SCORE, "--format", "badge").stdout)
    assert perfect.tag == flawed.tag == "{http://www.w3.org/2000/svg}svg"
    assert list(perfect.itertext()) != list(flawed.itertext())


def test_compare_as_json():
    changed = {case: outcome for case, outcome in OUTCOMES.items() if outcome != "pass"}
    mended = printed_json("compare", SCORE, REFERENCE_SCORE, "--format", "json", "--fail-if-worse")
    assert_has(mended, {"format": 1, "worse": {}, "neither": {}, "only_old": [], "only_new": ["core/transposed"]})
    assert {case: (each["old"], each["new"]) for case, each in mended["better"].items()} == {
        case: (outcome, "pass") for case, outcome in changed.items()
    }
    broken = printed_json("compare", REFERENCE_SCORE, SCORE, "--format", "json", "--fail-if-worse", status=1)
    assert {case: each["new"] for case, each in broken["worse"].items()} == changed


@pytest.mark.parametrize("layout", ["text", "markdown"])
def test_compare_lists_every_case(layout):
    text = run(PTFORMAT, "compare", REFERENCE_SCORE, SCORE, "--format", layout, "--all").stdout
    assert set(FAILURES) <= set(re.findall(r"[\w-]+/[\w-]+", text))


def test_compare_refuses_what_is_no_score_file():
    run(PTFORMAT, "compare", SCORE, FOLDER / "finds/wrong-02ef307644.json", status=1)


def test_known_failures_still_govern_a_run():
    result = score(FLAWED, f"--known-failures={FOLDER / 'known-failures.txt'}", "--report=run.xml", cases=OUTCOMES)
    assert outcomes(result) == OUTCOMES
    assert junit_cases(ElementTree.parse("run.xml"), "skipped") == {*FAILURES, "legacy/one-tensor"}
    assert_has(printed_json("compare", SCORE, "score.json", "--format=json"), {"worse": {}, "better": {}})


def test_finds_still_fail_the_loader_that_has_the_bugs():
    done = run(CONFORMANCE, FLAWED, f"--fuzz-replay={FOLDER / 'finds'}", status=1)
    assert all(text in done.stdout for text in ("wrong-02ef307644", "tensor.offset"))
    assert all(text in done.stdout for text in ("accepted-1d769a1a92", "checkpoint.storage-size"))


def test_finds_pass_with_a_right_loader():
    finds = [f"--fuzz-replay={FOLDER / 'finds' / name}.json" for name in ("wrong-02ef307644", "accepted-1d769a1a92")]
    done = run(CONFORMANCE, "--impl=reference", *finds, "--junitxml=replay.xml")
    tests = list(ElementTree.parse("replay.xml").iter("testcase"))
    assert tests, done.stdout
    assert all(test.find("skipped") is None for test in tests)

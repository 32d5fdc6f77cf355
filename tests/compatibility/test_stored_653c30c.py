"""The files that commit 653c30c wrote still open whole: those of corpus 2, and those of writers."""

from xml.etree import ElementTree

import pytest

from .user import CONFORMANCE, LOADERS, PTFORMAT, STORED, assert_has, outcomes, printed_json, run, score

FOLDER = STORED / "653c30c"
WRITER = f"--writer={LOADERS / 'flawed_writer.py'}"
OF_THE_LOADER = {
    "core/beside-namespace": "pass",
    "core/offset": "wrong",
    "ecosystem/trainer-optimizer": "dropped",
    "ecosystem/transformers-bert": "pass",
}
OF_THE_WRITER = {
    "flat/dtype-bool": "refused",
    "flat/one-tensor": "pass",
    "flat/scalar": "dropped",
    "tied/two-views": "skipped",
    "views/transposed": "wrong",
}


@pytest.mark.parametrize(
    ("prefix", "options", "stored"),
    [
        ("", [f"--impl={LOADERS / 'flawed.py'}", "--claim=core,ecosystem"], OF_THE_LOADER),
        ("writer-", [WRITER], OF_THE_WRITER),
    ],
)
def test_known_failures_govern_a_run_that_compares_with_the_stored_score(prefix, options, stored):
    result = score(*options, f"--known-failures={FOLDER / f'{prefix}known-failures.txt'}", cases=stored)
    assert outcomes(result) == stored
    compared = printed_json("compare", FOLDER / f"{prefix}score.json", "score.json", "--format=json")
    assert_has(compared, {"worse": {}, "better": {}, "neither": {}, "only_old": [], "only_new": []})


def test_a_report_of_a_writers_score():
    run(PTFORMAT, "report", FOLDER / "writer-score.json", "-o", "report.xml")
    tests = list(ElementTree.parse("report.xml").iter("testcase"))
    assert (len(tests), sum(test.find("failure") is not None for test in tests)) == (5, 3)
    text = run(PTFORMAT, "report", FOLDER / "writer-score.json", "--format=markdown").stdout
    assert all(each in text for each in ("flawed-writer", "4.5.6", "views/transposed", "bool is not supported"))


def test_a_writers_find_fails_the_writer_that_has_the_bug_and_passes_a_right_one():
    replay = f"--fuzz-replay={FOLDER / 'writer-finds'}"
    assert "wrong-455a83ee8b" in run(CONFORMANCE, f"{WRITER}:ignores_strides", replay, status=1).stdout
    run(CONFORMANCE, "--writer=reference", replay, "--junitxml=replay.xml")
    (test,) = ElementTree.parse("replay.xml").iter("testcase")
    assert test.find("skipped") is None

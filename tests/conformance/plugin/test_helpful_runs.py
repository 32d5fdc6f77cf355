"""What spares a loader's author time: tracebacks, an early stop, and a second try after a timeout."""

from pathlib import Path

import pytest

import ptformat
from ptformat_conformance.drivers.driver import Driver
from ptformat_conformance.model.corpus import frozen_corpus
from ptformat_conformance.model.protocol import Reply
from tests.conformance.conftest import PICKED


def test_a_traceback_is_shown_with_v_and_stays_out_of_the_score(run):
    Path("picky.py").write_text(
        "import ptformat\ndef check(value):\n    if 'view' in value:\n        raise ValueError('\\x1b[2J')\n"
        "    return value\ndef load(path):\n    return check(ptformat.load(path))\n"
    )
    quiet, verbose = (run("--impl=picky.py", *flags, cases=PICKED[:1]) for flags in ([], ["-v"]))
    assert "Traceback" not in quiet.output and quiet.score == verbose.score
    assert 'picky.py", line 4, in check' in verbose.output
    assert "answers.py" not in verbose.output and "\x1b[2J" not in verbose.output


def test_a_loader_that_reads_nothing_stops_a_long_run(run):
    Path("typo.py").write_text("def load(path):\n    return reed(path)\n")
    ran = run("--impl=typo.py", "--profile=core", cases=[])
    assert (ran.status, ran.score) == (pytest.ExitCode.USAGE_ERROR, None)
    assert "it read none of the simple files" in ran.output and 'typo.py", line 2, in load' in ran.output
    assert run("--impl=typo.py", "--profile=core", "-k", "dtype-int8", cases=[]).outcomes == {
        "core/dtype-int8": "refused"
    }


def test_a_loader_that_reads_only_another_container_goes_on(run):
    Path("old.py").write_text(
        "import ptformat\ndef load(path):\n    with open(path, 'rb') as file:\n        assert file.read(2) != b'PK'\n"
        "    return ptformat.load(path)\n"
    )
    ran = run("--impl=old.py", "--profile=core,legacy", "-x", cases=[])
    assert ran.status == pytest.ExitCode.TESTS_FAILED and "self-test: even core/dtype-float32" in ran.output


@pytest.mark.parametrize(("slow_times", "listed"), [(1, False), (2, True)])
def test_a_timeout_is_tried_again_before_it_is_listed(run, fake, monkeypatch, slow_times, listed):
    ask, late = Driver.ask, [Reply("timeout", "no answer within the time limit")] * slow_times
    monkeypatch.setattr(
        Driver, "ask", lambda self, r: late.pop() if late and r.case.id == "core/column" else ask(self, r)
    )
    ran = run(fake(), "--known-failures=known.txt", "--update-known-failures")
    assert (ran.status, late) == (0, [])
    assert ("core/column timeout" in Path("known.txt").read_text()) == listed


def test_the_reference_gives_a_vast_sparse_tensor_by_its_parts(run):
    case = frozen_corpus().case("tensors/sparse-coo-adjacency")
    assert run("--impl=reference", "--level=tensors", cases=[f"conformance::{case.id}"]).outcomes == {case.id: "pass"}
    assert list(run("--impl=reference", f"--files={case.entry}", cases=[]).outcomes.values()) == ["pass"]


def test_the_reference_has_a_full_score_on_files_of_which_one_holds_no_tensor(run):
    ptformat.save({"epoch": 3}, "settings.pt")
    weights = frozen_corpus().case("core/column").entry
    ran = run("--impl=reference", "--files=settings.pt", f"--files={weights}", cases=[])
    assert (ran.status, ran.score["total"]["passed"], ran.score["total"]["counted"]) == (0, 1, 1)
    assert "unjudged  settings.pt: it holds no tensor" in ran.output

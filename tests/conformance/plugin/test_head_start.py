"""The loader reads the next file while pytest reports on the last one. That must change no outcome."""

import re
import time
from contextlib import closing
from pathlib import Path

import pytest

from ptformat_conformance.drivers import implementations
from ptformat_conformance.drivers.process import Caps
from ptformat_conformance.model.corpus import frozen_corpus
from ptformat_conformance.model.protocol import Request
from tests.conformance.conftest import CASES, PICKED

NOTE_EACH_TEST = """
def pytest_runtest_logstart(nodeid):
    with open("trace", "a") as trace:
        print("test  ", nodeid.partition("::")[2], file=trace)
"""
SKIP_ONE = """
import pytest

def pytest_runtest_setup(item):
    if item.name == "core/dtype-float32":
        pytest.skip()
"""


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    def plugin(name, source):
        (tmp_path / f"{name}.py").write_text(source)
        monkeypatch.syspath_prepend(tmp_path)
        return f"-p{name}"

    return plugin


def sent_early():
    """The cases that were sent before their test began."""
    steps = re.findall(r"^(#|test) +(\S+)$", Path("trace").read_text(), re.MULTILINE)
    steps = steps[[kind for kind, _ in steps].index("test") :]
    return [case for at, (kind, case) in enumerate(steps) if kind == "#" and ("test", case) in steps[at:]]


@pytest.mark.parametrize(
    ("behaviours", "cases", "early"),
    [
        ((), PICKED, list(CASES[1:])),
        (("wrong@core/dtype-float32",), PICKED, [CASES[1], CASES[3]]),
        ((), [PICKED[0], "conformance::safety/deep-lists"], []),
    ],
)
def test_a_case_is_sent_early_after_a_pass_unless_it_is_hostile(run, fake, plugin, behaviours, cases, early):
    ran = run(fake(*behaviours), plugin("note_each_test", NOTE_EACH_TEST), "--trace-adapter=trace", cases=cases)
    assert (len(ran.outcomes), sent_early()) == (len(cases), early)


@pytest.mark.parametrize("behaviour", ["refuse", "panic", "no-id"])
def test_the_answer_to_a_skipped_test_goes_to_no_other(run, fake, plugin, monkeypatch, behaviour):
    monkeypatch.setattr("ptformat_conformance.drivers.self_test.SIMPLEST", "core/column")
    ran = run(fake(f"{behaviour}@core/dtype-float32"), plugin("skip_one", SKIP_ONE))
    assert (ran.status, ran.outcomes) == (0, {case: "pass" for case in CASES if case != "core/dtype-float32"})


def test_a_pause_between_two_tests_is_not_held_against_the_loader(fake, monkeypatch):
    corpus, clock = frozen_corpus(), time.monotonic
    request = Request(corpus.case(CASES[0]), "tensors")
    with closing(implementations.start(fake().removeprefix("--impl="), corpus, Caps(), {})) as loader:
        loader.start_on(request)
        monkeypatch.setattr(time, "monotonic", lambda: clock() + 1000)
        assert (loader.ask(request).kind, loader.requests) == ("tensors", 1)

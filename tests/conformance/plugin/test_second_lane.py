"""A second copy of a bundled loader reads the hostile files. That must change no outcome."""

import shlex
import threading

import pytest

from ptformat_conformance.drivers import bundled
from ptformat_conformance.model.corpus import frozen_corpus
from ptformat_conformance.plugin import collection, second_lane
from tests.conformance.conftest import PICKED

HOSTILE = [name for name in frozen_corpus().ids if name.startswith("safety/")][:2]
CASES = [PICKED[0], *(f"conformance::{name}" for name in HOSTILE)]


@pytest.fixture
def taken(fake, monkeypatch):
    """The cases that the second lane has begun. The first lane waits until there is one."""
    taken, begun, judge = [], threading.Event(), second_lane.judge

    def second(case, *rest):
        taken.append(case.id)
        begun.set()
        return judge(case, *rest)

    monkeypatch.setattr(second_lane, "judge", second)
    first = collection.CaseItem._judge
    monkeypatch.setattr(collection.CaseItem, "_judge", lambda item: begun.wait(30) and first(item))
    monkeypatch.setattr(second_lane, "FEWEST_CASES", 2)
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    monkeypatch.setattr(bundled, "command", lambda name, _: shlex.split(fake(*name.split()).partition("cmd:")[2]))
    return taken


def test_the_second_lane_gives_the_same_outcomes_and_its_own_stderr(run, fake, taken):
    two = run("--impl=bundled:panic@junk", cases=CASES)
    assert taken[0] == HOSTILE[-1] and two.output.count("goroutine") == len(HOSTILE)
    taken.clear()
    one = run(fake("panic@junk"), cases=CASES)
    assert not taken and one.outcomes == two.outcomes and set(one.failures) == set(HOSTILE)
    assert all(one.score["cases"][name]["detail"] == two.score["cases"][name]["detail"] for name in HOSTILE)


def test_a_run_that_is_cut_short_leaves_no_second_copy(run, taken, monkeypatch):
    monkeypatch.setattr("ptformat_conformance.drivers.self_test._ask_junk", lambda driver: None)
    ran = run("--impl=bundled:wrong hang@junk", "-x", "--case-timeout=600", cases=CASES)
    assert (ran.outcomes, taken) == ({"core/column": "wrong"}, HOSTILE[-1:])

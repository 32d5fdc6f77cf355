"""The campaign takes minutes, so this checks only that its figures can be believed."""

import ast
from pathlib import Path

import pytest

from mutants import campaign, loader, switches
from ptformat_conformance.judge.tensors import match_tensors, within_reach
from ptformat_conformance.model.corpus import frozen_corpus

CASES = ("core/state-dict", "core/transposed", "core/offset", "zip/deflated-pickle", "safety/run-by-reduce")


@pytest.fixture(scope="module")
def scoring():
    with campaign.started([frozen_corpus().case(identifier) for identifier in CASES]) as started:
        yield started


def test_every_switch_in_the_source_is_counted():
    named = set()
    for path in Path(switches.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Call) and path.name != "switches.py":
                arguments = node.args if getattr(node.func, "id", "") == "bug" else []
                arguments = [*arguments, *(keyword.value for keyword in node.keywords if keyword.arg == "unless")]
                named |= set(map(ast.literal_eval, arguments))
    assert named == set(switches.all_bugs().values())
    assert len(named) >= 80


def test_no_bug_spoils_a_plain_state_dict(monkeypatch):
    case = frozen_corpus().case(campaign.PLAIN_STATE_DICT)
    for bug in switches.all_bugs().values():
        monkeypatch.setattr(switches, "active", bug)
        answer = loader.ptformat_answer(loader.load(case.entry), "tensors")
        assert match_tensors(within_reach(case.expect["tensors"], "everything", None), answer, ()) is None, bug


@pytest.mark.parametrize(
    ("identifier", "case", "outcome"),
    [
        ("views_ignores_strides", "core/transposed", "wrong"),
        ("views_ignores_the_offset", "core/offset", "wrong"),
        ("zip_cannot_inflate", "zip/deflated-pickle", "refused"),
        ("safety_runs_functions_that_it_can_import", "safety/run-by-reduce", "accepted"),
    ],
)
def test_a_bug_is_caught_by_the_case_for_it(scoring, identifier, case, outcome):
    effect = scoring.examine(identifier)
    assert effect.cases() == [case]
    assert {result.outcome for result in effect.changed.values()} == {outcome}
    assert effect.silent == (outcome != "refused")


def test_a_bug_survives_without_its_case(scoring):
    assert not scoring.examine("flags_ignores_conj").changed

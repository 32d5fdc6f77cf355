"""The campaign takes minutes, so this checks only that its figures can be believed."""

import ast
from pathlib import Path

import pytest

from mutants import accuracy, campaign, loader, switches
from ptformat_conformance.judge.tensors import match_tensors, within_reach
from ptformat_conformance.model.corpus import frozen_corpus
from ptformat_conformance.reports.attribution import attribute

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


def test_each_label_names_a_bug_and_real_rules():
    labels = accuracy.broken_rules()
    assert labels.keys() <= switches.all_bugs().keys()
    assert {rule for rules in labels.values() for rule in rules} <= frozen_corpus().rules.keys()


def test_accuracy_counts_a_wrong_rule_as_wrong(scoring):
    effects = {bug: scoring.examine(bug) for bug in ("views_ignores_strides", "views_ignores_the_offset")}

    def always_strides(results, corpus):
        return dict.fromkeys(attribute(results, corpus), "tensor.strides")

    assert accuracy.accuracy(effects, scoring.passed, attribute) == (100, 100)
    assert accuracy.accuracy(effects, scoring.passed, always_strides, together=2) == (50, 50)

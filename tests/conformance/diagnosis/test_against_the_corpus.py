"""`check` and `explain` against every case of the corpus, and against what real torch did with it."""

import re
from collections import Counter
from functools import cache

import pytest

from ptformat import FormatError
from ptformat_conformance.diagnosis import torch_modes
from ptformat_conformance.diagnosis.forecast import FAILURES, READS, UNKNOWN, Forecaster
from ptformat_conformance.diagnosis.loader_forecasts import forecast_for
from ptformat_conformance.model import feature_table
from ptformat_conformance.model.corpus import frozen_corpus
from ptformat_conformance.reports import published_rows
from ptformat_inspector.checking import check, check_quickly
from ptformat_inspector.explanation import examine, explain
from ptformat_inspector.features import describe, features
from ptformat_inspector.findings import ERROR
from ptformat_inspector.releases import likely_releases
from ptformat_inspector.tolerant_reading import read_tolerantly
from ptformat_inspector.torch_releases import torch_release
from ptformat_inspector.weights_only import is_certain, obstacles

BASE = torch_release("2.14.1")  # The outcomes in the cases are its.


@cache
def every_reading():
    return [(case, read_tolerantly(case.entry, case.resource)) for case in frozen_corpus().cases()]


def test_check_agrees_with_each_verdict_and_rule():
    disagreements, rules = {}, set()
    for case, found in every_reading():
        findings = check(found)
        rules |= {finding.rule for finding in findings}
        errors = {finding.rule for finding in findings if finding.severity == ERROR}
        wanted = {"load": set(), "reject": set(case.data["rules"][:1])}.get(case.verdict, errors)
        if errors != wanted:
            disagreements[case.id] = errors
    assert disagreements == {}
    assert rules <= frozen_corpus().rules.keys()


def test_explain_is_right_about_weights_only():
    answers = {
        case.id: (not obstacles(found, check_quickly(found, BASE), BASE), outcome != "refused")
        for case, found in every_reading()
        # A load that ran out of time or memory says nothing either way.
        if (outcome := case.data.get("torch", {}).get("outcomes", {}).get("weights_only", "crash"))
        not in ("crash", "timeout")
        and (case.data["since"] == 1 or is_certain(found, check_quickly(found, BASE)))
    }
    assert {case: ours for case, (ours, torchs) in answers.items() if ours != torchs} == {}
    assert len(answers) > 1000


def test_explain_is_certain_of_every_file_that_a_real_writer_made():
    real = [(case, found) for case, found in every_reading() if "synthesised" not in case.data["provenance"]]
    assert [case.id for case, found in real if not is_certain(found, check_quickly(found))] == []


@pytest.mark.slow
def test_the_answer_on_weights_only_does_not_depend_on_the_wording_of_a_fault(monkeypatch):
    def answers(readings):
        return {case.id: bool(obstacles(found, check_quickly(found))) for case, found in readings}

    faulty = [(case, found) for case, found in every_reading() if case.verdict != "load" and found.kind != "pickle"]
    before, initialise = answers(faulty), FormatError.__init__
    monkeypatch.setattr(FormatError, "__init__", lambda self, rule, _, *place: initialise(self, rule, "?", *place))
    assert answers((case, read_tolerantly(case.entry, case.resource)) for case, _ in faulty) == before
    assert set(before.values()) == {True, False}


def test_the_release_that_wrote_a_case_is_among_the_likely_ones():
    missed, judged = {}, 0
    for case, found in every_reading():
        provenance = case.data["provenance"]
        writer = re.match(r"torch (\d+)\.(\d+)", provenance.get("writer", ""))
        if writer and "synthesised" not in provenance and "cpp-pickle" not in case.data["tags"]:
            release, likely = (int(writer[1]), int(writer[2])), likely_releases(found, features(found))
            judged += bool(likely.earliest or likely.latest)
            if not (likely.earliest or release) <= release <= (likely.latest or release) or "both" in likely.reason:
                missed[case.id] = likely
    assert missed == {}
    assert judged > 200


def test_each_feature_has_words():
    assert all(map(describe, feature_table.shipped_table().having))


def test_explain_never_contradicts_what_torch_did_with_an_ecosystem_case():
    """The outcomes were recorded with map_location="cpu", so a file from a GPU must fail for its device alone."""
    modes = {"plain": "torch", "weights_only": "torch-weights-only", "mmap": "torch-mmap"}
    modes |= {mode: f"torch-{mode}" for mode in ("jit", "export", "distributed")}
    rows, compared = published_rows.rows(), Counter()
    forecasters = {name: Forecaster(rows[name], feature_table.shipped_table()) for name in modes.values()}
    for case, found in (pair for pair in every_reading() if pair[0].profile == "ecosystem"):
        outcomes = case.data.get("torch", {}).get("outcomes", {})
        findings, own = examine(found, BASE)
        answer = explain(found, findings, own, BASE)["torch_load"]
        loads_on_cpu = outcomes.get("weights_only") == "pass"
        on_device = any(str(row.tensor.device) not in ("cpu", "meta") for row in found.rows)
        assert (answer["loads"], answer["certain"]) == (loads_on_cpu and not on_device, True), case.id
        if loads_on_cpu and on_device:
            assert answer["remedy"][0]["line"].endswith('map_location="cpu")'), case.id
        for mode, outcome in outcomes.items():
            known = torch_modes.answer(rows[modes[mode]], found, findings, own)
            said = forecast_for(forecasters[modes[mode]], own, known).verdict
            assert said in (FAILURES.get(outcome, READS), UNKNOWN), (case.id, mode)
            compared[said] += 1
    assert compared[UNKNOWN] < 0.02 * compared.total()  # Saying nothing would contradict nothing.

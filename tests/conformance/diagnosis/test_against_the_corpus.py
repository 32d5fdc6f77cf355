"""`check` and `explain` against every case of the corpus, and against what real torch did with it."""

import re
import statistics
import zlib
from collections import Counter
from functools import cache

from ptformat import FormatError
from ptformat_conformance.diagnosis.checking import check, check_quickly
from ptformat_conformance.diagnosis.explanation import forecast_for
from ptformat_conformance.diagnosis.features import describe, features
from ptformat_conformance.diagnosis.findings import ERROR
from ptformat_conformance.diagnosis.forecast import FAILURES, MISREADS, READS, REFUSES, UNKNOWN, Forecaster
from ptformat_conformance.diagnosis.releases import likely_releases
from ptformat_conformance.diagnosis.survey import survey
from ptformat_conformance.diagnosis.weights_only import is_certain, obstacles
from ptformat_conformance.model import feature_table
from ptformat_conformance.model.corpus import VALID, frozen_corpus
from ptformat_conformance.reports import published_rows


@cache
def surveyed():
    return [(case, survey(case.entry, case.resource)) for case in frozen_corpus().cases()]


def test_check_agrees_with_each_verdict_and_rule():
    disagreements, rules = {}, set()
    for case, found in surveyed():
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
        case.id: (not obstacles(found, check_quickly(found)), outcome != "refused")
        for case, found in surveyed()
        # A load that ran out of time or memory says nothing either way.
        if (outcome := case.data.get("torch", {}).get("outcomes", {}).get("weights_only", "crash"))
        not in ("crash", "timeout")
        and (case.data["since"] == 1 or is_certain(found, check_quickly(found)))
    }
    assert {case: ours for case, (ours, torchs) in answers.items() if ours != torchs} == {}
    assert len(answers) > 1000


def test_explain_is_certain_of_every_file_that_a_real_writer_made():
    real = [(case, found) for case, found in surveyed() if "synthesised" not in case.data["provenance"]]
    assert [case.id for case, found in real if not is_certain(found, check_quickly(found))] == []


def test_the_answer_on_weights_only_does_not_depend_on_the_wording_of_a_fault(monkeypatch):
    def answers(surveys):
        return {case.id: bool(obstacles(found, check_quickly(found))) for case, found in surveys}

    faulty = [(case, found) for case, found in surveyed() if case.verdict != "load" and found.kind != "pickle"]
    before, initialise = answers(faulty), FormatError.__init__
    monkeypatch.setattr(FormatError, "__init__", lambda self, rule, _, *place: initialise(self, rule, "?", *place))
    assert answers((case, survey(case.entry, case.resource)) for case, _ in faulty) == before
    assert set(before.values()) == {True, False}


def test_the_release_that_wrote_a_case_is_among_the_likely_ones():
    missed, judged = {}, 0
    for case, found in surveyed():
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


def test_the_forecast_never_contradicts_a_published_result():
    contradictions, said_of_core = {}, Counter()
    files = [
        (case, features(found), bool(obstacles(found, check_quickly(found))))
        for case, found in surveyed()
        if case.verdict in VALID and found.container
    ]
    for name, row in published_rows.rows().items():
        forecaster = Forecaster(row, feature_table.shipped_table())
        for case, found, stopped in files:
            if (outcome := row["cases"].get(case.id, {}).get("outcome")) in ("pass", *FAILURES):
                said = forecast_for(name, forecaster, found, stopped).verdict
                said_of_core[said] += case.profile == "core"
                if said not in (FAILURES.get(outcome, READS), UNKNOWN):
                    contradictions[name, case.id] = outcome, said
    assert contradictions == {}
    assert said_of_core[UNKNOWN] < 0.05 * said_of_core.total()  # Saying nothing would contradict nothing.


def test_the_forecast_beats_the_commonest_answer_on_cases_that_it_has_not_seen():
    table = feature_table.shipped_table()
    # A quarter, for speed; by hash, so that a new case does not change which the others are.
    sample = {case.id: features(found) for case, found in surveyed() if zlib.crc32(case.id.encode()) % 4 == 0}
    valid = [case.id for case in frozen_corpus().cases() if case.verdict in VALID and case.resource is None]
    trials, baseline = Counter(), 0
    for row in (row for row in published_rows.rows().values() if not row["about"]["ours"]):
        outcomes = {case: row["cases"].get(case, {}).get("outcome") for case in valid}
        truth = {case: FAILURES.get(got, READS) for case, got in outcomes.items() if got in ("pass", *FAILURES)}
        commonest = statistics.mode(truth.values())
        for held_out in sample.keys() & truth.keys():
            others = {case: result for case, result in row["cases"].items() if case != held_out}
            trials[truth[held_out], Forecaster(row | {"cases": others}, table).forecast(sample[held_out]).verdict] += 1
            baseline += truth[held_out] == commonest
    print(f"(truth, forecast): {sorted(trials.items())}; the commonest answer is right {baseline} times")
    right = sum(count for (was, said), count in trials.items() if was == said)
    assert trials.total() > 1500
    unknown = sum(count for (_, said), count in trials.items() if said == UNKNOWN)
    assert right > 0.95 * (trials.total() - unknown)
    assert unknown < 0.17 * trials.total()
    assert right - baseline > 0.08 * trials.total()
    for failure, least in ((REFUSES, 0.6), (MISREADS, 0.45)):
        assert trials[failure, failure] > least * sum(count for (was, _), count in trials.items() if was == failure)

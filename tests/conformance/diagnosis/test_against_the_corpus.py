"""`check` and `explain` against every case of the corpus, and against what real torch did with it."""

import re
from functools import cache

from ptformat_conformance.diagnosis import feature_table
from ptformat_conformance.diagnosis.checking import check, check_quickly
from ptformat_conformance.diagnosis.features import describe, features
from ptformat_conformance.diagnosis.findings import ERROR
from ptformat_conformance.diagnosis.forecast import FAILURES, READS, forecast
from ptformat_conformance.diagnosis.releases import likely_releases
from ptformat_conformance.diagnosis.survey import survey
from ptformat_conformance.diagnosis.weights_only import obstacles
from ptformat_conformance.model.corpus import frozen_corpus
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
    }
    assert {case: ours for case, (ours, torchs) in answers.items() if ours != torchs} == {}
    assert len(answers) > 500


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


def test_the_feature_table_is_current():
    current = feature_table.PATH.read_text() == feature_table.table_text(surveyed())
    assert current, "run: python -m ptformat_conformance.diagnosis.feature_table"


def test_each_feature_has_words():
    assert all(map(describe, feature_table.shipped_table().having))


def test_the_forecast_gives_back_the_results_that_it_is_made_from():
    table, row = feature_table.shipped_table(), published_rows.rows()["tinygrad"]
    right = []
    for case, found in surveyed():
        outcome = row["cases"].get(case.id, {}).get("outcome")
        if case.profile == "core" and case.verdict == "load" and outcome in ("pass", *FAILURES):
            right.append(forecast(features(found), row, table).verdict == FAILURES.get(outcome, READS))
    assert len(right) > 50
    assert sum(right) > 0.9 * len(right)

"""The three answers that stand in place of one percentage."""

import re

import pytest

from ptformat_conformance.judge.outcomes import RAN
from ptformat_conformance.judge.results import Result
from ptformat_conformance.model.corpus import frozen_corpus
from ptformat_conformance.model.protocol import Declaration
from ptformat_conformance.reports import score_file, terminal
from ptformat_conformance.reports.formats import RENDERERS
from ptformat_conformance.reports.headline import Headline
from ptformat_conformance.reports.report import Report

CORPUS = frozen_corpus()
FAILED = {
    "core/column": Result("wrong"),
    "core/parameter": Result("dropped"),
    "zip/big-endian-int16": Result("wrong"),
    "zip/record-too-short": Result("accepted"),
    "safety/run-by-reduce": Result("accepted", RAN),
    "safety/deep-lists": Result("crash"),
    "safety/doubling-lists": Result("wrong"),
}


def scored(run, claimed=("core", "zip", "safety")):
    declaration = Declaration.parse({"name": "mylib", "profiles": list(claimed)}, CORPUS)
    cases = [case for case in CORPUS.cases() if case.profile in run]
    usual = {case.id: Result("pass" if case.profile in claimed else "skipped") for case in cases}
    return score_file.score(CORPUS, declaration, {case: FAILED.get(case, usual[case]) for case in usual})


def test_each_failure_counts_under_one_question():
    assert FAILED.keys() <= set(CORPUS.ids)
    score = scored(CORPUS.default_profiles)
    reads, misleads, bad_files = (answer for _, answer in Headline(score).answers())
    counted = score["profiles"]["core"]["counted"]
    assert re.fullmatch(rf"core {counted - 2}/{counted} \(9\d%\); zip 9\d%, safety 9\d%", reads)
    assert misleads == "on 2 everyday files (1 wrong, 1 dropped), and on 1 rare file (1 wrong)"
    assert Headline(score).remarks() == [
        ("Rare files", "the valid files outside the everyday profiles (core, ecosystem, published)")
    ]
    assert bad_files.endswith("; runs code from 1, accepts 1, crashes or hangs on 1, misreads 1")


@pytest.mark.parametrize("form", ["terminal", *RENDERERS])
def test_no_report_has_a_figure_for_the_whole_corpus(form):
    score = scored(CORPUS.default_profiles)
    text = terminal.summary(score, False) if form == "terminal" else RENDERERS[form](Report(score, CORPUS))
    assert score_file.percent(score["profiles"]["core"]) in text
    assert not re.search(rf"\b{score_file.percent(score['total'])}|/{score['total']['counted']}\b", text)


def test_a_run_of_whole_profiles_is_not_partial_and_its_badge_names_them():
    score = scored(["core", "zip"])
    badge = RENDERERS["badge"](Report(score, CORPUS))
    assert re.search(r">core 9\d%, zip 9\d%<", badge)
    assert "partial" not in badge + terminal.summary(score, False)
    assert score["partial"], "the field still says that `total` is not over the whole corpus"


def test_what_was_not_tested_is_not_called_safe():
    assert Headline(scored(["core"])).answers()[2][1].startswith("no damaged")
    assert "safety is not claimed" in Headline(scored(["zip", "safety"], ["zip"])).answers()[2][1]

"""What a score counts: not the cases that a level cannot pass, and apart from the score, files under other names."""

import json
from functools import cache

import pytest

from ptformat_conformance.model.corpus import frozen_corpus
from ptformat_conformance.model.schemas import misfit
from ptformat_conformance.reports import score_file, terminal
from ptformat_conformance.reports.formats import RENDERERS
from ptformat_conformance.reports.headline import Headline
from ptformat_conformance.reports.report import Report
from tests.conformance.judge.oracle import ASKED, Oracle

CORPUS = frozen_corpus()


def scored(loader, *profiles):
    cases = (case for case in CORPUS.cases() if case.profile in profiles)
    return json.loads(json.dumps(score_file.score(CORPUS, loader.declaration, loader.results(cases))))


@cache
def right_score():
    return scored(Oracle(), "ecosystem", "bare-pickle", "historic")


def test_a_right_loader_of_tensors_has_a_full_score():
    score = right_score()
    assert score["total"]["passed"] == score["total"]["counted"] > 0
    assert Headline(score).bad_files.keys() == {"pass"}
    assert score["cases"]["ecosystem/trainer-arguments"]["beyond_level"] and misfit(score, "score.json") is None
    assert "with no tensor to compare" in terminal.summary(score, colour=False)
    assert "renamed" not in score["total"]


@pytest.mark.parametrize(
    "declared", [{"reach": "root"}, {"resources": False}, {"containers": ["legacy"]}, {"profiles": ["core"]}]
)
def test_claiming_less_takes_nothing_out_of_the_denominator(declared):
    counts = scored(Oracle(**declared), "ecosystem")["total"]
    assert counts["counted"] == right_score()["profiles"]["ecosystem"]["counted"]


def test_at_the_values_level_a_file_with_no_tensor_counts():
    assert not any("beyond_level" in case for case in scored(Oracle(level="values"), "ecosystem")["cases"].values())


def test_files_under_other_names_pass_and_are_counted():
    def through_tables(answer):
        return [t if t["row"]["reach"] == "root" else t | {"name": f"state._modules.{t['name']}"} for t in answer]

    loader = Oracle(through_tables)
    score = scored(loader, "core")
    renamed = {name for name, case in score["cases"].items() if case.get("renamed")}
    assert renamed == loader.spoiled and score["total"]["renamed"] == len(renamed) > 1
    assert score["total"]["passed"] == score["total"]["counted"] and misfit(score, "score.json") is None
    summary, report = terminal.summary(score, colour=False), Report(score, CORPUS)
    for text in (summary, RENDERERS["markdown"](report), RENDERERS["html"](report)):
        assert f"{len(renamed)} files passed under names other than" in text
    assert "'state._modules." in summary


@pytest.mark.parametrize("asked", ASKED)
def test_the_names_that_were_asked_for_are_never_counted_as_others(asked):
    assert "renamed" not in scored(Oracle(**ASKED[asked]), "core")["total"]

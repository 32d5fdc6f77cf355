"""What to mend first: the order of causes, their grouping, and the rule that each failure is put down to."""

import json

import pytest

from ptformat_conformance.cli.main import main
from ptformat_conformance.judge.outcomes import RAN
from ptformat_conformance.judge.results import Result
from ptformat_conformance.model.corpus import Case, frozen_corpus
from ptformat_conformance.model.messages import gist
from ptformat_conformance.model.protocol import Declaration
from ptformat_conformance.reports import exercised_rules, published_rows, score_file, symptoms
from ptformat_conformance.reports.attribution import attribute
from ptformat_conformance.reports.cause_lines import cause_lines
from ptformat_conformance.reports.causes import HARMS, causes
from ptformat_conformance.reports.formats import RENDERERS
from ptformat_conformance.reports.report import Report
from website.catalogue import catalogue

CORPUS = frozen_corpus()
BIG_ENDIAN = dict.fromkeys(
    ("zip/big-endian-bfloat16", "zip/big-endian-float16", "zip/big-endian-contiguous"),
    ("wrong", "tensor 'a': element [0]: wanted 1.0, got 2.0"),
)
ZIG = "thread {} panic: {}\nUnable to dump stack trace: debug info stripped\n"


def scored(failures, corpus=CORPUS):
    """The score of a loader that passes every other case."""
    results = {case: Result(*failures.get(case, ("pass",))) for case in corpus.ids}
    return score_file.score(corpus, Declaration.parse({"name": "mylib"}, corpus), results)


def causes_of(failures, corpus=CORPUS):
    return causes(scored(failures, corpus)["cases"], corpus)


def test_harm_to_real_users_comes_before_the_outcome_and_the_count():
    failures = {"core/parameter": ("dropped", "tensor 'a' is missing"), "core/dtype-int8": ("refused", "no int8")}
    score = scored(BIG_ENDIAN | failures)
    found = causes(score["cases"], CORPUS)
    labels = ["tensor.parameter", "no int8", "checkpoint.byteorder"]
    assert [cause.label for cause in found] == labels
    pages = [RENDERERS[kind](Report(score, CORPUS)) for kind in ("html", "markdown")]
    for text in ("\n".join(cause_lines(found, CORPUS, 100, False)), *pages):
        places = [text.index(words) for pair in zip(HARMS, labels, strict=True) for words in pair]
        assert places == sorted(places)


@pytest.mark.parametrize("profile", ["ecosystem", "files"])
def test_a_real_file_that_cites_no_rule_comes_first(profile):
    column = CORPUS.case("core/column")
    corpus = CORPUS.with_cases([Case(column.data | {"id": "x/y", "profile": profile, "rules": []}, column.folder)])
    cases = scored(BIG_ENDIAN)["cases"]
    cases["x/y"] = {"profile": profile, "verdict": "load", "outcome": "refused", "detail": "no"}
    first = causes(cases, corpus)[0]
    assert (first.cases, first.label, first.rule) == (["x/y"], "no", None)


@pytest.mark.parametrize("tail", ["", " while reading the record that holds the pickle of this archive" * 3])
def test_a_message_is_not_cut_where_it_tells_two_causes_apart(tail):
    shared = "mylib.errors.CheckpointError: could not load the checkpoint: Unsupported pickle global: torch._utils."
    names = {"core/parameter": "_rebuild_parameter", "tensors/sparse-coo": "_rebuild_sparse_tensor"}
    found = causes_of({case: ("refused", shared + name + tail) for case, name in names.items()})
    lines = cause_lines(found, CORPUS, 80, False)
    assert max(map(len, lines)) <= 80
    assert all(name in "\n".join(lines) for name in names.values())


def test_messages_that_differ_in_a_name_are_one_cause_only_if_they_break_one_rule():
    records = [case.id for case in CORPUS.cases() if case.verdict == "load" and case.data["rules"] == ["value.record"]]
    failures = {
        case: ("refused", f"unknown class 'Thing{letter}'") for case, letter in zip(records, "ABCDEF", strict=False)
    }
    found = causes_of(failures | {"core/dtype-int8": ("refused", "unknown class 'CharStorage'")})
    assert {cause.label for cause in found} == {"unknown class 'CharStorage'", "unknown class 'ThingA' (and 5 like it)"}


def test_failures_that_say_the_same_are_one_cause_whatever_their_cases_cite():
    cases = ("core/long-axis", "core/mixed-dtypes", "core/dtype-int64", "legacy/dtype-int64", "core/adam-checkpoint")
    (cause,) = causes_of({case: ("wrong", f"tensor '{case}': dtype: wanted int64, got int32") for case in cases})
    assert (cause.label, set(cause.rules.values())) == ("dtype: wanted int64, got int32", {"dtype.classic"})


@pytest.mark.parametrize("prefix", ["", "loading 50% "])
def test_crashes_are_told_apart_by_their_panic(prefix):
    panics = {"core/column": "integer overflow", "core/offset": "integer overflow", "core/parameter": "null value"}
    stderr = {case: prefix + ZIG.format(4000 + n, panic) for n, (case, panic) in enumerate(panics.items())}
    assert all(gist(stderr[case]).endswith(f"panic: {panic}") for case, panic in panics.items())
    found = causes_of({case: ("crash", f"it died\n{text}") for case, text in stderr.items()})
    assert [(cause.label, len(cause.cases)) for cause in found] == [
        ("panic: integer overflow", 2),
        ("panic: null value", 1),
    ]


def test_a_failure_is_put_down_to_what_its_case_only_happens_to_have():
    having = [case.id for case in CORPUS.cases() if "dtype:int16" in dict(exercised_rules.by_feature(case))]
    assert "dtype.classic" not in CORPUS.case("core/long-axis").data["rules"]
    cases = scored(dict.fromkeys(having, ("dropped", "tensor 'a' is missing")))["cases"]
    assert attribute(cases, CORPUS)["core/long-axis"] == "dtype.classic"


@pytest.mark.parametrize(
    ("outcome", "detail"),
    [
        ("wrong", "value: wanted a record, got None"),
        ("dropped", "tensor 'a' is missing"),
        ("refused", "no"),
        ("crash", ""),
    ],
)
def test_only_a_loader_that_ran_something_breaks_safety_inert(outcome, detail):
    citing = [case.id for case in CORPUS.cases() if "safety.inert" in case.data["rules"]]
    failures = dict.fromkeys(citing, (outcome, detail)) | {"safety/run-by-reduce": ("accepted", RAN)}
    report = Report(scored(failures), CORPUS)
    assert [case for case in citing if "safety.inert" in report.rules(case)] == ["safety/run-by-reduce"]
    assert [cause.cases for cause in report.causes if cause.rule == "safety.inert"] == [["safety/run-by-reduce"]]


def test_the_terminal_names_safety_inert_only_if_something_ran(run, tmp_path):
    (tmp_path / "empty.py").write_text("def load(path):\n    return {}\n")
    ran = run("--impl=empty.py", cases=["conformance::safety/run-by-reduce"])
    assert ran.outcomes == {"safety/run-by-reduce": "dropped"}
    assert "  rule   " in ran.output and "safety.inert" not in ran.output


def test_the_reports_the_site_and_explain_name_the_same_rule(capsys):
    rows, site = published_rows.rows(), catalogue()
    assert main(["explain", str(CORPUS.case("core/long-axis").entry), "--json"]) == 0
    named = [
        (each["name"], cause) for each in json.loads(capsys.readouterr().out)["loaders"] for cause in each["causes"]
    ]
    assert named
    for loader, cause in named:
        assert Report(rows[loader], CORPUS).rules(cause["case"])[0] == cause["rule"]
        assert loader in site.breakers(cause["rule"])


def test_every_rule_that_attribution_can_name_exists():
    named = {rule for _, found in symptoms._SYMPTOMS for rule in found.rules}
    assert named | symptoms._HINTS.keys() | exercised_rules._FEATURES.keys() <= CORPUS.rules.keys()

"""What to mend first: the order of causes, their grouping, and when a group has a rule."""

import json

import pytest

from ptformat_conformance.cli.main import main
from ptformat_conformance.judge.outcomes import RAN
from ptformat_conformance.judge.results import Result
from ptformat_conformance.model.corpus import Case, frozen_corpus
from ptformat_conformance.model.messages import gist
from ptformat_conformance.model.protocol import Declaration
from ptformat_conformance.reports import published_rows, score_file
from ptformat_conformance.reports.cause_lines import cause_lines
from ptformat_conformance.reports.causes import HARMS, causes, rule_by_case
from ptformat_conformance.reports.formats import RENDERERS
from ptformat_conformance.reports.report import Report
from website.catalogue import catalogue

CORPUS = frozen_corpus()
BIG_ENDIAN = dict.fromkeys(
    ("zip/big-endian-bfloat16", "zip/big-endian-float16", "zip/big-endian-contiguous"),
    ("wrong", "tensor 'a': element [0]: wanted 1.0, got 2.0", "wrong elements"),
)
ZIG = "thread {} panic: {}\nUnable to dump stack trace: debug info stripped\n"


def scored(failures, corpus=CORPUS):
    """The score of a loader that passes every other case."""
    results = {case: Result(*failures.get(case, ("pass",))) for case in corpus.ids}
    return score_file.score(corpus, Declaration.parse({"name": "mylib"}, corpus), results)


def causes_of(failures, corpus=CORPUS):
    return causes(scored(failures, corpus)["cases"], corpus)


def test_harm_to_real_users_comes_before_the_outcome_and_the_count():
    failures = {
        "core/parameter": ("dropped", "", "a gap"),
        "core/dtype-int8": ("refused", "no int8"),
    }
    score = scored(BIG_ENDIAN | failures)
    found = causes(score["cases"], CORPUS)
    labels = ["a gap", "no int8", "wrong elements"]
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


def test_messages_that_differ_only_in_a_name_are_one_cause_if_there_are_many():
    failures = {case: ("refused", f"unknown class '{name}'") for case, name in zip(CORPUS.ids, "ABCDEF", strict=False)}
    assert [cause.label for cause in causes_of(failures)] == ["unknown class 'A', 'B', 'C' and 3 more"]
    assert len(causes_of(dict(list(failures.items())[:3]))) == 3


def test_every_everyday_cause_is_listed_with_each_name_that_the_loader_lacks():
    core, rare = ([case for case in CORPUS.ids if case.startswith(profile)] for profile in ("core/", "pickle/"))
    names = [f"package.Class{letter}" for letter in "ABCDEFGH"]
    prefix = "mylib.loader.CheckpointError: could not load the checkpoint: unsupported global:"
    messages = [f"{prefix} {name}" for name in (*names, names[-1])] + [f"fault {'x' * n}" for n in range(1, 46)]
    failures = dict(zip(core, messages, strict=False)) | {rare[0]: f"{prefix} rare.Class"}
    failures |= {case: f"oddity {'y' * n}" for n, case in enumerate(rare[1:11], 1)}
    score = scored({case: ("refused", message) for case, message in failures.items()})
    terminal = " ".join(" ".join(cause_lines(causes(score["cases"], CORPUS), CORPUS, 80, False)).split())
    for text in (terminal, *(RENDERERS[kind](Report(score, CORPUS)) for kind in ("html", "markdown"))):
        assert f"{prefix} {names[-1]} (2), {', '.join(names[:-1])}, and 1 more on rare or bad files" in text
        assert messages[-1] in text
    assert "4 refused of 4 more causes" in terminal


def test_a_very_long_message_keeps_its_end():
    found = causes_of({"core/column": ("refused", f"{'it went wrong, and ' * 40}lacks _codecs.encode")})
    lines = cause_lines(found, CORPUS, 80, False)
    assert len(lines) == 5 and max(map(len, lines)) <= 80 and lines[-2].endswith("lacks _codecs.encode")


def test_silent_failures_are_grouped_by_the_symptom_that_the_judge_gave(run, tmp_path):
    loader = "import ptformat\ndef load(path):\n    rows = ptformat.listing(ptformat.load(path))\n"
    (tmp_path / "narrow.py").write_text(loader + "    return {r.name: r.tensor.numpy().astype('int8') for r in rows}\n")
    cases = ["core/dtype-float32", "core/dtype-int64"]
    score = run("--impl=narrow.py", cases=[f"conformance::{case}" for case in cases]).score
    (cause,) = causes(score["cases"], CORPUS)
    assert (cause.label, cause.cases, cause.rule) == ("a wrong dtype", cases, None)


def test_a_score_with_no_symptoms_is_grouped_by_its_details():
    failures = {
        "core/column": ("wrong", "tensor 'a': element [1]: wanted 1.0, got 2.0"),
        "core/transposed": ("wrong", "tensor 'b': element [0, 1]: wanted 3.5, got -4.0"),
        "core/dtype-int64": ("wrong", "tensor 'c': dtype: wanted int64, got int32"),
    }
    assert [(cause.label, len(cause.cases)) for cause in causes_of(failures)] == [
        ("tensor '...': element [...]: wanted N, got N", 2),
        ("tensor '...': dtype: wanted int64, got int32", 1),
    ]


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


@pytest.mark.parametrize(
    ("profile", "cited", "rule"),
    [
        ("core", [["zip.crc"], ["zip.zip64", "zip.crc"], []], "zip.crc"),
        ("core", [["zip.crc"], ["zip.zip64", "tensor.offset"]], None),
        ("core", [["zip.crc"], ["zip.zip64"]], None),
        ("core", [["zip.crc", "zip.zip64"]], None),
        ("ecosystem", [["zip.crc"]], None),
    ],
)
def test_a_group_has_a_rule_only_if_a_case_tests_that_one_rule(profile, cited, rule):
    column = CORPUS.case("core/column")
    added = {f"x/{n}": column.data | {"id": f"x/{n}", "profile": profile, "rules": r} for n, r in enumerate(cited)}
    corpus = CORPUS.with_cases(Case(data, column.folder) for data in added.values())
    (cause,) = causes_of(dict.fromkeys(added, ("refused", "no")), corpus)
    assert cause.rule == rule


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
    assert "safety.inert" not in ran.output
    (tmp_path / "runs.py").write_text(
        "import ptformat_conformance.fixtures as f\ndef load(path):\n    f.leave_mark()\n"
    )
    assert "  rule   safety.inert" in run("--impl=runs.py", cases=["conformance::safety/run-by-reduce"]).output


def test_the_reports_the_site_and_explain_name_the_same_rule(capsys):
    rows, site = published_rows.rows(), catalogue()
    assert main(["explain", str(CORPUS.case("core/long-axis").entry), "--json"]) == 0
    named = [
        (each["name"], cause) for each in json.loads(capsys.readouterr().out)["loaders"] for cause in each["causes"]
    ]
    assert named
    for loader, cause in named:
        assert rule_by_case(rows[loader]["cases"], CORPUS)[cause["case"]] == cause["rule"]
        assert cause["rule"] is None or loader in site.breakers(cause["rule"])

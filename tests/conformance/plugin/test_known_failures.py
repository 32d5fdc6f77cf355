import copy
from pathlib import Path

import pytest

from ptformat_conformance.model.corpus import Case, frozen_corpus
from ptformat_conformance.plugin.known_failures import BadKnownFailures, KnownFailures
from tests.conformance.conftest import PICKED

KNOWN = "--known-failures=known.txt"
SAMPLE = "format 1\ncorpus 1\n\n# Strides, café\ncore/column wrong  # for now\ncore/dtype-int* crash|timeout\n"


@pytest.fixture
def corpus():
    """Version 2 of a small corpus: it added core/dtype-int8, and withdrew core/gone."""
    corpus = copy.copy(frozen_corpus())
    corpus.ids = ["core/column", "core/dtype-float32", "core/dtype-int16", "core/dtype-int64", "core/dtype-int8"]
    cases = {name: corpus.case(name) for name in corpus.ids}
    corpus._cases = {n: Case(c.data | {"since": 1 + n.endswith("int8")}, c.folder) for n, c in cases.items()}
    corpus.version, corpus.withdrawn = 2, {"core/gone": "a mistake"}
    return corpus


def known(text, corpus):
    return KnownFailures("known.txt", text.encode() if isinstance(text, str) else text, corpus)


def updated(text, corpus, partial=False, **outcomes):
    outcomes = {f"core/{name.replace('_', '-')}": outcome for name, outcome in outcomes.items()}
    outcomes = outcomes if partial else dict.fromkeys(corpus.ids, "pass") | outcomes
    cases = {c: {"outcome": o, "profile": "core", "verdict": "load", "detail": "no\nmore"} for c, o in outcomes.items()}
    content = known(text, corpus).updated({"cases": cases, "partial": partial})
    again = known(content, corpus)
    assert again.updated({"cases": cases, "partial": partial}) == content
    assert {s.kind for case, o in outcomes.items() if (s := again.status(case, o))} <= {"known"}
    return content.decode()


@pytest.mark.parametrize(
    ("behaviours", "listed", "status", "said"),
    [
        (["refuse@core/column"], "core/column refused", 0, "1 known failure from known.txt"),
        (["refuse"], "core/* refused", 0, "4 known failures"),
        ([], "core/column refused", 1, "known.txt:1 says 'refused', but the outcome is 'pass'"),
        (["wrong@core/column"], "core/column refused", 1, "known.txt:1 says 'refused', but the outcome is 'wrong'"),
        (["refuse@core/column"], "", 1, "known.txt does not list this case"),
        ([], "core/colunm refused", 1, "known.txt:1: core/colunm names no case; did you mean core/column?"),
        ([], "core/row-* refused\ncore/nothing-* wrong", 1, "known.txt:2: core/nothing-* names no case"),
        ([], "core/dtype-bool refused", 0, "0 known failures"),
        (["refuse@core/column"], "corpus 0", 0, "warning: 1 case added since corpus 0"),
        ([], "core/column", 4, "known.txt:1: expected a case id or glob and then one of wrong"),
    ],
)
def test_a_run_passes_only_if_it_fails_as_listed(run, fake, behaviours, listed, status, said):
    Path("known.txt").write_text(listed)
    ran = run(fake(*behaviours), KNOWN)
    assert ran.status == status and said in ran.output


def test_a_written_file_makes_the_run_pass_and_leaves_the_score_alone(run, fake):
    loader = fake("wrong@core/column", "panic@core/dtype-int8")
    assert "--update-known-failures writes it" in run(loader, KNOWN).output
    unexcused = run(loader)
    assert run(loader, KNOWN, "--update-known-failures").status == 0
    excused = run(loader, KNOWN, "--report=junit.xml")
    assert (unexcused.status, excused.status, excused.score["total"]["passed"]) == (1, 0, 2)
    assert excused.score == unexcused.score
    assert 'failures="0" skipped="2"' in Path("junit.xml").read_text()


def test_a_broken_adapter_does_not_update_the_file(run, fake):
    Path("known.txt").write_text(SAMPLE, "utf-8")
    ran = run(fake("bad-json@core/column"), KNOWN, "--update-known-failures", cases=PICKED)
    assert (ran.status, Path("known.txt").read_text("utf-8")) == (1, SAMPLE)


@pytest.mark.parametrize(
    "content",
    [
        SAMPLE.encode("utf-8-sig"),
        SAMPLE.encode("utf-16"),
        SAMPLE.encode("latin-1"),
        SAMPLE.replace("\n", "\r\n"),
        SAMPLE.replace("\n", "\r"),
        SAMPLE.replace("\n", " \n\n\t "),
        SAMPLE.replace(" ", "\t\xa0 ").replace("|", " | ").rstrip(),
        SAMPLE.replace("wrong", "WRONG").replace("core/col", "conformance::core/col"),
    ],
)
def test_the_file_reads_the_same_however_it_was_saved(corpus, content):
    read = known(content, corpus)
    assert read.version == 1
    assert {case: entry.outcomes for case, entry in read.listed.items()} == {
        "core/column": ("wrong",),
        **{f"core/dtype-int{bits}": ("crash", "timeout") for bits in (8, 16, 64)},
    }


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("format 2", "known.txt:1: the format is 2"),
        ("corpus 1\ncorpus 2", "known.txt:2: line 1 gives another 'corpus'"),
        ("core/column pass", "expected a case id"),
        ("core/column wrong\ncore/column crash", "known.txt:2: line 1 gives core/column another outcome"),
    ],
)
def test_a_bad_line_is_named(corpus, text, said):
    with pytest.raises(BadKnownFailures, match=said):
        known(text, corpus)


def test_an_id_overrides_a_glob_and_a_later_glob_an_earlier_one(corpus):
    listed = known("core/dtype-int16 wrong\ncore/* refused\ncore/dtype-int* crash", corpus).listed
    assert [listed[case].outcomes[0] for case in corpus.ids] == ["refused", "refused", "wrong", "crash", "crash"]


def test_upgrading_the_suite_only_warns(corpus):
    read = known("corpus 1\ncore/gone wrong\ncore/dtype-int* refused", corpus)
    assert read.stale_lines() == ([], ["known.txt:2: core/gone has been withdrawn"])
    assert {read.status("core/dtype-int8", outcome).kind for outcome in ("pass", "wrong")} == {"newer"}
    assert read.status("core/dtype-int64", "pass").kind == "unexpected"
    assert known("corpus 2", corpus).status("core/dtype-int8", "wrong").kind == "unexpected"
    assert known("corpus 3\ncore/future wrong", corpus).stale_lines()[0] == []


def test_an_update_keeps_comments_globs_and_line_endings(corpus):
    outcomes = {"dtype_int8": "crash", "dtype_int16": "timeout", "dtype_int64": "crash", "column": "wrong"}
    text = SAMPLE.replace("\n", "\r\n")
    assert updated(text, corpus, **outcomes) == text.replace("corpus 1", "corpus 2")


def test_an_update_mends_removes_and_adds_lines(corpus):
    text = SAMPLE + "core/gone wrong\ncore/typo wrong\n"
    assert updated(text, corpus, dtype_int16="crash", dtype_int64="wrong", dtype_float32="refused") == (
        "format 1\ncorpus 2\n\n# Strides, café\n# for now\ncore/dtype-int16 crash|timeout\ncore/dtype-int64 wrong\n"
        "\n# no\ncore/dtype-float32 refused\n"
    )


def test_an_update_after_a_partial_run_keeps_the_other_cases_and_the_version(corpus):
    assert updated(SAMPLE, corpus, partial=True, dtype_int16="pass", column="refused") == (
        "format 1\ncorpus 1\n\n# Strides, café\ncore/column refused  # for now\n"
        "core/dtype-int64 crash|timeout\ncore/dtype-int8 crash|timeout\n"
    )


def test_a_mended_case_is_not_handed_back_to_the_glob_that_it_overrode(corpus):
    outcomes = {"dtype_int8": "refused", "dtype_int64": "refused"}
    text = updated("format 1\ncorpus 2\ncore/dtype-int* refused\ncore/dtype-int16 wrong\n", corpus, **outcomes)
    assert text == "format 1\ncorpus 2\ncore/dtype-int64 refused\ncore/dtype-int8 refused\n"


def test_lines_for_the_scale_profile_are_left_alone_by_a_run_without_it(corpus):
    text = "format 1\ncorpus 2\nscale/* timeout\n"
    assert known(text, corpus).stale_lines() == ([], []) and updated(text, corpus) == text

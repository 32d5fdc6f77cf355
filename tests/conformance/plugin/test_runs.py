"""Selection, pytest's own options, and what the terminal shows of many failures."""

import copy
import re
from pathlib import Path

import pytest

from ptformat_conformance.judge.results import Result
from ptformat_conformance.model.corpus import frozen_corpus
from ptformat_conformance.model.selection import BadSelection, Selection
from ptformat_conformance.reports import terminal
from ptformat_conformance.reports.causes import causes
from tests import PROJECT
from tests.conformance.conftest import PICKED

CORPUS = frozen_corpus()


def test_kinds_of_selection_narrow_and_names_widen():
    def ids(**asked):
        return {case.id for case in Selection(**asked).cases(CORPUS)}

    core, strides = ids(profiles=["core"]), ids(rules=["tensor.strides"])
    assert "core/column" in core & strides & ids(tags=["offset"]) and "core/dtype-int8" not in strides
    assert ids(profiles=["core"], rules=["tensor.strides"]) == core & strides
    assert ids(profiles=["core", "zip"]) == core | ids(profiles=["zip"]) != core
    assert ids(rules=["tensor.*"]) > strides
    with pytest.raises(BadSelection, match="no case fits"):
        ids(profiles=["zip"], ids=["core/column"])


def test_a_profile_that_is_off_by_default_has_to_be_named():
    corpus = copy.copy(CORPUS)
    corpus.profiles = CORPUS.profiles | {"zip": {"default": False}}
    for asked in ({}, {"profiles": ["*"]}, {"claimed": ["core"]}):
        assert "zip" not in {case.profile for case in Selection(**asked).cases(corpus)}
    for asked in ({"profiles": ["zip"]}, {"claimed": ["zip"]}):
        assert "zip" in {case.profile for case in Selection(**asked).cases(corpus)}


def test_a_filtered_run_is_partial(run, fake):
    ran = run(fake(), "--profile=core,zip", "--tag=offset", "--rule=tensor.*", "--rule=name.path")
    assert (ran.outcomes, ran.score["partial"]) == ({"core/column": "pass"}, True)


@pytest.mark.parametrize(
    ("option", "said"),
    [
        ("--profile=cor", "there is no profile 'cor'; did you mean core?"),
        ("--tag=no-such-tag", "there is no tag 'no-such-tag'"),
        ("--rule=tensor.stride", "did you mean tensor.strides?"),
        ("--case-timeout=nan", "not a positive number"),
        ("--refusal-status=0", "from 1 to 255"),
        ("--report=report.pdf", "has to end in one of .html"),
        ("--spec-url=javascript:alert(1)", "neither a web address"),
        ("--update-known-failures", "needs --known-failures"),
        ("--trace-adapter=no/such/folder", "cannot write no/such/folder"),
    ],
)
def test_a_bad_option_is_named(run, fake, option, said):
    ran = run(fake(), option)
    assert ran.status == pytest.ExitCode.USAGE_ERROR and said in ran.output


def test_a_run_that_judges_nothing_fails(run, fake):
    ran = run(fake(), "--claim=zip")
    assert ran.status == 1 and "error: no case was judged" in ran.output


def test_pytests_own_options_work(run, fake):
    loader = fake("refuse@core/column", "refuse@core/dtype-int64")
    assert len(run(loader).outcomes) == 4
    assert run(loader, "--lf").outcomes == {"core/column": "refused", "core/dtype-int64": "refused"}
    assert run(loader, "-x").outcomes == {"core/column": "refused"}
    assert run(loader, "-k", "int8").outcomes == {"core/dtype-int8": "pass"}


def test_a_parallel_run_writes_the_same_score_file(run, fake):
    loader = fake("refuse@core/column", "panic@core/dtype-int64", "wrong@core/dtype-int8")
    Path("known.txt").write_text("core/column refused")
    run(loader)
    serial = Path("score.json").read_bytes()
    ran = run(loader, "-n2", "--known-failures=known.txt")
    assert Path("score.json").read_bytes() == serial
    assert "2 failed, 1 passed, 1 xfailed" in ran.output


def test_a_failure_shows_case_rule_tensor_element_and_file(run, fake):
    output = " ".join(run(fake("wrong@core/column"), cases=PICKED[:1]).output.split())
    assert "wrong: tensor 'view': element [0]: wanted 2.5, got 0.0 case core/column: " in output
    assert CORPUS.rules["tensor.strides"]["summary"] in output and str(CORPUS.case("core/column").path) in output


def test_a_failure_shows_one_rule_and_the_command_that_prints_it():
    case = CORPUS.case("core/two-views")
    first, second = case.data["rules"]
    shown = terminal.failure(case, Result("wrong"), CORPUS)
    assert f"ptformat rule {first}" in shown and second not in shown


def test_many_failures_of_one_cause_read_as_one_line(run, fake, monkeypatch):
    monkeypatch.setenv("CI", "true")
    ran = run(fake("refuse"), "--profile=core", "-k", "core", cases=[])
    count = ran.score["total"]["outcomes"]["refused"]
    assert count > 70 and len(ran.output.splitlines()) < 50
    assert re.search(rf"^ *{count} refused +cannot read model", ran.output, re.MULTILINE)
    assert f"{count - 1} failures not shown in full" in ran.output and f"{count} failed" in ran.output
    assert run(fake("refuse"), "--profile=core", "-k", "core", "-v", cases=[]).output.count("\n  file   ") == count


def results(outcome_of):
    found = {}
    for case in CORPUS.cases():
        outcome, detail = outcome_of(case) or ("pass", "")
        found[case.id] = {"outcome": outcome, "detail": detail, "profile": case.profile, "verdict": case.verdict}
    return causes(found, CORPUS)


def test_offsets_and_tensor_names_do_not_split_a_cause_but_opcodes_do():
    def refusal(case):
        opcode = 149 if case.profile == "core" else 138
        if rows := [row for row in case.expect.get("tensors", []) if row["name"].isidentifier()]:
            return "refused", f"reading '{rows[0]['name']}': unknown opcode {opcode} at byte {len(case.id)}"

    assert sorted(cause.label for cause in results(refusal)) == [
        "reading '...': unknown opcode 138 at byte N",
        "reading '...': unknown opcode 149 at byte N",
    ]


def test_many_unknown_names_are_one_cause():
    found = results(lambda case: ("refused", f"class not found: module {re.sub('[^a-z]', '', case.id)}"))
    assert re.fullmatch(r"class not found: module \w+, \w+, \w+ and [\d,]+ more", found[0].label)
    assert len(found[0].cases) > len(CORPUS.ids) // 2


def test_the_manual_has_every_option(run):
    options = set(
        re.findall(r"^  (--[a-z-]+)", run("--help").output.split("scoring a PyTorch")[1].split("\n\n")[0], re.M)
    )
    manual = "".join(page.read_text("utf-8") for page in (PROJECT / "docs").glob("*.md"))
    assert len(options) > 15 and [option for option in options if f"`{option}" not in manual] == []


def test_the_scale_profile_is_collected_and_claimed_only_when_named(run, fake):
    assert "scale" not in run(fake(), cases=PICKED[:1]).score["declaration"]["profiles"]
    assert "scale" in run(fake(), "--profile=core,scale", cases=PICKED[:1]).score["declaration"]["profiles"]
    assert "conformance::scale/70000-members" in run(fake(), "--profile=scale", "--co", "-q", cases=[]).output
    assert "scale/" not in run(fake(), "--rule=zip.zip64", "--co", "-q", cases=[]).output

import json
import shlex
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import referencing

import ptformat
from ptformat_conformance import strategies
from ptformat_conformance.drivers.in_process import InProcess
from ptformat_conformance.fuzzing.replay import BadFind, read_finds
from ptformat_conformance.fuzzing.search import AdapterFailed, Search, judge_file
from ptformat_conformance.fuzzing.shrinking import shrink
from ptformat_conformance.generator.drawing.files import PROFILES
from ptformat_conformance.generator.files import save
from ptformat_conformance.generator.model import tensor
from ptformat_conformance.model.corpus import cases_folder, frozen_corpus, read_json
from ptformat_conformance.model.protocol import AdapterError, Declaration, Reply
from tests import PROJECT, buggy_loaders


def in_process(load, **declared):
    return InProcess(load, Declaration.parse(declared, frozen_corpus()))


def searched(load, count, profiles, seed=1, containers=("checkpoint",), rows=True):
    search = Search(in_process(load), seed, profiles, containers)
    search.rows = search.rows if rows else []
    list(search.run(count))
    return search


@pytest.mark.parametrize(
    ("bug", "profiles", "feature"),
    [
        (buggy_loaders.ignores_strides, ["core"], "strided"),
        (buggy_loaders.ignores_offsets, ["core"], "offset"),
        (buggy_loaders.needs_memo_indices_in_order, ["core", "pickle"], "memo:"),
    ],
)
def test_a_bug_is_found_and_shrunk(bug, profiles, feature):
    finds = searched(bug, 120, profiles, rows=False).finds
    small = min((find.file for find in finds if feature in " ".join(find.file.tags)), key=lambda file: file.size)
    assert small.size < 2000
    assert len(small.tags) <= 4
    assert judge_file(small, in_process(ptformat.load)).outcome == "pass"


def test_it_goes_on_past_refusals_and_puts_wrong_answers_first():
    def load(path):
        if b"HalfStorage" in Path(path).read_bytes() or b"cuda" in Path(path).read_bytes():
            raise NotImplementedError("half" if b"HalfStorage" in Path(path).read_bytes() else "cuda")
        return buggy_loaders.ignores_offsets(path)

    search = searched(load, 150, ["core"])
    outcomes = [find.result.outcome for find in search.worst_first()]
    assert outcomes[0] == "wrong"
    assert outcomes[-1] == "refused"
    assert {("dtype:float16", "tensor"), ("offset", "tensor")} <= {find.file.tags for find in search.finds}
    assert search.outcomes.total() == 150
    assert search.outcomes["pass"] > 100  # What is known to fail is drawn no more.


def test_a_loader_that_refuses_everything_has_one_find():
    search = searched(lambda path: 1 / 0, 30, ["core"])
    assert [find.file.tags for find in search.finds] == [("tensor",)]
    assert not search.outcomes["pass"]


def test_only_claimed_profiles_are_drawn():
    search = Search(in_process(ptformat.load), 1, ["legacy", "zip"])
    assert {profile for number in range(60) for profile in search.fresh(number)[0].profiles} == {"legacy", "zip"}


def test_a_seed_fixes_the_files():
    def contents(seed):
        search = Search(in_process(ptformat.load), seed, PROFILES)
        return [search.fresh(number)[0].content for number in range(10)]

    assert contents(1) == contents(1) != contents(2)


def test_a_fault_of_the_adapter_stops_the_search():
    loader = in_process(ptformat.load)
    loader.ask = lambda request: Reply.parse({}, "tensors")
    with pytest.raises(AdapterFailed, match="exactly one of") as caught:
        list(Search(loader, 1, ["core"]).run(5))
    assert not isinstance(caught.value, AdapterError)
    assert caught.value.file.container == "checkpoint"


def test_shrinking_deletes_lowers_and_hoists():
    def still_fails(decisions):
        numbers = [
            int(word) for word in json.dumps(decisions).replace("}", " ").replace(",", " ").split() if word.isdigit()
        ]
        return decisions if any(number >= 5 for number in numbers) else None

    decisions = {"a": True, "value": {"entries": [{"n": 1}, {"value": {"n": 90, "b": "x"}}]}}
    assert shrink(decisions, still_fails) == {"value": {"n": 5}}


def test_shrinking_ends_when_a_replay_undoes_an_edit():
    decisions = {"strides": [{"stride": 1}, {}]}
    assert shrink(decisions, lambda edited: decisions) == decisions


def test_finds_are_cases_and_come_back_with_their_twins(tmp_path):
    schemas = {name: read_json(cases_folder() / "schemas" / name) for name in ("case.json", "value.json")}
    registry = referencing.Registry().with_contents(schemas.items())
    validator = jsonschema.Draft202012Validator(schemas["case.json"], registry=registry)
    search = Search(in_process(ptformat.load, level="values", resources=True), 3, PROFILES)
    files = [file for number in range(60) if (file := search.fresh(number)[0]).size < 4000][:30]
    for number, file in enumerate(files):
        save(file, tmp_path, f"find-{number:02}")
    for path in tmp_path.glob("*.json"):
        validator.validate(read_json(path))
    twins = [twin is not None for _, twin in read_finds(tmp_path, frozen_corpus())]
    assert twins == [file.twin is not None for file in files]
    assert any(twins)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda case: [], "not a case of format 1"),
        (lambda case: case | {"rules": None}, "rules: None is not of type 'array'"),
        (lambda case: case | {"expect": {}}, "expect: 'tensors' is a required"),
        (lambda case: case | {"input": {"path": "absent.pt"}}, "is missing"),
        (lambda case: case | {"input": {"path": "../outside.pt"}}, "does not lie beside it"),
        (lambda case: case | {"twin": "fuzz/gone"}, "cannot read"),
        (lambda case: case | {"verdict": "reject", "twin": "fuzz/x"}, "the top: .* should not be valid under"),
    ],
)
def test_a_damaged_find_says_what_is_wrong(tmp_path, change, message):
    (tmp_path / "outside.pt").touch()
    case = save(strategies.encode({"w": tensor()}), tmp_path / "finds", "x")
    (tmp_path / "finds/x.json").write_text(json.dumps(change(case.data)))
    with pytest.raises(BadFind, match=message):
        read_finds(tmp_path / "finds/x.json", frozen_corpus())


def test_a_run_fuzzes_after_failed_cases_and_its_replay_command_works(run, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(PROJECT / "tests"))
    options = "--impl=buggy_loaders:ignores_offsets", "--claim=core", "--fuzz=30", "--fuzz-seed=1"
    ran = run(*options, "--fuzz-out=my finds", cases=["conformance::core/offset"])
    assert (ran.status, ran.outcomes) == (1, {"core/offset": "wrong"})
    assert "30 files with --fuzz-seed=1" in ran.output
    (note,) = (tmp_path / "my finds").glob("wrong-*.txt")
    command = shlex.split(next(line for line in note.read_text().splitlines() if line.startswith("  replay")))[1:]
    assert command[0] == "ptformat-conformance"
    replayed = run(*command[1:], cases=[])
    assert (replayed.status, replayed.outcomes) == (1, {})
    assert note.read_text().splitlines()[0] in replayed.output
    mended = run("--impl=reference", "--fuzz-replay=my finds", "--fuzz=5", cases=[])
    assert (mended.status, mended.outcomes) == (0, {})
    assert "2 passed" in mended.output
    assert not (tmp_path / "ptformat-finds").exists()


@pytest.mark.parametrize(
    ("listed", "status"), [("core/offset wrong", 0), ("core/transposed wrong", 1), ("core/offset refused", 1)]
)
def test_only_a_cause_that_the_known_failures_list_is_passed_over(run, tmp_path, monkeypatch, listed, status):
    monkeypatch.setenv("PYTHONPATH", str(PROJECT / "tests"))
    (tmp_path / "known.txt").write_text(listed)
    options = "--claim=core", "--fuzz=30", "--fuzz-seed=1", "--fuzz-only", "--fuzz-skip-known"
    ran = run("--impl=buggy_loaders:ignores_offsets", *options, "--known-failures=known.txt", cases=[])
    assert ran.status == status
    assert ("as core/offset (tensor.offset)" in ran.output) == (not status)
    assert (tmp_path / "ptformat-finds").exists() == bool(status)


def test_refusals_are_passed_over_only_when_asked(run, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(PROJECT / "tests"))
    impl = "--impl=buggy_loaders:refuses_float64"
    options = impl, "--claim=core", "--fuzz=30", "--fuzz-seed=1", "--fuzz-only"
    assert run(*options, cases=[]).status == 1
    ran = run(*options, "--fuzz-skip-known", cases=[])
    assert ran.status == 0 and "ignored: 1 refusal" in ran.output


def test_passing_over_refusals_earns_nothing_for_a_loader_that_refuses_all(run, fake):
    ran = run(fake("refuse"), "--claim=core", "--fuzz=3", "--fuzz-seed=1", "--fuzz-only", "--fuzz-skip-known", cases=[])
    assert ran.status == 1 and "the loader passed no generated file" in ran.output


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--fuzz=-3"], "not a whole number"),
        (["--fuzz-only"], "--fuzz-only needs --fuzz=N"),
        (["--fuzz-skip-known"], "--fuzz-skip-known needs --fuzz=N"),
        (["--fuzz=1", f"--fuzz-out={__file__}/finds"], "a file is in the way"),
    ],
)
def test_bad_options(run, options, message):
    ran = run("--impl=reference", *options)
    assert ran.status == pytest.ExitCode.USAGE_ERROR
    assert message in ran.output


def test_the_search_counts_as_a_collected_test(run):
    ran = run("--impl=reference", "--fuzz=2", "--fuzz-only", "--fuzz-seed=1")
    assert ran.status == 0 and "collected 1 item\n" in ran.output


def test_a_run_without_fuzz_imports_no_generator():
    script = (
        "import sys, ptformat_conformance.plugin.run\n"
        "print([n for n in sys.modules if n.startswith(('hypothesis', 'ptformat_conformance.generator.'))])"
    )
    imported = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert imported == "['ptformat_conformance.generator.on_demand']\n"

"""A campaign takes minutes, so this checks only that its figures can be believed."""

import ast
import sys
from pathlib import Path

import pytest

if sys.platform != "linux":
    pytest.skip("a campaign forks under Linux's limit on address space", allow_module_level=True)

from mutants import operators, subjects, trials
from mutants.__main__ import EXCUSED, LABELS
from ptformat_conformance.model.corpus import frozen_corpus, read_json

CASES = ("core/offset", "tensors/negative-offset", frozen_corpus().case("tensors/negative-offset").data["twin"])


def edits(tmp_path, name, source):
    (path := tmp_path / name).write_text(source)
    return {mutant.source().decode() for mutant in operators.mutants_of(path, tmp_path)}


def test_each_clause_and_bound_of_a_check_is_edited_and_no_message(tmp_path):
    assert edits(tmp_path, "a.py", 'require(a and b < 2, "rule", "{}", c + 1)\n') == {
        "pass\n",
        *(f'require({new}, "rule", "{{}}", c + 1)\n' for new in ("a", "b < 2", "a or b < 2", "a and b <= 2")),
        *(f'require(a and b < {new}, "rule", "{{}}", c + 1)\n' for new in (1, 3)),
    }


def test_go_gets_the_same_edits(tmp_path):
    found = edits(tmp_path, "a.go", "package a\nfunc f() { if !ok { n = int32(m) } }\n")
    bodies = {source.partition("func f() ")[2].strip() for source in found}
    assert bodies == {
        "{ if ok { n = int32(m) } }",
        "{ if (!ok) && false { n = int32(m) } }",
        "{ if !ok {  } }",
        "{ if !ok { n = uint32(m) } }",
    }


@pytest.fixture(scope="module")
def mutants():
    return {subject: subjects.all_mutants(subject) for subject in subjects.SOURCES}


def test_seeds_give_different_samples_and_the_mutants_parse(mutants):
    for own in mutants.values():
        assert len({mutant.name for mutant in own}) == len(own)
        first, second = (set(sorted(range(len(own)), key=lambda at: own[at].rank(seed))[:300]) for seed in (1, 2))
        assert len(first) == 300 and len(first & second) < 100
    for mutant in mutants["reference"][:40]:
        ast.parse(mutant.source())


def test_a_label_is_a_known_one_and_gives_its_reason():
    for subject in subjects.SOURCES:
        for name, (label, reason) in read_json(LABELS)[subject].items():
            assert label in (*EXCUSED, "gap") and reason, name


def test_a_mutant_is_killed_by_the_case_for_it_and_survives_without(mutants):
    def named(file, edit):
        return next(
            one for one in mutants["reference"] if one.path == Path(subjects.REFERENCE, file) and edit in one.name
        )

    unchecked = named("tensors/dense.py", '«require(offset >= 0, "tensor.negative"')
    unreached = named("containers/flat.py", "span.require(version «<= → <» 1")
    tried = trials.Trials("reference", {case: frozen_corpus().case(case) for case in CASES})
    assert list(trials.in_processes(tried.killer, [unchecked, unreached])) == ["tensors/negative-offset", None]

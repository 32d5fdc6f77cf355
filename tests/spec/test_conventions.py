"""The chapter's terms are those that the rules, the corpus and the reference use."""

import re
from fnmatch import fnmatch

from ptformat.tensors.storages import is_count
from ptformat_conformance.model.containers import LOAD_MODES
from ptformat_conformance.model.corpus import cases_folder, frozen_corpus, read_json
from ptformat_conformance.model.protocol import LEVELS
from recipes.releases import BASE
from specification.grammar import Grammar, State
from specification.rules import read_chapters, read_rules
from tests.spec.chapter import codes
from website.directives import BASES, KINDS


def letter(own):
    return lambda text, state: [(State(state.at + 1, state.fields), own)] if text[state.at :].startswith(own) else []


def test_the_tables_have_every_kind_basis_and_verdict(chapter):
    assert [kind for kind, _ in chapter.table("Kind")] == list(KINDS.values())
    assert [basis for basis, _ in chapter.table("Basis")] == list(BASES.values())
    verdicts = read_json(cases_folder() / "schemas" / "case.json")["properties"]["verdict"]["enum"]
    assert [row[0] for row in chapter.table("Verdict")] == verdicts
    assert tuple(re.findall(r"\*\*(\w+) level\*\*", chapter.text)) == LEVELS
    assert chapter.says("[its {} modes") == len(LOAD_MODES)
    assert chapter.says("one of {} levels") == len(LEVELS)


def test_a_refusal_passes_where_the_table_says(chapter):
    """Such a case has a twin, so that a loader cannot pass by refusing everything."""
    for verdict, _, passes in chapter.table("Verdict"):
        cases = [case for case in frozen_corpus().cases() if case.verdict == verdict]
        assert passes.removesuffix(", having run nothing").endswith("a refusal") == all("twin" in c.data for c in cases)
        assert ("answer" in passes) == all(case.expect for case in cases)


def test_the_stages_and_profiles(chapter):
    stages = chapter.table("Stage")
    assert chapter.says("Reading has {} stages") == len(stages)
    assert set(codes(chapter.says("for the profiles <> needs"))) <= frozen_corpus().profiles.keys()


def test_the_releases_are_those_that_wrote_cases(chapter):
    writers = (case.data["provenance"].get("writer", "") for case in frozen_corpus().cases())
    found = {match[1] for writer in writers if (match := re.match(r"torch ([\d.]+)", writer))}
    releases = sorted(found, key=lambda release: [*map(int, release.split("."))])
    assert (chapter.says("releases from {} on,"), chapter.says("names no release, that is {}.")) == (releases[0], BASE)


def test_the_notation(chapter):
    least, bound = chapter.says("an integer from {} to {} − 1.")
    assert [is_count(number) for number in (least - 1, least, bound - 1, bound)] == [False, True, True, False]
    forms = chapter.says(
        "grammar, `<>` is a sequence, `<>` a choice, `<>` an option, `<>` any number, "
        "`<>` exactly *n*, and `<>` from 2 to 9"
    )
    texts = ["", "a", "b", "ab", "aa", "aaa"]
    grammars = (Grammar(f"it = {form}", {"a": letter("a"), "b": letter("b")}) for form in forms)
    matched = [[text for text in texts if grammar.matches("it", text, n=2)] for grammar in grammars]
    assert matched == [["ab"], ["a", "b"], ["", "a"], ["", "a", "aa", "aaa"], ["aa"], ["aa", "aaa"]]


def test_the_rules_that_cite_no_source(chapter):
    patterns = codes(chapter.says("citation: for the rules <>\n"))
    for name, rule in read_rules(read_chapters()).items():
        is_uncited = rule["basis"] != "defined" and "source" not in rule
        assert is_uncited == (rule["basis"] != "defined" and any(fnmatch(name, each) for each in patterns)), name

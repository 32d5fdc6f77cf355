"""departures.md against the corpus. `make differential` holds it to real torch on other files."""

import re

from ptformat_conformance.model.corpus import frozen_corpus
from recipes.releases import BASE, NEWEST
from tests.spec.chapter import codes

SEARCHED = ("checkpoint", "legacy", "tar")


def test_each_refusal_of_a_file_that_torch_loads_is_listed(chapter):
    listed = {re.fullmatch(r"\{rule\}`(.*)`", rule)[1] for rule, _ in chapter.tables("Rule", "torch")[0]}
    assert listed <= frozen_corpus().rules.keys()
    for case in frozen_corpus().cases():
        outcomes = case.data.get("torch", {}).get("outcomes", {})
        if case.verdict == "reject" and case.data["container"] in SEARCHED and "accepted" in outcomes.values():
            assert listed & {*case.data["rules"]}, case.id


def test_the_release(chapter):
    assert chapter.says("what releases {} and {} do") == (BASE, NEWEST)


def test_a_mode_that_a_row_begins_with_is_the_one_that_loads(chapter):
    openings = {"Under `weights_only`": "weights_only", "With `mmap=True`": "mmap"}
    rejected = [case.data for case in frozen_corpus().cases() if case.verdict == "reject" and "torch" in case.data]
    for rule, text in chapter.tables("Rule", "torch")[0]:
        if mode := openings.get(text.partition(",")[0]):
            outcomes = [case["torch"]["outcomes"] for case in rejected if codes(rule)[0] in case["rules"]]
            assert any(each.get(mode) == "accepted" != each["plain"] for each in outcomes), rule

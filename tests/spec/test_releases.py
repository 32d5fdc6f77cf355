"""The page on releases and modes. Its tables are generated."""

from ptformat_conformance.model.corpus import frozen_corpus
from ptformat_inspector.spec_data import facts
from specification.surveys import torch_outcomes


def test_the_modes_are_those_that_the_cases_record(chapter):
    count, plain, restricted = chapter.says("has {} modes: <> (`weights_only=False`), `<>=True`,")
    mapped = chapter.says(", and `<>=True`.")
    recorded = list(torch_outcomes(frozen_corpus().case("core/one-tensor")))
    assert ([plain, restricted, mapped], count) == (recorded, len(recorded))


def test_the_lists_begin_with_the_release_that_applies_them_by_default(chapter):
    assert facts("weights-only")["releases"][0]["release"] == chapter.says("the default since release {},") + ".0"

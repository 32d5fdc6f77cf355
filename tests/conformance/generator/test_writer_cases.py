import pytest

from ptformat_conformance.generator.drawing.sources import Randomness, Recorder
from ptformat_conformance.generator.drawing.writer_values import draw_for_writer
from ptformat_conformance.generator.writer_cases import writer_corpus
from ptformat_conformance.generator.writer_values import content, profiles_of, tensors_in
from ptformat_conformance.model.corpus import frozen_corpus
from ptformat_conformance.model.dtypes import DTYPES
from ptformat_conformance.model.schemas import misfit

CASES = writer_corpus().cases()


def test_each_rule_for_writers_has_a_case():
    cited, rules = {rule for case in CASES for rule in case.data["rules"]}, frozen_corpus().rules
    assert {rule for rule in rules if rules[rule]["kind"] == "write"} <= cited <= rules.keys()


def test_each_dtype_of_a_byte_or_more_has_a_case():
    sent = {tensor["dtype"] for case in CASES for tensor in tensors_in(case.expect["value"])}
    assert DTYPES.keys() - sent == {"quint4x2", "quint2x4"}


def test_a_case_needs_its_own_profile_and_hardly_another():
    beside = {"tied": {"views"}, "values": {"nested"}, "flags": {"dtypes", "parameters"}}
    beside |= {"views": {"dtypes"}, "parameters": {"dtypes"}}
    for case in CASES:
        needed = profiles_of(case.expect["value"])
        assert needed - beside.get(case.profile, set()) == {case.profile} - {"flat"}, case.id


def test_a_view_holds_what_torch_held():
    views = [case for case in CASES if "views" in case.data["tags"] and "source" in case.data]
    assert len(views) > 10
    for case in views:
        held = [row["data"] for row in frozen_corpus().case(case.data["source"]).expect["tensors"]]
        assert [content(tensor).hex() for tensor in tensors_in(case.expect["value"])] == held, case.id


def test_the_loaders_corpus_is_left_as_it_was():
    assert frozen_corpus().subject == "loader"
    assert set(frozen_corpus().ids).isdisjoint(writer_corpus().ids)


@pytest.mark.parametrize("name", ["tied/two-views", "values/beside-long-ints", "quantized/quantized-per-channel"])
def test_a_request_follows_the_schema(name):
    request = {"op": "save", "id": 1, "path": "model.pt", "value": writer_corpus().case(name).expect["value"]}
    assert misfit(request, "adapter.json") is None


@pytest.mark.parametrize("claimed", [set(), {"views", "tied"}, {"nested", "values", "parameters", "devices"}])
def test_drawn_values_have_all_that_is_claimed_and_no_more(claimed):
    drawn = [draw_for_writer(Recorder(Randomness(str(seed))), claimed, ["float32", "int8"]) for seed in range(100)]
    assert set().union(*map(profiles_of, drawn)) == claimed
    assert {tensor["dtype"] for value in drawn for tensor in tensors_in(value)} == {"float32", "int8"}

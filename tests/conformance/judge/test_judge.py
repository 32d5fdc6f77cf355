"""Each rule of docs/scoring.md, on cases and answers that are written out here."""

from hashlib import sha256
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from ptformat_conformance.drivers.python_worker.describe import describe
from ptformat_conformance.judge.outcomes import judge
from ptformat_conformance.model.conversions import CONVERSIONS
from ptformat_conformance.model.corpus import Case, frozen_corpus
from ptformat_conformance.model.expectations import expectation
from ptformat_conformance.model.protocol import AdapterError, Declaration, Reply
from ptformat_conformance.reports import score_file
from tests import PROJECT

A, B, C = np.array([[1.5, 2.5, 3.5], [4.5, 5.5, 6.5]], "f4"), np.array([7, 8], "i2"), np.array([9.5], "f2")
BRAIN = np.array([1.5, -3], ml_dtypes.bfloat16)
REFUSED = Reply("refused", "no")


def as_tensors(node):
    if isinstance(node, list):
        return [as_tensors(item) for item in node]
    if not isinstance(node, dict):
        return node
    return {k: as_tensors(v) for k, v in node.items()} | (
        {"type": "tensor", "kind": "dense"} if node.get("type") == "numpy_array" else {}
    )


def tree(value):
    return as_tensors(describe(value))


def case(value=None, verdict="load", id="x/case", **fields):
    data = {"id": id, "profile": "core", "verdict": verdict, "input": {"path": "x.pt"}, **fields}
    return Case(data if value is None else data | {"expect": expectation(tree(value))}, Path())


def tensor(name, array, **changes):
    return {
        "name": name,
        "dtype": array.dtype.name,
        "shape": list(array.shape),
        "data": array.tobytes().hex(),
        **changes,
    }


def tensors(**arrays):
    return Reply("tensors", [tensor(name, array) for name, array in arrays.items()])


class Scripted:
    def __init__(self, replies, declared):
        self.declaration = Declaration.parse(declared, frozen_corpus())
        self.replies, self.requests = list(replies), []

    def ask(self, request):
        self.requests.append(request)
        return self.replies.pop(0)


TWIN = case({"a": A}, id="x/twin")
REJECT = case(verdict="reject", twin="x/twin")
CONTAIN = case({"a": A}, verdict="contain", twin="x/twin")


def result(judged, *replies, **declared):
    return judge(judged, Scripted(replies, declared), {"x/twin": TWIN}.get)


def outcome(judged, *replies, **declared):
    return result(judged, *replies, **declared).outcome


@pytest.mark.parametrize(
    ("judged", "replies", "expected"),
    [
        (TWIN, [tensors(a=A)], "pass"),
        (TWIN, [tensors(a=A + 1)], "wrong"),
        (TWIN, [tensors()], "dropped"),
        (TWIN, [REFUSED], "refused"),
        (TWIN, [Reply("crashed", "")], "crash"),
        (TWIN, [Reply("timeout", "")], "timeout"),
        (REJECT, [tensors(a=A)], "accepted"),
        (REJECT, [tensors()], "accepted"),
        (REJECT, [REFUSED, tensors(a=A)], "pass"),
        (REJECT, [REFUSED, REFUSED], "skipped"),
        (REJECT, [REFUSED, tensors(a=A + 1)], "skipped"),
        (REJECT, [Reply("crashed", "")], "crash"),
        (CONTAIN, [tensors(a=A)], "pass"),
        (CONTAIN, [tensors(a=A + 1)], "wrong"),
        (CONTAIN, [REFUSED, tensors(a=A)], "pass"),
        (CONTAIN, [REFUSED, REFUSED], "skipped"),
        (CONTAIN, [Reply("tensors", [tensor("a", A)], ran=True)], "accepted"),
        (CONTAIN, [Reply("refused", "", ran=True)], "accepted"),
        (case({"a": A}, "either"), [REFUSED], "skipped"),
        (case({"a": A}, "either"), [tensors(a=A)], "pass"),
        (case({"a": A}, "either"), [tensors(a=A + 1)], "wrong"),
    ],
)
def test_verdict_and_reply_give_the_outcome(judged, replies, expected):
    assert outcome(judged, *replies) == expected


def test_a_refusal_runs_the_twin_itself():
    loader = Scripted([REFUSED, tensors(a=A)], {})
    judge(REJECT, loader, {"x/twin": TWIN}.get)
    assert [request.case.id for request in loader.requests] == ["x/case", "x/twin"]


def test_an_unclaimed_profile_is_skipped_unasked():
    assert outcome(TWIN, profiles=["legacy"]) == outcome(REJECT, profiles=["legacy"]) == "skipped"


def test_a_resource_is_skipped_unless_the_adapter_can_select_one():
    selected = case({"a": A}, input={"path": "x.pt", "resource": "r"})
    assert (outcome(selected), outcome(selected, tensors(a=A), resources=True)) == ("skipped", "pass")


def test_a_failure_names_the_tensor_and_the_first_differing_element():
    got = A.copy()
    got[1, 1:] = 0
    assert result(TWIN, tensors(a=got)).detail == "tensor 'a': element [1, 1]: wanted 5.5, got 0.0"


@pytest.mark.parametrize(
    "got",
    [
        tensor("a", A.T.copy()),
        tensor("a", A.reshape(-1)),
        tensor("a", A, dtype="int32"),
        tensor("a", A.astype("f2")),
        tensor("a", A, data=A.tobytes().hex()[:-8]),
        tensor("a", A, data=None),
        tensor("a", np.nextafter(A, 9, dtype="f4")),
    ],
)
def test_any_difference_in_shape_dtype_or_bits_is_wrong(got):
    assert outcome(TWIN, Reply("tensors", [got])) == "wrong"


def test_bits_are_compared_not_values():
    zero, nan = np.array([0.0], "f4"), np.array([0x7FC00001], "u4").view("f4")
    assert outcome(case({"a": zero}), tensors(a=-zero)) == "wrong"
    assert outcome(case({"a": nan}), tensors(a=nan)) == "pass"
    assert outcome(case({"a": nan}), tensors(a=np.array([np.nan], "f4"))) == "wrong"


def test_exact_widening_is_allowed_unless_the_declaration_leaves_it_out():
    wide = tensors(a=A.astype("f8"), b=B.astype("i8"))
    assert outcome(case({"a": A, "b": B}), wide) == "pass"
    assert outcome(case({"a": A, "b": B}), wide, conversions=[]) == "wrong"
    assert outcome(case({"b": B}), tensors(b=B.astype("u4"))) == "wrong"


def test_the_judge_gathers_a_view():
    storage = np.arange(0.5, 8, dtype="f4").tobytes().hex()

    def viewed(offset, strides):
        view = {"data": storage, "offset": offset, "strides": strides}
        return outcome(TWIN, Reply("tensors", [{"name": "a", "dtype": "float32", "shape": [2, 3], "view": view}]))

    assert (viewed(1, [3, 1]), viewed(1, [1, 2]), viewed(7, [3, 1])) == ("pass", "wrong", "wrong")


def test_deep_tensors_match_by_content_and_top_level_ones_by_name():
    nested = case({"top": A, "deep": {"b": B}})
    assert outcome(nested, tensors(top=A, anything=B)) == "pass"
    assert outcome(nested, tensors(renamed=A, anything=B)) == "wrong"


def test_a_name_that_belongs_to_another_tensor_is_wrong():
    swapped = Reply("tensors", [tensor("deep.b", C), tensor("deep.c", B)])
    assert outcome(case({"deep": {"b": B, "c": C}}), swapped) == "wrong"


def test_matching_is_one_to_one():
    tied = case({"deep": [B, B]})
    assert outcome(tied, tensors(x=B, y=B)) == "pass"
    assert outcome(tied, tensors(x=B)) == "dropped"
    assert outcome(tied, tensors(x=B, y=B, z=B)) == "wrong"


def test_an_invented_tensor_is_wrong_even_if_another_is_missing():
    assert outcome(case({"a": A, "b": B}), tensors(a=A, c=C)) == "wrong"


def test_a_module_tensor_outside_the_state_dict_is_optional_but_has_to_be_right():
    state = {"_parameters": {"a": A}, "_buffers": {}, "_modules": {}, "mask": B}
    module = Case(TWIN.data | {"expect": expectation({"type": "record", "state": tree(state)})}, Path())
    assert outcome(module, tensors(a=A)) == outcome(module, tensors(a=A, mask=B)) == "pass"
    assert outcome(module, tensors(a=A, mask=B + 1)) == "wrong"
    assert outcome(module, tensors(mask=B)) == "dropped"


@pytest.mark.parametrize(
    ("reach", "needed"), [("root", {"a": A}), ("dicts", {"a": A, "b": B}), ("everything", {"a": A, "b": B, "c": C})]
)
def test_only_tensors_within_reach_can_be_dropped(reach, needed):
    layered = case({"a": A, "inner": {"b": B}, "listed": [C]})
    if reach != "everything":
        assert outcome(layered, tensors(**needed), reach=reach) == outcome(layered, REFUSED, reach=reach) == "skipped"
    assert outcome(layered, tensors(**dict(list(needed.items())[:-1])), reach=reach) == "dropped"
    assert outcome(layered, tensors(a=A, b=B, c=C), reach=reach) == "pass"


@pytest.mark.parametrize("reach", ["root", "dicts"])
@pytest.mark.parametrize("name", ["nested", "jagged", "wrapper"])
def test_the_parts_of_a_tensor_in_reach_are_in_reach(name, reach):
    frozen = frozen_corpus().case(f"tensors/{name}")
    control = [row for row in frozen.expect["tensors"] if row["name"] == "control"]
    assert outcome(frozen, Reply("tensors", control), reach=reach) == "dropped"
    assert outcome(frozen, REFUSED, reach=reach) == "refused"


@pytest.mark.parametrize(
    ("wanted", "got", "conversion", "expected"),
    [
        (np.array([-5, 2**31 - 1]), np.array([-5, 2**31 - 1], "i4"), "exact-narrowing", "pass"),
        (np.array([2**31]), np.array([-(2**31)], "i4"), "exact-narrowing", "wrong"),
        (np.array([-1]), np.array([2**64 - 1], "u8"), "exact-narrowing", "wrong"),
        (np.array([0.5, np.nan, -np.inf]), np.array([0.5, np.nan, -np.inf], "f2"), "exact-narrowing", "pass"),
        (np.array([0.1]), np.array([0.1], "f4"), "exact-narrowing", "wrong"),
        (np.array([-0.0]), np.array([0.0], "f4"), "exact-narrowing", "wrong"),
        (np.array([1 + 2j]), np.array([1 + 2j], "c8"), "exact-narrowing", "pass"),
        (np.array([3.0]), np.array([3], "i4"), "exact-narrowing", "wrong"),
        (BRAIN, BRAIN.view("u2"), "raw-bits", "pass"),
        (BRAIN, BRAIN.view("i2"), "raw-bits", "pass"),
        (BRAIN, BRAIN.view("u2").byteswap(), "raw-bits", "wrong"),
        (A, A.view("u4"), "raw-bits", "wrong"),
    ],
)
def test_narrowing_and_raw_bits_pass_if_declared_and_if_every_value_survives(wanted, got, conversion, expected):
    by_hash = {
        "name": "a",
        "dtype": got.dtype.name,
        "shape": list(got.shape),
        "sha256": sha256(got.tobytes()).hexdigest(),
    }
    for reply in (tensors(a=got), Reply("tensors", [by_hash])):
        assert outcome(case({"a": wanted}), reply, conversions=[conversion]) == expected
        assert outcome(case({"a": wanted}), reply) == "wrong"


def test_a_case_with_nothing_in_reach_is_skipped():
    assert outcome(case([A]), reach="dicts") == outcome(case({"number": 1})) == "skipped"


def test_names_are_relative_to_the_root_key():
    checkpoint = case({"model": {"a": A}, "a": B}, root_key="model")
    loader = Scripted([tensors(a=A)], {"reach": "root"})
    assert judge(checkpoint, loader, {}.get).outcome == "pass"
    assert loader.requests[0].root_key == "model"
    assert outcome(checkpoint, tensors(a=B), reach="root") == "wrong"


@pytest.mark.parametrize(
    ("answer", "wanted"),
    [
        ({"model.a": A, "model.model.a": B}, "pass"),
        ({"a": A, "model.a": B}, "pass"),
        ({"model.a": B, "model.model.a": A}, "wrong"),
        ({"a": A, "model.model.a": B}, "wrong"),
        ({"other.a": A, "other.model.a": B}, "wrong"),
        ({"model.a": A}, "dropped"),
        ({"model.a": B}, "dropped"),
    ],
)
def test_the_root_key_may_stay_in_all_the_names(answer, wanted):
    checkpoint = case({"model": {"a": A, "model.a": B}}, root_key="model")
    assert outcome(checkpoint, tensors(**answer), reach="root") == wanted


def test_a_tensor_under_the_root_key_needs_its_name():
    checkpoint = case({"model": {"a": A}}, root_key="model")
    assert outcome(checkpoint, Reply("tensors", [tensor(None, A)]), reach="root") == "wrong"


def test_a_sparse_tensor_may_come_as_all_its_parts():
    row = TWIN.expect["tensors"][0] | {"parts": {"indices": tensor("", B), "values": tensor("", C)}}
    sparse = Case(TWIN.data | {"expect": {"tensors": [row]}}, Path())
    assert outcome(sparse, tensors(a=A)) == outcome(sparse, tensors(i=B, v=C)) == "pass"
    assert outcome(sparse, tensors(v=C)) == "dropped"


def test_a_loader_that_declares_nothing_gets_the_defaults():
    declared = Declaration.parse({}, frozen_corpus())
    assert (declared.level, declared.reach, declared.conversions) == ("tensors", "everything", ("exact-widening",))
    assert declared.profiles == frozen_corpus().default_profiles


@pytest.mark.parametrize(
    "declared", [{"level": "all"}, {"profiles": ["cor"]}, {"conversions": ["any"]}, {"rech": "root"}]
)
def test_a_declaration_outside_the_closed_lists_is_the_adapters_fault(declared):
    with pytest.raises(AdapterError):
        Declaration.parse(declared, frozen_corpus())


@pytest.mark.parametrize("body", [{}, [{"name": "a"}], [tensor("a", A, data="xyz")], [tensor("a", A, shape="2,3")]])
def test_a_malformed_answer_is_the_adapters_fault_and_no_outcome(body):
    with pytest.raises(AdapterError):
        result(TWIN, Reply("tensors", body))


def values(wanted, got, *conversions):
    return outcome(case(wanted), Reply("value", tree(got)), level="values", conversions=list(conversions))


@pytest.mark.parametrize(
    ("wanted", "got"),
    [
        (1, True),
        (1, 1.0),
        (0.0, -0.0),
        (2**70, 2**70 + 1),
        ("a", b"a"),
        ([1, 2], [2, 1]),
        ([1], [1, 1]),
        ((1,), [1]),
        ({"a": 1}, {"a": 1, "b": 2}),
        ({"a": 1, "b": 2}, {"a": 1}),
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}),
        ({1, 2}, {1, 3}),
        ({"a": A}, {"a": A + 1}),
    ],
)
def test_the_values_level_compares_the_whole_tree(wanted, got):
    assert (values(wanted, wanted), values(wanted, got)) == ("pass", "wrong")


def test_a_missing_tensor_is_dropped_at_the_values_level_too():
    assert values({"a": A, "n": 1}, {"n": 1}) == "dropped"
    assert values({"a": A, "n": 1}, {"n": 2}) == "wrong"


def test_sharing_and_cycles_have_to_be_kept_unless_copies_are_declared():
    shared, cycle = [1], []
    cycle.append(cycle)
    assert values([shared, shared], [[1], [1]]) == values([[1], [1]], [shared, shared]) == "wrong"
    assert values([shared, shared], [[1], [1]], "copies") == values(cycle, cycle) == "pass"


def test_facts_about_a_tensor_are_compared_if_the_answer_gives_them():
    node = tree(A) | {"device": "cuda:1", "conj": False}
    located = Case(TWIN.data | {"expect": expectation(node)}, Path())

    def given(conversions=(), **facts):
        return outcome(located, Reply("value", tree(A) | facts), level="values", conversions=list(conversions))

    assert given() == given(device="cuda:1") == given(["on-cpu"], device="cpu") == "pass"
    assert given(device="cpu") == given(conj=True) == "wrong"


def test_the_score_is_passes_over_all_cases_and_an_either_case_counts_only_when_it_fails():
    pairs = [("load", "pass"), ("load", "skipped"), ("reject", "pass"), ("reject", "skipped"), ("load", "refused")]
    pairs += [("either", "pass"), ("either", "skipped"), ("either", "wrong")]
    counts = score_file.tally([{"verdict": verdict, "outcome": got} for verdict, got in pairs])
    assert (counts["passed"], counts["counted"], counts["outcomes"]["wrong"]) == (2, 6, 1)


def test_the_manual_has_every_conversion():
    manual = (PROJECT / "docs/scoring.md").read_text()
    assert [name for name, meaning in CONVERSIONS.items() if f"| `{name}` | {meaning} |" not in manual] == []


@pytest.mark.parametrize(("key", "wanted"), [("a\udc80", "pass"), ("a\x80", "wrong")])
def test_only_a_name_that_json_writers_cannot_spell_may_be_changed(key, wanted):
    assert judge(case({key: A}), Scripted([tensors(**{"a\ufffd": A})], {}), {}.get).outcome == wanted

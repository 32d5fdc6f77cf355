"""A case about one thing must not fail a loader for another: a tar of int16 says nothing of a loader without int16."""

import re
from functools import cache

from ptformat_conformance.model.corpus import VALID, frozen_corpus
from ptformat_conformance.model.dtypes import STORAGE_CLASSES
from ptformat_inspector.features import of_tensor
from ptformat_inspector.tolerant_reading import read_tolerantly

GEOMETRY = "offset|stride|view|storage-view|nested|jagged|unknown|fortran|wider|shape|bounds|no-axes|tensor.content"
# For each feature of a tensor, the words in a case's id or rules that make it the subject.
SUBJECTS = {
    "dtype": "dtype|quantized|tensor.flags|type-codes|converted|imag|cpp-tensors",
    "kind": "sparse|quantized|qint8|quint8|meta|fake|packed",
    "per-channel": "quantized",
    **dict.fromkeys(("conj", "neg"), "flags|negated"),
    **dict.fromkeys(("empty-tensor", "scalar"), "empty|no-axes|no-rows|no-elements|nothing|shape"),
    **dict.fromkeys(("tensor-state", "subclass"), "subclass|state|attribute"),
}
# What every real model has.
USUAL = ("dtype:float32", "requires-grad")


@cache
def valid_cases():
    found = []
    for case in frozen_corpus().cases():
        if case.verdict in VALID and case.profile not in ("ecosystem", "published", "bare-pickle", "safety"):
            rows = read_tolerantly(case.entry, case.resource).rows
            found.append((case, incidental(case, {feature for row in rows for feature in of_tensor(row.tensor)})))
    return found


def incidental(case, features):
    words = " ".join([case.id, *case.data["rules"]])

    def is_subject(feature):
        kind, _, name = feature.partition(":")
        own = [name, f"{STORAGE_CLASSES.get(name, name).lower()}tensor"] * bool(name)
        return re.search("|".join([SUBJECTS.get(kind, GEOMETRY), *own]), words)

    return {feature for feature in features if feature not in USUAL and not is_subject(feature)}


def test_what_a_case_does_not_name_is_incidental():
    tar = frozen_corpus().case("historic/tar-two-tensors")
    assert incidental(tar, {"dtype:int16", "dtype:float32", "gaps"}) == {"dtype:int16", "gaps"}
    assert incidental(frozen_corpus().case("core/dtype-int16"), {"dtype:int16"}) == set()


def test_a_new_synthesised_case_has_only_its_subject():
    new = [pair for pair in valid_cases() if pair[0].data["since"] > 1 and "writer" not in pair[0].data["provenance"]]
    assert {case.id: extra for case, extra in new if extra} == {}
    assert len(new) > 200


def test_each_rule_has_a_plain_case_in_each_container_that_it_is_tested_in():
    tested = {(case.data["rules"][0], case.data["container"]) for case, _ in valid_cases()}
    plain = {
        (rule, case.data["container"]) for case, extra in valid_cases() if not extra for rule in case.data["rules"]
    }
    assert tested - plain == set()

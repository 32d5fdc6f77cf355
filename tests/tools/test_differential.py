"""The search needs torch, so this checks only that it would notice a disagreement."""

import struct
import sys
from collections import Counter

import pytest

from differential import comparison
from differential.search import changed_file
from ptformat_conformance.generator.containers.checkpoint import checkpoint
from ptformat_conformance.generator.model import tensor
from ptformat_conformance.model.corpus import frozen_corpus
from ptformat_inspector.torch_releases import EVER_ALLOWED

REFUSED = {"refused": "no"}


def verdict(case, **replies):
    torch = dict.fromkeys(("plain", "weights_only", "mmap"), REFUSED) | replies
    return comparison.compared(comparison.our_reading(frozen_corpus().case(case).path.read_bytes()), torch)


def tensors_of(case, **changes):
    rows = frozen_corpus().case(case).expect["tensors"]
    return {"tensors": [{key: row[key] for key in ("name", "dtype", "shape", "data")} | changes for row in rows]}


def test_the_same_tensors_are_no_fault():
    assert verdict("core/one-tensor", plain=tensors_of("core/one-tensor")) == (comparison.BOTH_READ, "", "")


@pytest.mark.parametrize("mode", ["plain", "weights_only", "mmap"])
def test_other_tensors_in_any_mode_are_a_fault(mode):
    replies = {"plain": tensors_of("core/one-tensor"), mode: tensors_of("core/one-tensor", data="00" * 24)}
    assert verdict("core/one-tensor", **replies).fault.startswith(f"{mode}: wrong")


def test_a_stated_departure_excuses_only_its_own_mode():
    other = tensors_of("zip/deflated-storage", shape=[0], data="")
    assert verdict("zip/deflated-storage", mmap=other) == (comparison.READ_OTHERWISE, "writer.stored", "")
    assert verdict("zip/deflated-storage", plain=other).fault


def test_check_may_not_pass_what_torch_refuses():
    assert verdict("core/one-tensor").fault == "no"
    assert verdict("zip/no-version") == (comparison.FORETOLD, "", "")


def test_a_refusal_of_what_torch_loads_needs_its_row():
    assert verdict("zip/duplicate-storage", plain={"tensors": None}) == (comparison.REFUSED_HERE, "zip.duplicate", "")
    assert verdict("zip/truncated", plain={"tensors": None}).fault


def test_each_refusal_of_a_case_that_torch_loads_is_stated():
    loaded = {
        case.data["rules"][0]
        for case in frozen_corpus().cases()
        if case.verdict == "reject" and case.data["container"] in ("checkpoint", "legacy", "tar") and not case.resource
        if "accepted" in case.data.get("torch", {}).get("outcomes", {}).values()
    }
    assert loaded - comparison.stated(comparison.REFUSED_HERE) == set()


def test_every_stated_rule_exists():
    stated = comparison.stated(comparison.REFUSED_HERE) | comparison.stated(comparison.READ_OTHERWISE)
    assert len(stated) > 30 and stated <= frozen_corpus().rules.keys()


def test_the_changes_name_only_what_they_are_given():
    names, changes = {"allowed": sorted(EVER_ALLOWED), "attributes": ["shape"]}, Counter()
    for number in range(300):
        change, content = changed_file(1, number, names)
        changes[change] += 1
        named = {str(name) for pickle in comparison.our_reading(content).found.pickles for name in pickle.globals}
        others = named - {*EVER_ALLOWED, "copyreg.__newobj__"}
        # A changed offset can make the pickle begin inside a name. What is left of that must be no module.
        modules = {name.partition(".")[0] for name in others}
        assert not (modules & {*sys.stdlib_module_names, "torch", "numpy"} if change == "zip_field" else others), number
    assert len(changes) > 15


@pytest.mark.parametrize(("given", "is_stated"), [(complex(-1, 0.0), True), (complex(1, -0.0), False)])
def test_only_the_sign_of_a_zero_is_excused_in_a_negated_complex_tensor(given, is_stated):
    ours = comparison.our_reading(checkpoint({"w": tensor((1,), "complex64", first=1, neg=True)}).tobytes())
    theirs = {"name": "w", "dtype": "complex64", "shape": [1], "data": struct.pack("<ff", given.real, given.imag).hex()}
    found = comparison.compared(ours, {"plain": {"tensors": [theirs]}})
    assert (found == (comparison.READ_OTHERWISE, "tensor.flags", ""), not found.fault) == (is_stated, is_stated)

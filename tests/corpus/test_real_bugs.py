"""Bugs that other loaders have had, and the lists from which the cases for their kinds are made."""

import pytest

import ptformat
from ptformat_conformance.drivers.in_process import InProcess
from ptformat_conformance.judge.outcomes import judge
from ptformat_conformance.model.corpus import frozen_corpus
from ptformat_conformance.model.feature_table import shipped_table
from ptformat_conformance.model.protocol import Declaration
from ptformat_inspector.spec_data import facts
from tests import buggy_loaders as bugs

SPECIFIED = {name for f in facts("reconstructors")["reconstructors"] for name in (f["name"], *f["earlier_names"])}


def outcome(load, case):
    corpus = frozen_corpus()
    return judge(corpus.case(case), InProcess(load, Declaration.parse({}, corpus)), corpus.case).outcome


@pytest.mark.parametrize(
    ("bug", "alike", "case", "wanted"),
    [
        (
            bugs.takes_packed_state_for_weight_and_bias,
            "tensors/quantized-module",
            "tensors/quantized-ao-embedding",
            "refused",
        ),
        (bugs.needs_tar_type_zero, "historic/tar-two-tensors", "historic/tar-nul-types", "refused"),
        (bugs.drops_parameter_v2, "tensors/later-reconstructor", "tensors/parameter-v2-with-state", "dropped"),
        (
            bugs.takes_long1_of_four_bytes_as_unsigned,
            "pickle/long1-longest",
            "pickle/long1-negative-size-of-32-bits",
            "accepted",
        ),
    ],
)
def test_a_loader_with_the_bug_fails_its_case_and_passes_a_like_one(bug, alike, case, wanted):
    assert (outcome(bug, alike), outcome(bug, case), outcome(ptformat.load, case)) == ("pass", wanted, "pass")


def test_the_specification_has_every_reconstructor_of_every_release():
    released = {name for release in facts("releases")["releases"] for name in release["reconstructors"]}
    assert released - SPECIFIED == set()


def test_every_reconstructor_is_in_a_valid_case():
    assert {name for name in SPECIFIED if not shipped_table().having.get(f"global:{name}")} == set()

"""Annotated bytes: right for good files, and never an error for bad ones."""

import pickle
import pickletools
import random
from itertools import accumulate

import pytest

from ptformat_conformance.model.corpus import frozen_corpus
from ptformat_inspector.annotation import annotate, instructions

FILES = [case for case in frozen_corpus().cases() if case.path.is_file()]


def assert_sound(data):
    """The pieces of a layout cover the file exactly once, and all their text is printable."""
    sections = annotate(data)
    for section in sections:
        assert all((piece.label + piece.value + section.title).isprintable() for piece in section.pieces)
        if section.kind == "layout" and section.complete:
            ends = list(accumulate((piece.length for piece in section.pieces), initial=0))
            assert ends == [*(piece.offset for piece in section.pieces), len(data)]
    return sections


@pytest.mark.slow
def test_every_case_is_annotated():
    for case in FILES:
        assert assert_sound(case.path.read_bytes()), case.id


def test_damaged_files_are_annotated():
    rng = random.Random(0)
    for case in {case.data["container"]: case for case in FILES if case.verdict == "load"}.values():
        for _ in range(30):
            data = bytearray(case.path.read_bytes())
            for _ in range(3):
                data[rng.randrange(len(data))] = rng.choice([0, 255, rng.randrange(256)])
            assert_sound(bytes(data[: rng.choice([len(data), rng.randrange(len(data))])]))


@pytest.mark.parametrize("protocol", range(6))
def test_instructions_agree_with_pythons_disassembler(protocol):
    data = pickle.dumps([1, -(2**70), 0.5, "é\n", b"\xff", {1: (2, 3)}, {4}, bytearray(b"x"), range(3)], protocol)
    expected = [(at, opcode.name) for opcode, _, at in pickletools.genops(data)]
    assert [(piece.offset, piece.label) for piece in instructions(data + b"more")] == expected


def test_a_checkpoint_shows_its_storage_and_its_pickle():
    case = frozen_corpus().case("core/one-tensor")
    layout, program = annotate(case.path.read_bytes())
    assert bytes.fromhex(case.expect["tensors"][0]["data"]) in [p.head for p in layout.pieces if p.label == "data"]
    assert program.record == "data.pkl"
    assert ("GLOBAL", "torch FloatStorage") in [(piece.label, piece.value) for piece in program.pieces]


def test_a_legacy_file_is_accounted_for_to_its_end():
    case = next(case for case in FILES if case.data["container"] == "legacy" and "writer" in case.data["provenance"])
    layout, *pickles = annotate(case.path.read_bytes())
    assert [section.title for section in pickles] == ["magic", "version", "system-info", "object", "keys"]
    assert layout.pieces[-1].label == "elements"


def test_a_long_section_is_cut_and_says_so():
    (section,) = annotate(b"N" * 100 + b".", most=10)
    assert (len(section.pieces), section.complete) == (10, False)

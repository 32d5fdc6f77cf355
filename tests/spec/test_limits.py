"""The chapter's limits are the reference's, and its examples are what they are said to be."""

import pickle
import pickletools

import pytest

import ptformat
from ptformat.canonical_form import LARGEST_SPARSE
from ptformat.files.content_size import BYTES_OF_A_FLOAT, WEIGHT_OF_HOLDING
from ptformat.limits import DEFAULT_LIMITS, LARGEST_RANK, USUAL_INFLATION
from tests.spec.chapter import codes

OPCODES = {opcode.name: opcode for opcode in pickletools.opcodes}
UNITS = {"GiB": 1 << 30, "MiB": 1 << 20}


def test_the_limits_are_the_references(chapter):
    assert chapter.says("more than {} axes") == LARGEST_RANK
    assert chapter.says("what lies beyond {} times") == chapter.says("By default, beyond {} times") == USUAL_INFLATION
    assert chapter.says("up to {} elements") == LARGEST_SPARSE
    assert chapter.says("counts as {} bytes") == BYTES_OF_A_FLOAT
    limit = getattr(DEFAULT_LIMITS, chapter.says("the stored size towards `<>`"))
    for result, counts, default in chapter.table("Result", "Content counts"):
        weight = WEIGHT_OF_HOLDING if "dump" in codes(result) else 1
        amount, unit = default.split()
        assert counts.startswith(f"{weight} times" if weight > 1 else "once")
        assert int(amount) * UNITS[unit] * weight == limit


def test_the_examples_can_be_written(chapter):
    name, length = chapter.says("does not have | <> of {} bytes; a directory")
    assert OPCODES[name].arg.name == "bytes8"
    with pytest.raises(ptformat.FormatError, match="truncated"):
        ptformat.load(b"\x80\4" + OPCODES[name].code.encode("latin-1") + length.to_bytes(8, "little") + b".")
    name, power = chapter.says("memo index | <> {} − 1 |")
    assert power == 256 ** OPCODES[name].arg.n and "PUT" in name
    lists, paths = chapter.says("| {} lists that each hold the next twice, and so have {} paths")
    assert paths == 2**lists
    name = chapter.says("pickle of a million <> |")
    assert pickle.loads(OPCODES[name].code.encode("latin-1") + b".") == []

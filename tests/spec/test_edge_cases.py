"""The page on edge cases. Its tables are generated."""

import pytest

import ptformat
from ptformat_inspector.encoders.assembler import op
from specification.surveys import edge_rows

INERT_OBJECT = b"\x80\x05cabsent\nClass\n)R"
ONE = b"K\x01"
OPERANDS = {"APPEND": ONE, "SETITEM": 2 * ONE, "BUILD": ONE}


def test_what_an_inert_object_takes(chapter):
    exception = chapter.says("takes every opcode but <>.")
    tried = {row.cell[1] for rows in edge_rows("targets", by_rule=False).values() for row in rows}
    for name in tried - {exception}:
        operands = OPERANDS.get(name, b"(" + 2 * ONE)
        assert isinstance(ptformat.load(INERT_OBJECT + operands + op(name) + b"."), ptformat.Record)
    with pytest.raises(ptformat.FormatError):
        ptformat.load(INERT_OBJECT + op(exception) + b".")

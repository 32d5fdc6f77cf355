"""Copies of nodes with other numbers, text or bytes in them, spelled with the same opcodes."""

import struct
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from ptformat_inspector.encoders.assembler import op, quoted
from ptformat_inspector.reduction.graph import Entry, Instruction, Node

WIDER = {"BININT1": "BININT", "BININT2": "BININT", "SHORT_BINSTRING": "BINSTRING", "SHORT_BINBYTES": "BINBYTES"}


def literal(like: Node, value: float | str | bytes | tuple[str, str]) -> Node:
    name = like.maker.name
    operand = quoted(value) if name == "STRING" and isinstance(value, bytes) else value
    try:
        spelling = op(name, operand)
    except struct.error:
        name = WIDER.get(name, "LONG1" if isinstance(value, int) else "BINUNICODE")
        spelling = op(name, operand)
    return Node(value, Instruction(name, spelling, invented=True), memoized=like.memoized)


def with_operands(node: Node, operands: Mapping[int, Node]) -> Node:
    entries = [Entry((operands[at],)) if at in operands else entry for at, entry in enumerate(node.maker.entries)]
    return replace(node, maker=replace(node.maker, entries=entries))


def with_integers(node: Node, integers: Iterable[int]) -> Node:
    """A copy of a size or a stride with other integers, be it a tuple, a list or a torch.Size."""
    return _with_integers(node, iter(integers))


def _with_integers(node: Node, integers: Iterator[int]) -> Node:
    if node.is_literal:
        return literal(node, next(integers)) if type(node.value) is int else node
    maker, *changes = (
        replace(step, entries=[Entry(tuple(_with_integers(n, integers) for n in e.nodes)) for e in step.entries])
        for step in node.instructions()
    )
    return replace(node, maker=maker, changes=changes)


def with_bytes(node: Node, data: bytes) -> Node:
    """A copy with other bytes. Below protocol 3, bytes are a call on their text in Latin-1."""
    if node.is_literal:
        if "UNICODE" in node.maker.name:
            return literal(node, data.decode("latin1"))
        return node if node.value == () else literal(node, data)
    at = 1 if node.maker.name in ("REDUCE", "NEWOBJ", "OBJ") else 0
    return with_operands(node, {at: with_bytes(node.operands[at], data)})


def with_first_items(node: Node, count: int) -> Node:
    kept = set(node.entries()[:count])
    maker, *changes = (replace(step, entries=[e for e in step.entries if e in kept]) for step in node.instructions())
    return replace(node, maker=maker, changes=[change for change in changes if change.entries])

"""A pickle as the graph of its instructions: built from the trace of a reading, and written again in part."""

import struct
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from ptformat import Global
from ptformat.pickle.machine import OPCODE_NAMES
from ptformat_inspector.encoders.assembler import op
from ptformat_inspector.spec_data import facts

OPCODES = {opcode["name"]: opcode for opcode in facts("opcodes")["opcodes"]}
TAKEN = {name: [slot["kind"] for slot in opcode["before"]] for name, opcode in OPCODES.items()}
PUTS = {name for name, opcode in OPCODES.items() if opcode.get("memo") == "store"}
GETS = {name for name, opcode in OPCODES.items() if opcode.get("memo") == "fetch"}
CHANGES = ("APPEND", "APPENDS", "SETITEM", "SETITEMS", "ADDITEMS", "BUILD")
PAIRED = ("SETITEM", "SETITEMS", "DICT")
TAKES_A_MARK = {name for name, kinds in TAKEN.items() if "mark" in kinds}
OPERANDS = {name: len(kinds) - (name in CHANGES) for name, kinds in TAKEN.items()}
OF_THE_MEMO = {*PUTS, *GETS}
MAKE_NO_VALUE = {"PROTO", "FRAME", "MARK", "POP", "POP_MARK", "DUP"}


@dataclass(eq=False, slots=True)
class Entry:
    """One operand, or a key and its value."""

    nodes: tuple["Node", ...]


@dataclass(eq=False, slots=True)
class Instruction:
    name: str
    spelling: bytes
    entries: list[Entry] = field(default_factory=list)
    invented: bool = False
    """Whether the spelling is ours, and not the original's."""


@dataclass(eq=False, slots=True)
class Node:
    """A value, the instruction that made it, and those that changed it afterwards."""

    value: Any
    maker: Instruction
    changes: list[Instruction] = field(default_factory=list)
    memoized: bool = False
    children: list["Node"] = field(default_factory=list)
    """In the original, the nodes of all its entries."""

    @property
    def operands(self) -> list["Node"]:
        return [node for entry in self.maker.entries for node in entry.nodes]

    @property
    def is_literal(self) -> bool:
        return not self.maker.entries and not self.changes

    @property
    def named(self) -> Global | None:
        """The class in the spelling of an INST, whose value is the instance."""
        return Global(*self.maker.spelling[1:].decode().split("\n")[:2]) if self.maker.name == "INST" else None

    def instructions(self) -> list[Instruction]:
        return [self.maker, *self.changes]

    def entries(self) -> list[Entry]:
        return [entry for instruction in self.instructions() for entry in instruction.entries]


class Graph:
    """The nodes of one pickle, made by replaying its trace on a stack of nodes."""

    def __init__(self, trace: Iterable[tuple[bytes, object]]) -> None:
        self.header = b""
        self.framed = False
        self.memo_opcodes: dict[str, None] = {}
        self.stack: list[Node] = []
        self.marked: list[list[Node]] = []
        self.memo: dict[int, Node] = {}
        self.literals: dict[bytes, Instruction] = {}
        for spelling, top in trace:
            self._follow(spelling, top)

    @property
    def root(self) -> Node:
        return self.stack[-1]

    def _follow(self, spelling: bytes, top: object) -> None:
        name = OPCODE_NAMES[spelling[0]]
        if name in OF_THE_MEMO:
            self._follow_memo(name, spelling[1:])
        elif name in MAKE_NO_VALUE:
            self._follow_stack(name, spelling)
        elif not OPERANDS[name]:
            literal = self.literals.get(spelling) or self.literals.setdefault(spelling, Instruction(name, spelling))
            self.stack.append(Node(top, literal, [], False, []))
        else:
            operands = self._pop_operands(name)
            groups = zip(operands[::2], operands[1::2], strict=True) if name in PAIRED else zip(operands)
            instruction = Instruction(name, spelling, list(map(Entry, groups)))
            if name in CHANGES:
                self.root.changes.append(instruction)
                self.root.children += operands
            else:
                self.stack.append(Node(top, instruction, [], False, operands))

    def _follow_stack(self, name: str, spelling: bytes) -> None:
        if name == "PROTO":
            self.header = spelling
        elif name == "FRAME":
            self.framed = True
        elif name == "MARK":
            self.marked.append(self.stack)
            self.stack = []
        elif name == "POP" and self.stack:
            self.stack.pop()
        elif name in ("POP", "POP_MARK"):
            self.stack = self.marked.pop()
        else:
            self.root.memoized = True
            self.stack.append(self.root)

    def _follow_memo(self, name: str, operand: bytes) -> None:
        self.memo_opcodes[name] = None
        index = int(operand) if name in ("PUT", "GET") else int.from_bytes(operand, "little")
        if name in GETS:
            self.stack.append(self.memo[index])
        else:
            top = self.memo[len(self.memo) if name == "MEMOIZE" else index] = self.stack[-1]
            top.memoized = True

    def _pop_operands(self, name: str) -> list[Node]:
        if name in TAKES_A_MARK:
            operands, self.stack = self.stack, self.marked.pop()
            return operands
        operands = self.stack[-OPERANDS[name] :]
        del self.stack[-OPERANDS[name] :]
        return operands


def reachable(root: Node, dropped: Collection[Entry] = ()) -> Iterator[Node]:
    """Each node once, in the order of the file."""
    seen, pending = set(), [root]
    while pending:
        node = pending.pop()
        if node not in seen:
            seen.add(node)
            yield node
            if dropped:
                pending += [child for entry in node.entries() if entry not in dropped for child in entry.nodes][::-1]
            else:
                pending += reversed(node.children)


Spelling = Callable[[Node], bytes]
"""Gives the instruction that makes a node. No other instruction carries a value."""


def as_it_is(node: Node) -> bytes:
    return node.maker.spelling


def written(graph: Graph, dropped: Collection[Entry], replaced: Mapping[Node, Node], spelling: Spelling) -> bytes:
    writer = _Writer(graph, dropped, replaced, spelling)
    writer.write(graph.root)
    body = bytes(writer.out) + op("STOP")
    return graph.header + (op("FRAME", len(body)) if graph.framed else b"") + body


class _Writer:
    """The memo is numbered afresh, with each of the opcodes that the original used for it."""

    def __init__(
        self, graph: Graph, dropped: Collection[Entry], replaced: Mapping[Node, Node], spelling: Spelling
    ) -> None:
        self.dropped, self.replaced, self.spelling = dropped, replaced, spelling
        self.puts = [name for name in graph.memo_opcodes if name in PUTS] or ["BINPUT"]
        self.gets = [name for name in graph.memo_opcodes if name in GETS] or ["BINGET"]
        self.out = bytearray()
        self.memo: dict[Node, int] = {}

    def write(self, node: Node) -> None:
        node = self.replaced.get(node, node)
        if node not in self.memo:
            self._operands(node.maker)
            self.out += self.spelling(node)
            if node not in self.memo:
                self._finish(node)
                return
            self.out += op("POP")  # Its operands led back to it, so it has been written in full already.
        self._memo_instruction(self.gets, self.memo[node])

    def _finish(self, node: Node) -> None:
        if node.memoized:
            self._memo_instruction(self.puts, self.memo.setdefault(node, len(self.memo)))
        for change in node.changes:
            if not change.entries or not all(entry in self.dropped for entry in change.entries):
                self._operands(change)
                self.out += change.spelling

    def _operands(self, instruction: Instruction) -> None:
        if instruction.name in TAKES_A_MARK:
            self.out += op("MARK")
        for entry in instruction.entries:
            for node in () if entry in self.dropped else entry.nodes:
                self.write(node)

    def _memo_instruction(self, names: list[str], index: int) -> None:
        name = names.pop() if len(names) > 1 else names[0]
        try:
            self.out += op(name, index)
        except struct.error:
            self.out += op(f"LONG_{name}", index)

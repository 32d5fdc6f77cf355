"""pickle-machine.md: a stack, a memo, and a transition for each opcode of protocols 0 to 5.

This is the whole meaning. `ptformat.load` uses a subclass, in `files/quick.py`, that runs the commonest opcodes faster.
"""

import struct
from collections.abc import Callable
from typing import Any, Protocol

from ptformat.errors import FormatError, refuse, require
from ptformat.limits import Budget, size_of
from ptformat.pickle import literals
from ptformat.spans import Span
from ptformat.values import Global, Record, as_key, note_discarded

STOP = ord(".")
DOUBLE = struct.Struct(">d")

# State


class Operations(Protocol):
    """What is defined elsewhere. The machine itself gives no meaning to a name."""

    budget: Budget
    binary_text: bool
    """Whether text can be any bytes, as it can in TorchScript."""

    def name(self, module: str, name: str) -> Global: ...
    def call(self, f: Any, args: Any) -> object: ...
    def new(self, f: Any, args: Any, kwargs: Any) -> object: ...
    def build(self, target: object, state: Any) -> None: ...
    def persistent(self, identifier: object, /) -> object: ...


class Machine:
    def __init__(self, span: Span, operations: Operations) -> None:
        self.span, self.operations, self.budget = span, operations, operations.budget
        self.data, self.end = span.data, min(span.end, span.start + self.budget.limits.pickle_bytes)
        self.position = self.instruction = span.start
        """Where the next byte lies, and where the current instruction began."""
        self.stack: list[Any] = []
        """The values above the topmost mark."""
        self.marked: list[list[Any]] = []
        """The values below each mark."""
        self.memo: dict[int, Any] = {}

    def run(self) -> tuple[Any, Span]:  # Rule pickle.stop
        """The value of the pickle at the start of the span, and what follows its STOP."""
        try:
            while (opcode := self.next_opcode()) != STOP:
                require(opcode in TRANSITIONS, "pickle.opcode", "0x{:02x} is not an opcode", opcode)
                self.budget.spend_instruction()
                self.transition(opcode)
            return self.pop(), self.span.after(self.position - self.span.start)
        except FormatError as error:
            if self.end < self.span.end and error.rule in ("pickle.truncated", "pickle.frame"):
                self.budget.limits.enforce("pickle_bytes", len(self.span))
            if error.offset is None:
                self.span.refuse(error.code, "{}", error.message, at=self.instruction - self.span.start)
            raise

    def next_opcode(self) -> int:
        self.instruction = self.position
        require(self.position < self.end, "pickle.truncated", "the pickle ends before its STOP")
        self.position += 1
        return self.data[self.instruction]

    def transition(self, opcode: int) -> None:
        TRANSITIONS[opcode](self)

    def need(self, count: int, values: list[Any]) -> None:
        name = OPCODE_NAMES[self.data[self.instruction]]
        require(len(values) >= count, "pickle.stack", "{} needs more values than the stack holds", name)

    def top(self) -> Any:
        self.need(1, self.stack)
        return self.stack[-1]

    def pop(self) -> Any:
        return self.pop_many(1)[0]

    def pop_many(self, count: int) -> list[Any]:
        self.need(count, self.stack)
        values = self.stack[-count:]
        del self.stack[-count:]
        return values

    def pop_mark(self) -> list[Any]:
        require(self.marked, "pickle.mark", "an opcode needs a MARK, and none is open")
        values, self.stack = self.stack, self.marked.pop()
        return values

    def key(self, value: object) -> object:
        self.budget.spend_on_key(value)
        return as_key(value)

    # Operands

    def take(self, length: int) -> bytes:
        start, self.position = self.position, self.position + length
        require(self.position <= self.end, "pickle.truncated", "the pickle ends inside an operand of {} bytes", length)
        return self.data[start : self.position]

    def unsigned(self, width: int) -> int:
        return int.from_bytes(self.take(width), "little")

    def signed(self, width: int) -> int:
        return int.from_bytes(self.take(width), "little", signed=True)

    def signed_length(self) -> int:
        length = self.signed(4)
        require(length >= 0, "pickle.length", "an operand has the negative length {}", length)
        return length

    def line(self) -> bytes:
        end = self.data.find(b"\n", self.position, self.end)
        require(end >= 0, "pickle.truncated", "the pickle ends inside a line")
        return self.take(end + 1 - self.position)[:-1]


Transition = Callable[[Machine], None]
TRANSITIONS: dict[int, Transition] = {}  # Rule pickle.opcodes
OPCODE_NAMES = {STOP: "STOP"}


def opcode(name: str, code: bytes) -> Callable[[Transition], Transition]:
    def register(transition: Transition) -> Transition:
        OPCODE_NAMES[code[0]], TRANSITIONS[code[0]] = name, transition
        return transition

    return register


def pushes(name: str, code: bytes, result: Callable[[Machine], object]) -> None:
    """Define an opcode that ends by pushing one value."""

    @opcode(name, code)
    def push(m: Machine) -> None:
        value = result(m)  # First, because popping a mark changes which stack is current.
        m.stack.append(value)


# Framing


@opcode("PROTO", b"\x80")
def protocol(m: Machine) -> None:
    version = m.unsigned(1)
    require(version <= 5, "pickle.protocol", "pickle protocol {} is not one of 0 to 5", version)


@opcode("FRAME", b"\x95")
def frame(m: Machine) -> None:
    length, left = m.unsigned(8), m.end - m.position
    require(length <= left, "pickle.frame", "a frame of {} bytes runs past the end of the pickle", length)


# Constants and numbers


def decimal(m: Machine, text: bytes) -> int:
    m.budget.limits.enforce("integer_bytes", len(text))
    return literals.decimal(text)


def decimal_or_bool(m: Machine) -> int:
    text = m.line()
    return text == b"01" if text in (b"00", b"01") else decimal(m, text)


def twos_complement(m: Machine, length: int) -> int:
    data = m.take(length)
    m.budget.limits.enforce("integer_bytes", length)
    return int.from_bytes(data, "little", signed=True)


pushes("NONE", b"N", lambda m: None)
pushes("NEWTRUE", b"\x88", lambda m: True)
pushes("NEWFALSE", b"\x89", lambda m: False)
pushes("INT", b"I", decimal_or_bool)
pushes("LONG", b"L", lambda m: decimal(m, m.line().removesuffix(b"L")))
pushes("BININT", b"J", lambda m: m.signed(4))
pushes("BININT1", b"K", lambda m: m.unsigned(1))
pushes("BININT2", b"M", lambda m: m.unsigned(2))
pushes("LONG1", b"\x8a", lambda m: twos_complement(m, m.unsigned(1)))
pushes("LONG4", b"\x8b", lambda m: twos_complement(m, m.signed_length()))
pushes("FLOAT", b"F", lambda m: literals.real(m.line()))
pushes("BINFLOAT", b"G", lambda m: DOUBLE.unpack(m.take(8))[0])

# Text and bytes


def counted_text(m: Machine, width: int) -> str | bytes:  # Rule torchscript.text
    data = m.take(m.unsigned(width))
    return literals.text_or_bytes(data, "surrogatepass") if m.operations.binary_text else literals.text(data)


pushes("SHORT_BINUNICODE", b"\x8c", lambda m: counted_text(m, 1))
pushes("BINUNICODE", b"X", lambda m: counted_text(m, 4))
pushes("BINUNICODE8", b"\x8d", lambda m: counted_text(m, 8))
pushes("UNICODE", b"V", lambda m: literals.text(m.line(), "raw-unicode-escape"))
pushes("SHORT_BINSTRING", b"U", lambda m: literals.text_or_bytes(m.take(m.unsigned(1))))
pushes("BINSTRING", b"T", lambda m: literals.text_or_bytes(m.take(m.signed_length())))
pushes("STRING", b"S", lambda m: literals.text_or_bytes(literals.quoted(m.line())))
pushes("SHORT_BINBYTES", b"C", lambda m: m.take(m.unsigned(1)))  # Rule pickle.bytes
pushes("BINBYTES", b"B", lambda m: m.take(m.unsigned(4)))
pushes("BINBYTES8", b"\x8e", lambda m: m.take(m.unsigned(8)))
pushes("BYTEARRAY8", b"\x96", lambda m: bytearray(m.take(m.unsigned(8))))


@opcode("NEXT_BUFFER", b"\x97")
def next_buffer(m: Machine) -> None:
    refuse("pickle.buffer", "the pickle needs an out-of-band buffer, which no file holds")


@opcode("READONLY_BUFFER", b"\x98")
def readonly_buffer(m: Machine) -> None:
    data = m.pop()
    require(isinstance(data, bytes | bytearray), "pickle.buffer", "READONLY_BUFFER is applied to {!r}", data)
    m.budget.spend(size_of(data))
    m.stack.append(bytes(data))


# The stack and the memo


@opcode("MARK", b"(")
def mark(m: Machine) -> None:
    m.marked.append(m.stack)
    m.stack = []


@opcode("POP", b"0")
def pop(m: Machine) -> None:
    if m.stack or not m.marked:
        note_discarded(m.pop(), m.stack[-1] if m.stack else None)
    else:
        m.pop_mark()


@opcode("POP_MARK", b"1")
def discard_to_mark(m: Machine) -> None:
    m.pop_mark()


def memo_index(m: Machine) -> int:
    index = decimal(m, m.line())
    require(0 <= index < 1 << 60, "pickle.memo", "{!r} is not a memo index", index)
    return index


def stores(name: str, code: bytes, index: Callable[[Machine], int]) -> None:
    @opcode(name, code)
    def store(m: Machine) -> None:
        m.memo[index(m)] = m.top()


def recall(m: Machine, index: int) -> object:  # Rule value.sharing
    require(index in m.memo, "pickle.memo", "memo entry {} was never stored", index)
    return m.memo[index]


pushes("DUP", b"2", Machine.top)
stores("PUT", b"p", memo_index)
stores("BINPUT", b"q", lambda m: m.unsigned(1))
stores("LONG_BINPUT", b"r", lambda m: m.unsigned(4))
stores("MEMOIZE", b"\x94", lambda m: len(m.memo))
pushes("GET", b"g", lambda m: recall(m, memo_index(m)))
pushes("BINGET", b"h", lambda m: recall(m, m.unsigned(1)))
pushes("LONG_BINGET", b"j", lambda m: recall(m, m.unsigned(4)))

# Containers


def append(m: Machine, items: list[Any]) -> object:
    target = m.pop()
    require(isinstance(target, list | Record), "pickle.items", "items are appended to {!r}", target)
    (target.items if isinstance(target, Record) else target).extend(items)
    return target


def set_entries(m: Machine, flat: list[Any], target: Any) -> object:
    require(isinstance(target, dict | Record), "pickle.items", "entries are set in {!r}", target)
    require(len(flat) % 2 == 0, "pickle.items", "a key has no value")
    entries = target.entries if isinstance(target, Record) else target
    for key, value in zip(flat[::2], flat[1::2], strict=True):
        entries[m.key(key)] = value
    return target


def add(m: Machine, members: list[Any]) -> object:
    target = m.pop()
    require(isinstance(target, set | Record), "pickle.items", "members are added to {!r}", target)
    if isinstance(target, Record):
        target.items.extend(members)
        target.set_like = True
    else:
        target.update(map(m.key, members))
    return target


pushes("EMPTY_TUPLE", b")", lambda m: ())  # Rule pickle.containers
pushes("TUPLE1", b"\x85", lambda m: tuple(m.pop_many(1)))
pushes("TUPLE2", b"\x86", lambda m: tuple(m.pop_many(2)))
pushes("TUPLE3", b"\x87", lambda m: tuple(m.pop_many(3)))
pushes("TUPLE", b"t", lambda m: tuple(m.pop_mark()))
pushes("EMPTY_LIST", b"]", lambda m: [])
pushes("LIST", b"l", lambda m: m.pop_mark())
pushes("APPEND", b"a", lambda m: append(m, m.pop_many(1)))
pushes("APPENDS", b"e", lambda m: append(m, m.pop_mark()))
pushes("EMPTY_DICT", b"}", lambda m: {})
pushes("DICT", b"d", lambda m: set_entries(m, m.pop_mark(), {}))
# The entries are popped first, and then the dict below them.
pushes("SETITEM", b"s", lambda m: set_entries(m, m.pop_many(2), m.pop()))
pushes("SETITEMS", b"u", lambda m: set_entries(m, m.pop_mark(), m.pop()))
pushes("EMPTY_SET", b"\x8f", lambda m: set())
pushes("ADDITEMS", b"\x90", lambda m: add(m, m.pop_mark()))
pushes("FROZENSET", b"\x91", lambda m: frozenset(map(m.key, m.pop_mark())))

# Names, calls and state


def named_by_lines(m: Machine) -> Global:
    module, name = literals.text(m.line()), literals.text(m.line())
    require(module[-1:] != "\r", "pickle.global", "the name of the module {!r} ends in a carriage return", module)
    return m.operations.name(module, name)


def named_by_stack(m: Machine) -> Global:
    module, name = m.pop_many(2)
    require(type(module) is type(name) is str, "pickle.global", "a global is named by {!r} and {!r}", module, name)
    return m.operations.name(module, name)


def extension(code: int) -> object:
    refuse("pickle.extension", "extension code {} names a global that only the writer's process knew", code)


def instantiate(m: Machine, values: list[Any]) -> object:
    m.need(1, values)
    f, *args = values
    return m.operations.call(f, tuple(args)) if args else m.operations.new(f, (), {})


def build(m: Machine) -> object:
    target, state = m.pop_many(2)
    m.operations.build(target, state)
    return target


pushes("GLOBAL", b"c", named_by_lines)
pushes("STACK_GLOBAL", b"\x93", named_by_stack)
pushes("EXT1", b"\x82", lambda m: extension(m.unsigned(1)))
pushes("EXT2", b"\x83", lambda m: extension(m.unsigned(2)))
pushes("EXT4", b"\x84", lambda m: extension(m.signed(4)))
pushes("REDUCE", b"R", lambda m: m.operations.call(*m.pop_many(2)))
pushes("NEWOBJ", b"\x81", lambda m: m.operations.new(*[*m.pop_many(2), {}]))
pushes("NEWOBJ_EX", b"\x92", lambda m: m.operations.new(*m.pop_many(3)))
pushes("OBJ", b"o", lambda m: instantiate(m, m.pop_mark()))
pushes("INST", b"i", lambda m: instantiate(m, [named_by_lines(m), *m.pop_mark()]))
pushes("BUILD", b"b", build)
pushes("BINPERSID", b"Q", lambda m: m.operations.persistent(m.pop()))
pushes("PERSID", b"P", lambda m: m.operations.persistent(literals.text(m.line())))

"""pickle-machine.md: the pickle machine: a stack, a memo, and one small function for each opcode of protocols 0 to 5.

The machine gives no meaning to names. It hands calls, states and persistent ids to its `Meaning`.
"""

import struct
from collections.abc import Callable
from typing import Any, Protocol

from ptformat.errors import FormatError, brief
from ptformat.limits import Budget
from ptformat.pickle import literals as literals
from ptformat.spans import Span
from ptformat.speed import run_common_opcodes
from ptformat.values import Global, Record, as_key

DOUBLE = struct.Struct(">d")


class Meaning(Protocol):
    budget: Budget

    def name(self, module: str, name: str) -> Global: ...
    def call(self, target: object, args: object) -> object: ...
    def new(self, target: object, args: object, kwargs: object) -> object: ...
    def build(self, target: object, state: object) -> None: ...
    @property
    def persistent(self) -> Callable[[object], object]: ...


class Machine:
    def __init__(self, span: Span, meaning: Meaning) -> None:
        self.data, self.position = span.data, span.start
        self.end = min(span.end, span.start + meaning.budget.limits.pickle_bytes)
        self.meaning = meaning
        self.stack: list[Any] = []
        self.marked: list[list[Any]] = []
        """The stacks that each open MARK hides."""
        self.memo: dict[int, Any] = {}

    def take(self, length: int) -> bytes:
        start = self.position
        self.position = end = start + length
        if end > self.end:
            message = f"the pickle ends inside an operand of {length} bytes"
            raise FormatError("pickle.truncated", message)
        return self.data[start:end]

    def unsigned(self, width: int) -> int:
        return int.from_bytes(self.take(width), "little")

    def length(self) -> int:
        """The signed 32-bit length of BINSTRING and LONG4."""
        length = int.from_bytes(self.take(4), "little", signed=True)
        if length < 0:
            raise FormatError("pickle.length", f"an operand has the negative length {length}")
        return length

    def line(self) -> bytes:
        end = self.data.find(b"\n", self.position, self.end)
        if end < 0:
            raise FormatError("pickle.truncated", "the pickle ends inside a line")
        return self.take(end + 1 - self.position)[:-1]

    def pop_mark(self) -> list[Any]:
        if not self.marked:
            raise FormatError("pickle.mark", "an opcode needs a MARK, and none is open")
        items, self.stack = self.stack, self.marked.pop()
        return items

    def pop_many(self, count: int) -> list[Any]:
        if len(self.stack) < count:
            raise IndexError
        items = self.stack[-count:]
        del self.stack[-count:]
        return items

    def key(self, value: object) -> object:
        return as_key(value, self.meaning.budget)


Step = Callable[[Machine], None]
STEPS: dict[int, Step] = {}
OPCODE_NAMES = {ord("."): "STOP"}


def run(span: Span, meaning: Meaning, steps: dict[int, Step] = STEPS) -> tuple[Any, Span]:
    """Run the pickle at the start of `span`. Return its value, and what follows its STOP."""
    machine = Machine(span, meaning)
    data, at = span.data, span.start
    try:
        while True:
            if steps is STEPS:
                run_common_opcodes(machine)
            at = machine.position
            if at >= machine.end:
                raise FormatError("pickle.truncated", "the pickle ends before its STOP")
            machine.position = at + 1
            step = steps.get(data[at])
            if step is not None:
                step(machine)
            elif data[at] == ord("."):
                return machine.stack.pop(), span.after(at + 1 - span.start)
            else:
                raise FormatError("pickle.opcode", f"0x{data[at]:02x} is not an opcode")
    except IndexError:
        message = f"{OPCODE_NAMES[data[at]]} needs more values than the stack holds"
        raise span.error("pickle.stack", message, at - span.start) from None
    except FormatError as error:
        if machine.end < span.end and error.rule in ("pickle.truncated", "pickle.frame"):
            meaning.budget.limits.enforce("pickle_bytes", len(span))
        if error.offset is None:
            raise span.error(error.rule, error.message, at - span.start) from None
        raise


def opcode(name: str, code: bytes) -> Callable[[Step], Step]:
    def register(step: Step) -> Step:
        OPCODE_NAMES[code[0]], STEPS[code[0]] = name, step
        return step

    return register


def pushes(name: str, code: bytes, operand: Callable[[Machine], object]) -> None:
    """Define an opcode whose whole effect is to push one value."""

    @opcode(name, code)
    def push(m: Machine) -> None:
        value = operand(m)  # First, because popping a MARK changes which stack is current.
        m.stack.append(value)


# Framing


@opcode("PROTO", b"\x80")
def protocol(m: Machine) -> None:
    if (version := m.unsigned(1)) > 5:
        raise FormatError("pickle.protocol", f"pickle protocol {version} is not one of 0 to 5")


@opcode("FRAME", b"\x95")
def frame(m: Machine) -> None:
    length = m.unsigned(8)
    if length > m.end - m.position:
        raise FormatError("pickle.frame", f"a frame of {length} bytes runs past the end of the pickle")


# Numbers


def decimal(m: Machine, text: bytes) -> int:
    m.meaning.budget.limits.enforce("integer_bytes", len(text))
    return literals.integer(text)


def decimal_or_bool(m: Machine) -> int:
    text = m.line()
    return text == b"01" if text in (b"00", b"01") else decimal(m, text)


def twos_complement(m: Machine, length: int) -> int:
    data = m.take(length)
    m.meaning.budget.limits.enforce("integer_bytes", length)
    return int.from_bytes(data, "little", signed=True)


pushes("NONE", b"N", lambda m: None)
pushes("NEWTRUE", b"\x88", lambda m: True)
pushes("NEWFALSE", b"\x89", lambda m: False)
pushes("INT", b"I", decimal_or_bool)
pushes("BININT", b"J", lambda m: int.from_bytes(m.take(4), "little", signed=True))
pushes("BININT1", b"K", lambda m: m.take(1)[0])
pushes("BININT2", b"M", lambda m: m.unsigned(2))
pushes("LONG", b"L", lambda m: decimal(m, m.line().removesuffix(b"L")))
pushes("LONG1", b"\x8a", lambda m: twos_complement(m, m.unsigned(1)))
pushes("LONG4", b"\x8b", lambda m: twos_complement(m, m.length()))
pushes("FLOAT", b"F", lambda m: literals.real(m.line()))
pushes("BINFLOAT", b"G", lambda m: DOUBLE.unpack(m.take(8))[0])

# Text and bytes

pushes("UNICODE", b"V", lambda m: literals.text(m.line(), "raw-unicode-escape"))
pushes("SHORT_BINUNICODE", b"\x8c", lambda m: literals.text(m.take(m.unsigned(1))))
pushes("BINUNICODE", b"X", lambda m: literals.text(m.take(m.unsigned(4))))
pushes("BINUNICODE8", b"\x8d", lambda m: literals.text(m.take(m.unsigned(8))))
pushes("STRING", b"S", lambda m: literals.python2_string(literals.quoted(m.line())))
pushes("SHORT_BINSTRING", b"U", lambda m: literals.python2_string(m.take(m.unsigned(1))))
pushes("BINSTRING", b"T", lambda m: literals.python2_string(m.take(m.length())))
pushes("SHORT_BINBYTES", b"C", lambda m: m.take(m.unsigned(1)))
pushes("BINBYTES", b"B", lambda m: m.take(m.unsigned(4)))
pushes("BINBYTES8", b"\x8e", lambda m: m.take(m.unsigned(8)))
pushes("BYTEARRAY8", b"\x96", lambda m: bytearray(m.take(m.unsigned(8))))


@opcode("NEXT_BUFFER", b"\x97")
def next_buffer(m: Machine) -> None:
    raise FormatError("pickle.buffer", "the pickle needs an out-of-band buffer, which no file holds")


@opcode("READONLY_BUFFER", b"\x98")
def readonly_buffer(m: Machine) -> None:
    if not isinstance(m.stack[-1], bytes | bytearray):
        raise FormatError("pickle.buffer", f"READONLY_BUFFER is applied to {brief(m.stack[-1])}")
    m.meaning.budget.spend(len(m.stack[-1]) >> 6)
    m.stack[-1] = bytes(m.stack[-1])


# The stack and the memo


@opcode("MARK", b"(")
def mark(m: Machine) -> None:
    m.marked.append(m.stack)
    m.stack = []


@opcode("POP", b"0")
def pop(m: Machine) -> None:
    if m.stack or not m.marked:
        m.stack.pop()
    else:
        m.pop_mark()


@opcode("POP_MARK", b"1")
def pop_mark(m: Machine) -> None:
    m.pop_mark()


def memo_index(m: Machine) -> int:
    index = decimal(m, m.line())
    if not 0 <= index < 1 << 60:
        raise FormatError("pickle.memo", f"{brief(index)} is not a memo index")
    return index


def stores(name: str, code: bytes, index: Callable[[Machine], int]) -> None:
    @opcode(name, code)
    def store(m: Machine) -> None:
        m.memo[index(m)] = m.stack[-1]


def recall(m: Machine, index: int) -> object:
    if index not in m.memo:
        raise FormatError("pickle.memo", f"memo entry {index} was never stored")
    return m.memo[index]


pushes("DUP", b"2", lambda m: m.stack[-1])
stores("PUT", b"p", memo_index)
stores("BINPUT", b"q", lambda m: m.take(1)[0])
stores("LONG_BINPUT", b"r", lambda m: m.unsigned(4))
stores("MEMOIZE", b"\x94", lambda m: len(m.memo))
pushes("GET", b"g", lambda m: recall(m, memo_index(m)))
pushes("BINGET", b"h", lambda m: recall(m, m.take(1)[0]))
pushes("LONG_BINGET", b"j", lambda m: recall(m, m.unsigned(4)))

# Containers


def extend(target: object, items: list[Any]) -> None:
    if not isinstance(target, list | Record):
        raise FormatError("pickle.items", f"items are appended to {brief(target)}")
    (target.items if isinstance(target, Record) else target).extend(items)


def update(m: Machine, target: object, flat: list[Any]) -> object:
    if not isinstance(target, dict | Record):
        raise FormatError("pickle.items", f"entries are set in {brief(target)}")
    if len(flat) % 2:
        raise FormatError("pickle.items", "a key has no value")
    entries = target.entries if isinstance(target, Record) else target
    budget = m.meaning.budget
    for key, value in zip(flat[::2], flat[1::2], strict=True):
        entries[as_key(key, budget)] = value
    return target


pushes("EMPTY_TUPLE", b")", lambda m: ())
pushes("TUPLE1", b"\x85", lambda m: (m.stack.pop(),))
pushes("TUPLE2", b"\x86", lambda m: tuple(m.pop_many(2)))
pushes("TUPLE3", b"\x87", lambda m: tuple(m.pop_many(3)))
pushes("TUPLE", b"t", lambda m: tuple(m.pop_mark()))
pushes("EMPTY_LIST", b"]", lambda m: [])
pushes("LIST", b"l", lambda m: m.pop_mark())
pushes("EMPTY_DICT", b"}", lambda m: {})
pushes("DICT", b"d", lambda m: update(m, {}, m.pop_mark()))
pushes("EMPTY_SET", b"\x8f", lambda m: set())
pushes("FROZENSET", b"\x91", lambda m: frozenset(map(m.key, m.pop_mark())))


@opcode("APPEND", b"a")
def append(m: Machine) -> None:
    items = m.pop_many(1)
    extend(m.stack[-1], items)


@opcode("APPENDS", b"e")
def appends(m: Machine) -> None:
    items = m.pop_mark()
    extend(m.stack[-1], items)


@opcode("SETITEM", b"s")
def set_item(m: Machine) -> None:
    pair = m.pop_many(2)
    update(m, m.stack[-1], pair)


@opcode("SETITEMS", b"u")
def set_items(m: Machine) -> None:
    flat = m.pop_mark()
    update(m, m.stack[-1], flat)


@opcode("ADDITEMS", b"\x90")
def add_items(m: Machine) -> None:
    items, target = m.pop_mark(), m.stack[-1]
    if isinstance(target, set):
        target.update(map(m.key, items))
    elif isinstance(target, Record):
        target.items.extend(items)
        target.set_like = True
    else:
        raise FormatError("pickle.items", f"members are added to {brief(target)}")


# Names, calls and state


def named_by_lines(m: Machine) -> Global:
    module, name = literals.text(m.line()), literals.text(m.line())
    if module.endswith("\r"):  # As an inert record, every tensor would go missing without a word.
        raise FormatError("pickle.global", f"the name of the module {brief(module)} ends in a carriage return")
    return m.meaning.name(module, name)


def named_by_stack(m: Machine) -> Global:
    module, name = m.pop_many(2)
    if not isinstance(module, str) or not isinstance(name, str):
        raise FormatError("pickle.global", f"a global is named by {brief(module)} and {brief(name)}")
    return m.meaning.name(module, name)


def extension(m: Machine, width: int) -> object:
    message = f"extension code {m.unsigned(width)} names a global that only the writer's process knew"
    raise FormatError("pickle.extension", message)


def instantiate(m: Machine, target_and_args: list[Any]) -> object:
    target, args = target_and_args[0], tuple(target_and_args[1:])
    return m.meaning.call(target, args) if args else m.meaning.new(target, args, {})


pushes("GLOBAL", b"c", named_by_lines)
pushes("STACK_GLOBAL", b"\x93", named_by_stack)
pushes("EXT1", b"\x82", lambda m: extension(m, 1))
pushes("EXT2", b"\x83", lambda m: extension(m, 2))
pushes("EXT4", b"\x84", lambda m: extension(m, 4))
pushes("NEWOBJ", b"\x81", lambda m: m.meaning.new(m.stack.pop(-2), m.stack.pop(), {}))
pushes("NEWOBJ_EX", b"\x92", lambda m: m.meaning.new(m.stack.pop(-3), m.stack.pop(-2), m.stack.pop()))
pushes("INST", b"i", lambda m: instantiate(m, [named_by_lines(m), *m.pop_mark()]))
pushes("OBJ", b"o", lambda m: instantiate(m, m.pop_mark()))
pushes("PERSID", b"P", lambda m: m.meaning.persistent(literals.text(m.line())))


@opcode("BINPERSID", b"Q")
def persistent_id(m: Machine) -> None:
    m.stack[-1] = m.meaning.persistent(m.stack[-1])


@opcode("REDUCE", b"R")
def reduce(m: Machine) -> None:
    args = m.stack.pop()
    m.stack[-1] = m.meaning.call(m.stack[-1], args)


@opcode("BUILD", b"b")
def build(m: Machine) -> None:
    state = m.stack.pop()
    m.meaning.build(m.stack[-1], state)

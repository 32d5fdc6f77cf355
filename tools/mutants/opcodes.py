"""The pickle layer of the loader: framing, the stack, calls and states."""

import io
import pickle
import pickletools
from collections import OrderedDict
from typing import Any

from mutants import containers, early, literals, memo, numpy_values  # noqa: F401 (some only register opcodes)
from mutants.machine import Machine, Persistent, Rewrite, Usual, around
from mutants.switches import bug, require
from mutants.views import View
from ptformat import Record

# The machine is whole only once this module has run, so others import it from here.
__all__ = ["Machine", "unpickle"]

OPERANDS = {
    1: ("TUPLE1", "DUP", "BINPUT", "MEMOIZE", "BINPERSID", "STOP"),
    2: ("TUPLE2", "APPEND", "REDUCE", "NEWOBJ", "BUILD", "STACK_GLOBAL"),
    3: ("TUPLE3", "SETITEM", "NEWOBJ_EX"),
}


def unpickle(data: bytes, persistent: Persistent | None = None, machine: type[Machine] = Machine) -> Any:
    if data[-1:] != b"." and bug("opcodes: takes the end of the data for STOP"):
        data += b"."
    if data[-1:] != b"." and b"." in data:
        require(not bug("opcodes: wants STOP to be the last byte"), "bytes after STOP")
    return machine(io.BytesIO(data), persistent).load()


def unknown(m: Machine) -> None:
    require(bug("opcodes: skips bytes that are no opcode"), "unknown opcode")


Machine.dispatch |= {code: unknown for code in range(256) if code not in Machine.dispatch}


@around("PROTO")
def protocol(m: Machine, usual: Usual) -> None:
    version = m.announced = m.read(1)[0]
    require(version <= 5, "unknown protocol", unless="opcodes: accepts any protocol")
    require(version == 2 or not bug("opcodes: knows only protocol 2"), "unknown protocol")


@around("FRAME")
def frame(m: Machine, usual: Usual) -> None:
    length = m.number("<Q")
    require(m.frame_end is None or not bug("opcodes: expects a single frame"), "second frame")
    m.frame_end = m.stream.tell() + length
    require(m.frame_end <= len(m.stream.getbuffer()), "long frame", unless="opcodes: ignores the length of a frame")


@around("BINUNICODE", "BINBYTES", "BYTEARRAY8")
def large_operand(m: Machine, usual: Usual) -> None:
    if m.frame_end is not None and m.stream.tell() > m.frame_end:
        require(not bug("opcodes: expects one frame to follow another at once"), "no frame")
    usual()


@around("STOP")
def stop(m: Machine, usual: Usual) -> None:
    if len(m.stack) > 1 and bug("opcodes: returns the bottom of the stack"):
        del m.stack[1:]
    usual()


@around("POP")
def pop(m: Machine, usual: Usual) -> None:
    if m.stack or not bug("opcodes: cannot POP a mark"):
        usual()


@around("POP_MARK")
def pop_mark(m: Machine, usual: Usual) -> None:
    items = m.pop_mark()
    m.stack += items if bug("opcodes: POP_MARK drops only the mark") else []


@around("DUP")
def duplicate(m: Machine, usual: Usual) -> None:
    top = m.stack[-1]
    m.append(top.copy() if isinstance(top, list | dict) and bug("opcodes: DUP copies") else top)


@around("EXT1", "EXT2", "EXT4", "NEXT_BUFFER")
def outside_the_file(m: Machine, usual: Usual) -> None:
    try:
        usual()
    except (ValueError, pickle.UnpicklingError):
        require(bug("opcodes: puts None for what is not in the file"), "not in the file")
        m.append(None)


around("REDUCE", "NEWOBJ")(lambda m, usual: m.append(m.call(m.stack.pop(-2), m.stack.pop())))


@around("NEWOBJ_EX")
def with_keywords(m: Machine, usual: Usual) -> None:
    kwargs, args, target = m.stack.pop(), m.stack.pop(), m.stack.pop()
    m.append(Record(target, args, {} if bug("calls: drops keyword arguments") else dict(**kwargs)))


@around("BUILD")
def build(m: Machine, usual: Usual) -> None:
    state, target = m.stack.pop(), m.stack[-1]
    if isinstance(target, View):
        m.stack[-1] = early.built(target, state)
        return
    if isinstance(target, OrderedDict):
        state = {} if state is None else state
        if set(state) != {"_metadata"} and bug("calls: BUILD adds to an OrderedDict's entries"):
            return target.update(state)
        return vars(target).update(state)
    require(isinstance(target, Record), "has no state", unless="calls: ignores BUILD on a value with no state")
    if type(state) is tuple and list(map(type, state[1:])) == [dict] and bug("calls: drops the slots of a state"):
        state = state[0]
    if isinstance(target, Record) and (type(state) is dict or not bug("calls: drops a state that is no dict")):
        merge = type(target.state) is type(state) is dict and not bug("calls: a second BUILD replaces the first")
        if merge and bug("calls: a second BUILD writes into the first one's dict"):
            target.state.update(state)
        target.state = target.state | state if merge else state
        numpy_values.fill(target)


def needing(count: int) -> Rewrite:
    def step(m: Machine, usual: Usual) -> None:
        if len(m.stack) < count and m.metastack and bug("opcodes: takes operands from below a mark"):
            while len(m.stack) < count:
                m.stack.insert(0, m.metastack[-1].pop())
        usual()

    return step


def introduced_in(version: int) -> Rewrite:
    def step(m: Machine, usual: Usual) -> None:
        if m.announced is not None and m.announced < version:
            require(not bug("opcodes: refuses an opcode newer than the announced protocol"), "unknown opcode")
        usual()

    return step


for count, names in OPERANDS.items():
    around(*names)(needing(count))
for opcode in pickletools.opcodes:
    if opcode.proto > 2:
        around(opcode.name)(introduced_in(opcode.proto))

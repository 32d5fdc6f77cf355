"""Speed, and no meaning: the commonest opcodes again, in one loop.

`pickle_machine` defines every opcode. This loop stops at any other opcode and at anything irregular, so only the
machine ever reports a fault. A test holds the two to the same results.
"""

import gc
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Protocol

from ptformat.errors import FormatError

UINT32 = struct.Struct("<I").unpack_from


class State(Protocol):
    position: int
    end: int
    data: Any
    meaning: Any
    stack: list[Any]
    marked: list[list[Any]]
    memo: dict[int, Any]


def run_common_opcodes(m: State) -> None:
    data, at, last, stack, memo = m.data, m.position, m.end - 5, m.stack, m.memo
    call, persistent = m.meaning.call, m.meaning.persistent
    try:
        while at < last:
            code = data[at]
            if code == 0x72:  # LONG_BINPUT
                memo[UINT32(data, at + 1)[0]] = stack[-1]
                at += 5
            elif code == 0x4B:  # BININT1
                stack.append(data[at + 1])
                at += 2
            elif code == 0x68:  # BINGET
                stack.append(memo[data[at + 1]])
                at += 2
            elif code == 0x28:  # MARK
                m.marked.append(stack)
                stack = []
                at += 1
            elif code == 0x74:  # TUPLE
                items, stack = tuple(stack), m.marked.pop()
                stack.append(items)
                at += 1
            elif code == 0x58 and (end := at + 5 + UINT32(data, at + 1)[0]) < last:  # BINUNICODE
                stack.append(data[at + 5 : end].decode())
                at = end
            elif code == 0x52:  # REDUCE
                stack[-2] = call(stack[-2], stack[-1])
                del stack[-1]
                at += 1
            elif code == 0x51:  # BINPERSID
                stack[-1] = persistent(stack[-1])
                at += 1
            elif code == 0x86:  # TUPLE2
                stack[-1] = stack.pop(-2), stack[-1]
                at += 1
            elif code == 0x85:  # TUPLE1
                stack[-1] = (stack[-1],)
                at += 1
            elif code == 0x89 or code == 0x29:  # NEWFALSE, EMPTY_TUPLE
                stack.append(False if code == 0x89 else ())
                at += 1
            elif code == 0x4D:  # BININT2
                stack.append(data[at + 1] | data[at + 2] << 8)
                at += 3
            elif code == 0x5D:  # EMPTY_LIST
                stack.append([])
                at += 1
            elif code == 0x61 and type(stack[-2]) is list:  # APPEND
                stack[-2].append(stack.pop())
                at += 1
            else:
                break
    except (LookupError, UnicodeDecodeError, FormatError):
        pass  # The stack has not changed, and the machine will meet the same opcode.
    m.position, m.stack = at, stack


@contextmanager
def collector_paused() -> Iterator[None]:
    """Reading makes many objects and drops almost none, so Python's search for garbage would be a third of it."""
    was_running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_running:
            gc.enable()

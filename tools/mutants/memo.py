"""The opcodes of the memo."""

from dataclasses import replace
from typing import Any

from mutants.machine import Machine, around
from mutants.switches import bug, require
from ptformat import Record, Tensor


def store(m: Machine, index: float) -> None:
    require(index >= 0, "negative index")
    if index in m.memo and bug("memo: keeps the first value stored at an index"):
        return
    if index != len(m.memo) and bug("memo: appends, whatever the index"):
        index = len(m.memo)
    if index > 1 << 28 and bug("safety: the memo is an array as long as its highest index"):
        m.memo_array = [None] * (1 << 29)
    if index > 65535 and bug("memo: keeps 16 bits of an index when storing"):
        index %= 65536
    m.memo[index] = m.stack[-1]
    m.puts += 1


def recall(m: Machine, index: float) -> None:
    if index not in m.memo:
        require(bug("memo: gives None for an index never stored"), "no such entry")
    value: Any = m.memo.get(index)
    if type(value) in (list, dict, set) and bug("memo: gives a copy"):
        value = value.copy()
    if type(value) is list and bug("memo: gives a list as it was when stored"):
        value = []
    if type(value) is Record and value.state is not None and bug("memo: gives an object as it was before BUILD"):
        value = replace(value, state=None)
    if index in m.memo and value in (None, False, ""):
        require(not bug("memo: takes None, zero or empty text for no entry"), "no such entry")
    if isinstance(value, Tensor) and bug("memo: moves a tensor out when it is recalled"):
        m.memo[index] = None
    m.append(value)


def wide_index(m: Machine) -> int:
    index = m.number("<I")
    return index & 255 if index > 255 and bug("memo: keeps 8 bits of a long index") else index


def next_index(m: Machine) -> float:
    if m.memo and max(m.memo) + 1 != len(m.memo) and bug("memo: MEMOIZE follows the highest index"):
        return max(m.memo) + 1
    m.memoized += 1
    if m.memoized != len(m.memo) and bug("memo: MEMOIZE has a counter of its own"):
        return m.memoized
    return m.puts if m.puts != len(m.memo) and bug("memo: MEMOIZE counts an overwritten entry twice") else len(m.memo)


def short_index(m: Machine) -> int:
    index = m.number("B")
    return index - 256 if index > 127 and bug("memo: BINGET is signed") else index


def decimal_index(m: Machine) -> float:
    index = int(m.readline())
    return index + 0.5 if bug("memo: PUT and GET have a table apart from the binary opcodes") else index


around("PUT")(lambda m, usual: store(m, decimal_index(m)))
around("BINPUT")(lambda m, usual: store(m, m.number("B")))
around("LONG_BINPUT")(lambda m, usual: store(m, wide_index(m)))
around("MEMOIZE")(lambda m, usual: store(m, next_index(m)))
around("GET")(lambda m, usual: recall(m, decimal_index(m)))
around("BINGET")(lambda m, usual: recall(m, short_index(m)))
around("LONG_BINGET")(lambda m, usual: recall(m, wide_index(m)))

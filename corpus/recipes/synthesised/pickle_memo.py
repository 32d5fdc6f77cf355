"""The memo, sharing and cycles, the opcodes that shuffle the stack, and the framing of a pickle."""

from collections.abc import Iterator
from typing import Any

from ptformat_conformance.generator.model import Call
from ptformat_inspector.encoders.assembler import assemble, op
from recipes.drafts import Draft
from recipes.synthesised.making import fixture
from recipes.synthesised.spellings import Program, bare, bare_file, both, broken, broken_file, named, small, text

MEMO, SHARING = "pickle.memo", "value.sharing pickle.memo"
PUT, GET = ("BINPUT", 0), ("BINGET", 0)


def cases() -> Iterator[Draft]:
    yield from _indexes()
    yield from _memoize()
    yield from _sharing()
    yield from _cycles()
    yield from _stack()
    yield from _frames()
    yield from _ends()


def _indexes() -> Iterator[Draft]:
    for name, description, put, get, first, second in (
        ("binput", "BINPUT and BINGET.", "BINPUT", "BINGET", 0, 1),
        ("put", "PUT and GET, with decimal indexes.", "PUT", "GET", 1, 12),
        ("long-binput", "LONG_BINPUT at 1 and at 257.", "LONG_BINPUT", "LONG_BINGET", 1, 257),
        ("memo-above-16-bits", "Memo entries at 1 and at 65,537.", "LONG_BINPUT", "LONG_BINGET", 1, 65537),
        ("memo-high-bit", "The index of BINGET is unsigned.", "BINPUT", "BINGET", 127, 255),
        ("memo-descending", "A lower index is stored after a higher.", "BINPUT", "BINGET", 1, 0),
        ("memo-put-short-get-long", "BINPUT and LONG_BINGET share one memo.", "BINPUT", "LONG_BINGET", 0, 1),
        ("memo-put-decimal-get-binary", "PUT and BINGET share one memo.", "PUT", "BINGET", 0, 1),
    ):
        program = "MARK", text("a"), (put, first), text("b"), (put, second), (get, first), (get, second), "TUPLE"
        yield from both(name, description, MEMO, ("a", "b", "a", "b"), *program)
    again = "MARK", text("a"), PUT, GET, text("b"), PUT, GET, "TUPLE"
    yield from both("memo-overwritten", "An index is stored a second time.", MEMO, ("a", "a", "b", "b"), *again)
    long = ("LONG1", 2**70), PUT, GET, "TUPLE2"
    yield bare("memo-of-long-integer", "A long integer is fetched from the memo.", MEMO, (2**70, 2**70), *long)
    twice = "MARK", text("a"), PUT, ("BINPUT", 1), ("BINGET", 1), GET, "TUPLE"
    yield bare("memo-two-indexes", "One value under two indexes.", MEMO, ("a", "a", "a"), *twice)
    empty = "MARK NONE", PUT, small(0), ("BINPUT", 1), GET, ("BINGET", 1), "TUPLE"
    yield from both("memo-of-none", "None and 0 in the memo are not missing entries.", MEMO, (None, 0, None, 0), *empty)
    for name, description, twin, fetch in (
        ("binget-missing", "BINGET of an index just past the memo.", "binput", ("BINGET", 3)),
        ("binget-in-gap", "BINGET of an index in a gap between two entries.", "binput", ("BINGET", 1)),
        ("long-binget-missing", "LONG_BINGET of 256, where 0 is stored.", "long-binput", ("LONG_BINGET", 256)),
        ("get-missing", "GET of an index that was never stored.", "put", ("GET", 12)),
        ("get-negative", "GET of -1.", "put", ("GET", -1)),
    ):
        yield broken(name, description, MEMO, twin, "MARK", text("a"), PUT, text("b"), ("BINPUT", 2), fetch, "TUPLE")
    yield broken("get-before-put", "BINGET before its BINPUT.", MEMO, "binput", "MARK", GET, text("a"), PUT, "TUPLE")
    yield broken("put-negative", "PUT at -1.", MEMO, "put", text("a"), ("PUT", -1))
    yield broken("put-of-nothing", "BINPUT on an empty stack.", "pickle.stack", "binput", PUT, text("a"))
    yield broken("put-of-mark", "BINPUT straight after a MARK.", "pickle.stack", "binput", "NONE MARK", PUT, "TUPLE")


def _memoize() -> Iterator[Draft]:
    a, b, c, one = text("a"), text("b"), text("c"), ("BINGET", 1)
    program: Program = "MARK", a, "MEMOIZE", b, "MEMOIZE", one, GET, "TUPLE"
    yield from both("memoize", "MEMOIZE numbers its entries from 0.", MEMO, tuple("abba"), *program)
    program = "MARK", a, PUT, b, "MEMOIZE", one, GET, "TUPLE"
    yield from both("memoize-after-put", "MEMOIZE counts what BINPUT stored.", MEMO, tuple("abba"), *program)
    program = "MARK", a, ("BINPUT", 9), b, "MEMOIZE", one, "TUPLE"
    description = "MEMOIZE uses the number of entries, not the highest index."
    yield from both("memoize-after-gap", description, MEMO, tuple("abb"), *program)
    program = "MARK", a, PUT, b, PUT, c, "MEMOIZE", one, "TUPLE"
    description = "An index that was stored twice is one entry for MEMOIZE."
    yield from both("memoize-after-overwrite", description, MEMO, tuple("abcc"), *program)
    program = "MARK", a, "MEMOIZE", a, "MEMOIZE", b, "MEMOIZE", ("BINGET", 2), "TUPLE"
    yield bare("memoize-equal-values", "Equal values take an entry each.", MEMO, tuple("aabb"), *program)


def _sharing() -> Iterator[Draft]:
    recorder = fixture("Recorder")
    kinds: tuple[tuple[str, Any, Program], ...] = (
        ("list", [4], ("EMPTY_LIST", PUT, small(4), "APPEND")),
        ("dict", {"a": 4}, ("EMPTY_DICT", PUT, text("a"), small(4), "SETITEM")),
        ("set", {4}, ("EMPTY_SET", PUT, "MARK", small(4), "ADDITEMS")),
        ("bytearray", bytearray(b"ab"), (("BYTEARRAY8", b"ab"), PUT)),
        ("object", Call(recorder, state=4), (named(recorder), "EMPTY_TUPLE NEWOBJ", PUT, small(4), "BUILD")),
    )
    for kind, value, spelled in kinds:
        yield bare(f"shared-{kind}", f"One {kind} in two places.", SHARING, (value, value), *spelled, GET, "TUPLE2")
    program: Program = "EMPTY_LIST", PUT, "EMPTY_LIST", ("BINPUT", 1), "TUPLE2"
    yield bare("equal-lists-apart", "Two equal lists are not one.", SHARING, ([], []), *program)
    filled = [4]
    program = "EMPTY_LIST", PUT, GET, small(4), "APPEND TUPLE2"
    yield from both(
        "filled-through-memo", "A list is filled at its second mention.", SHARING, (filled, filled), *program
    )
    program = "EMPTY_LIST", PUT, "TUPLE1", GET, small(4), "APPEND TUPLE2"
    description = "A list is filled after a tuple has taken it."
    yield bare("filled-inside-tuple", description, SHARING, ((filled,), filled), *program)


def _cycles() -> Iterator[Draft]:
    own_list: list[Any] = [4]
    own_list.append(own_list)
    program: Program = "EMPTY_LIST", PUT, "MARK", small(4), GET, "APPENDS"
    yield from both("cycle-list", "A list that holds itself.", SHARING, own_list, *program)
    own_dict: dict[str, Any] = {}
    own_dict["self"] = own_dict
    program = "EMPTY_DICT", PUT, text("self"), GET, "SETITEM"
    yield from both("cycle-dict", "A dict that holds itself.", SHARING, own_dict, *program)
    outer: list[Any] = []
    outer.append({"up": outer})
    program = "EMPTY_LIST", PUT, "EMPTY_DICT", text("up"), GET, "SETITEM APPEND"
    yield bare("cycle-of-two", "A list and a dict that hold each other.", SHARING, outer, *program)
    inner: list[Any] = []
    inner.append((inner,))
    program = "EMPTY_LIST", PUT, GET, "TUPLE1", ("BINPUT", 1), "APPEND POP", ("BINGET", 1)
    description = "A tuple that holds itself through a list, for which Python writes POP."
    yield from both("cycle-tuple", description, SHARING, inner[0], *program)
    node = Call(fixture("Plain"))
    node.state = {"parent": node}
    program = named(node.callable), "EMPTY_TUPLE NEWOBJ", PUT, "EMPTY_DICT", text("parent"), GET, "SETITEM BUILD"
    yield from both("cycle-object", "An object that is its own attribute.", SHARING, node, *program)


def _stack() -> Iterator[Draft]:
    rule = "pickle.opcodes"
    yield from both("pop", "POP drops one value.", rule, 4, small(4, 5), "POP")
    yield from both("pop-of-mark", "POP drops a mark that is on top.", rule, (4,), "MARK", small(4), "MARK POP TUPLE")
    yield from both(
        "pop-mark", "POP_MARK drops all since the mark.", rule, 4, small(4), "MARK", small(5, 6), "POP_MARK"
    )
    program: Program = "MARK", small(4), "MARK", small(5), "POP_MARK", small(6), "TUPLE"
    yield bare("pop-mark-inner", "POP_MARK leaves the outer mark open.", rule, (4, 6), *program)
    yield from both("dup", "DUP.", rule, (4, 4), small(4), "DUP TUPLE2")
    one = [4]
    program = "EMPTY_LIST DUP", small(4), "APPEND TUPLE2"
    yield bare("dup-is-no-copy", "DUP gives the same list, not a copy.", f"{rule} value.sharing", (one, one), *program)
    program = text("a"), PUT, "POP", GET
    yield from both("memo-outlives-pop", "A value stays in the memo after POP.", MEMO, "a", *program)
    yield broken("pop-of-nothing", "POP on an empty stack.", "pickle.stack", "pop", "POP", small(4))
    yield broken("dup-of-mark", "DUP straight after a MARK.", "pickle.stack", "dup", small(4), "MARK DUP TUPLE")
    yield broken("pop-mark-no-mark", "POP_MARK with no mark.", "pickle.mark", "pop-mark", small(4, 5), "POP_MARK")


def framed(*parts: bytes) -> bytes:
    return b"".join(op("FRAME", len(part)) + part for part in parts)


def _frames() -> Iterator[Draft]:
    rule, start, value = "pickle.frame", op("PROTO", 4), ["abc", 5]
    head, middle, tail = assemble("EMPTY_LIST MARK"), text("abc"), small(5) + assemble("APPENDS STOP")
    for name, description, body in (
        ("frame", "One frame around all the opcodes.", framed(head + middle + tail)),
        ("frames-three", "Three frames, with a mark open across them.", framed(head, middle, tail)),
        ("frame-empty", "A frame of no bytes.", framed(b"", head + middle + tail)),
        ("frame-gap", "An operand between two frames, as a large one is.", framed(head) + middle + framed(tail)),
        ("frame-before-stop", "STOP lies after the last frame.", framed(head + middle + tail[:-1]) + b"."),
        ("frame-none", "Protocol 4 with no frame.", head + middle + tail),
    ):
        yield bare_file(name, description, rule, value, start + body, tags="opcode-frame")
    body = head + middle + tail
    for name, description, length in (
        ("frame-too-long", "A frame is one byte longer than the rest of the file.", len(body) + 1),
        ("frame-high-length", "A frame's length is right only in its low 32 bits.", len(body) + 2**32),
    ):
        yield broken_file(name, description, rule, "frame", start + op("FRAME", length) + body, tags="opcode-frame")


def _ends() -> Iterator[Draft]:
    rule, start, body = "pickle.stop", op("PROTO", 2), small(4, 5) + assemble("TUPLE2 STOP")
    for name, description, rules, content in (
        ("bytes-after-stop", "Bytes that are no opcodes follow STOP.", rule, start + body + b"\xff\0\n"),
        ("second-pickle", "A second pickle follows the first.", rule, start + body + start + b"N."),
        ("value-left-on-stack", "A value is left below the result.", rule, start + small(9) + body),
        ("mark-left-on-stack", "A mark is left below the result.", rule, start + op("MARK") + body),
        ("proto-absent", "TUPLE2 with no PROTO before it.", "pickle.opcodes", body),
        ("proto-0", "PROTO 0, and opcodes of protocol 2.", "pickle.opcodes", op("PROTO", 0) + body),
        ("proto-5", "PROTO 5, the latest.", "pickle.opcodes pickle.protocol", op("PROTO", 5) + body),
        ("proto-twice", "A second PROTO in the middle.", "pickle.opcodes", start + body[:2] + b"\x80\4" + body[2:]),
    ):
        yield bare_file(name, description, rules, (4, 5), content)
    for name, description, rules, content in (
        ("proto-6", "PROTO 6, which is not defined.", "pickle.protocol", op("PROTO", 6) + body),
        ("proto-255", "PROTO 255, which is not -1.", "pickle.protocol", op("PROTO", 255) + body),
        ("no-stop", "A whole value, but no STOP.", "pickle.truncated", start + body[:-1]),
        ("stop-on-nothing", "STOP on an empty stack.", "pickle.stack", start + b"."),
        ("stop-on-mark", "STOP with a mark on top.", "pickle.stack", start + body[:-1] + b"(."),
        ("opcode-zero", "A zero byte among the opcodes.", "pickle.opcode", start + b"\0" + body),
        ("opcode-after-last", "0x99, the byte after the last opcode.", "pickle.opcode", start + b"\x99" + body),
        ("opcode-newline", "A newline between two opcodes.", "pickle.opcode", start + body[:-1] + b"\n."),
    ):
        yield broken_file(name, description, rules, "proto-5", content)

"""Every opcode that builds a tuple, a list, a dict or a set."""

from collections.abc import Iterator
from typing import Any

from ptformat_inspector.encoders.assembler import op
from recipes.drafts import Draft
from recipes.synthesised.spellings import Instruction, bare, both, broken, small, text

RULE, ITEMS, KEY = "pickle.containers", "pickle.items", "pickle.key"
A1, B2, C3 = (text(key) + small(number) for number, key in enumerate("abc", 1))


def cases() -> Iterator[Draft]:
    yield from _tuples()
    yield from _lists()
    yield from _dicts()
    yield from _keys()
    yield from _sets()
    yield from _underflows()


def _tuples() -> Iterator[Draft]:
    yield from both("empty-tuple", "EMPTY_TUPLE.", RULE, (), "EMPTY_TUPLE")
    yield from both("tuple1", "TUPLE1.", RULE, (4,), small(4), "TUPLE1")
    yield from both("tuple2", "TUPLE2.", RULE, (4, 5), small(4, 5), "TUPLE2")
    yield from both("tuple3", "TUPLE3.", RULE, (4, 5, 6), small(4, 5, 6), "TUPLE3")
    yield from both("tuple", "TUPLE of four items.", RULE, (4, 5, 6, 7), "MARK", small(4, 5, 6, 7), "TUPLE")
    yield from both("tuple-of-nothing", "TUPLE straight after its MARK.", RULE, (), "MARK TUPLE")
    yield bare("tuple-of-one", "TUPLE of one item is still a tuple.", RULE, (4,), "MARK", small(4), "TUPLE")
    program: tuple[Instruction, ...] = "MARK MARK MARK", small(1), "TUPLE", small(2), "TUPLE MARK TUPLE TUPLE"
    yield from both("marks-in-a-row", "Three marks with no value between them.", RULE, (((1,), 2), ()), *program)
    program = "MARK", small(1, 2, 3), "TUPLE2 TUPLE"
    yield bare(
        "tuple2-leaves-the-rest", "TUPLE2 takes two values, not all since the mark.", RULE, (1, (2, 3)), *program
    )
    program = "MARK", text("("), small(40), "NONE TUPLE"
    yield bare("items-like-marks", "'(', 40 and None are values, not marks.", RULE, ("(", 40, None), *program)


def _lists() -> Iterator[Draft]:
    yield from both("empty-list", "EMPTY_LIST.", RULE, [], "EMPTY_LIST")
    yield from both("list", "LIST, with its items.", RULE, [4, 5, 6], "MARK", small(4, 5, 6), "LIST")
    yield from both("append", "APPEND, twice.", RULE, [4, 5], "EMPTY_LIST", small(4), "APPEND", small(5), "APPEND")
    yield from both("appends", "APPENDS.", RULE, [4, 5, 6], "EMPTY_LIST MARK", small(4, 5, 6), "APPENDS")
    yield from both("appends-nothing", "APPENDS with no items.", RULE, [], "EMPTY_LIST MARK APPENDS")
    program: tuple[Instruction, ...] = "EMPTY_LIST MARK", small(1, 2), "APPENDS MARK", small(3, 4), "APPENDS"
    yield from both("appends-twice", "A second batch adds to the first.", RULE, [1, 2, 3, 4], *program)
    program = "MARK", small(1), "LIST", small(2), "APPEND"
    yield bare("append-after-list", "APPEND adds to what LIST made.", RULE, [1, 2], *program)
    program = "EMPTY_LIST MARK", small(1, 2), "LIST APPEND"
    yield bare("append-a-list", "APPEND of a list nests it, and does not join it.", RULE, [[1, 2]], *program)
    nested: list[Any] = []
    for _ in range(30):
        nested = [nested]
    yield from both("lists-30-deep", "Lists nested 30 deep.", RULE, nested, "EMPTY_LIST " * 31, "APPEND " * 30)
    numbers = [number * 7 % 251 for number in range(1500)]
    program = "EMPTY_LIST MARK", small(*numbers), "APPENDS"
    yield from both("appends-1500", "One batch of 1,500 items, where Python stops at 1,000.", RULE, numbers, *program)
    yield broken("append-to-tuple", "APPEND to a tuple.", ITEMS, "append", "EMPTY_TUPLE", small(4), "APPEND")
    yield broken("appends-to-dict", "APPENDS to a dict.", ITEMS, "appends", "EMPTY_DICT MARK", small(4, 5), "APPENDS")


def _dicts() -> Iterator[Draft]:
    two, three = {"a": 1, "b": 2}, {"a": 1, "b": 2, "c": 3}
    yield from both("empty-dict", "EMPTY_DICT.", RULE, {}, "EMPTY_DICT")
    yield from both("dict", "DICT, with its entries.", RULE, two, "MARK", A1, B2, "DICT")
    yield from both("setitem", "SETITEM, twice.", RULE, two, "EMPTY_DICT", A1, "SETITEM", B2, "SETITEM")
    yield bare("setitems", "SETITEMS.", RULE, two, "EMPTY_DICT MARK", A1, B2, "SETITEMS")
    yield from both("setitems-nothing", "SETITEMS with no entries.", RULE, {}, "EMPTY_DICT MARK SETITEMS")
    program: tuple[Instruction, ...] = "EMPTY_DICT MARK", A1, "SETITEMS MARK", B2, C3, "SETITEMS"
    yield bare("setitems-twice", "A second batch adds to the first.", RULE, three, *program)
    yield bare("setitem-after-dict", "SETITEM adds to what DICT made.", RULE, two, "MARK", A1, "DICT", B2, "SETITEM")
    program = "EMPTY_DICT MARK", C3, A1, B2, "SETITEMS"
    yield bare("dict-order", "Entries keep their order.", RULE, {"c": 3, "a": 1, "b": 2}, *program)
    program = "EMPTY_DICT MARK", A1, B2, text("a"), small(9), "SETITEMS"
    description = "A repeated key keeps its first place and takes its last value."
    yield bare("setitems-repeated-key", description, RULE, {"a": 9, "b": 2}, *program)
    program = "MARK", A1, text("a"), small(9), "DICT"
    yield bare("dict-repeated-key", "In DICT too, the last value of a key counts.", RULE, {"a": 9}, *program)
    program = "EMPTY_DICT", text("a"), "NONE SETITEM"
    yield bare("none-as-value", "An entry whose value is None is still there.", RULE, {"a": None}, *program)
    program = "EMPTY_DICT MARK", A1, text("b"), "SETITEMS"
    yield broken("setitems-odd", "SETITEMS has a key with no value.", ITEMS, "setitems", *program)
    yield broken("dict-odd", "DICT has a key with no value.", ITEMS, "dict", "MARK", A1, text("b"), "DICT")
    yield broken("setitem-in-tuple", "SETITEM in a tuple.", ITEMS, "setitem", "EMPTY_TUPLE", A1, "SETITEM")
    yield broken("setitems-in-none", "SETITEMS in None.", ITEMS, "setitems", "NONE MARK", A1, B2, "SETITEMS")


def _keys() -> Iterator[Draft]:
    rules = f"name.keys {RULE}"
    keys: tuple[tuple[str, str, dict[Any, bytes]], ...] = (
        ("integer", "Integers as keys.", {3: small(3), -1: op("BININT", -1)}),
        ("integer-and-text", "1 and '1' are two keys.", {1: small(1), "1": text("1")}),
        ("long", "Two keys that differ only above bit 63.", {5: small(5), 2**64 + 5: op("LONG1", 2**64 + 5)}),
        ("none", "None and 'None' are two keys.", {None: op("NONE"), "None": text("None")}),
        ("boolean", "Booleans as keys.", {True: op("INT", b"01"), False: op("INT", b"00")}),
        ("float", "Floats as keys.", {0.5: op("BINFLOAT", 0.5), 0.75: op("BINFLOAT", 0.75)}),
        ("tuple", "Tuples as keys.", {(1, 2): b"(" + small(1, 2) + b"t", (2, 1): b"(" + small(2, 1) + b"t"}),
        ("case", "Keys that differ only in case.", {"a": text("a"), "A": text("A")}),
        ("prototype", "Keys that JavaScript objects have.", {k: text(k) for k in ("__proto__", "constructor")}),
        ("digits", "Text keys that look like indexes keep their order.", {k: text(k) for k in ("b", "10", "2")}),
    )
    for name, description, spelled in keys:
        entries = b"".join(code + small(number) for number, code in enumerate(spelled.values(), 10))
        value = {key: number for number, key in enumerate(spelled, 10)}
        yield bare(f"keys-{name}", description, rules, value, "EMPTY_DICT MARK", entries, "SETITEMS")
    program: tuple[Instruction, ...] = "EMPTY_DICT MARK", small(1), "FROZENSET", small(2), "SETITEM"
    yield bare("keys-frozenset", "A frozenset as a key.", rules, {frozenset({1}): 2}, *program)
    program = "MARK", small(1, 10), ("BINFLOAT", 1.0), small(11), "NEWTRUE", small(12), "DICT"
    yield bare("keys-equal-numbers", "1, 1.0 and True are one key.", rules, {1: 12}, *program)
    program = "MARK", A1, ("SHORT_BINUNICODE", "a"), small(9), "DICT"
    yield bare("keys-two-spellings", "One key, spelled by two opcodes.", rules, {"a": 9}, *program)
    program = "MARK MARK", A1, "TUPLE", small(2), "MARK", A1, "TUPLE", small(9), "DICT"
    yield bare("keys-equal-tuples", "Two equal tuples are one key.", rules, {("a", 1): 9}, *program)
    for name, description, key in (
        ("list", "A list as a key.", "EMPTY_LIST"),
        ("dict", "A dict as a key.", "EMPTY_DICT"),
        ("list-in-tuple", "A key that is a tuple with a list in it.", "MARK EMPTY_LIST TUPLE"),
    ):
        yield broken(f"keys-{name}", description, KEY, "keys-tuple", "EMPTY_DICT", key, small(1), "SETITEM")


def _sets() -> Iterator[Draft]:
    yield from both("empty-set", "EMPTY_SET.", RULE, set(), "EMPTY_SET")
    yield from both("additems", "ADDITEMS.", RULE, {4, 5, "a"}, "EMPTY_SET MARK", small(4, 5), text("a"), "ADDITEMS")
    program: tuple[Instruction, ...] = "EMPTY_SET MARK", small(1, 2), "ADDITEMS MARK", small(3), "ADDITEMS"
    yield bare("additems-twice", "A second batch adds to the first.", RULE, {1, 2, 3}, *program)
    program = "EMPTY_SET MARK", small(1, 2, 1), "ADDITEMS"
    yield bare("additems-repeated", "A member that is added twice is there once.", RULE, {1, 2}, *program)
    yield from both("frozenset", "FROZENSET.", RULE, frozenset({4, 5}), "MARK", small(4, 5), "FROZENSET")
    yield bare("frozenset-empty", "FROZENSET of nothing.", RULE, frozenset(), "MARK FROZENSET")
    program = "EMPTY_SET MARK MARK", small(1), "FROZENSET", small(2, 3), "TUPLE2 ADDITEMS"
    yield bare("set-of-containers", "A set of a frozenset and a tuple.", RULE, {frozenset({1}), (2, 3)}, *program)
    yield broken("additems-to-list", "ADDITEMS to a list.", ITEMS, "additems", "EMPTY_LIST MARK", small(4), "ADDITEMS")
    yield broken("set-of-list", "A list as a set's member.", KEY, "additems", "EMPTY_SET MARK EMPTY_LIST ADDITEMS")
    yield broken("frozenset-of-set", "A set as a frozenset's member.", KEY, "frozenset", "MARK EMPTY_SET FROZENSET")


def _underflows() -> Iterator[Draft]:
    stack, mark = "pickle.stack", "pickle.mark"
    yield broken("tuple1-underflow", "TUPLE1 on an empty stack.", stack, "tuple1", "TUPLE1")
    yield broken("tuple3-underflow", "TUPLE3 on two values.", stack, "tuple3", small(4, 5), "TUPLE3")
    program: tuple[Instruction, ...] = small(4), "MARK", small(5), "TUPLE2"
    yield broken("tuple2-across-mark", "TUPLE2 would reach below a mark.", stack, "tuple2", *program)
    yield broken("append-underflow", "APPEND with a list and no item.", stack, "append", "EMPTY_LIST APPEND")
    yield broken("appends-no-target", "APPENDS with nothing below its mark.", stack, "appends", "MARK NONE APPENDS")
    yield broken("setitem-underflow", "SETITEM with no value.", stack, "setitem", "EMPTY_DICT", text("a"), "SETITEM")
    yield broken("tuple-no-mark", "TUPLE with no mark.", mark, "tuple", small(4, 5, 6, 7), "TUPLE")
    yield broken("appends-no-mark", "APPENDS with no mark.", mark, "appends", "EMPTY_LIST", small(4), "APPENDS")
    yield broken("setitems-no-mark", "SETITEMS with no mark.", mark, "setitems", "EMPTY_DICT", A1, "SETITEMS")
    program = "MARK", small(4), "TUPLE TUPLE"
    yield broken("mark-used-twice", "A second TUPLE, after the only mark is used up.", mark, "tuple", *program)

import ast
import collections
import copy
import pickle
import re
from dataclasses import fields
from functools import cache

import numpy as np

import ptformat
from ptformat import Device, Global, Record, Size
from ptformat.pickle.calls import RECONSTRUCTORS
from ptformat.pickle.standard_types import DILL_BUILTINS, STANDARD_TYPES
from ptformat.tensors import early
from ptformat.tensors.dtypes import DTYPES
from ptformat.values import as_key
from ptformat_inspector.encoders.assembler import op
from tests.spec.chapter import codes
from tests.spec.pickles import (
    CALLS,
    CASES,
    CLASS,
    SAMPLES,
    TYPE_NAMES,
    broken_rule,
    call,
    named,
    rule_in,
    types_in,
    types_that,
    value_of,
)

# Arguments that fit each phrase in the table of standard types. Those in `codes` are taken from the table itself.
ARGUMENTS = {
    "none": [()],
    "bytes": [(b"a",)],
    "a sequence of pairs, each a sequence of a key and a value": [([["a", 1]],)],
    "a sequence of keys": [([1],), ([["a", 1]],)],
    "two floats": [(1.0, 2.0)],
    "a sequence of integers": [([1],)],
    "*text*, `'latin1'`": [("é", "latin1")],
    "`'type'` or `'type:index'`": [("cpu",), ("cuda:1",), ("set",)],
    "`'type'`, and a count": [("cuda", 1)],
}
OTHER_ARGUMENTS = [(1,), (1.0,), (3, 4), (1.0, 2.0, 3.0), ("é", "utf-8"), ("cuda", -1)]


def is_inert(name, *args):
    return not broken_rule(call, name, *args) and isinstance(call(name, *args), Record)


def loaded(value, protocol=2):
    return value_of(pickle.dumps(value, protocol))


def test_types(chapter):
    rows = chapter.table("Type")
    identity = {name: row[2] for row in rows for name in row[0].split(", ")}
    assert identity.keys() == SAMPLES.keys()
    changeable = types_that(lambda value: type(value).__hash__ in (None, object.__hash__) and value is not None)
    assert {name for name, cell in identity.items() if cell} == changeable
    what = {row[0]: row[1] for row in rows}
    assert [ast.literal_eval(text) for text in codes(what["none, bool"])] == [*map(value_of, (b"N", b"\x88", b"\x89"))]
    assert type(call(codes(what["size"])[0], [1])) is Size
    assert changeable.isdisjoint(name for name, cell in what.items() if "fixed" in cell)
    assert np.dtype(chapter.says("An IEEE 754 <>;")).itemsize == len(op("BINFLOAT", 0.5)) - 1
    device, size = chapter.says("MUST read `<>` with or without an index, and `<>`, dtypes")
    assert (call(device, "cuda", 1), type(call(size, [1]))) == (Device("cuda", 1), Size)


def test_keys(chapter):
    unhashable, holders, rule = chapter.says("**unhashable**: <>, or <> that holds one (<>).")
    assert types_in(unhashable) | {"ordered dict"} == types_that(lambda key: broken_rule(as_key, key) == rule_in(rule))
    assert all(SAMPLES[name]().__hash__ and hasattr(SAMPLES[name](), "__iter__") for name in types_in(holders))
    numbers, equal = chapter.says("equal by value across <>, so <> are one key")
    assert types_in(numbers) == types_that(lambda value: isinstance(value, int | float | complex))
    keys = [pickle.dumps(ast.literal_eval(text), 2)[2:-1] + b"N" for text in codes(equal)]
    assert len(value_of(b"(" + b"".join(keys) + b"d")) == 1
    alone = chapter.says("by their parts. - <> equals only itself").lower()
    assert types_in(alone) == types_that(lambda value: value != copy.copy(value))


def test_the_rule_of_a_call_that_fails(chapter):
    rule, callables, arguments = chapter.says("*args*)** fails under <> unless *f* is <>, and *args* is <>.")
    assert types_in(callables) == types_that(lambda f: broken_rule(CALLS.call, f, ()) != rule_in(rule))
    assert types_in(arguments) == types_that(lambda args: not broken_rule(CALLS.call, CLASS, args))
    kind, keys = chapter.says("unless *kwargs* is a <> with <> keys")
    assert not broken_rule(CALLS.new, CLASS, (), SAMPLES[kind]())
    hashable = types_that(lambda key: not broken_rule(as_key, key))
    assert {name for name in hashable if not broken_rule(CALLS.new, CLASS, (), {SAMPLES[name](): 1})} == {keys}


def test_new_of_a_known_name(chapter):
    rule = rule_in(chapter.says("a standard type, <> applies"))
    always, if_empty = chapter.says("holds: - *f* is <> or an early class. - *f* is <>, and *args* is empty")

    def taking(*args):
        names = (STANDARD_TYPES | RECONSTRUCTORS).keys() - early.CLASSES.keys()
        taken = (name for name in names if broken_rule(CALLS.new, named(name), args, {}) != rule)
        return {name if name.count(".") == 1 and name.startswith("torch") else named(name).name for name in taken}

    assert set(codes(always)) == taking(1)
    assert set(codes(if_empty)) == taking() - taking(1)
    assert chapter.says("Python makes those last {} empty") == len(codes(if_empty))


def test_inert_objects(chapter):
    rows, record = chapter.table("Field"), call("models.Net", 1)
    assert [row[0] for row in rows] == [f.name for f in fields(Record) if f.type is not bool and f.name[0] != "_"]
    for name, holds, first in rows:
        value = getattr(record, name)
        assert first.split(", else ")[-1] == ("`None`" if value is None else "as given" if value else "empty")
        assert holds.startswith("Entries") == isinstance(value, dict)
        for opcode in re.findall(r"[A-Z]{5,}", holds):
            code = getattr(pickle, opcode)
            operands = b"(NN" if opcode.endswith("S") else b"NN" if opcode == "SETITEM" else b"\x88"
            assert getattr(value_of(b"ca\nb\n)R" + operands + code), name)
    counter, defaultdict, deque = chapter.says(
        "is one with a single <>, a `defaultdict` one with <>, and a `deque` one with <>."
    )
    assert (counter, len(loaded(collections.Counter("a")).args)) == ("argument", 1)
    assert getattr(loaded(collections.defaultdict(int, a=1)), defaultdict)
    assert getattr(loaded(collections.deque([1])), deque)


def test_standard_types(chapter):
    fitting, cells = collections.defaultdict(list), {}
    for names, cell, result in chapter.table("Full name"):
        cells[names] = cell = cells.get(cell.removeprefix("as for "), cell)
        phrases = re.split(r"[;,] or ", re.sub(r", each less than.*", "", cell[0].lower() + cell[1:]))
        if names.startswith("`dill"):
            arguments = [(ast.literal_eval(text),) for text in codes(cell)]
            assert {name for (name,) in arguments} == set(DILL_BUILTINS)
        else:
            arguments = [args for phrase in phrases for args in ARGUMENTS[phrase]]
        for name in codes(names):
            fitting[name] += arguments
            value = call(name, *arguments[0])
            assert re.match(rf"(a |a new |the |those )?{TYPE_NAMES[type(value)]}\b", result.lower()), name
            assert not isinstance(value, Global) or [value.module] == codes(result)
    assert fitting.keys() == STANDARD_TYPES.keys()
    every = [args for some in ARGUMENTS.values() for args in some] + OTHER_ARGUMENTS
    for name, arguments in fitting.items():
        assert [args for args in every if is_inert(name, *args) == (args in arguments)] == [], name
    parts = chapter.says("A complex number: <> |").split(", ")
    assert [getattr(call("builtins.complex", 1.0, 2.0), part[:4]) for part in parts] == [1.0, 2.0]


def test_the_bounds_of_standard_types(chapter):
    bound = chapter.says("each less than {} in magnitude")
    assert [is_inert("torch.Size", [n]) for n in (bound - 1, 1 - bound, bound)] == [False, False, True]
    assert types_in(chapter.says("A *sequence* is <>.")) == types_that(lambda items: not is_inert("torch.Size", items))
    one, other, most = chapter.says("size. `'<>'` is the same as `'<>'`, and the *text* has no code point above {}.")
    assert call("_codecs.encode", chr(most), one) == call("_codecs.encode", chr(most), other) == chr(most).encode(one)
    assert is_inert("_codecs.encode", chr(most + 1), one)
    least, most, text, index = chapter.says("*index* is {} to {} decimal digits, so `'<>'` has the index {}.")
    lengths = [length for length in range(12) if not is_inert("torch.device", "cuda:" + "1" * length)]
    assert (least, most) == (lengths[0], lengths[-1])
    assert call("torch.device", text) == Device(text.partition(":")[0], index)
    name, argument = chapter.says("inert object, so `<>(<>)` allocates")
    assert f"builtins.{name}" in STANDARD_TYPES and is_inert(f"builtins.{name}", eval(argument))
    name, argument, rule = chapter.says("unhashable, as in `<>(<>)`, the file is refused under <>.\n")
    assert broken_rule(call, f"builtins.{name}", ast.literal_eval(argument)) == rule_in(rule)


@cache
def case(name):
    return (CASES / name).read_bytes()


def test_what_torch_writes(chapter):
    name, items, then, key, again = chapter.says(
        "A state dict is `<>()`, then <> with the tensors, then <> with `{'<>': ...}`. So `<>` is"
    )
    state = ptformat.load(case("core/state-dict.pt"))
    assert type(state).__name__ == name
    assert list(vars(state)) == [key] == [again]
    ordered = collections.OrderedDict(a=1, b=2)
    ordered.__dict__[key] = 1
    assert pickle.dumps(ordered, 2).endswith(getattr(pickle, then) + b".")
    assert b"K\2" + getattr(pickle, items) in pickle.dumps(ordered, 2)
    assert f"collections.{name}" == chapter.says("MUST read `<>` as a dict,")
    function, argument = chapter.says("layout is the inert object `<>('<>')`")
    assert op("GLOBAL", function.rsplit(".", 1)) in case("tensors/cloudpickle-wrapper.pt")
    assert is_inert(function, argument)
    assert op("BINUNICODE", argument) in case("tensors/cloudpickle-wrapper.pt")
    dtype = chapter.says("not called, such as `<>`, and")
    assert named(dtype) in [Global("torch", name) for name in DTYPES]


def evaluated(formula, **names):
    names |= {"C": CLASS, "x": 1, "kwargs": {"a": 2}, "new": lambda *parts: parts}
    return eval(re.sub("[*`…]", "", formula), names)


def test_other_spellings_of_new(chapter):
    *spellings, (newobj, as_new), (of_partial, with_kwargs) = chapter.table("Call")
    values = {"`None`": None, "a list": [1], "a dict": {1: 2}, "*x*": 1}
    for spelling, result in spellings:
        function, base, value = re.fullmatch(r"`(.*?)`\(\*C\*, (.*), (.*)\)", spelling).groups()
        base = f"{codes(base)[0]}.int" if base.startswith("any other") else codes(base)[0]
        record = call(function, CLASS, named(base), values[value])
        filled = [name for name in ("args", "items", "entries") if getattr(record, name)]
        assert record.callable == CLASS
        assert record.args == evaluated(result.partition("with args ")[2] or "()")
        assert filled == re.findall(r"(?:its \*|with )(args|items|entries)", result)
    record = call(codes(newobj)[0], CLASS, 1)
    assert (record.callable, *record.args, record.kwargs) == evaluated(as_new)

    function, attribute = chapter.says("*N* is the inert object `<>(_, '<>')`")
    makers = call(function, CLASS, attribute), Global(*chapter.says("with module `<>` and name `<>`."))
    for maker in makers:
        state = evaluated(of_partial.partition("state is ")[2], N=maker)
        record = CALLS.call(Record(named(codes(of_partial)[0]), state=state), ())
        assert (record.callable, *record.args, record.kwargs) == evaluated(with_kwargs)


def test_dill_and_cloudpickle(chapter):
    by_value, built_in, array, _ = (codes(row[1]) for row in chapter.table("What"))
    for spelling, name in zip(by_value, ("dill", "cloudpickle"), strict=True):
        tensors = [row.tensor for row in ptformat.listing(ptformat.load(case(f"tensors/{name}-subclass.pt")))]
        assert spelling.removesuffix("(…)") in [tensor.subclass.name for tensor in tensors if tensor.subclass]
    function, argument = re.fullmatch(r"(\w+)\('(\w+)'\)", built_in[0]).groups()
    assert call(f"dill._dill.{function}", argument) == Global("builtins", argument)
    assert b"\n%s\n" % array[0].removesuffix("(…)").encode() in case("objects/dill-array.pt")

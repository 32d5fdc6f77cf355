"""The edges of the pickle machine and of its calls. Each can stand in a checkpoint, where tensor loaders meet it."""

from collections import OrderedDict
from collections.abc import Iterator
from typing import Any

from ptformat_conformance.generator import model
from ptformat_conformance.generator.encoding import Style
from ptformat_conformance.generator.model import Call, Global, Raw, tensor
from ptformat_conformance.generator.reductions import PARAMETER, reduction
from ptformat_conformance.generator.tables.rows import MARK, Edit, Row, fixture
from ptformat_inspector.encoders.assembler import assemble, op
from ptformat_inspector.encoders.zip_builder import Archive

PICKLE = Row("clauses", "", "A pickle with {}.", "", "pickle", ("checkpoint", "legacy", "pickle"), ("zip", "pickle"))
WITH_TENSORS = PICKLE.but(containers=("checkpoint", "legacy"))
RECORD = PICKLE.but(containers=("checkpoint",), layers=())
ORDERED, RECORDER = Global("collections", "OrderedDict"), fixture("Recorder")


def applied(name: str, *operands: Any) -> Raw:
    return Raw(op(name), operands)


def builtin(name: str, *args: Any, **fields: Any) -> Call:
    return Call(Global("builtins", name), args, **fields)


def _with_attribute() -> OrderedDict[Any, Any]:
    made: OrderedDict[Any, Any] = OrderedDict()
    vars(made)["a"] = 1
    return made


# For each opcode that takes values from the stack: what it makes of them, and the values.
USES: dict[str, tuple[Any, tuple[Any, ...]]] = {
    "TUPLE1": ((1,), (1,)),
    "TUPLE2": ((1, 2), (1, 2)),
    "TUPLE3": ((1, 2, 3), (1, 2, 3)),
    "APPEND": ([1], ([], 1)),
    "APPENDS": ([1, 2], ([], MARK, 1, 2)),
    "SETITEM": ({"a": 1}, ({}, "a", 1)),
    "SETITEMS": ({"a": 1, "b": 2}, ({}, MARK, "a", 1, "b", 2)),
    "ADDITEMS": ({1}, (applied("EMPTY_SET"), MARK, 1)),
    "BUILD": (_with_attribute(), (OrderedDict(), {"a": 1})),
    "READONLY_BUFFER": (b"a", (Raw(op("SHORT_BINBYTES", b"a")),)),
    "REDUCE": (OrderedDict(), (ORDERED, ())),
    "NEWOBJ": (Call(RECORDER, (1,)), (RECORDER, (1,))),
    "NEWOBJ_EX": (Call(RECORDER, (1,), {"a": 2}), (RECORDER, (1,), {"a": 2})),
    "STACK_GLOBAL": (Global("torch", "float32"), ("torch", "float32")),
    "TUPLE": ((1,), (MARK, 1)),
    "LIST": ([1], (MARK, 1)),
    "DICT": ({"a": 1}, (MARK, "a", 1)),
    "FROZENSET": (frozenset({1}), (MARK, 1)),
    "OBJ": (Call(RECORDER, (1,)), (MARK, RECORDER, 1)),
}
# For each opcode that changes a value: the rule, and the types that it can change.
CHANGERS = {
    "APPEND": ("pickle.items", "a list"),
    "APPENDS": ("pickle.items", "a list"),
    "SETITEM": ("pickle.items", "a dict, an ordered dict"),
    "SETITEMS": ("pickle.items", "a dict, an ordered dict"),
    "ADDITEMS": ("pickle.items", "a set"),
    "BUILD": ("pickle.build", "an ordered dict"),
    "READONLY_BUFFER": ("pickle.buffer", "bytes, a bytearray"),
}
TARGETS = {
    "None": None,
    "a bool": True,
    "an integer": 7,
    "a float": 0.5,
    "a complex": 1j,
    "text": "a",
    "bytes": b"a",
    "a bytearray": bytearray(b"a"),
    "a tuple": (1,),
    "a list": [1],
    "a dict": {"z": 0},
    "a set": {0},
    "an ordered dict": OrderedDict(z=0),
    "a frozenset": frozenset({0}),
    "a global": ORDERED,
    "a size": model.Size((1,)),
    "a device": model.Device("cpu"),
    "a storage": tensor(first=21).storage,
    "a tensor": tensor(first=21),
}
NO_KEYS = {
    "a list": [1],
    "a dict": {"a": 1},
    "an ordered dict": OrderedDict(),
    "a set": {1},
    "a bytearray": bytearray(b"a"),
    "a list deep in tuples": (1, (2, [3])),
}
# An opcode, the value and the spelling of a sound operand, the rule, and operands that are malformed.
OPERANDS: tuple[tuple[str, Any, bytes, str, dict[str, bytes]], ...] = (
    (
        "INT",
        7,
        b"7",
        "pickle.integer",
        {"empty": b"", "a sign alone": b"-", "a fraction": b"7.5", "7z": b"7z", "7L": b"7L"},
    ),
    ("LONG", 7, b"7L", "pickle.integer", {"its suffix alone": b"L", "7LL": b"7LL", "signed twice": b"--7L"}),
    (
        "FLOAT",
        1.5,
        b"1.5",
        "pickle.float",
        {"empty": b"", "1,5": b"1,5", "1e": b"1e", "a point": b".", "1.5z": b"1.5z"},
    ),
    ("UNICODE", "é", b"\\u00e9", "pickle.text", {"a short escape": b"\\u0e9", "beyond Unicode": b"\\U00110000"}),
    *(
        (
            name,
            "é",
            "é".encode(),
            "pickle.text",
            {"Latin-1": b"\xe9!", "overlong": b"\xc0\xaf", "cut in a character": b"a\xc3"},
        )
        for name in ("BINUNICODE", "SHORT_BINUNICODE", "BINUNICODE8")
    ),
    (
        *("STRING", "A", b"'\\x41'", "pickle.python2-string"),
        {
            "not closed": b"'open",
            "not opened": b"open'",
            "in two kinds of quote": b"'a\"",
            "one quote": b"'",
            "empty": b"",
            "between letters": b"aba",
            "an open escape": b"'a\\'",
            "short hex": b"'\\x4'",
        },
    ),
)
SAMPLE_OPERANDS: dict[str, Any] = {
    **dict.fromkeys(("INT", "LONG", "BININT", "BININT1", "BININT2", "LONG1", "LONG4"), 7),
    **dict.fromkeys(("FLOAT", "BINFLOAT"), 1.5),
    **dict.fromkeys(("UNICODE", "BINUNICODE", "SHORT_BINUNICODE", "BINUNICODE8", "STRING", "BINSTRING"), "ab"),
    **dict.fromkeys(("SHORT_BINSTRING", "SHORT_BINBYTES", "BINBYTES", "BINBYTES8", "BYTEARRAY8"), b"ab"),
    "GLOBAL": ("torch", "float32"),
    "GET": 0,
    "BINGET": 0,
    "LONG_BINGET": 0,
}


def using(name: str, rule: str, template: Row = PICKLE) -> Row:
    """A template whose twin uses the opcode as it should be used."""
    value, operands = USES[name]
    return template.but(rule=rule, value=value, valid=applied(name, *operands))


def ending(code: bytes, dropped: int = 1) -> Edit:
    def edit(archive: Archive) -> None:
        archive["data.pkl"].data = archive["data.pkl"].data[:-dropped] + code

    return edit


def _stack() -> Iterator[Row]:
    for name, (_, operands) in USES.items():
        if operands[0] is not MARK:
            split = applied("POP_MARK", operands[0], MARK, applied(name, *operands[1:]))
            yield using(name, "pickle.stack").refuses(f"{name} across a mark", split)
        if MARK in operands:
            row = using(name, "pickle.mark", RECORD)
            yield row.refuses(f"{name} and no open mark", edit=ending(assemble(name, "STOP")))
    plain = PICKLE.but(value=7, rule="pickle.stack")
    for name in ("DUP", "MEMOIZE", "BINPERSID", "OBJ"):
        yield plain.refuses(f"{name} of a mark", Raw(assemble("NONE MARK", name, "POP_MARK")))
    yield RECORD.refuses("POP_MARK and no open mark", rule="pickle.mark", edit=ending(assemble("POP_MARK STOP")))
    yield RECORD.refuses("STOP on a mark", rule="pickle.stack", edit=ending(assemble("MARK STOP")))
    yield RECORD.reads("POP of the only mark", rule="pickle.stack", edit=ending(assemble("MARK POP STOP")))
    yield RECORD.refuses("POP of nothing", rule="pickle.stack", edit=ending(assemble("POP POP NONE STOP")))
    for name, index in (("GET", 1_000_003), ("GET", -1), ("LONG_BINGET", 1_000_003), ("LONG_BINGET", 2**32 - 1)):
        yield plain.refuses(f"{name} {index}", Raw(op(name, index)), rule="pickle.memo")
    stored = Raw(op("PUT", 90_000), (7,))
    yield plain.refuses("PUT -1", Raw(op("PUT", -1), (7,)), rule="pickle.memo", valid=stored, layers=())


def _targets() -> Iterator[Row]:
    for name, (rule, changeable) in CHANGERS.items():
        for kind, target in TARGETS.items():
            if kind not in changeable.split(", "):
                has_data = isinstance(target, model.Tensor | model.Storage)
                row = using(name, rule, WITH_TENSORS if has_data else PICKLE).but(table="targets", cell=(kind, name))
                written = applied(name, target, *USES[name][1][1:])
                own_rule = "tensor.arguments" if (name, kind) == ("BUILD", "a tensor") else rule
                yield row.refuses(f"{name} on {kind}", written, rule=own_rule)
    assigned = applied("SETITEM", tensor(first=21), 0, 5.0)
    yield using("SETITEM", "pickle.items", WITH_TENSORS).refuses("SETITEM on a row of a tensor", assigned)
    added = applied("ADDITEMS", Call(RECORDER, new=True), MARK, 1, 2)
    yield PICKLE.reads("ADDITEMS on an object", added, value=Call(RECORDER, items=[1, 2]), rule="value.record")
    yield PICKLE.reads(
        "None as the state of an ordered dict",
        applied("BUILD", OrderedDict(), None),
        value=OrderedDict(),
        rule="value.ordered-dict",
    )
    numbered: OrderedDict[Any, Any] = OrderedDict()
    vars(numbered)[1] = 2  # type: ignore[index]
    yield PICKLE.reads(
        "an ordered dict whose attribute is named by an integer", value=numbered, rule="value.ordered-dict"
    )
    for kind, state in (("a list", [("a", 1)]), ("an integer", 7), ("text", "a")):
        written = applied("BUILD", OrderedDict(), state)
        yield using("BUILD", "pickle.build").refuses(f"{kind} as the state of an ordered dict", written)


def _keys() -> Iterator[Row]:
    yield using("DICT", "pickle.items").refuses("DICT of three values", applied("DICT", MARK, "a", 1, "b"))
    yield using("SETITEMS", "pickle.items").refuses("SETITEMS of one value", applied("SETITEMS", {}, MARK, "a"))
    for kind, key in NO_KEYS.items():
        places = {
            "SETITEM": applied("SETITEM", {}, key, 1),
            "SETITEMS": applied("SETITEMS", OrderedDict(), MARK, "a", 1, key, 2),
            "DICT": applied("DICT", MARK, key, 1),
            "ADDITEMS": applied("ADDITEMS", applied("EMPTY_SET"), MARK, key),
            "FROZENSET": applied("FROZENSET", MARK, key),
        }
        for name, written in places.items():
            yield using(name, "pickle.key").refuses(f"{kind} as a key of {name}", written)
        row = PICKLE.but(rule="pickle.key")
        yield row.refuses(f"{kind} in a call of set", builtin("set", [key]), value={1}, valid=builtin("set", [1]))
        pairs = row.but(value=OrderedDict(a=1), valid=Call(ORDERED, ([["a", 1]],)))
        yield pairs.refuses(f"{kind} as a key in a call of OrderedDict", Call(ORDERED, ([[key, 1]],)))


def _operands() -> Iterator[Row]:
    for name, value, sound, rule, malformed in OPERANDS:
        row = PICKLE.but(rule=rule, value=value, valid=Raw(op(name, sound)))
        for words, operand in malformed.items():
            yield row.refuses(f"{name} that is {words}", Raw(op(name, operand)))
    for name, operand in SAMPLE_OPERANDS.items():
        row = RECORD.but(rule="pickle.truncated", prepare=ending(assemble((name, operand), "POP STOP")))
        yield row.refuses(f"its end inside {name}", edit=ending(b"", dropped=3))
    plain = PICKLE.but(value=7)
    for byte in (0x00, 0x0A, 0x7F, 0x99, 0xFF):
        yield plain.refuses(f"the opcode {byte:02X}", Raw(bytes([byte]) + op("BININT1", 7)), rule="pickle.opcode")
    for name in ("EXT1", "EXT2", "EXT4"):
        yield plain.refuses(name, Raw(op(name, 200)), rule="pickle.extension")
    popped = plain.but(valid=Raw(assemble(("BININT1", 7), "MARK POP_MARK")))
    yield popped.refuses(
        "NEXT_BUFFER whose value is dropped",
        Raw(assemble(("BININT1", 7), "MARK NEXT_BUFFER POP_MARK")),
        rule="pickle.buffer",
    )
    latin1 = Raw(op("BINUNICODE", b"\xe9!"))
    yield PICKLE.refuses("text that is not UTF-8", latin1, rule="pickle.text", value="é", containers=("legacy",))
    for words, code in (("BINPERSID", assemble("NONE BINPERSID")), ("PERSID", op("PERSID", "0"))):
        yield plain.refuses(f"{words} and no container", Raw(code), rule="pickle.persistent-id", containers=("pickle",))
    yield RECORD.refuses("no STOP", rule="pickle.truncated", edit=ending(b""))


def _calls() -> Iterator[Row]:
    for name in ("REDUCE", "NEWOBJ", "NEWOBJ_EX"):
        row, (f, args, *kwargs) = using(name, "pickle.call"), USES[name][1]
        yield row.refuses(f"{name} of text", applied(name, "a", args, *kwargs))
        yield row.refuses(f"{name} on a list", applied(name, f, list(args), *kwargs))
        yield row.refuses(f"{name} on None", applied(name, f, None, *kwargs))
    row = using("NEWOBJ_EX", "pickle.call")
    yield row.refuses("keywords in a list", applied("NEWOBJ_EX", RECORDER, (), []))
    yield row.refuses("one keyword that is an integer", applied("NEWOBJ_EX", RECORDER, (), {"a": 1, 2: 3}))
    yield using("OBJ", "pickle.call").refuses("OBJ of an integer", applied("OBJ", MARK, 7, 1))
    row = using("STACK_GLOBAL", "pickle.global")
    for words, parts in {"module": (7, "a"), "name": ("torch", 7), "module and name": (None, None)}.items():
        yield row.refuses(f"a global that lacks text as its {words}", applied("STACK_GLOBAL", *parts))
    namesakes = [Global("builtins", "bool"), Global("torch", "bool")]
    yield PICKLE.reads("one name in two modules", value=namesakes, rule="pickle.global")
    named = PICKLE.but(value=Global("torch", "float32"))
    yield named.refuses("a carriage return after a module", Raw(b"ctorch\r\nfloat32\n"), rule="pickle.global")
    yield named.refuses("a module that is not UTF-8", Raw(b"ctorch\xff\nfloat32\n"), rule="pickle.text")
    yield named.refuses("a name that is not UTF-8", Raw(b"ctorch\nfloat\xff\n"), rule="pickle.text")
    for name in ("__torch__", "__torch__.a"):
        enum = Global(name, "Colour")
        yield PICKLE.reads(
            f"an enum of {name}",
            applied("REDUCE", enum, 3),
            value=Call(enum, (3,)),
            rule="torchscript.enum",
            containers=("checkpoint",),
            profile="torchscript",
        )
    scripted = PICKLE.but(containers=("checkpoint",), profile="torchscript", rule="torchscript.enum")
    yield scripted.reads(
        "a class of __torch__ that is called on a tuple", value=Call(Global("__torch__", "Pair"), (1, 2))
    )
    yield using("REDUCE", "pickle.call").refuses(
        "a bare argument for a module like __torch__", applied("REDUCE", Global("__torch__x", "A"), 3)
    )


def _new() -> Iterator[Row]:
    row = WITH_TENSORS.but(rule="value.new", layers=("zip",))
    # The call, what it gives, and what its class's __new__ alone is when it is given nothing.
    filled_later: tuple[tuple[Call, Any, Any], ...] = (
        (Call(ORDERED, ([("a", one := tensor(first=21))],)), OrderedDict(a=one), OrderedDict()),
        (builtin("set", [1]), {1}, set()),
        (builtin("bytearray", b"a"), bytearray(b"a"), bytearray()),
    )
    for call, value, empty in filled_later:
        name, new = call.callable.name, Call(call.callable, new=True)
        yield row.reads(f"NEWOBJ of {name} with no arguments", new, value=empty)
        yield row.refuses(
            f"NEWOBJ of {name} with its contents", Call(call.callable, call.args, new=True), value=value, valid=call
        )
    call, value, _ = filled_later[0]
    spelled = Call(Global("copyreg", "__newobj__"), (ORDERED, *call.args))
    yield row.refuses("copyreg's new of OrderedDict with its contents", spelled, value=value, valid=call)
    fixed: dict[Any, Call] = {frozenset({1}): builtin("frozenset", [1]), b"a": builtin("bytes", b"a")}
    fixed |= {value: reduction(value, Style()) for value in (1 + 2j, model.Size((2,)), model.Device("cpu"))}
    for value, call in fixed.items():
        yield row.reads(f"NEWOBJ of {call.callable.name}", Call(call.callable, call.args, new=True), value=value)
    functions = {b"a": Call(Global("_codecs", "encode"), ("a", "latin1")), one: reduction(one, Style())}
    noted = tensor(first=21, state={"note": 1})
    functions[noted] = reduction(noted, Style())
    for value, call in functions.items():
        new = Call(call.callable, call.args, new=True)
        yield row.refuses(f"NEWOBJ of the function {call.callable.name}", new, value=value)
    yield row.refuses(
        "NEWOBJ of the function encode with no arguments", Call(functions[b"a"].callable, new=True), value=b"a"
    )
    parameter = row.but(
        profile="historic", value=tensor(first=21, parameter=True), valid=Call(PARAMETER, (one, False), new=True)
    )
    yield parameter.reads("NEWOBJ of Parameter")
    yield parameter.reads("Parameter through copyreg", Call(Global("copyreg", "__newobj__"), (PARAMETER, one, False)))
    yield parameter.refuses("NEWOBJ_EX of Parameter", Call(PARAMETER, (), {"data": one}))


def _standard_types() -> Iterator[Row]:
    row = PICKLE.but(table="forms", sentence="A value that is spelled as {}.", prefix="call of", rule="value.standard")
    size, device = Global("torch", "Size"), Global("torch", "device")
    forms: dict[str, tuple[Call, Any]] = {
        "OrderedDict of tuples": (Call(ORDERED, ((("a", 1), ("b", 2)),)), OrderedDict(a=1, b=2)),
        "encode with latin-1": (Call(Global("_codecs", "encode"), ("\xff", "latin-1")), b"\xff"),
        "bytes of text": (builtin("bytes", "\xff", "latin1"), b"\xff"),
        "bytearray of text": (builtin("bytearray", "\xff", "latin1"), bytearray(b"\xff")),
        "set of a size": (builtin("set", model.Size((2, 3))), {2, 3}),
        "frozenset of nothing": (builtin("frozenset"), frozenset()),
        "Size at both ends of its range": (Call(size, ((1 - 2**63, 2**63 - 1),)), model.Size((1 - 2**63, 2**63 - 1))),
        "device with an index of three digits": (Call(device, ("cuda:127",)), model.Device("cuda", 127)),
    }
    for words, (call, value) in forms.items():
        yield row.reads(words, call, value=value)
    no_values = {
        "OrderedDict of an integer": Call(ORDERED, ([("a", 1), 1],)),
        "OrderedDict of three items": Call(ORDERED, ([("a", 1, 2)],)),
        "Size of a float": Call(size, ((1, 1.5),)),
        "device with the index -2": Call(device, ("cuda", -2)),
        "device with a space": Call(device, ("cuda ", 0)),
        "device with a colon and no index": Call(device, ("cuda:",)),
        "encode of what is not Latin-1": Call(Global("_codecs", "encode"), ("\u0100", "latin1")),
        "set of an integer": builtin("set", 1),
        "complex of a float and text": builtin("complex", 1.0, "a"),
        "complex of three floats": builtin("complex", 1.0, 2.0, 3.0),
        "an unknown type through dill": Call(Global("dill._dill", "_load_type"), ("nothing",)),
        "two arguments for a type through dill": Call(Global("dill._dill", "_load_type"), ("set", 1)),
    }
    for words, call in no_values.items():
        yield row.reads(
            words, value=call, doubt="Python cannot make this call.", sentence="A call that spells no value: {}."
        )
    huge = row.but(value=Call(size, ((2**63,),)), tensors_only=True, containers=WITH_TENSORS.containers)
    yield huge.reads("Size of 2**63", doubt="torch makes a size of it, and a loader can keep the call.")
    for age, package in (("dill", "dill._dill"), ("an early dill", "dill.dill")):
        loaded = Call(Global(package, "_load_type"), ("set",))
        doubt = "It names dill, without which torch refuses it."
        yield row.reads(
            f"set through {age}",
            Call(loaded, ([1],)),
            value={1},
            rule="value.by-value",
            doubt=doubt,
            profile="objects",
            containers=("checkpoint",),
        )
    row = WITH_TENSORS.but(
        table="forms", sentence="A checkpoint with {}.", prefix="", rule="value.record", tensors_only=True
    )
    one, two = tensor(first=21), tensor(first=31)
    objects = {
        "one dict as its argument": Call(RECORDER, ({"a": one},), new=True),
        "a dict and text as its arguments": Call(RECORDER, ({"a": one}, "b"), new=True),
        "a keyword argument": Call(RECORDER, (), {"a": one}, new=True),
        "attributes and slots": Call(RECORDER, state=({"a": one}, {"b": two}), new=True),
        "a pair as its state that is not of dicts": Call(RECORDER, state=(one, {"b": two}), new=True),
        "a dict and a tensor as its state": Call(RECORDER, state=({"a": one}, two), new=True),
        "three dicts as its state": Call(RECORDER, state=({}, {"a": one}, {"b": two}), new=True),
        "two of a module's three tables": Call(
            RECORDER, state={"_parameters": {"a": one}, "_buffers": {}, "b": two}, new=True
        ),
    }
    for words, call in objects.items():
        yield row.reads(f"an object with {words}", value=call, rule="name.path", profile="objects")
    remake, new = Global("copyreg", "_reconstructor"), Global("copyreg", "__newobj__")
    pair = Call(remake, (fixture("Pair"), Global("builtins", "tuple"), (one, two)))
    yield row.reads("a subclass of tuple through copyreg", pair, value=Call(fixture("Pair"), ((one, two),), new=True))
    partial, method = Global("functools", "partial"), builtin("getattr", RECORDER)
    nearly_new = [
        *(Call(new), Call(remake), Call(remake, (RECORDER, Global("builtins", "dict")))),
        *(Call(Call(partial, (method,), state=(method, args, {}, None))) for args in ((), (RECORDER,))),
    ]
    yield row.reads("calls that nearly spell a new", value=nearly_new, doubt="Python cannot make these calls.")
    looped: list[Any] = []
    looped += looped, one
    yield row.reads("a list that holds itself and then a tensor", value=looped, rule="name.path", profile="objects")
    yield row.reads("a call of list that is filled", value=builtin("list", items=[one]))
    yield row.reads("a call of dict that is filled", value=builtin("dict", entries={"a": one}))
    backend = Call(Global("torch.nn.backends.thnn", "_get_thnn_function_backend"))
    yield row.reads("the backend of an early module", value=backend)
    for name in (f"{kind}{bits}" for kind in ("uint", "int") for bits in range(1, 8)):
        constant = row.but(rule="value.device", profile="objects", tensors_only=False)
        yield constant.reads(f"the dtype {name} as a value", value=Global("torch", name))


def _look_alikes() -> Iterator[Row]:
    row = Row(
        "clauses",
        "pickle of",
        "A bare pickle of {}.",
        "container.content",
        containers=("pickle",),
        layers=(),
        is_root=True,
    )
    yield row.reads("the word Metadata", value="Metadata")
    yield row.reads("the name of the metadata's module", value="torch.distributed.checkpoint.metadata")
    yield row.reads(
        "text before 1001", value="a", edit=lambda data: data + assemble(("BININT2", 1001), "STOP"), rule="pickle.stop"
    )
    yield row.reads(
        "7 before the magic of a tar", value=7, edit=lambda _: assemble(("BININT1", 7), "STOP").ljust(257) + b"ustar\0"
    )


ROWS = (*_look_alikes(), *_stack(), *_targets(), *_keys(), *_operands(), *_calls(), *_new(), *_standard_types())

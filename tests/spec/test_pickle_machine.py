import _compat_pickle
import codecs
import io
import itertools
import pickle
import pickletools
import re
from collections import OrderedDict
from dataclasses import replace
from functools import cache

import ptformat
from ptformat import Global, Record
from ptformat.containers.base import Context
from ptformat.containers.legacy import MAGIC
from ptformat.files.reading import read
from ptformat.pickle.calls import PYTHON2_BUILTINS, PYTHON2_MODULES
from ptformat.tensors.kinds import Quantization
from ptformat_inspector.encoders.assembler import assemble, op
from ptformat_inspector.spec_data import facts
from specification.grammar import Grammar, State
from tests.spec.chapter import codes
from tests.spec.pickles import (
    CALLS,
    CASES,
    CLASS,
    SAMPLES,
    broken_rule,
    call,
    machine,
    rule_in,
    types_in,
    types_that,
    value_of,
)

OPCODES = {opcode["name"]: opcode for opcode in facts("opcodes")["opcodes"]}
PYTHONS = {opcode.name: opcode for opcode in pickletools.opcodes}


def refusal(*instructions):
    return broken_rule(value_of, assemble(*instructions))


def names_in(text):
    return set(re.findall(r"\b[A-Z][A-Z_\d]{2,}\b", text)) - {"MUST", "MAY"}


def opcodes_that_break(rule, when=""):
    failures = ((name, each) for name, opcode in OPCODES.items() for each in opcode["failures"])
    return {name for name, each in failures if each["rule"] == rule and when in each["when"]}


def one_of(characters):
    return lambda text, at: [(State(at.at + 1, at.fields), c) for c in text[at.at : at.at + 1] if c in characters]


def test_a_pickle_is_instructions_and_a_stop(chapter):
    terminals = {"u8": one_of("o"), "operand": one_of("x"), "STOP": one_of(".")}
    grammar = Grammar(chapter.block("pickle "), terminals)
    for data in b"N.", b"K\1.", b"ca\nb\nN.":
        *read, _ = (opcode.name for opcode, _, _ in pickletools.genops(data))
        items = "".join("o" + "x" * len(OPCODES[name]["operands"]) for name in read)
        found = [grammar.matches("pickle", text) for text in (items + ".", items, items + "..", "x" + items + ".")]
        assert found == [True, False, False, False]


def test_protocols(chapter):
    highest = pickle.HIGHEST_PROTOCOL
    assert chapter.says("pickle protocols {} to {}.") == chapter.says("opcode of protocols {} to {},") == (0, highest)
    assert chapter.says("announces a protocol above {}.") == highest
    assert [refusal(("PROTO", n), "NONE") for n in (highest, highest + 1)] == [None, "pickle.protocol"]
    saved = (CASES / "core/state-dict.pt").read_bytes()
    assert op("PROTO", chapter.says("`torch.save` uses protocol {} unless")) + b"ccollections" in saved
    as_calls = [n for n in range(highest + 1) if b"_codecs" in pickle.dumps(b"a", n)]
    assert chapter.says("Protocols {} to {} have no opcode for bytes") == (as_calls[0], as_calls[-1])
    as_python2 = [n for n in range(highest + 1) if b"__builtin__" in pickle.dumps(range, n)]
    assert chapter.says("Protocols {} to {} use Python 2's names") == (as_python2[0], as_python2[-1])
    assert chapter.says("From protocol {} on a loader MAY") == as_python2[-1] + 1


def test_the_state_at_the_start(chapter):
    m = machine(b".")
    for part, what, start in chapter.table("Part"):
        assert not getattr(m, part)
        assert start == ("The pickle's first byte" if part == "position" else "Empty")
        assert what.split()[1] == {int: "offset", list: "sequence", dict: "map"}[type(getattr(m, part))]
    count, listed = chapter.says("Transitions use {} operations: <>. The tables")
    operations = {name for opcode in OPCODES.values() for name in opcode.get("operations", ())}
    assert (count, set(re.findall(r"\[(\w+)\]", listed))) == (len(operations), operations)


def test_operands(chapter):
    (integers, order), (double, float_order), (_, line), (counted, _) = chapter.table("Operand")
    fixed = {each["type"] for opcode in OPCODES.values() for each in opcode["operands"] if each["layout"] == "fixed"}
    assert set(codes(integers + double)) == fixed
    assert re.fullmatch(r"n:(\w+) data", codes(counted)[0])[1] in fixed
    assert value_of(b"M\1\2") == int.from_bytes(b"\1\2", re.search(r"(\w+)-endian", order)[1])
    byteorder, size = re.search(r"(\w+)-endian double, of (\d+) bytes", float_order).groups()
    assert byteorder == chapter.says("BINFLOAT as a <>-endian double")
    assert value_of(b"G" + (0x3FF << 52).to_bytes(int(size), byteorder)) == 1.0
    assert value_of(b"Va" + bytes.fromhex(codes(line)[0])) == "a"


NUMBERS = [
    "".join(parts)
    for parts in itertools.product(("", "+", "-"), ("", "0", "7", "10", "102", "07"), ("", ".", ".5", ".25"))
]
NUMBERS += ["inf", "-infinity", "+nan", "infinit", "--1", "1e", "1e5", "1e+25", "1.5e-3", "e5", "1e1e1", "1..", "1e--1"]


def test_the_grammar_of_numbers(chapter):
    grammar = Grammar(chapter.block("decimal "), {"digit": one_of("0123456789"), "nonzero-digit": one_of("123456789")})
    for text in NUMBERS:
        assert grammar.matches("decimal", text) == (not refusal(("LONG", text.encode()))), text
        assert grammar.matches("real", text) == (not refusal(("FLOAT", text.upper().encode()))), text


def test_integers(chapter):
    bits = chapter.says("magic number need more than {} bits")
    assert bits == 1 << (MAGIC.bit_length().bit_length() - 1)
    assert pickle.loads(b"I%s1\n." % chapter.says("prefixes such as `<>`").encode()) == 1
    small, large = chapter.says("an integer that does not fit <> as <>, in")
    number, short, long = chapter.says("So {} is `<>` from Python, and `<>` for C++")
    assert [next(pickletools.genops(pickle.dumps(n, 2)[2:]))[0].name for n in (number - 1, number)] == [small, large]
    assert pickle.dumps(number, 2)[2:-1] == bytes.fromhex(short)
    assert pickle.loads(bytes.fromhex(long) + b".") == number
    # The reference writes for both readers. The crosscheck runs the one in C++.
    name, length = chapter.says("`torch.jit.load`, takes <> only if *n* is {},")
    ptformat.save(number, file := io.BytesIO())
    assert bytes.fromhex(long) == op(name, number.to_bytes(length, "little"))
    assert bytes.fromhex(long) + b"." in file.getvalue()


def test_text(chapter):
    first, last, size, low, high = chapter.says("surrogates U+<> to U+<>, each as {} bytes from `<>` to `<>`.")
    surrogates = [chr(code) for code in range(0xD000, 0xF000) if not chr(code).encode(errors="ignore")]
    for character, code, data in (surrogates[0], first, low), (surrogates[-1], last, high):
        assert value_of(op("BINUNICODE", bytes.fromhex(data))) == character == chr(int(code, 16))
        assert len(bytes.fromhex(data)) == size
    assert len(value_of(op("BINUNICODE", "\ud800\udc00"))) == chapter.says("in a row stay {} code points")
    escapes = chapter.says(
        "as in <>, except that `<>` with {} hex digits and `<>` with {} give that code point, at most U+<>."
    )
    encoding, short, few, long, many, most = escapes
    assert value_of(b"V\x80\xa4\xe9\n") == b"\x80\xa4\xe9".decode(encoding)
    assert value_of(f"V{short}{0x41:0{few}x}{long}{most:0>{many}}\n".encode()) == "A" + chr(int(most, 16))
    assert refusal(f"V{long}{int(most, 16) + 1:0{many}x}\n".encode()) == "pickle.text"
    name, encoding = chapter.says("or for <> as <>, and refuse text")
    assert value_of(op(name, b"\\n\xe9")) == b"\\n\xe9".decode(encoding)
    assert value_of(op("BINUNICODE", "é".encode(chapter.says("MUST read text as <>, or")))) == "é"


def test_python2_strings(chapter):
    def string(text):
        return value_of(f"S'{text}'\n".encode())

    quotes = codes(chapter.says("the same quote, <>. Between"))
    assert set(quotes) == {chr(c) for c in range(33, 127) if not refusal(b"S%c%c\n" % (c, c))}
    escapes = codes(chapter.says("Between them, <> mean what they do in C"))
    others = [f"\\{chr(c)}" for c in range(33, 127) if chr(c) not in "x01234567"]
    assert set(escapes) == {escape for escape in others if string(escape) != escape}
    assert all(string(escape) == codecs.decode(escape, "unicode_escape") for escape in escapes)
    escape, digits = chapter.says("in C. `<>` needs exactly {} hex digits")
    assert string(escape + "41".zfill(digits)) == "A"
    least, most, modulus = chapter.says("A backslash and {} to {} octal digits give that number modulo {}.")
    assert string("\\" + "1" * (most + 1)) == chr(int("1" * most, 8)) + "1"
    assert (string("\\" + "7" * least), string("\\777")) == ("\7", bytes([0o777 % modulus]))
    valid, other = chapter.says("a Python 2 string as <> if it is valid UTF-8 and as <> otherwise")
    assert [type(string(text)) for text in ("a", "\\xff")] == [type(SAMPLES[name]()) for name in (valid, other)]


def test_the_memo_and_batches(chapter):
    assert chapter.says("one of {} or more MAY be") == 256 ** PYTHONS["LONG_BINPUT"].arg.n
    assert chapter.says("lets {} bytes ask for gigabytes") == len(op("LONG_BINPUT", 0))
    assert chapter.says("in batches of {},") == pickle._Pickler._BATCHSIZE
    to_items, items, to_entries, entries = chapter.says("#inert-objects), <> add to its *<>*, and <> to its *<>*.")
    for listed, field in (to_items, items), (to_entries, entries):
        assert names_in(listed) == {name for name in opcodes_that_break("pickle.items", "*t*") if fills(name, field)}


@cache
def fills(name, field):
    marked = any(slot["kind"] == "mark" for slot in OPCODES[name]["before"])
    values = "MARK NONE NONE" if marked else "NONE " * (len(OPCODES[name]["before"]) - 1)
    return bool(getattr(value_of(assemble(("GLOBAL", "ab"), "EMPTY_TUPLE REDUCE", values, name)), field))


def test_an_equal_key_replaces(chapter):
    first, second = chapter.says("keeps the place and the key of the <> one, and takes the value of the <>.")
    pairs = {"earlier": (1, "a"), "later": (True, "c")}
    found = value_of(b"(K\1Va\nNN\x88Vc\nd")
    assert repr(next(iter(found.items()))) == repr((pairs[first][0], pairs[second][1]))


def test_python2_names(chapter):
    said = "The module `<>` becomes `<>`, and in it <> become <>. The module `<>` becomes `<>`. Nothing else"
    module, new_module, names, new_names, other, new_other = chapter.says(said)
    assert {module: new_module, other: new_other} == PYTHON2_MODULES
    assert dict(zip(codes(names), codes(new_names), strict=True)) == PYTHON2_BUILTINS
    for name in codes(names):
        assert value_of(op("GLOBAL", (module, name))) == Global(*_compat_pickle.NAME_MAPPING[module, name])


def test_the_opcodes_that_rules_name(chapter):
    for words, rule, when in [
        ("Only <> have a signed length", "pickle.length", ""),
        ("refuse a <> whose module ends in a carriage return", "pickle.global", "carriage"),
        ("and refuse a <> that is not properly quoted", "pickle.python2-string", ""),
        ("refuse <>, whose meaning is not in the file", "pickle.extension", ""),
        ("wrong type, and a <> with an odd number", "pickle.items", "odd"),
        ("refuse <>, whose data is not in the file", "pickle.buffer", "always"),
        ("in the file, and <> on what is not", "pickle.buffer", "neither"),
        ("double and <> as decimal text", "pickle.float", ""),
    ]:
        assert names_in(chapter.says(words)) == opcodes_that_break(rule, when), words
    batches = {name for name, opcode in OPCODES.items() if [s["kind"] for s in opcode["before"][1:2]] == ["mark"]}
    assert names_in(chapter.says("The target of <> lies below")) == batches
    singles = names_in(chapter.says("refuse <> or their batch forms"))
    assert {name.removesuffix("S") for name in singles} == {name.removesuffix("S") for name in batches}
    assert singles <= OPCODES.keys()
    assert OPCODES[chapter.says("The keyword arguments of <> have")]["before"][-1]["name"] == "kwargs"


def test_the_types_that_rules_name(chapter):
    def refused(*values, name):
        m = machine(op(name) + b".")
        m.stack += values
        return broken_rule(m.run)

    unhashable = types_in(chapter.says("member that is or holds <>.")) | {"ordered dict"}
    assert unhashable == types_that(lambda key: refused({}, key, 0, name="SETITEM"))
    buffers = types_that(lambda data: not refused(data, name="READONLY_BUFFER"))
    assert types_in(chapter.says("on what is not <>.")) == buffers
    target, arguments = chapter.says("whose target is neither <>, or whose arguments are not <>.")
    assert types_in(target) == types_that(lambda f: not refused(f, (), name="REDUCE"))
    assert types_in(arguments) == types_that(lambda args: not refused(CLASS, args, name="REDUCE"))


def test_build(chapter):
    tensor, state = SAMPLES["tensor"], (True, False, None)
    rule = rule_in(chapter.says("Anything else fails under <>.\n"))
    targets = types_that(lambda t: broken_rule(CALLS.build, t, None) != rule)
    listed, states = chapter.says("refuse BUILD on anything but <>, and an ordered dict's state that is neither <>.")
    assert types_in(listed.replace("dense ", "")) == targets
    rows = {re.sub(r"^An? (dense )?| that .*", "", row[0]): row for row in chapter.table("*t*")}
    assert rows.keys() == targets

    taken = types_that(lambda state: not broken_rule(CALLS.build, OrderedDict(), state)) - {"ordered dict"}
    for text in states, rows["ordered dict"][1]:
        assert types_in(text.lower().replace("`", "")) == taken
    CALLS.build(ordered := OrderedDict(), {"a": 1})
    assert {"attributes": vars(ordered), "entries": ordered}[re.findall(r"\*(\w+)\*", rows["ordered dict"][2])[0]]
    assert broken_rule(CALLS.build, ordered, {chapter.says("dict methods, such as `<>`"): 1}) == rule

    merged = re.search(
        r"new state are (plain )?dicts, it becomes a new dict of the (\w+) entries", rows["inert object"][2]
    )
    record, both = Record(CLASS, state={"a": 1}), {"old": {"a": 1}, "new": {"a": 2, "b": 2}}
    CALLS.build(record, both["new"])
    assert record.state == both.pop(merged[2]) | both.popitem()[1]
    CALLS.build(record, OrderedDict())
    assert (record.state == {}) == bool(merged[1])

    assert broken_rule(CALLS.build, tensor(), None) == rule_in(rows["tensor"][2])
    source, values = tensor(), tensor()
    moved = call(
        "torch._utils._rebuild_device_tensor_from_cpu_tensor", source, Global("torch", "float32"), "xla", False
    )
    jagged = {"values": values, "offsets": replace(tensor(), dtype="int32"), "lengths": None, "_ragged_idx": 1}
    call("torch.nested._internal.nested_tensor._rebuild_njt", jagged)
    kinds = {"quantized": replace(tensor(), quantization=Quantization(1.0, 0)), "aliased": moved, "dense": tensor()}
    refused = {kind for kind, t in kinds.items() if broken_rule(CALLS.build, t, state) == rule}
    assert types_in(chapter.says("BUILD on a tensor that is <>.")) == refused
    assert types_in(rows["tensor"][0].partition("neither ")[2]) == refused
    arguments = {"jagged tensor": values, "device tensor": source}
    refused = {kind for kind, t in arguments.items() if broken_rule(CALLS.build, t, state) == rule}
    assert types_in(chapter.says("if it is an argument of <>, or is a device tensor").replace("of ", "")) == refused


WITH_IDS = {
    "Checkpoint": "core/state-dict.pt",
    "Legacy": "legacy/conv2d.pt",
    "TorchScript archive": "torchscript/frozen-in-part.pt",
    "Package": "package/script-module.pt",
    "Tar": "historic/tar-module-class.pt",
    "Bare pickle": "bundles/pickled-tensors-protocol-2.pkl",
}


@cache
def kinds_of_id(case):
    kinds = set()

    class Watching(Context):
        def run_pickle(self, span, operations, container, part):
            def watch(key, persistent=operations.persistent):
                kinds.add("key" if isinstance(key, str) else key[0] if isinstance(key[0], str) else "module")
                return persistent(key)

            if not (span.record or "").startswith("embedded"):
                operations.persistent = watch
            return super().run_pickle(span, operations, container, part)

    read(CASES / case, Watching(ptformat.Limits()), None)
    return kinds


def test_the_persistent_ids_of_real_files(chapter):
    rows = dict(chapter.table("Container"))
    assert rows.keys() == WITH_IDS.keys()
    for container, ids in rows.items():
        said = set(re.findall(r"\b(storage|module|key|reduce_package)\b", ids))
        assert said == kinds_of_id(WITH_IDS[container]), container

"""`opcodes.json` against what the reference's machine does with each opcode."""

import struct

import pytest

from ptformat import Global
from ptformat.pickle.machine import OPCODE_NAMES
from ptformat_inspector.spec_data import facts
from specification.outside.opcodes import from_pickletools
from tests.spec.pickles import SAMPLES, TYPE_NAMES, broken_rule, machine

OPCODES = facts("opcodes")["opcodes"]
FORMATS = {"u8": "<B", "u16": "<H", "u32": "<I", "u64": "<Q", "i32": "<i", "f64be": ">d"}
# Good contents with their values. No two encodings agree on all of theirs.
CONTENTS = {
    "twos-complement": {b"\x01\xff": -255},
    "utf-8": {b"\xc3\xa9": "é", b"\xed\xa0\x80": "\ud800"},
    "python2-string": {b"\xc3\xa9": "é", b"\xed\xa0\x80": b"\xed\xa0\x80"},
    "bytes": {b"\xc3\xa9": b"\xc3\xa9"},
    "decimal": {b"1": 1},
    "decimal-or-bool": {b"1": 1, b"01": True},
    "decimal-long": {b"1L": 1},
    "real": {b"1e1": 10.0},
    "raw-unicode-escape": {b"\xe9\\u0041": "éA"},
    "quoted": {b"'\\n'": "\n", b"'\\xff'": b"\xff"},
}
BAD_CONTENTS = b"\xff", b"-1", b"9", b"\\u1", b"a\r"
BELOW, REMEMBERED = object(), object()


def spelled(operand, content):
    if operand["layout"] == "line":
        return content + b"\n"
    if operand["layout"] == "counted":
        return struct.pack(FORMATS[operand["length"]], len(content)) + content
    return struct.pack(FORMATS[operand["type"]], content)


def good_operands(opcode):
    """Their bytes, and the value of the first."""
    if not (operands := opcode["operands"]):
        return [(b"", None)]
    contents = CONTENTS[operands[0]["encoding"]] if "encoding" in operands[0] else {1: 1}
    return [(b"".join(spelled(each, content) for each in operands), value) for content, value in contents.items()]


def good_stack(opcode):
    """Its parts between marks, and its values that have names."""
    parts, names = [[BELOW]], {}
    for slot in opcode["before"]:
        if slot["kind"] == "mark":
            parts.append([])
        elif slot["kind"] == "value":
            names[slot["name"]] = SAMPLES[slot["types"][0]]() if "types" in slot else frozenset([slot["name"]])
            parts[-1].append(names[slot["name"]])
        else:
            parts[-1] += ["a", "b"] if slot["kind"] == "pairs" else ["a", "b", "c"]
    return parts, names


def prepared(opcode, operands, parts):
    m = machine(bytes([opcode["byte"]]) + operands + b"N")
    *m.marked, m.stack = map(list, parts)
    m.memo[1] = REMEMBERED
    return m


def step(m):
    return m.run() if m.data[0] == ord(".") else m.transition(m.next_opcode())


def failure(opcode, operands, parts):
    return broken_rule(step, prepared(opcode, operands, parts))


def test_the_opcodes_are_those_of_the_reference_and_of_python():
    assert sorted((opcode["byte"], opcode["name"]) for opcode in OPCODES) == sorted(OPCODE_NAMES.items())
    assert list(from_pickletools()) == []


def test_each_opcode_reads_its_operands_and_changes_the_stack_and_the_memo():
    for opcode in (opcode for opcode in OPCODES if opcode["after"] is not None):
        made, slots = set(), [slot["kind"] for slot in opcode["after"]]
        for operands, value in good_operands(opcode):
            parts, names = good_stack(opcode)
            step(m := prepared(opcode, operands, parts))
            assert m.position == 1 + len(operands), opcode
            found = [*(item for part in m.marked for item in (*part, "mark")), *m.stack]
            wanted = [names.get(slot.get("name"), slot["kind"]) for slot in opcode["after"]]
            if slots == ["result"]:
                made.add(TYPE_NAMES.get(type(wanted := found[-1])))
                assert (wanted is REMEMBERED) == (opcode.get("memo") == "fetch"), opcode
                is_literal = opcode["operands"] and opcode["group"] in ("numbers", "text")
                assert not is_literal or wanted == value, opcode
                wanted = [wanted]
            assert found == [BELOW, *wanted], opcode
            assert (m.memo[1] is not REMEMBERED) == (opcode.get("memo") == "store"), opcode
        if slots == ["result"] and "types" in opcode["after"][0]:
            assert made == set(opcode["after"][0]["types"]), opcode


def varied_stacks(opcode):
    """Each slot with each type of value in it."""
    for part, values in enumerate(good_stack(opcode)[0]):
        for index in range(part == 0, len(values)):
            for name, make in SAMPLES.items():
                parts, names = good_stack(opcode)
                slot = next((slot for slot, value in names.items() if value is parts[part][index]), None)
                parts[part][index] = make()
                yield slot, name, parts


def test_each_slot_takes_its_types():
    for opcode in OPCODES:
        typed = {slot["name"]: set(slot["types"]) for slot in opcode["before"] if "types" in slot}
        taken = {}
        for slot, name, parts in varied_stacks(opcode):
            if opcode["name"] == "BUILD":
                parts[0][-1] = (True, False, None) if name == "tensor" else None
            if slot and failure(opcode, good_operands(opcode)[0][0], parts) in (None, "pickle.key"):
                taken.setdefault(slot, set()).add(name)
        assert {slot: names for slot, names in taken.items() if names != set(SAMPLES)} == typed, opcode


def bad_operands(opcode):
    for operand in opcode["operands"][:1]:
        if "encoding" in operand:
            yield from (spelled(operand, content) * len(opcode["operands"]) for content in BAD_CONTENTS)
        if operand["layout"] != "line":
            yield b"\xff" * 8


def test_each_opcode_fails_under_its_rules_and_no_others():
    for opcode in OPCODES:
        good, (parts, _) = good_operands(opcode)[0][0], good_stack(opcode)
        stacks = [[*parts[:-1], [*parts[-1], "odd"]] if parts[1:] else parts, *(v[2] for v in varied_stacks(opcode))]
        found = {failure(opcode, good, stack) for stack in stacks}
        found |= {failure(opcode, operands, parts) for operands in bad_operands(opcode)}
        of_operations = {"pickle.call", "pickle.build", "tensor.arguments"} if "operations" in opcode else set()
        assert found - {None, "pickle.truncated"} - of_operations == {each["rule"] for each in opcode["failures"]}
        assert (None not in found) == (opcode["after"] is None), opcode


@pytest.mark.parametrize("operation", ["call", "new", "build", "persistent"])
def test_each_opcode_runs_its_operations(operation):
    def is_run(opcode, parts):
        m, seen = prepared(opcode, good_operands(opcode)[0][0], parts), []
        setattr(m.operations, operation, lambda *args: seen.append(args))
        broken_rule(step, m)
        return bool(seen)

    for opcode in OPCODES:
        parts, _ = good_stack(opcode)
        no_arguments = [parts[0], *([value for value in part if isinstance(value, Global)] for part in parts[1:])]
        assert (is_run(opcode, parts) or is_run(opcode, no_arguments)) == (operation in opcode.get("operations", ()))

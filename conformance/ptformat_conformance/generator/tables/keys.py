"""Text and numbers as the keys of tensors, where even a loader that keeps only tensors shows how it read them."""

from collections.abc import Iterator
from typing import Any

from ptformat_conformance.generator import model
from ptformat_conformance.generator.model import Call, Global, Raw, tensor
from ptformat_conformance.generator.tables.pickles import RECORDER, WITH_TENSORS, applied
from ptformat_conformance.generator.tables.rows import MARK, Row, fixture
from ptformat_inspector.encoders.assembler import op

KEYS = WITH_TENSORS.but(table="forms", is_root=True, layers=("zip",))
# The rule, the opcode, and each name with its spelling.
NAMES: dict[str, tuple[str, str, dict[str, bytes]]] = {
    "every single escape": (
        *("pickle.python2-string", "STRING"),
        {
            f"a{meant}b": b"'a\\%cb'" % letter
            for letter, meant in zip(b"\\'\"abfnrtv", "\\'\"\a\b\f\n\r\t\v", strict=True)
        },
    ),
    "octal escapes": (
        *("pickle.python2-string", "STRING"),
        {
            "\7a": rb"'\7a'",
            "\x08b": rb"'\10b'",
            "A4": rb"'\1014'",
            "\x018": rb"'\18'",
            "\1/": rb"'\1/'",
            "?": rb"'\77'",
            "c\1": rb"'c\1'",
        },
    ),
    "hex and unknown escapes": (
        *("pickle.python2-string", "STRING"),
        {"J0": rb"'\x4a0'", "K": rb"'\x4B'", "é": rb"'\xc3\xa9'", "\\8": rb"'\8'", "\\q": rb"'\q'", "it's": b'"it\'s"'},
    ),
    "the escapes of raw Unicode": (
        *("pickle.text", "UNICODE"),
        {
            "€0": rb"\u20AC0",
            "\U0001f600": rb"\U0001f600",
            "\U0010ffff": rb"\U0010FFFF",
            "\\n": rb"\n",
            "\\\\u0041": rb"\\u0041",
            "ÿ": b"\xff",
            "z\\": b"z\\",
        },
    ),
}
HUGE = 2**70


def _long(number: int) -> tuple[int, Raw]:
    return number, Raw(op("LONG1", number))


# Keys in turn, of which some are equal. A pair is a key and its spelling.
TURNS: dict[str, list[Any]] = {
    "one in four types": [1, 2, True, 1.0, 1 + 0j, 1 + 1j, 1.5],
    "zero in four types": [0, 1, False, -0.0, 0j, 1j, None],
    "integers in two spellings": [-1, 255, -128, 128, -256, _long(-1), _long(255), _long(-128), _long(-256)],
    "huge numbers": [HUGE, -HUGE, HUGE + 1, float(HUGE), float("inf"), float("-inf"), 2**63, -(2**63), float(-(2**63))],
    "text, bytes and numbers": ["1", b"1", 1, "a", b"a", b"1"],
    "tuples and sizes": [(1, 2), (2, 1), (1,), ((1,), 2), (1.0, 2), model.Size((2, 1)), (), ((True,), 2)],
    "frozensets": [frozenset({1, 2}), frozenset({1}), (1,), frozenset({2.0, 1}), frozenset({3}), frozenset()],
    "globals and devices": [
        *(Global("torch", "float32"), Global("torch", "int32"), Global("torch", "float32")),
        *(model.Device("cuda", 0), model.Device("cuda", 1), model.Device("cuda"), model.Device("cuda", 0)),
    ],
}


def _vector(number: int) -> model.Tensor:
    return tensor((2,), first=10 * number + 1)


def _names() -> Iterator[Row]:
    row = KEYS.but(prefix="names with", sentence="Tensors whose names are spelled with {}.")
    for words, (rule, name, spellings) in NAMES.items():
        value = {meant: _vector(number) for number, meant in enumerate(spellings)}
        yield row.reads(
            words, {Raw(op(name, spellings[meant])): one for meant, one in value.items()}, value=value, rule=rule
        )


def _equal_keys() -> Iterator[Row]:
    row = KEYS.but(
        prefix="keys of", sentence="Tensors under keys of {}, where an equal key replaces.", rule="pickle.containers"
    )
    for words, keys in TURNS.items():
        spelled = [key if type(key) is tuple and key and isinstance(key[-1], Raw) else (key, key) for key in keys]
        tensors = list(map(_vector, range(len(keys))))
        value = {key: one for (key, _), one in zip(spelled, tensors, strict=True)}
        flat = (part for (_, key), one in zip(spelled, tensors, strict=True) for part in (key, one))
        yield row.reads(words, applied("SETITEMS", {}, MARK, *flat), value=value)


def _held() -> Iterator[Row]:
    row = WITH_TENSORS.but(
        table="forms", prefix="tensors in", sentence="Tensors in {}.", rule="value.record", layers=("zip",)
    )
    one, two, replaced = map(_vector, (2, 3, 4))
    plain = Call(fixture("Plain"), state={"a": one, "b": replaced}, new=True)
    merged = Call(plain.callable, state={"a": one, "b": two}, new=True)
    yield row.reads("two states of one object", applied("BUILD", plain, {"b": two}), value=merged)
    made = Call(RECORDER, (one, two), new=True)
    yield row.reads(
        "the arguments of copyreg's new", Call(Global("copyreg", "__newobj__"), (RECORDER, one, two)), value=made
    )
    filled = applied("BUILD", applied("OBJ", MARK, plain.callable), {"a": one, "b": two})
    yield row.reads("an object that OBJ made of no arguments", filled, value=merged)


ROWS = (*_names(), *_equal_keys(), *_held())

"""Drawing numbers, text and keys. `unusual` lets in what is outside the profile `core`."""

import struct
from random import Random
from typing import Any

from ptformat_conformance.generator.drawing.sources import Source

# Where an opcode, or a loader's own integer type, runs out.
WIDTHS = {str(bits): bits for bits in (7, 8, 15, 16, 24, 31, 32, 40, 47, 48, 53, 56, 63, 64, 127, 128)}
HUGE_WIDTHS = {str(bits): bits for bits in (2039, 2040, 2048, 15_000)}
FLOATS = (
    *("1.5", "0.0", "-0.0", "0.1", "-2.75", "1e-05", "1e+16", "1e+300", "16777217.0"),
    *("5e-324", "2.2250738585072014e-308", "1.7976931348623157e+308", "inf", "-inf", "nan"),
)
NAMES = (
    *("weight", "bias", "model", "layers.0.weight", "state_dict", "0", "running_mean", "data", "storage", "cpu"),
    *("module.weight", "_orig_mod.weight", "encoder/kernel", " padded ", "__proto__"),
)
TEXTS = {"ascii": "abc xyz", "latin": "éñÿ", "cjk": "权重", "astral": "😀𝒳", "quotes": "'\"\\", "escape": "\\u0041\\n"}  # noqa: RUF001
AWKWARD_TEXTS = {
    "lines": "a\nb\r",
    "nul": "\0a\x1a",
    "controls": "\x7f\x80\x85\u2028\ufeff",
    "byte-order-mark": "\ufeffa",
    "surrogate": "\udc80x\ud800y",
}
# Never in a key: a tensor's name travels as JSON text, in which the two would become one character.
SURROGATE_PAIR = "\ud83d\ude00"
BYTES = {"ascii": b"abc", "high": b"\xff\x80\xfe", "lines": b"\0\n\r\\'\"", "utf-8": "é权".encode(), "zip": b"PK\5\6"}


def integer(source: Source, unusual: bool) -> int:
    widths = {"small": 0} | WIDTHS | (HUGE_WIDTHS if unusual else {})
    bits = widths[source.pick("width", widths)]
    if not bits:
        number = source.number("small", 100)
    elif source.chance("any-bits", 0.2):
        number = Random(source.number("bits", 999)).getrandbits(bits)
    else:
        number = 2**bits + int(source.pick("boundary", ("0", "-1", "1")))
    return -number if source.chance("negative", 0.3) else number


def real(source: Source) -> float:
    if source.chance("any-bits", 0.15):
        return float(struct.unpack("d", Random(source.number("bits", 999)).randbytes(8))[0])
    return float(source.pick("float", FLOATS))


def _length(source: Source, unit: int, unusual: bool) -> int:
    if not source.chance("long", 0.1):
        return unit - source.number("cut", unit - (not unusual)) if source.chance("cut-short", 0.2) else unit
    return 65_536 if source.chance("very-long", 0.02) else int(source.pick("length", ("256", "255", "257")))


def text(source: Source, unusual: bool) -> str:
    units = TEXTS | (AWKWARD_TEXTS if unusual else {})
    unit = units[source.pick("text", units)]
    length = _length(source, len(unit), unusual)
    return (unit * length)[:length]


def binary(source: Source, unusual: bool) -> bytes:
    unit = BYTES[source.pick("bytes", BYTES)]
    length = _length(source, len(unit), unusual)
    return (unit * length)[:length]


def name(source: Source, unusual: bool) -> str:
    return text(source, unusual) if source.chance("any-text", 0.1) else source.pick("name", NAMES)


def key(source: Source, unusual: bool) -> Any:
    if source.chance("int-key", 0.1):
        return integer(source, unusual) if unusual else source.number("position", 300)
    return hashable(source) if unusual and source.chance("odd-key", 0.2) else name(source, unusual)


def hashable(source: Source, depth: int = 0) -> Any:
    kinds = ("int", "text", "none", "bool", "float", "bytes", *(("tuple", "frozenset") if depth < 2 else ()))
    match kind := source.pick("hashable", kinds):
        case "tuple" | "frozenset":
            members = source.many("members", lambda inner: hashable(inner, depth + 1), 0, 3)
            return tuple(members) if kind == "tuple" else frozenset(members)
        case "text":
            return text(source, unusual=True)
        case "float":  # No NaN: whether two of them are one key depends on the reader.
            return float(source.pick("float", FLOATS[:-1]))
    return scalar(source, kind, unusual=True)


def scalar(source: Source, kind: str, unusual: bool) -> Any:
    match kind:
        case "int":
            return integer(source, unusual)
        case "text":
            return SURROGATE_PAIR if unusual and source.chance("surrogate-pair", 0.03) else text(source, unusual)
        case "bytes":
            return binary(source, unusual)
        case "float":
            return real(source)
        case "bool":
            return bool(source.number("truth", 1))
    return None

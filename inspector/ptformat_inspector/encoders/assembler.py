"""Pickle opcodes by name. Their bytes and operands are in the specification's `opcodes.json`."""

import struct
from collections.abc import Callable
from typing import Any

from ptformat_inspector.spec_data import facts

OPCODES = {opcode["name"]: opcode for opcode in facts("opcodes")["opcodes"]}


def twos_complement(number: int, padding: int = 0) -> bytes:
    """As few bytes as hold `number`, and `padding` more."""
    length = (number if number >= 0 else ~number).bit_length() // 8 + 1 if number else 0
    return number.to_bytes(length + padding, "little", signed=True)


def _bytes(operand: Any) -> bytes:
    if isinstance(operand, int):
        return twos_complement(operand)
    return operand.encode("utf-8", "surrogatepass") if isinstance(operand, str) else bytes(operand)


def _counted(layout: str) -> Callable[[Any], bytes]:
    return lambda operand: struct.pack(layout, len(data := _bytes(operand))) + data


def _line(spell: Callable[[Any], bytes]) -> Callable[[Any], bytes]:
    """An operand given as bytes is written as it is, so that it can be malformed."""
    return lambda operand: (operand if isinstance(operand, bytes) else spell(operand)) + b"\n"


def quoted(data: bytes) -> bytes:
    return repr(data)[1:].encode()


def _escaped(text: str) -> bytes:
    return text.translate({code: f"\\u{code:04x}" for code in b"\\\0\n\r\x1a"}).encode("raw-unicode-escape")


_NUMBERS = {"u8": "<B", "u16": "<H", "u32": "<I", "u64": "<Q", "i32": "<i", "f64be": ">d"}
_LINES: dict[str, Callable[[Any], bytes]] = {
    **dict.fromkeys(("decimal", "decimal-or-bool"), lambda number: b"%d" % number),
    "decimal-long": lambda number: b"%dL" % number,
    "real": lambda number: repr(number).encode(),
    "quoted": lambda text: quoted(text.encode()),
    "utf-8": str.encode,
    "raw-unicode-escape": _escaped,
}


def _spelling(operands: list[dict[str, str]]) -> Callable[[Any], bytes] | None:
    match operands:
        case [{"layout": "fixed", "type": number}]:
            return struct.Struct(_NUMBERS[number]).pack
        case [{"layout": "counted", "length": number}]:
            return _counted(_NUMBERS[number])
        case [{"layout": "line", "encoding": encoding}]:
            return _line(_LINES[encoding])
        case [{"layout": "line"}, {"layout": "line"}]:
            return _line(lambda pair: "\n".join(pair).encode())
    return None


_PARTS = {name: (bytes([opcode["byte"]]), _spelling(opcode["operands"])) for name, opcode in OPCODES.items()}


def op(name: str, operand: Any = None) -> bytes:
    """One instruction. Raises `struct.error` if the operand does not fit."""
    code, spell = _PARTS[name]
    return code + spell(operand) if spell else code


def assemble(*instructions: str | bytes | tuple[str, Any]) -> bytes:
    """Each is names without operands, separated by spaces; a name and its operand; or ready bytes."""
    return b"".join(
        part if isinstance(part, bytes) else b"".join(map(op, part.split())) if isinstance(part, str) else op(*part)
        for part in instructions
    )

"""Pickle opcodes by name. The table of codes and operand layouts is the standard library's."""

import pickletools
import struct
from collections.abc import Callable
from typing import Any

OPCODES = {opcode.name: opcode for opcode in pickletools.opcodes}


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


_OPERANDS: dict[str, Callable[[Any], bytes]] = {
    "uint1": struct.Struct("<B").pack,
    "uint2": struct.Struct("<H").pack,
    "uint4": struct.Struct("<I").pack,
    "uint8": struct.Struct("<Q").pack,
    "int4": struct.Struct("<i").pack,
    "float8": struct.Struct(">d").pack,
    "decimalnl_short": _line(lambda number: b"%d" % number),
    "decimalnl_long": _line(lambda number: b"%dL" % number),
    "floatnl": _line(lambda number: repr(number).encode()),
    "stringnl": _line(lambda text: quoted(text.encode())),
    "stringnl_noescape": _line(str.encode),
    "stringnl_noescape_pair": _line(lambda pair: "\n".join(pair).encode()),
    "unicodestringnl": _line(_escaped),
    **dict.fromkeys(("long1", "string1", "bytes1", "unicodestring1"), _counted("<B")),
    **dict.fromkeys(("long4", "string4", "bytes4", "unicodestring4"), _counted("<I")),
    **dict.fromkeys(("bytes8", "bytearray8", "unicodestring8"), _counted("<Q")),
}
_PARTS = {
    name: (opcode.code.encode("latin1"), _OPERANDS[opcode.arg.name] if opcode.arg else None)
    for name, opcode in OPCODES.items()
}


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

"""`opcodes.json` against the standard library's table of opcodes, and LONG1 against torch's C++ reader."""

import io
import pickletools
import zipfile
from collections.abc import Iterator
from importlib import import_module

from ptformat_inspector.spec_data import facts
from specification.rules import Json, read_chapters

# Each of pickletools' operands, as the values of ours.
OPERANDS = {
    "uint1": ["fixed u8"],
    "uint2": ["fixed u16"],
    "uint4": ["fixed u32"],
    "uint8": ["fixed u64"],
    "int4": ["fixed i32"],
    "float8": ["fixed f64be"],
    "long1": ["counted u8 twos-complement"],
    "long4": ["counted i32 twos-complement"],
    "string1": ["counted u8 python2-string"],
    "string4": ["counted i32 python2-string"],
    "bytes1": ["counted u8 bytes"],
    "bytes4": ["counted u32 bytes"],
    "bytes8": ["counted u64 bytes"],
    "bytearray8": ["counted u64 bytes"],
    "unicodestring1": ["counted u8 utf-8"],
    "unicodestring4": ["counted u32 utf-8"],
    "unicodestring8": ["counted u64 utf-8"],
    "decimalnl_short": ["line decimal"],
    "decimalnl_long": ["line decimal-long"],
    "floatnl": ["line real"],
    "stringnl": ["line quoted"],
    "unicodestringnl": ["line raw-unicode-escape"],
    "stringnl_noescape": ["line utf-8"],
    "stringnl_noescape_pair": ["line utf-8", "line utf-8"],
}
KINDS = {"mark": "mark", "stackslice": "values", "values": "values", "pairs": "values"}


def differences() -> Iterator[str]:
    yield from from_pickletools()
    lengths = [length for length in range(256) if cpp_reads_long1(length)]
    if len(lengths) != 1 or f"LONG1 only if *n* is {lengths[0]}," not in read_chapters()["pickle-machine"]:
        yield f"torch's C++ reader takes LONG1 with these lengths: {lengths}"


def from_pickletools() -> Iterator[str]:
    ours = {opcode["name"]: _ours(opcode) for opcode in facts("opcodes")["opcodes"]}
    theirs = {opcode.name: _theirs(opcode) for opcode in pickletools.opcodes}
    for name in sorted(ours.keys() | theirs.keys()):
        if name not in ours or name not in theirs or not ours[name].items() <= theirs[name].items():
            yield f"{name} is {ours.get(name)}, but in pickletools {theirs.get(name)}"


def _ours(opcode: Json) -> Json:
    fields = "layout", "type", "length", "encoding"
    operands = [" ".join(filter(None, map(operand.get, fields))) for operand in opcode["operands"]]
    found = {"byte": opcode["byte"], "protocol": opcode["protocol"]}
    found["operands"] = [operand.removesuffix("-or-bool") for operand in operands]
    # pickletools does not show the value that a PUT reads and leaves in place.
    if opcode["after"] is not None and not opcode["name"].endswith("PUT"):
        found |= {side: [KINDS.get(slot["kind"]) for slot in opcode[side]] for side in ("before", "after")}
    return found


def _theirs(opcode: pickletools.OpcodeInfo) -> Json:
    return {
        "byte": ord(opcode.code),
        "protocol": opcode.proto,
        "operands": OPERANDS[opcode.arg.name] if opcode.arg else [],
        "before": [KINDS.get(slot.name) for slot in opcode.stack_before],
        "after": [KINDS.get(slot.name) for slot in opcode.stack_after],
    }


def cpp_reads_long1(length: int) -> bool:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("archive/data.pkl", b"\x80\x02\x8a" + bytes([length]) + bytes(length) + b".")
        archive.writestr("archive/version", "3\n")
    try:
        return bool(import_module("torch")._C._pickle_load_obj(file.getvalue()) == 0)
    except RuntimeError:
        return False

"""The opcodes for numbers, text and bytes."""

import math
import re
import struct
import sys
from typing import Any

from mutants.machine import Machine, Usual, after, around
from mutants.switches import bug, require


@after("READONLY_BUFFER")
def read_only(value: Any) -> bytes:
    return bytes(value)


@after("BININT1")
def one_byte(value: int) -> int:
    return value - 256 if value > 127 and bug("numbers: BININT1 is signed") else value


@after("BININT2")
def two_bytes(value: int) -> int:
    return value - 65536 if value > 32767 and bug("numbers: BININT2 is signed") else value


@after("BININT")
def four_bytes(value: int) -> int:
    return value + 2**32 if value < 0 and bug("numbers: BININT is unsigned") else value


@around("INT")
def decimal_line(m: Machine, usual: Usual) -> None:
    line = m.readline()[:-1]
    if not re.fullmatch(rb"[+-]?\d+", line) and bug("numbers: INT stops at the first byte that is no digit"):
        digits = re.match(rb"[+-]?\d+", line)
        return m.append(int(digits[0]) if digits else 0)
    m.append(line == b"01" if line in (b"00", b"01") else int(line, 0))


@after("INT")
def decimal(value: int) -> int:
    if type(value) is bool:
        return int(value) if bug("numbers: INT 00 and 01 are not booleans") else value
    if value in (0, 1) and bug("numbers: INT 0 and 1 are booleans"):
        return bool(value)
    return (value + 2**31) % 2**32 - 2**31 if abs(value) >= 2**31 and bug("numbers: INT has 32 bits") else value


@around("LONG")
def decimal_long(m: Machine, usual: Usual) -> None:
    line = m.readline()[:-1]
    require(line.endswith(b"L") or not bug("numbers: LONG needs its L"), "no suffix")
    value = int(line.removesuffix(b"L"))
    if abs(value) >= 2**63 and bug("numbers: LONG saturates at 64 bits"):
        value = max(-(2**63), min(value, 2**63 - 1))
    m.append(value)


def long_of(data: bytes) -> int:
    require(data or not bug("numbers: cannot read an integer of no bytes"), "no bytes")
    if len(data) > 8 and bug("numbers: keeps 64 bits of a long integer"):
        data = data[:8]
    if 4 < len(data) <= 8 and bug("numbers: assembles a long integer of up to 8 bytes with 32-bit shifts"):
        data = bytes(low | high for low, high in zip(data[:4], data[4:].ljust(4, b"\0"), strict=True))
    value = int.from_bytes(data, "little", signed=True)
    if value < 0 and bug("numbers: long integers are unsigned"):
        return int.from_bytes(data, "little")
    return int(float(value)) if 2**53 < abs(value) < 2**999 and bug("numbers: integers are doubles") else value


@around("LONG1")
def long1(m: Machine, usual: Usual) -> None:
    length = m.number("B")
    require(length < 128 or not bug("numbers: the length of LONG1 is signed"), "negative length")
    m.append(long_of(m.read(length)))


@around("LONG4")
def long4(m: Machine, usual: Usual) -> None:
    length = m.number("<i")
    require(length >= 0, "negative length", unless="numbers: a negative length is taken for zero")
    m.append(long_of(m.read(max(length, 0))))


@after("BINFLOAT")
def double(value: float) -> float:
    if bug("numbers: BINFLOAT is little-endian"):
        return float(struct.unpack("<d", struct.pack(">d", value))[0])
    if abs(value) < 1e38 and bug("numbers: floats are single precision"):
        return float(struct.unpack("f", struct.pack("f", value))[0])
    if value == 0 and bug("numbers: loses the sign of zero"):
        return 0.0
    return int(value) if value.is_integer() and bug("numbers: whole floats become integers") else value


@after("FLOAT")
def decimal_float(value: float) -> float:
    require(not 0 < abs(value) < sys.float_info.min or not bug("numbers: FLOAT refuses a subnormal"), "out of range")
    return 0.0 if not math.isfinite(value) and bug("numbers: FLOAT reads inf and nan as zero") else value


def misdecoded(data: bytes) -> str:
    if bug("text: accepts overlong UTF-8"):
        overlong = rb"(?:\xc0|\xc1|\xe0\x80|\xe0\x81|\xf0\x80\x80|\xf0\x80\x81)[\x80-\xbf]"
        return re.sub(overlong, lambda found: bytes([found[0][-2] % 2 * 64 + found[0][-1] % 64]), data).decode()
    require(bug("text: replaces bytes that are not UTF-8"), "not UTF-8")
    return data.decode(errors="replace")


@around("BINUNICODE", "SHORT_BINUNICODE", "BINUNICODE8")
def utf8(m: Machine, usual: Usual) -> None:
    try:
        usual()
    except UnicodeDecodeError as error:
        m.append(misdecoded(error.object))
    text = m.stack[-1]
    first = m.texts.setdefault((len(text), text[:32]), text)
    if first != text and bug("text: interns by length and the first 32 characters"):
        m.stack[-1] = first
    if re.search("[\ud800-\udbff][\udc00-\udfff]", text) and bug("text: joins two surrogates into one character"):
        m.stack[-1] = text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
    if "\0" in text and bug("text: stops at NUL"):
        m.stack[-1] = text.partition("\0")[0]
    if text.startswith("\ufeff") and bug("text: strips a byte order mark"):
        m.stack[-1] = text[1:]
    if not text.isascii() and bug("text: reads UTF-8 as Latin-1"):
        m.stack[-1] = text.encode("utf-8", "surrogatepass").decode("latin1")
    if max(text, default="") > "\uffff" and bug("text: keeps 16 bits of a character"):
        m.stack[-1] = "".join(chr(ord(character) & 0xFFFF) for character in text)
    if len(text) > 255 and bug("text: has a buffer of 255 characters"):
        m.stack[-1] = text[:255]


@after("SHORT_BINUNICODE")
def short_text(text: str) -> str:
    if len(text.encode("utf-8", "surrogatepass")) > 127:
        require(not bug("text: the length of SHORT_BINUNICODE is signed"), "negative length")
    return text


@around("UNICODE")
def escaped(m: Machine, usual: Usual) -> None:
    line = m.readline()[:-1]
    if bug("text: UNICODE is not unescaped"):
        return m.append(line.decode("latin1"))
    if bug("text: UNICODE takes every backslash escape"):
        return m.append(line.replace(b"\\n", b"\n").replace(b"\\\\", b"\\").decode("raw-unicode-escape"))
    if b"\\U" in line and bug("text: UNICODE knows only escapes of four digits"):
        line = line.replace(b"\\U", b"\\u005cU")
    if line != line.strip() and bug("text: trims lines"):
        line = line.strip()
    m.append(line.decode("raw-unicode-escape"))


@around("STRING")
def quoted(m: Machine, usual: Usual) -> None:
    if bug("text: STRING is not unescaped"):
        return m.append(m.readline()[1:-2].decode("latin1"))
    usual()


@after("SHORT_BINBYTES", "BINBYTES", "BINBYTES8")
def raw(value: bytes) -> str | bytes:
    return value.decode("latin1") if bug("text: bytes become text") else value


@after("BYTEARRAY8")
def mutable(value: bytearray) -> bytes | bytearray:
    return bytes(value) if bug("text: a bytearray becomes bytes") else value

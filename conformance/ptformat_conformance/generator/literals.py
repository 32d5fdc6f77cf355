"""Every way to spell a number or a string in a pickle."""

import struct
from collections.abc import Callable
from typing import Any

from ptformat_conformance.generator.encoding import SCRIPTS, USUAL, Style
from ptformat_inspector.encoders.assembler import op, quoted, twos_complement

PYTHON2_STRINGS = ("SHORT_BINSTRING", "BINSTRING", "STRING")
# CPython refuses decimal integers of more than 4,300 digits.
LONGEST_DECIMAL_BITS = 14_000


def first_that_fits(operand: Any, *names: str) -> bytes:
    for name in names[:-1]:
        try:
            return op(name, operand)
        except struct.error:
            continue
    return op(names[-1], operand)


def _wished(style: Style, name: str, usual: bytes, spell: Callable[[str], bytes | None]) -> bytes:
    """What the encoding asks for, where that can hold the value."""
    option = style.wish(name)
    try:
        code = None if option == USUAL else spell(option)
    except (struct.error, UnicodeEncodeError):
        return usual
    if code is None or code == usual:
        return usual
    style.note(name, option)
    return code


def integer(number: int, protocol: int, style: Style) -> bytes:
    decimal = number.bit_length() < LONGEST_DECIMAL_BITS

    def spell(option: str) -> bytes | None:
        if option == "padded":
            return op("LONG1", twos_complement(number, padding=3))
        return op(option, number) if decimal or option not in ("INT", "LONG") else None

    if -(2**31) <= number < 2**31:
        usual = first_that_fits(number, "BININT1", "BININT2", "BININT") if protocol else op("INT", number)
    else:
        usual = op("LONG", number) if protocol < 2 and decimal else first_that_fits(number, "LONG1", "LONG4")
        if style.container in SCRIPTS:  # The C++ reader takes no other length.
            usual = op("LONG1", twos_complement(number, padding=8)[:8])
    return _wished(style, "integers", usual, spell)


def boolean(truth: bool, protocol: int, style: Style) -> bytes:
    if style.take("booleans", "NEWTRUE" if protocol >= 2 else "INT") == "INT":
        return op("INT", b"01" if truth else b"00")
    return op("NEWTRUE" if truth else "NEWFALSE")


def real(number: float, protocol: int, style: Style) -> bytes:
    return op(style.take("floats", "BINFLOAT" if protocol else "FLOAT"), number)


def text(string: str, protocol: int, style: Style) -> bytes:
    def spell(option: str) -> bytes | None:
        if option not in PYTHON2_STRINGS:
            return op(option, string)
        # `torch.load` reads a Python 2 string as UTF-8, but CPython and the package importer as ASCII.
        data = string.encode("ascii" if style.container in ("pickle", "package") else "utf-8")
        return op(option, quoted(data) if option == "STRING" else data)

    names = ("SHORT_BINUNICODE", "BINUNICODE") if protocol >= 4 else ("BINUNICODE" if protocol else "UNICODE",)
    return _wished(style, "text", first_that_fits(string, *names), spell)


def binary(data: bytes, protocol: int, style: Style) -> bytes | None:
    """None if the bytes are to be spelled as a call."""
    short = len(data) < 256
    usual = "call" if protocol < 3 else "SHORT_BINBYTES" if short else "BINBYTES"
    # A Python 2 string that is valid UTF-8 would be read as text.
    is_text = data.decode("utf-8", "ignore").encode() == data or b"\xed" in data
    impossible = [] if short else ["SHORT_BINBYTES"]
    if is_text:
        impossible.append("python2")
    option = style.take("bytes", usual, unless=impossible)
    if option == "python2":
        return first_that_fits(data, "SHORT_BINSTRING", "BINSTRING")
    if option == "call":
        return None
    return op(option, data) + (op("READONLY_BUFFER") if style.take("buffers") != USUAL else b"")

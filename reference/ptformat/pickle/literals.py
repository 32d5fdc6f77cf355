"""pickle-machine.md: the text forms of protocol 0, and the strings of Python 2."""

import re

from ptformat.errors import FormatError, brief

INTEGER = rb"([+-]?)(0|[1-9][0-9]*)"
FLOAT = rb"(?i)[+-]?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[+-]?[0-9]+)?|inf|infinity|nan)"
ESCAPE = rb"(?s)\\(x[0-9a-fA-F]{2}|[0-7]{1,3}|.|$)"
SINGLE_ESCAPES = dict(zip(b"\\'\"abfnrtv", b"\\'\"\a\b\f\n\r\t\v", strict=True))


def integer(text: bytes) -> int:
    match = re.fullmatch(INTEGER, text)
    if match is None:
        raise FormatError("pickle.integer", f"{brief(text)} is not a decimal integer")
    return -_digits(match[2]) if match[1] == b"-" else _digits(match[2])


def _digits(text: bytes) -> int:
    # int() refuses more than 4,300 digits.
    if len(text) <= 600:
        return int(text)
    half = len(text) // 2
    return _digits(text[:-half]) * int(10**half) + _digits(text[-half:])


def real(text: bytes) -> float:
    if re.fullmatch(FLOAT, text) is None:
        raise FormatError("pickle.float", f"{brief(text)} is not a decimal float")
    return float(text)


def text(data: bytes, encoding: str = "utf-8") -> str:
    try:
        return data.decode(encoding, "surrogatepass")
    except UnicodeDecodeError as error:
        raise FormatError("pickle.text", f"{brief(data)} is not valid {encoding}: {error.reason}") from None


def python2_string(data: bytes) -> str | bytes:
    """Python 2 had one type for text and bytes. What is valid UTF-8 is text, as in torch."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data


def quoted(line: bytes) -> bytes:
    if len(line) < 2 or line[0] != line[-1] or line[0] not in b"'\"":
        raise FormatError("pickle.python2-string", f"{brief(line)} is not in quotes")
    return re.sub(ESCAPE, _unescape, line[1:-1])


def _unescape(match: re.Match[bytes]) -> bytes:
    escape = match[1]
    if escape in (b"", b"x"):
        raise FormatError("pickle.python2-string", "a string has an unfinished escape")
    if escape[0] == ord("x"):
        return bytes([int(escape[1:], 16)])
    if escape[0] in b"01234567":
        return bytes([int(escape, 8) & 0xFF])
    return bytes([SINGLE_ESCAPES[escape[0]]]) if escape[0] in SINGLE_ESCAPES else match[0]

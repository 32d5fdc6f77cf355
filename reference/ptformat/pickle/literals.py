"""pickle-machine.md: the text forms of protocol 0, and the strings of Python 2."""

import re

from ptformat.errors import refuse, require

DECIMAL = rb"[+-]?(0|[1-9][0-9]*)"
REAL = rb"(?i)[+-]?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[+-]?[0-9]+)?|inf|infinity|nan)"
ESCAPE = rb"(?s)\\(x[0-9a-fA-F]{2}|[0-7]{1,3}|.|$)"
SINGLE_ESCAPES = dict(zip(b"\\'\"abfnrtv", b"\\'\"\a\b\f\n\r\t\v", strict=True))


def decimal(text: bytes) -> int:
    require(re.fullmatch(DECIMAL, text), "pickle.integer", "{!r} is not a decimal integer", text)
    return -_digits(text[1:]) if text.startswith(b"-") else _digits(text.removeprefix(b"+"))


def _digits(text: bytes) -> int:
    # int() refuses more than 4,300 digits.
    if len(text) <= 600:
        return int(text)
    half = len(text) // 2
    return _digits(text[:-half]) * int(10**half) + _digits(text[-half:])


def real(text: bytes) -> float:
    require(re.fullmatch(REAL, text), "pickle.float", "{!r} is not a decimal float", text)
    return float(text)


def text(data: bytes, encoding: str = "utf-8") -> str:
    try:
        return data.decode(encoding, "surrogatepass")
    except UnicodeDecodeError as error:
        refuse("pickle.text", "{!r} is not valid {}: {}", data, encoding, error.reason)


def text_or_bytes(data: bytes, errors: str = "strict") -> str | bytes:
    """Python 2 had one type for text and bytes, and so has TorchScript. What is valid UTF-8 is text, as in torch."""
    try:
        return data.decode("utf-8", errors)
    except UnicodeDecodeError:
        return data


def quoted(line: bytes) -> bytes:
    in_quotes = len(line) >= 2 and line[0] == line[-1] and line[0] in b"'\""
    require(in_quotes, "pickle.python2-string", "{!r} is not in quotes", line)
    return re.sub(ESCAPE, _unescape, line[1:-1])


def _unescape(match: re.Match[bytes]) -> bytes:
    escape = match[1]
    require(escape not in (b"", b"x"), "pickle.python2-string", "a string has an unfinished escape")
    if escape[0] == ord("x"):
        return bytes([int(escape[1:], 16)])
    if escape[0] in b"01234567":
        return bytes([int(escape, 8) & 0xFF])
    return bytes([SINGLE_ESCAPES[escape[0]]]) if escape[0] in SINGLE_ESCAPES else match[0]

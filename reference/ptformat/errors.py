"""A bad file raises FormatError, and a bad value WriteError. Any other exception from a reader is a bug."""

from string import Formatter
from typing import Any, NoReturn

NEWER = "{!r} is a {} that this release of ptformat does not know, perhaps from a newer torch"
"""The message for a rule's clause `newer`: the file may be sound."""


class FormatError(Exception):
    """A file breaks `rule`, the id of a rule in the specification.

    `offset` counts bytes from the start of `record`, or from the start of the file if `record` is None.
    `code` is the rule, and where a program has to tell its clauses apart, a colon and the clause: `legacy.keys:twice`.
    """

    def __init__(self, rule: str, message: str, record: str | None = None, offset: int | None = None) -> None:
        super().__init__(rule, message)
        self.code = rule
        self.rule = rule.partition(":")[0]
        self.message = message
        self.record = record
        self.offset = offset

    def __str__(self) -> str:
        place = [f"rule {self.rule}"]
        if self.record is not None:
            place.append(f"record {self.record}")
        if self.offset is not None:
            place.append(f"byte {self.offset}")
        return printable(f"{self.message} ({', '.join(place)})")


class WriteError(TypeError, ValueError):
    """A value cannot be saved. `path` leads from the root to it, by keys and indexes."""

    def __init__(self, message: str, path: tuple[object, ...]) -> None:
        super().__init__(message, path)
        self.message, self.path = message, path

    def __str__(self) -> str:
        steps = "".join(f"[{brief(step)}]" for step in self.path[:20]) + ("..." if len(self.path) > 20 else "")
        return f"cannot save value{steps}: {self.message}"


def require(condition: object, rule: str, message: str, *values: object, record: str | None = None) -> None:
    """A check of the specification. `values` fill the `{}` of `message`; `{!r}` shows one from the file, in brief."""
    if not condition:
        raise FormatError(rule, filled(message, *values), record)


def refuse(rule: str, message: str, *values: object) -> NoReturn:
    raise FormatError(rule, filled(message, *values)) from None


class _Brief(Formatter):
    def convert_field(self, value: Any, conversion: str | None) -> Any:
        return brief(value) if conversion else value


filled = _Brief().format


def printable(text: str) -> str:
    """Escape whatever a terminal would act on or could not encode."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def brief(value: object) -> str:
    """Name a value from a file in a few words, however large or deep it is."""
    if isinstance(value, str | bytes):
        return repr(value[:80]) + ("..." if len(value) > 80 else "")
    if value is None or isinstance(value, float) or (isinstance(value, int) and value.bit_length() <= 256):
        return repr(value)
    if isinstance(value, tuple) and len(value) <= 8 and all(isinstance(item, int) for item in value):
        return f"({', '.join(map(brief, value))})"
    return f"a value of type {type(value).__name__}"

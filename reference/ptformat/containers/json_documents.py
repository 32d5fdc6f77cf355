"""Typed access to the JSON records that some containers have."""

import json
from typing import Any, TypeVar, cast

from ptformat.spans import Span

T = TypeVar("T")


class Document:
    """Whatever is missing or of the wrong type breaks `rule`."""

    def __init__(self, span: Span, rule: str) -> None:
        self.span, self.rule = span, rule
        try:
            self.root: Any = json.loads(span.tobytes())
        except (ValueError, RecursionError) as error:
            span.refuse(rule, "the JSON is not valid: {}", error, at=getattr(error, "pos", 0))

    def require(self, condition: object, message: str, *values: object) -> None:
        self.span.require(condition, self.rule, message, *values)

    def get(self, node: object, key: str, kind: type[T], default: T | None = None) -> T:
        value = node.get(key, default) if isinstance(node, dict) else None
        self.require(isinstance(value, kind), "'{}' is {!r}, where a {} is needed", key, value, kind.__name__)
        return cast(T, value)

    def integer(self, value: Any) -> int:
        """Protobuf writes 64-bit integers as text."""
        is_text = isinstance(value, str) and len(value) < 21 and value.isascii() and value.removeprefix("-").isdigit()
        self.require(is_text or (type(value) is int and value.bit_length() <= 64), "{!r} is not an integer", value)
        return int(value)

"""Counts and lists, as messages give them."""

from collections.abc import Callable, Iterable

from ptformat.errors import brief


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def some(names: Iterable[str], most: int = 3, show: Callable[[str], str] = brief) -> str:
    """The first few distinct names, and how many more there are."""
    every = list(dict.fromkeys(names))
    first = ", ".join(map(show, every[:most]))
    return f"{first} and {len(every) - most:,} more" if len(every) > most else first

"""Counts and lists, as messages give them."""

from collections.abc import Callable, Iterable

from ptformat.errors import brief


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def first_lines(lines: list[str], most: int, hint: str = "") -> list[str]:
    """At most so many lines, and then one that says how many more there are, and ends with `hint`."""
    return [*lines[:most], f"and {len(lines) - most:,} more{hint}"] if len(lines) > most else lines


def some(names: Iterable[str], most: int = 3, show: Callable[[str], str] = brief) -> str:
    """The first few distinct names, and how many more there are."""
    every = list(dict.fromkeys(names))
    first = ", ".join(map(show, every[:most]))
    return f"{first} and {len(every) - most:,} more" if len(every) > most else first

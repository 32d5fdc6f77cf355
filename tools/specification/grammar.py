"""Running a grammar that is written in the notation of conventions.md, on bytes, on text or on a list of items."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

TOKEN = re.compile(r'"[^"]*"|⟨[^⟩]*⟩|\{[\w-]+\}|[\w-]+(?::[\w-]+)?|\S')


class State(NamedTuple):
    at: int
    fields: Mapping[str, Any]
    """The value of each `name:type` so far, and whatever the terminals have noted."""


Terminal = Callable[[Any, State], Iterable[tuple[State, Any]]]
"""Is given the subject. Gives each way in which it can match there: the state after it, and its value."""
Matcher = Callable[[Any, State], Iterable[State]]


class Grammar:
    """`terminals` defines each name that the text uses and does not define."""

    def __init__(self, text: str, terminals: Mapping[str, Terminal]) -> None:
        self.terminals = terminals
        _, *parts = re.split(r"^([\w-]+) *=", text, flags=re.MULTILINE)
        self.rules: dict[str, Matcher] = {}
        for name, body in zip(parts[::2], parts[1::2], strict=True):
            tokens = TOKEN.findall(body)[::-1]
            self.rules[name] = self._choice(tokens)
            if tokens:
                raise ValueError(f"{tokens[-1]!r} is out of place in the rule for {name}")

    def matches(self, rule: str, subject: Sequence[Any], **fields: Any) -> bool:
        return any(state.at == len(subject) for state in self.rules[rule](subject, State(0, fields)))

    def _choice(self, tokens: list[str]) -> Matcher:
        options: list[list[Matcher]] = [[]]
        while tokens and tokens[-1] != ")":
            if tokens[-1] == "|":
                tokens.pop()
                options.append([])
            else:
                options[-1].append(self._repeated(tokens))
        return lambda subject, state: (end for option in options for end in _in_turn(option, subject, state))

    def _repeated(self, tokens: list[str]) -> Matcher:
        item = self._item(tokens)
        if not tokens or tokens[-1][0] not in "?*{":
            return item
        if (mark := tokens.pop()) == "?":
            return lambda subject, state: _between(item, subject, state, 0, 1)
        if mark == "*":
            return lambda subject, state: _between(item, subject, state, 0, len(subject))
        count = mark[1:-1]
        if bounds := re.fullmatch(r"(\d+)-(\d+)", count):
            return lambda subject, state: _between(item, subject, state, int(bounds[1]), int(bounds[2]))
        return lambda s, state: _in_turn([item] * (int(count) if count.isdigit() else state.fields[count]), s, state)

    def _item(self, tokens: list[str]) -> Matcher:
        if (token := tokens.pop()) == "(":
            group = self._choice(tokens)
            tokens.pop()
            return group
        if token.startswith('"'):
            return lambda subject, state: _literal(token[1:-1], subject, state)
        field, _, name = token.rpartition(":")

        def named(subject: Any, state: State) -> Iterable[State]:
            if name in self.rules:
                return self.rules[name](subject, state)
            found = self.terminals[name](subject, state)
            return (State(end.at, {**end.fields, field: value}) if field else end for end, value in found)

        return named


def _literal(text: str, subject: Any, state: State) -> list[State]:
    found = subject[state.at : state.at + len(text)]
    return [State(state.at + len(text), state.fields)] if found in (text, text.encode()) else []


def _in_turn(items: list[Matcher], subject: Any, start: State) -> list[State]:
    states = [start]
    for item in items:
        states = [end for state in states for end in item(subject, state)]
        if not states:
            break
    return states


def _between(item: Matcher, subject: Any, start: State, fewest: int, most: int) -> Iterator[State]:
    states = [start]
    for count in range(most + 1):
        if count >= fewest:
            yield from states
        states = [end for state in states for end in item(subject, state) if end.at > state.at]
        if not states:
            break

"""The lines of a value's tree, in which each shared value is spelled out once and runs are folded."""

import re
from collections import OrderedDict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby, islice
from shlex import quote
from typing import Any

from ptformat import Record, Tensor
from ptformat.errors import printable
from ptformat_inspector.outline.entries import WIDTH, Entry, clipped, entries, unwrapped
from ptformat_inspector.outline.wording import beginning, heading, inline

DEEPEST = 16
MOST_READ = 300_000
MOST_LINES = 3000
# Of one container, after folding. What was asked for by name gets the largest number.
MOST_NUMBERED, MOST_NUMBERED_AT_THE_TOP, MOST_NAMED = 8, 100, 1500
SHORTEST_RUN = 3
LONGEST_NAME = 200
NUMBERED = re.compile(r"((?:[^.]*\.)*?)([0-9]{1,9})(?=\.|\Z)")
CODE = ("dill._dill._create_function", "cloudpickle.cloudpickle._make_function", "inspect.Signature")
MODULE_INTERNALS = re.compile(r"training|_\w*hook\w*|_non_persistent_buffers_set|_compiled_call_impl")


@dataclass
class Node:
    name: str
    text: str = ""
    children: list["Node"] = field(default_factory=list)
    settings: list[str] = field(default_factory=list)
    """A module's short attributes, which share lines."""
    is_cut: bool = False
    count: int = 1
    """How many entries it stands for."""
    whole_name: str = field(default="", compare=False)
    is_object: bool = False


def tree(value: Any) -> Node:
    """The tree of a whole file, before anything is folded."""
    root = Node("", beginning(value) or "")
    if not root.text:
        _TreeBuilder().build([(root, unwrapped(value), "")])
    return root


def lines(value: Any) -> list[str]:
    return _finished(_lines(tree(value), 0, MOST_NUMBERED_AT_THE_TOP))


def lines_of_part(found: list[Entry]) -> list[str]:
    """The trees of the values that `--part` names. A single text is given whole."""
    if len(found) == 1 and isinstance(found[0].value, str):
        return _finished(iter([f"{found[0].name}:", *(f"  | {line}" for line in found[0].value.split("\n"))]))
    roots = [(Node(entry.name), entry.value, entry.name) for entry in found[:MOST_READ]]
    _TreeBuilder(whole=len(roots) == 1).build(roots)
    most_numbered = MOST_NAMED if len(roots) == 1 else MOST_NUMBERED
    shown = _folded([node for node, _, _ in roots])
    return _finished(line for node in shown for line in _lines(node, 0, most_numbered))


def _finished(every: Iterator[str]) -> list[str]:
    shown = [printable(line) for line in islice(every, MOST_LINES)]
    return shown if next(every, None) is None else [*shown, "... and more: --part NAME shows one part"]


class _TreeBuilder:
    """Fills in nodes level by level, so that a shared value is shown under its shortest name."""

    def __init__(self, whole: bool = True) -> None:
        self.whole = whole
        self.left = MOST_READ
        self.first_names: dict[int, str] = {}
        self.short_forms: dict[int, str | None] = {}

    def build(self, roots: list[tuple[Node, Any, str]]) -> None:
        pending = deque((node, value, name, 0) for node, value, name in roots)
        while pending:
            node, value, name, depth = pending.popleft()
            if not self._opens(node, value, name, depth):
                continue
            attributes: list[Node] = []  # A module's come before its weights and submodules, which can be many.
            for entry in entries(value):
                self.left -= 1
                if self.left < 0 or depth == DEEPEST:
                    node.is_cut = True
                    break
                if entry.of_module and MODULE_INTERNALS.fullmatch(entry.name) and self._short(entry.value):
                    continue
                if entry.of_module and (text := self._short(entry.value)):
                    node.settings.append(f"{clipped(entry.name)}={text}")
                    continue
                key = "" if entry.key is None else f" (the key {inline(entry.key) or heading(entry.key)})"
                (attributes if entry.of_module else node.children).append(child := Node(entry.name + key))
                whole_name = clipped(f"{name}.{entry.name}" if name else entry.name, LONGEST_NAME)
                pending.append((child, entry.value, whole_name, depth + 1))
            node.children[:0] = attributes

    def _opens(self, node: Node, value: Any, name: str, depth: int) -> bool:
        """Give the node its text, and say whether the value's entries follow."""
        is_asked_for = depth == 0 and self.whole
        node.whole_name, node.is_object = name, isinstance(value, Record)
        if not is_asked_for and _is_internal(node.name, value):
            node.text, node.is_cut = heading(value), True
            return False
        if not is_asked_for and (text := self._short(value)):
            node.text = text
            return False
        node.text = heading(value)
        if next(entries(value), None) is None:
            return False
        if id(value) in self.first_names:
            kind = f"{node.text}, " if isinstance(value, Record | Tensor) else ""
            node.text = f"{kind}the same as {self.first_names[id(value)] or 'the whole value'}"
            return False
        self.first_names[id(value)] = name
        return True

    def _short(self, value: Any) -> str | None:
        if id(value) not in self.short_forms:
            self.short_forms[id(value)] = inline(value) or beginning(value)
        return self.short_forms[id(value)]


def _is_internal(name: str, value: Any) -> bool:
    """Whether it is code that was saved by value, or a state dict's versions. Neither is shown unasked."""
    if isinstance(value, Record):
        return value.name in CODE
    return name == "_metadata" and isinstance(value, OrderedDict)


def _lines(node: Node, depth: int, most_numbered: int = MOST_NUMBERED) -> Iterator[str]:
    indent = "  " * depth
    name = "" if depth == 0 and not node.name else f"{clipped(node.name, LONGEST_NAME) or repr('')}: "
    yield f"{indent}{name}{node.text}{' ...' if node.is_cut else ''}"
    yield from (f"{indent}  ({line})" for line in _packed(node.settings))
    children = _folded(node.children)
    is_list = not node.is_object and all(child.name.isdecimal() for child in node.children)
    most = most_numbered if is_list else MOST_NAMED
    for child in children[:most]:
        yield from _lines(child, depth + 1)
    if rest := children[most:]:
        way = f" (--part {quote(node.whole_name)})" if is_list and depth else ""
        yield f"{indent}  ... and {sum(child.count for child in rest):,} more{way}"


def _packed(settings: list[str]) -> Iterator[str]:
    line = ""
    for setting in settings:
        if line and len(line) + len(setting) > WIDTH:
            yield line
            line = ""
        line += f", {setting}" if line else setting
    if line:
        yield line


@dataclass
class _Block:
    """Neighbours whose names agree up to a number, such as all that begin with `layers.3.`."""

    stem: str
    number: str
    nodes: list[Node]

    @property
    def name(self) -> str:
        return self.stem + self.number

    def follows(self, other: "_Block") -> bool:
        if not (self.number and other.number) or self.stem != other.stem or int(self.number) != int(other.number) + 1:
            return False
        return self._content() == other._content()

    def _content(self) -> list[object]:
        start = len(self.name)
        return [(node.name[start:], node.text, node.settings, node.children, node.is_cut) for node in self.nodes]


def _folded(nodes: list[Node], start: int = 0, depth: int = 0) -> list[Node]:
    """Blocks that would print the same lines as the one before them become one line. Names agree up to `start`."""

    def stem_and_number(node: Node) -> tuple[str, str]:
        found = NUMBERED.match(node.name, start) if depth < DEEPEST else None
        return (node.name[: found.start(2)], found[2]) if found else ("", "")

    runs: list[list[_Block]] = []
    for (stem, number), members in groupby(nodes, stem_and_number):
        block = _Block(stem, number, list(members))
        if runs and block.follows(runs[-1][-1]):
            runs[-1].append(block)
        else:
            runs.append([block])
    shown: list[Node] = []
    for run in runs:
        for block in run if len(run) < SHORTEST_RUN else run[:1]:
            is_group = block.number and len(block.nodes) > 1
            shown += _folded(block.nodes, len(block.name) + 1, depth + 1) if is_group else block.nodes
        if len(run) >= SHORTEST_RUN:
            like = f"like {clipped(run[0].name, LONGEST_NAME)}"
            shown.append(Node(f"{run[1].name} to {run[-1].name}", like, count=sum(len(b.nodes) for b in run[1:])))
    return shown

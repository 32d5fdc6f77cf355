"""The figures of `spec/state-dict.md`, drawn from a case with Python's own `zipfile` and `pickle`."""

import io
import pickle
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ptformat_conformance.model.corpus import frozen_corpus
from ptformat_inspector.spec_data import facts
from specification.svg import MARGIN, WIDTH, box, drawing, text

CASE = "core/two-views"
ID_ITEMS = ("", "class", "key", "location", "count")
LINE, ROW, CELL = 19, 26, 56


@dataclass
class Call:
    name: str
    arguments: tuple[Any, ...] | None = None
    """None for a global that is not called."""

    def __call__(self, *arguments: Any) -> "Call":
        return Call(self.name, arguments)

    def __repr__(self) -> str:
        return self.name if self.arguments is None else f"{self.name}({', '.join(map(repr, self.arguments))})"


class CallReader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Call:
        return Call(f"{module}.{name}")

    def persistent_load(self, identifier: Any) -> Any:
        return identifier


def _members() -> dict[str, bytes]:
    with zipfile.ZipFile(frozen_corpus().case(CASE).path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def _record(name: str) -> bytes:
    return next(data for member, data in _members().items() if member.partition("/")[2] == name)


def _tensors() -> dict[str, tuple[str, tuple[Any, ...]]]:
    """The function and the arguments of each."""
    value = CallReader(io.BytesIO(_record("data.pkl"))).load()
    return {name: (call.name, call.arguments) for name, call in value.items()}


def members() -> str:
    shapes = [text(MARGIN, 22, "member", "label"), text(WIDTH - MARGIN, 22, "bytes", "label end")]
    top = 30
    for name, data in _members().items():
        record = name.partition("/")[2]
        is_needed = record in ("data.pkl", "byteorder") or record.startswith("data/")
        shapes.append(box(MARGIN, top, WIDTH - 2 * MARGIN, ROW, "used" if is_needed else "unused"))
        shapes.append(text(MARGIN + 8, top + 17, name, "code" if is_needed else "code faint"))
        shapes.append(text(WIDTH - MARGIN - 8, top + 17, len(data), "code end" if is_needed else "code faint end"))
        top += ROW
    shapes.append(text(MARGIN, top + 20, "A loader needs the shaded members.", "label"))
    return drawing(top + 32, shapes)


def _call_lines() -> Iterator[tuple[int, str, str]]:
    """The depth, the code and the label of each line."""
    yield 0, "{", ""
    for name, (function, (identifier, *others)) in _tensors().items():
        (signature,) = (
            row["arguments"] for row in facts("reconstructors")["reconstructors"] if row["name"] == function
        )
        first, *labels = (argument["name"] for argument in signature)
        yield 1, f"{name!r}:", "name"
        yield 1, f"{function}(", ""
        yield 2, "persistent((", first
        for item, label in zip(identifier, ID_ITEMS, strict=True):
            yield 3, f"{item!r},", label
        yield 2, ")),", ""
        for argument, label in zip(others, labels, strict=False):
            yield 2, f"{argument!r},", label
        yield 1, "),", ""
    yield 0, "}", ""


def calls() -> str:
    shapes, top = [], 8
    for depth, code, label in _call_lines():
        left = MARGIN + 14 * depth
        if label and depth == 2:
            shapes.append(box(left - 4, top + 1, WIDTH - MARGIN - left + 4, LINE - 2, "band"))
        shapes.append(text(left, top + 14, code, "code"))
        if label:
            shapes.append(text(WIDTH - MARGIN - 4, top + 14, label, "label end"))
        top += LINE
    return drawing(top + 8, shapes)


def _view(name: str, arguments: tuple[Any, ...], top: int) -> tuple[list[str], int]:
    """The shapes of one tensor under its storage, and where they end."""
    (_, _, key, _, _), offset, size, stride, *_ = arguments
    storage = np.frombuffer(_record(f"data/{key}"), "<f4")
    places = {index: offset + int(np.dot(index, stride)) for index in np.ndindex(size)}
    shapes = [
        text(MARGIN, top + 14, repr(name), "code title"),
        text(MARGIN, top + 32, f"offset {offset}, size {size}, stride {stride}", "code"),
        text(MARGIN, top + 54, f"The storage data/{key}, over the tensor's indexes:", "label"),
    ]
    for place, element in enumerate(storage):
        left = MARGIN + CELL * place
        shapes.append(text(left + CELL // 2, top + 72, place, "code faint middle"))
        shapes.append(box(left, top + 78, CELL, ROW, "used" if place in places.values() else "unused"))
        shapes.append(text(left + CELL // 2, top + 95, element, "code middle"))
    shapes.append(text(MARGIN, top + 153, "The tensor:", "label"))
    for index, place in places.items():
        shapes.append(text(MARGIN + CELL * place + CELL // 2, top + 120, list(index), "label middle"))
        row, column = (0, *index)[-2:]
        left, upper = MARGIN + CELL * (column + 2), top + 136 + ROW * row
        shapes.append(box(left, upper, CELL, ROW, "used"))
        shapes.append(text(left + CELL // 2, upper + 17, storage[place], "code middle"))
    return shapes, upper + ROW + 14


def view() -> str:
    shapes, top = [], 8
    for name, (_, arguments) in _tensors().items():
        more, top = _view(name, arguments, top)
        shapes += more
    return drawing(top, shapes)


FIGURES: dict[str, Callable[[], str]] = {"members": members, "calls": calls, "view": view}

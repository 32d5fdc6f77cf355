"""A case as an example, in short plain Markdown. The site shows the same parts in full."""

import json
import textwrap
from collections.abc import Iterator

from ptformat.errors import printable
from ptformat_conformance.model.corpus import frozen_corpus
from specification.exhibits import Exhibit
from specification.markdown import code, table, text_block

WIDTH, MOST_LINES, MOST_BYTES = 100, 24, 8


def example(case: str, *parts: str) -> str:
    exhibit = Exhibit(frozen_corpus().case(case))
    title = f"**Example** [{code(case)}](../corpus/cases/{case}.json). {exhibit.case.data['description']}"
    return "\n\n".join([title, *(PARTS[part](exhibit) for part in parts)])


def _abridged(lines: list[str]) -> str:
    rest = [f"… and {len(lines) - MOST_LINES} more lines"] if len(lines) > MOST_LINES else []
    return text_block(lines[:MOST_LINES] + rest)


def _bytes(exhibit: Exhibit) -> str:
    lines = []
    for line in (line for section in exhibit.sections if section.kind == "layout" for line in section.lines):
        pairs = line.hex.split()
        shown = " ".join(pairs[:MOST_BYTES]) + (" …" if len(pairs) > MOST_BYTES else "")
        lines.append(f"{line.offset:4}  {shown:25}  {'  ' * line.depth}{line.label}  {line.value}"[:WIDTH].rstrip())
    return _abridged(lines)


def _pickles(exhibit: Exhibit) -> str:
    def lines() -> Iterator[str]:
        for section in (section for section in exhibit.sections if section.kind == "pickle"):
            # A space that does not break keeps an opcode with its operand.
            words = (f"{line.label} {line.value}".strip().replace(" ", "\xa0") for line in section.lines)
            yield f"{printable(section.title)}:"
            wrapped = textwrap.wrap("; ".join(words), WIDTH, break_on_hyphens=False)
            yield from ("  " + line.replace("\xa0", " ") for line in wrapped)

    return _abridged(list(lines()))


def _tensors(exhibit: Exhibit) -> str:
    rows = []
    for row in exhibit.case.expect["tensors"]:
        name = code(printable(row["name"]) or '""') + (" (optional)" if row.get("optional") else "")
        rows.append([name, row["dtype"], code(row["shape"]), exhibit.elements(row)])
    return table(["Name", "Dtype", "Shape", "Elements"], rows)


def _value(exhibit: Exhibit) -> str:
    return _abridged(textwrap.wrap(json.dumps(exhibit.case.expect["value"]), WIDTH, break_long_words=False))


PARTS = {"bytes": _bytes, "pickle": _pickles, "tensors": _tensors, "value": _value}
PASSAGES = {"example": example}

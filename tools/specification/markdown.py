"""Writing Markdown."""

from collections.abc import Iterable, Sequence


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(cells: Sequence[object]) -> str:
        return " ".join(["|", *(f"{cell} |".lstrip() for cell in map(_escaped, cells))])

    return "\n".join([line(header), "|" + "---|" * len(header), *map(line, rows)])


def _escaped(cell: object) -> str:
    return str(cell).replace("|", "\\|")


def code(text: object) -> str:
    return f"`{text}`"


def text_block(lines: Iterable[str]) -> str:
    return "\n".join(["```text", *lines, "```"])

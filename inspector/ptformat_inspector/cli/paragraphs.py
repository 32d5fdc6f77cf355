"""Titled paragraphs of plain text, wrapped to the terminal."""

import shutil
import textwrap
from collections.abc import Iterable, Iterator

from ptformat.errors import printable
from ptformat.wording import first_lines, some

MOST_LISTED = 12


def joined(names: Iterable[str], most: int = 4 * MOST_LISTED) -> str:
    return some(names, most, show=lambda name: name[:200])


def paragraph(title: str, items: list[str], most: int = MOST_LISTED) -> Iterator[str]:
    for index, item in enumerate(filter(None, first_lines(items, most))):
        yield from wrapped(f"{'' if index else title:16}", item)


def wrapped(head: str, text: str) -> list[str]:
    width = max(shutil.get_terminal_size((120, 0)).columns, len(head) + 30)
    wrapper = textwrap.TextWrapper(width, head, " " * (len(head) + 2), break_long_words=False, break_on_hyphens=False)
    return wrapper.wrap(printable(text)) or [head.rstrip()]

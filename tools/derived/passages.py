"""Finding the figures in a page of prose, and putting others in their place."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from derived.things import CannotDerive

ONE_FIGURE = r"(?<![\w.,])(\w+(?:[.,]\d+)*)"


@dataclass(frozen=True)
class Passage:
    words: str
    pattern: str
    """It has a group for each figure."""
    figures: tuple[str, ...]


def sentence(words: str, *figures: int | str) -> Passage:
    """Each `{}` in `words` is one number or word."""
    pattern = ONE_FIGURE.join(map(_however_wrapped, words.split("{}")))
    return Passage(words, pattern, tuple(f"{figure:,}" if isinstance(figure, int) else figure for figure in figures))


def block_after(words: str, text: str) -> Passage:
    return Passage(words, _however_wrapped(words) + r"\s+```text\n(?s:(.*?))\n```", (text,))


def _however_wrapped(words: str) -> str:
    return r"\s+".join(map(re.escape, words.split(" ")))


def filled_in(page: str, passages: Iterable[Passage]) -> str:
    for passage in passages:
        matches = list(re.finditer(passage.pattern, page))
        if len(matches) != 1:
            raise CannotDerive(
                f'"{passage.words}" is there {len(matches)} times, not once: '
                "mend the page, or reword it in tools/derived/figures.py too"
            )
        for group, figure in reversed(list(enumerate(passage.figures, 1))):
            page = page[: matches[0].start(group)] + figure + page[matches[0].end(group) :]
    return page

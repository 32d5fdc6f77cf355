"""The likely causes of a run's failures, as the terminal shows them."""

import textwrap
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import groupby

from ptformat.errors import printable
from ptformat.wording import counted
from ptformat_conformance.model.corpus import Corpus
from ptformat_conformance.reports.causes import HARMS, Cause

MOST_CAUSES = 6
"""For each outcome, within each degree of harm."""
INDENT = 14


def cause_lines(causes: list[Cause], corpus: Corpus, width: int, everything: bool) -> list[str]:
    """Two lines for a cause: what it is, and the cases that show it."""
    lines, messages = [], [printable(cause.message) for cause in causes]
    for harm, group in groupby(causes, lambda cause: cause.harm):
        if causes[0].harm != causes[-1].harm:
            lines.append(f"{HARMS[harm]}:")
        for cause, more in _abridged(list(group), everything):
            if more:
                count = sum(len(other.cases) for other in more)
                lines.append(f"{count:4} {cause.outcome:8} of {counted(len(more), 'more cause')}")
                continue
            title, cases = printable(cause.label), printable(", ".join(cause.cases))
            if cause.label == cause.rule:
                title += f": {corpus.rules[cause.label]['summary']}"
            elif cause.rule:
                cases = f"({cause.rule}) {cases}"
            if not everything:
                title, cases = shortened(title, messages, width - INDENT), cut_to(cases, width - INDENT)
            lines += [f"{len(cause.cases):4} {cause.outcome:8} {title}", f"{'':{INDENT}}{cases}"]
    return lines


def _abridged(causes: list[Cause], everything: bool) -> Iterator[tuple[Cause, list[Cause]]]:
    """Each cause that is shown; then, for each outcome, the first of those that are only counted, with them all."""
    by_outcome = defaultdict(list)
    for cause in causes:
        by_outcome[cause.outcome].append(cause)
    rests = [own[MOST_CAUSES:] for own in by_outcome.values() if len(own) > MOST_CAUSES + 1 and not everything]
    yield from ((cause, []) for cause in causes if not any(cause in rest for rest in rests))
    yield from ((rest[0], rest) for rest in rests)


def shortened(message: str, others: Collection[str], width: int) -> str:
    """Cut to `width`. Where its beginning is another's too, the cut is made there, to keep what tells them apart."""
    if len(message) <= width:
        return message
    parting = max((_parting(message, other) for other in others if other != message), default=0)
    if parting < width // 2 or (parting < width - 16 and " " in message[parting : width - 3]):
        return cut_to(message, width)
    head = textwrap.shorten(message, width // 4, placeholder="") or message[: width // 4]
    room = width - len(head) - 5
    # From the start of a word: the one in which they part, or an earlier one if the rest leaves room.
    starts = [n + 1 for n in range(parting) if message[n] == " "]
    start = next((n for n in starts if n >= len(message) - room), max(starts, default=0))
    if parting - start > room - 16:
        start = parting - room // 2
    return f"{head} ... {cut_to(message[start:], room)}"


def _parting(one: str, other: str) -> int:
    return next((n for n, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1]), len(other))


def cut_to(line: str, width: int) -> str:
    return line if len(line) <= width else f"{line[: width - 3]}..."

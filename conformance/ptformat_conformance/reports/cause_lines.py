"""The likely causes of a run's failures, as the terminal shows them."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby

from ptformat.errors import printable
from ptformat.wording import counted
from ptformat_conformance.model.corpus import Corpus
from ptformat_conformance.reports.causes import HARMS, Cause

MOST_CAUSES = 6
"""For each outcome. Those that show on everyday files are all listed."""
MOST_LINES = 4
INDENT = 14


def cause_lines(causes: list[Cause], corpus: Corpus, width: int, everything: bool) -> list[str]:
    """For each cause, what it is, and a line of the cases that show it."""
    lines, room = [], width - INDENT
    for harm, group in groupby(causes, lambda cause: cause.harm):
        if causes[0].harm != causes[-1].harm:
            lines.append(f"{HARMS[harm]}:")
        for cause, more in _abridged(list(group), everything or harm < len(HARMS) - 1):
            if more:
                count = sum(len(other.cases) for other in more)
                lines.append(f"{count:4} {cause.outcome:8} of {counted(len(more), 'more cause')}")
                continue
            title, cases = printable(cause.label), printable(", ".join(cause.cases))
            if cause.label == cause.rule:
                title += f": {corpus.rules[cause.label]['summary']}"
            elif cause.rule:
                cases = f"({cause.rule}) {cases}"
            if cause.everyday and cause.variants:
                first, *rest = _wrapped(printable(cause.in_full), room)
            else:
                first, *rest = [title] if everything else _shortened(title, room)
            lines.append(f"{len(cause.cases):4} {cause.outcome:8} {first}")
            lines += [f"{'':{INDENT}}{line}" for line in (*rest, cases if everything else cut_to(cases, room))]
    return lines


def _abridged(causes: list[Cause], everything: bool) -> Iterator[tuple[Cause, list[Cause]]]:
    """Each cause that is shown; then, for each outcome, the first of those that are only counted, with them all."""
    by_outcome = defaultdict(list)
    for cause in causes:
        by_outcome[cause.outcome].append(cause)
    rests = [own[MOST_CAUSES:] for own in by_outcome.values() if len(own) > MOST_CAUSES + 1 and not everything]
    yield from ((cause, []) for cause in causes if not any(cause in rest for rest in rests))
    yield from ((rest[0], rest) for rest in rests)


def _wrapped(text: str, width: int) -> list[str]:
    return textwrap.wrap(text, width, break_on_hyphens=False) or [""]


def _shortened(message: str, width: int) -> list[str]:
    """Of a very long message, the middle is left out, since its end often names what is at fault."""
    lines = _wrapped(message, width)
    return lines if len(lines) <= MOST_LINES else [*lines[: MOST_LINES - 1], f"...{message[3 - width :]}"]


def cut_to(line: str, width: int) -> str:
    return line if len(line) <= width else f"{line[: width - 3]}..."

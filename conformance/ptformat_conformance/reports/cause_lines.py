"""The likely causes of a run's failures, as the terminal shows them."""

from itertools import groupby

from ptformat.errors import printable
from ptformat_conformance.model.corpus import Corpus
from ptformat_conformance.model.messages import plural
from ptformat_conformance.reports.causes import Cause

MOST_CAUSES = 6
"""For each outcome."""


def cause_lines(causes: list[Cause], corpus: Corpus, width: int, everything: bool) -> list[str]:
    """Two lines for a cause: what it is, and the cases that show it."""
    lines = []
    for outcome, group in groupby(causes, lambda cause: cause.outcome):
        own = list(group)
        shown = own if everything or len(own) <= MOST_CAUSES + 1 else own[:MOST_CAUSES]
        for cause in shown:
            sentence = f": {corpus.rules[cause.label]['summary']}" if cause.label == cause.rule else ""
            lines.append(f"{len(cause.cases):4} {outcome:8} {printable(cause.label)}{sentence}")
            lines.append(f"{'':14}{', '.join(cause.cases)}")
        if rest := own[len(shown) :]:
            count = sum(len(cause.cases) for cause in rest)
            lines.append(f"{count:4} {outcome:8} of {plural(len(rest), 'more cause')}")
    return lines if everything else [cut_to(line, width) for line in lines]


def cut_to(line: str, width: int) -> str:
    return line if len(line) <= width else f"{line[: width - 3]}..."

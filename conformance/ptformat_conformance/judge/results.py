"""What judging one case gives."""

from dataclasses import dataclass

# Worst first.
FAILURES = ("wrong", "dropped", "accepted", "crash", "timeout", "refused")
OUTCOMES = (*FAILURES, "skipped", "pass")
SILENT = FAILURES[:2]


@dataclass(frozen=True)
class Result:
    outcome: str
    detail: str = ""
    since: int = 1
    """The corpus version that came with this judgement. Under an earlier one, the loader may have had another."""


class Incomparable(Exception):
    """The answer is neither a mistake nor known to be right. The message says why."""

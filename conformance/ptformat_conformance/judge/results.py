"""What judging one case gives."""

from dataclasses import dataclass

# Worst first. Only a loader can have accepted a file, and only a writer's file can be invalid.
FAILURES = ("wrong", "dropped", "accepted", "invalid", "crash", "timeout", "refused")
OUTCOMES = (*FAILURES, "skipped", "pass")
SILENT = FAILURES[:2]


@dataclass(frozen=True)
class Result:
    outcome: str
    detail: str = ""
    since: int = 1
    """The corpus version that came with this judgement. Under an earlier one, the loader may have had another."""
    warnings: tuple[str, ...] = ()
    """Each SHOULD that a writer's file breaks: the rule, a colon, and how."""


class Incomparable(Exception):
    """The answer is neither a mistake nor known to be right. The message says why."""

"""What judging one case gives."""

from dataclasses import dataclass, replace

# Worst first. Only a loader can have accepted a file, and only a writer's file can be invalid.
FAILURES = ("wrong", "dropped", "accepted", "invalid", "crash", "timeout", "refused")
OUTCOMES = (*FAILURES, "skipped", "pass")
SILENT = FAILURES[:2]
# The detail of these outcomes is the loader's own message. The detail of any other is the judge's.
ERRORS = ("crash", "timeout", "refused")


@dataclass(frozen=True)
class Result:
    outcome: str
    detail: str = ""
    symptom: str = ""
    """What went wrong, in words that are the same for every case. The outcomes in ERRORS have none."""
    rules: tuple[str, ...] = ()
    """The rules that a writer's file was found to break, the main one first."""
    warnings: tuple[str, ...] = ()
    """Each SHOULD that a writer's file breaks: the rule, a colon, and how."""
    renamed: bool = False
    """It is a pass, but a tensor came back under a name that is not the specification's. The detail says which."""

    def at(self, place: str) -> "Result":
        """Return a copy whose detail begins with the place of the failure."""
        return replace(self, detail=f"{place}: {self.detail}")


def wrong(symptom: str, detail: str) -> Result:
    return Result("wrong", detail, symptom)


class Incomparable(Exception):
    """The answer is neither a mistake nor known to be right. The message says why."""

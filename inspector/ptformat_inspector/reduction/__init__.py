"""`ptformat reduce`. A pickle is edited as a graph of its own instructions, so that its spelling survives."""

from dataclasses import fields

from ptformat import FormatError, Limits

KEEP_NAMES = "--no-anonymous keeps more of the original, and lists what it keeps"


class Unreducible(Exception):
    """No smaller file can be made. The reason has nothing from the file in it, and `particulars` may."""

    def __init__(self, reason: str, particulars: str = "") -> None:
        super().__init__(reason)
        self.particulars = particulars


def broken(fault: FormatError) -> Unreducible:
    if fault.code in (f"limits.refuse:{limit.name}" for limit in fields(Limits)):
        return Unreducible(f"it passes the limit {fault.code.partition(':')[2]!r}, which --limit changes", str(fault))
    return Unreducible(f"it breaks the rule {fault.rule}, so `ptformat check` gives a better report", str(fault))

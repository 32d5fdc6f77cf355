"""Each `bug("layer: what goes wrong")` in this folder is one switch. There is no other list of them."""

import re
from functools import cache
from pathlib import Path

FILE_VARIABLE = "PTFORMAT_BUG_FILE"

active: str | None = None
consulted: set[str] = set()
"""A file that never brings the loader to a switch cannot show that bug."""


def bug(name: str) -> bool:
    consulted.add(name)
    return name == active


def require(condition: object, message: str, unless: str | None = None) -> None:
    """A check that the loader makes, unless the bug that `unless` names is on."""
    if not condition and not (unless and bug(unless)):
        raise ValueError(message)


@cache
def all_bugs() -> dict[str, str]:
    """By identifier, as `--impl=mutants.loader:IDENTIFIER` takes it."""
    sources = (path for path in sorted(Path(__file__).parent.glob("*.py")) if path.name != "switches.py")
    pattern = re.compile(r'(?:\bbug\(\s*|\bunless=)"(\w+: [^"]+)"')
    names = {name for path in sources for name in pattern.findall(path.read_text(encoding="utf-8"))}
    return {re.sub(r"\W+", "_", name).strip("_").lower(): name for name in sorted(names)}

"""The findings about each loader, from docs/results/NAME.md."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from docutils.nodes import make_id

from ptformat_conformance.judge.outcomes import RAN
from ptformat_conformance.judge.results import SILENT
from ptformat_conformance.model.corpus import EVERYDAY, VALID, Json

HEAD = re.compile(
    r"## (?P<title>.+)\n\nStatus: (?P<status>not reported|reported on \d{4}-\d\d-\d\d|fixed in \S+)\.\n\n"
)
EXAMPLE = re.compile(r"^\| `([a-z0-9-]+/[a-z0-9.-]+)` \| (\w+) \|.*\| `([a-z0-9.-]+)` \|$", re.MULTILINE)
HARMS = (
    "Silent, on everyday files",
    "Runs code from a file",
    "Silent, on rare files",
    "Crashes on valid files",
    "On damaged or hostile files",
)


class Example(NamedTuple):
    case: str
    outcome: str
    rule: str


@dataclass(frozen=True)
class Finding:
    title: str
    status: str
    body: str

    @property
    def examples(self) -> list[Example]:
        return [Example(*row) for row in EXAMPLE.findall(self.body)]

    @property
    def anchor(self) -> str:
        return make_id(self.title)

    def doubts(self, row: Json) -> Iterator[str]:
        """Each way in which the row does not bear out its examples."""
        for case, outcome, _ in self.examples:
            if case not in row["cases"]:
                why = " (its outcomes on damaged and hostile files are withheld)" if "withheld" in row else ""
                yield f"cites {case}, which the loader's row does not have{why}"
            elif (now := row["cases"][case]["outcome"]) != outcome:
                yield f"says that the outcome of {case} is {outcome}, but it is now {now}"

    def harm(self, row: Json) -> int:
        """An index into HARMS: that of its worst example."""
        return min(_harm(row["cases"][example.case]) for example in self.examples)


class Findings(NamedTuple):
    preamble: str = ""
    """How they were confirmed."""
    every: tuple[Finding, ...] = ()

    def holding(self, row: Json) -> list[Finding]:
        """Those that the row bears out, the most harmful first."""
        return sorted((f for f in self.every if not any(f.doubts(row))), key=lambda finding: finding.harm(row))

    def carried_to(self, row: Json) -> "Findings":
        """To the row of a later release."""
        note = f"These are the findings whose cases have the same outcomes on version {row['impl']['version']}."
        return Findings(f"{self.preamble}\n\n{note}", tuple(self.holding(row)))


def _harm(result: Json) -> int:
    if result["outcome"] in SILENT:
        return 0 if result["profile"] in EVERYDAY else 2
    return 1 if result.get("detail") == RAN else 3 if result["verdict"] in VALID else 4


def read_findings(text: str) -> Findings:
    preamble, *sections = re.split(r"^(?=## )", text, flags=re.MULTILINE)
    found = []
    for section in sections:
        head = HEAD.match(section)
        if not head or not EXAMPLE.search(section):
            raise ValueError(f"the finding {section.splitlines()[0][3:]!r} needs a status line and a table of cases")
        found.append(Finding(head["title"], head["status"], section[head.end() :].strip()))
    return Findings(preamble.strip(), tuple(found))

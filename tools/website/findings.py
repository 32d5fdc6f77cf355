"""The findings about each loader, from docs/results/NAME.md, and what is kept off the site until it is reported."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from docutils.nodes import make_id

from ptformat_conformance.judge.outcomes import RAN
from ptformat_conformance.judge.results import SILENT
from ptformat_conformance.model.corpus import EVERYDAY, VALID, Corpus, Json

NOT_REPORTED = "not reported"
HEAD = re.compile(
    rf"## (?P<title>.+)\n\nStatus: (?P<status>{NOT_REPORTED}|reported on \d{{4}}-\d\d-\d\d|fixed in \S+)\."
    r"(?: Safety: (?P<safety>memory|runs code)\.)?\n\n"
)
EXAMPLE = re.compile(r"^\| `([a-z0-9-]+/[a-z0-9.-]+)` \| (\w+) \|.*\| `([a-z0-9.-]+)` \|$", re.MULTILINE)
HARMS = (
    "Silent, on everyday files",
    "Runs code from a file",
    "Silent, on rarer files",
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
    safety: str | None
    body: str

    @property
    def examples(self) -> list[Example]:
        return [Example(*row) for row in EXAMPLE.findall(self.body)]

    @property
    def is_withheld(self) -> bool:
        return self.safety is not None and self.status == NOT_REPORTED

    @property
    def anchor(self) -> str:
        return make_id(self.title)

    def harm(self, row: Json) -> int:
        """An index into HARMS: that of its worst example."""
        return min(_harm(row["cases"][example.case]) for example in self.examples)


class Findings(NamedTuple):
    preamble: str = ""
    """How they were confirmed."""
    every: tuple[Finding, ...] = ()

    @property
    def withheld(self) -> list[Finding]:
        return [finding for finding in self.every if finding.is_withheld]

    def carried_to(self, row: Json) -> "Findings":
        """To the row of a later release. What is withheld stays so, whatever has become of its examples."""

        def holds(finding: Finding) -> bool:
            return all(row["cases"].get(case, {}).get("outcome") == outcome for case, outcome, _ in finding.examples)

        note = f"These are the findings whose cases have the same outcomes on version {row['impl']['version']}."
        return Findings(f"{self.preamble}\n\n{note}", tuple(f for f in self.every if f.is_withheld or holds(f)))

    def published(self, row: Json) -> list[Finding]:
        """The most harmful first."""
        return sorted((f for f in self.every if not f.is_withheld), key=lambda finding: finding.harm(row))


def _harm(result: Json) -> int:
    if result["outcome"] in SILENT:
        return 0 if result["profile"] in EVERYDAY else 2
    return 1 if result.get("detail") == RAN else 3 if result["verdict"] in VALID else 4


def read_findings(text: str) -> Findings:
    """A status that cannot be read is an error, so that a slip of the keyboard publishes nothing."""
    preamble, *sections = re.split(r"^(?=## )", text, flags=re.MULTILINE)
    found = []
    for section in sections:
        head = HEAD.match(section)
        if not head or not EXAMPLE.search(section) or "Safety:" in section[head.end() :]:
            raise ValueError(f"the finding {section.splitlines()[0][3:]!r} needs a status line and a table of cases")
        found.append(Finding(head["title"], head["status"], head["safety"], section[head.end() :].strip()))
    return Findings(preamble.strip(), tuple(found))


def withheld_cases(row: Json, findings: Findings, corpus: Corpus) -> set[str]:
    """The examples of the withheld findings, and every case that fails in the same way under the same rule."""
    examples = [example for finding in findings.withheld for example in finding.examples]
    faults = {(example.outcome, example.rule) for example in examples}
    failed = (case for case in corpus.cases() if case.id in row["cases"])
    alike = {c.id for c in failed if any((row["cases"][c.id]["outcome"], rule) in faults for rule in c.data["rules"])}
    return alike | {example.case for example in examples}


def redacted(row: Json, withheld: set[str]) -> Json:
    """Every outcome stays. That a file was accepted is said by its outcome, so no gap points to a withheld case."""

    def is_hidden(name: str, result: Json) -> bool:
        return name in withheld or (result["outcome"] == "accepted" and result.get("detail") != RAN)

    cases = {
        name: {
            key: item
            for key, item in result.items()
            if key not in ("detail", "symptom", "rules") or not is_hidden(name, result)
        }
        for name, result in row["cases"].items()
    }
    return row | {"cases": cases}

"""Everything that the site is made from, with the links between rules, cases, code and results."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property

from ptformat_conformance.generator.writer_cases import writer_corpus
from ptformat_conformance.judge.outcomes import requests
from ptformat_conformance.judge.results import FAILURES
from ptformat_conformance.model.corpus import EVERYDAY, VALID, Case, Corpus, Json, frozen_corpus
from ptformat_conformance.model.protocol import Declaration
from ptformat_conformance.reports import published_rows
from ptformat_conformance.reports.causes import rule_by_case
from ptformat_conformance.reports.withholding import is_open
from specification.rules import PROJECT, read_chapters, read_rules
from website.citations import Citation, citations, read_sources
from website.features import features_by_case
from website.findings import Finding, Findings, read_findings
from website.writers import Writers


@dataclass
class Catalogue:
    corpus: Corpus
    chapters: dict[str, str]
    sources: dict[str, str]
    """The text of the shipped Python, by path."""
    results: dict[str, Json]
    """Each loader's row. Most have no outcome on a damaged or hostile file."""
    findings: dict[str, Findings]
    writers: Writers

    def __post_init__(self) -> None:
        self.rules = read_rules(self.chapters)
        self.cases = self.corpus.cases()
        self.citations = citations(self.sources)
        self.cases_by_rule = grouped(self.cases, "rules")
        self.open_cases = [case for case in self.cases if is_open(case.profile, case.verdict)]
        """The valid files: every loader's outcome on them is published, so they are what loaders are compared on."""
        self._declarations: dict[str, Declaration] = {}

    @cached_property
    def features(self) -> dict[str, list[str]]:
        return features_by_case(self.cases)

    def by_feature(self, cases: Iterable[Case]) -> dict[str, list[Case]]:
        groups: dict[str, list[Case]] = {}
        for case in cases:
            for feature in self.features[case.id]:
                groups.setdefault(feature, []).append(case)
        return dict(sorted(groups.items()))

    @staticmethod
    def kinds(case: Case) -> str:
        """The words that the filter of files knows it by."""
        return "bad" if case.verdict not in VALID else "valid everyday" if case.profile in EVERYDAY else "valid rare"

    def rule_url(self, rule: str) -> str:
        chapter = self.rules[rule]["chapter"] if rule in self.rules else "rules"
        return f"spec/{chapter}.html#rule-{rule}"

    def results_on(self, loader: str, cases: Iterable[Case]) -> list[Json]:
        """A case that is newer than the loader's score has no result, and nor has one that is withheld."""
        results = self.results[loader]["cases"]
        return [results[case.id] for case in cases if case.id in results]

    def withheld_on(self, case: Case) -> list[str]:
        """The loaders whose outcome on the case is not published."""
        is_closed = not is_open(case.profile, case.verdict)
        return [name for name, row in self.results.items() if is_closed and "withheld" in row]

    def why_skipped(self, loader: str, case: Case) -> str:
        """A row keeps no reasons, so they are worked out."""
        row = self.results[loader]
        if loader not in self._declarations:
            self._declarations[loader] = Declaration.parse(row["impl"] | row["declaration"], self.corpus)
        declaration = self._declarations[loader]
        planned = requests(case, declaration, self.corpus.case)
        if case.profile in declaration.profiles and case.verdict in VALID and row["cases"][case.id].get("beyond_level"):
            return "the file has no tensor that a loader must find, and this loader is judged only on tensors"
        if isinstance(planned, str):
            return planned
        # The loader was given the file, and its answer earned neither a pass nor a failure.
        if "twin" in case.data and row["cases"].get(case.data["twin"], {}).get("outcome") != "pass":
            return "the loader does not pass the valid twin of this file, so its answer proves nothing"
        if case.verdict == "either":
            return "a loader may refuse this file, and it gave no answer that could be judged"
        if case.verdict in VALID and declaration.reach != "everything":
            return "what the case is about lies beyond the loader's reach"
        return "the loader's answer could not be compared with the expectation"

    def explained(self, loader: str, case: Case, result: Json) -> str:
        """The loader's message, the judge's finding, or why the case was skipped."""
        return self.why_skipped(loader, case) if result["outcome"] == "skipped" else str(result.get("detail", ""))

    def published_findings(self, loader: str) -> list[Finding]:
        return self.findings.get(loader, Findings()).holding(self.results[loader])

    def failures(self, loader: str) -> list[tuple[Case, Json]]:
        """Worst first."""
        failed = [(c, r) for c in self.cases for r in self.results_on(loader, [c]) if r["outcome"] in FAILURES]
        return sorted(failed, key=lambda failure: FAILURES.index(failure[1]["outcome"]))

    @cached_property
    def broken_rules(self) -> dict[str, dict[str, str | None]]:
        """For each loader, the rule of the group that each of its failures is in, if the group has one."""
        return {loader: rule_by_case(row["cases"], self.corpus) for loader, row in self.results.items()}

    def breakers(self, rule: str) -> dict[str, str]:
        """Each loader with a group of failures that has the rule, and the worst outcome of those."""
        outcomes = {
            loader: [self.results[loader]["cases"][case]["outcome"] for case, own in rules.items() if own == rule]
            for loader, rules in self.broken_rules.items()
        }
        return {loader: min(own, key=FAILURES.index) for loader, own in outcomes.items() if own}

    def code(self, rule: str) -> list[Citation]:
        """Where the reference or `ptformat check` enforces a rule; failing that, the module of its chapter."""
        is_for_writers = self.rules[rule]["kind"] == "write"
        cited = [c for c in self.citations if c.rule == rule and (is_for_writers or c.path.startswith("reference/"))]
        return cited or [Citation(rule, path, 1, certain=False) for path in self.modules(self.rules[rule]["chapter"])]

    def modules(self, chapter: str) -> list[str]:
        """A module of the reference begins its docstring with the chapter that it implements."""
        return [path for path, text in self.sources.items() if text.startswith(f'"""{chapter}.md')]


def grouped(cases: Iterable[Case], field: str) -> dict[str, list[Case]]:
    groups: dict[str, list[Case]] = {}
    for case in cases:
        for name in case.data[field]:
            groups.setdefault(name, []).append(case)
    return groups


@cache
def catalogue() -> Catalogue:
    sources = read_sources(PROJECT, "reference", "inspector", "conformance/ptformat_conformance")
    rows, written = published_rows.rows(every_release=True), published_rows.rows("writer")
    writers = Writers(writer_corpus(), written, _findings(written, "writer"))
    return Catalogue(frozen_corpus(), read_chapters(), sources, rows, _findings(rows, "loader"), writers)


def _findings(rows: dict[str, Json], subject: str) -> dict[str, Findings]:
    """The row `NAME@RELEASE` has the findings of `NAME`, as far as they still hold."""
    files = {name: published_rows.results_folder(subject) / f"{name.partition('@')[0]}.md" for name in rows}
    found = {name: read_findings(file.read_text(encoding="utf-8")) for name, file in files.items() if file.exists()}
    return {name: own.carried_to(rows[name]) if "@" in name else own for name, own in found.items()}

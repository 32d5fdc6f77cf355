"""The results of writers, which have cases, profiles and outcomes of their own."""

from dataclasses import dataclass

from ptformat_conformance.judge.results import FAILURES
from ptformat_conformance.model.corpus import Case, Corpus, Json
from ptformat_conformance.reports.headline import Headline
from website.findings import Findings


@dataclass
class Writers:
    corpus: Corpus
    results: dict[str, Json]
    findings: dict[str, Findings]

    def __post_init__(self) -> None:
        self.results = dict(sorted(self.results.items(), key=lambda item: -item[1]["total"]["passed"]))
        self.cases = self.corpus.cases()

    def cases_of(self, rule: str) -> list[Case]:
        return [case for case in self.cases if rule in case.data["rules"]]

    @staticmethod
    def broken(result: Json) -> list[str]:
        """The MUSTs that a written file breaks. An older row has only the first, at the start of the detail."""
        first = [result["detail"].partition(":")[0]] if result["outcome"] == "invalid" and "detail" in result else []
        return list(result.get("rules", first))

    def breakers(self, rule: str) -> list[str]:
        """A warning names a SHOULD."""

        def breaks(result: Json) -> bool:
            return rule in (*self.broken(result), *result.get("warnings", ()))

        return [name for name, row in self.results.items() if any(map(breaks, row["cases"].values()))]

    def headline(self, name: str) -> list[tuple[str, str]]:
        return Headline(self.results[name]).answers()

    def failures(self, name: str) -> list[tuple[str, Json]]:
        """Worst first."""
        failed = (item for item in self.results[name]["cases"].items() if item[1]["outcome"] in FAILURES)
        return sorted(failed, key=lambda item: FAILURES.index(item[1]["outcome"]))

    def failures_on(self, case: Case) -> list[tuple[str, Json]]:
        results = ((name, row["cases"].get(case.id)) for name, row in self.results.items())
        return [(name, result) for name, result in results if result and result["outcome"] in FAILURES]

    def page(self, name: str) -> str:
        parts = [f"---\norphan: true\n---\n\n# {name}, as a writer", f"```{{generated}} writer {name}\n```"]
        findings = self.findings.get(name, Findings())
        if findings.every:
            parts += ["## Findings", findings.preamble]
            parts += [f"### {own.title}\n\n*Status: {own.status}.*\n\n{own.body}" for own in findings.every]
        return "\n\n".join([*parts, "## Failed cases", f"```{{generated}} writer-failures {name}\n```\n"])

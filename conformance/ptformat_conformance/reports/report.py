"""What every format of report is made from."""

from dataclasses import dataclass, field
from functools import cached_property

from ptformat_conformance.model.corpus import Case, Corpus, Json
from ptformat_conformance.model.dtypes import DTYPES
from ptformat_conformance.reports.causes import Cause, causes, rules_to_show
from ptformat_conformance.reports.score_file import subject


@dataclass
class Report:
    score: Json
    corpus: Corpus
    site: str | None = None
    excused: dict[str, str] = field(default_factory=dict)
    """The failures that a known-failures file allows, each with the reason."""

    @cached_property
    def causes(self) -> list[Cause]:
        return causes(self.score["cases"], self.corpus)

    def rules(self, identifier: str) -> list[str]:
        result = self.score["cases"][identifier]
        return rules_to_show(self.case(identifier), result.get("detail", ""), result.get("rules", ()), self.corpus)

    def case(self, identifier: str) -> Case | None:
        """The case of this id, or None if the installed corpus lacks it."""
        return self.corpus.case(identifier) if identifier in self.corpus.ids else None

    def rule_url(self, rule: str) -> str | None:
        return self.site and f"{self.site}/spec/{self.corpus.rules[rule]['chapter']}.html#rule-{rule}"

    def declaration(self) -> list[tuple[str, str]]:
        declared = self.score["declaration"]
        if subject(self.score) == "writer":
            dtypes = "all" if DTYPES.keys() <= {*declared["dtypes"]} else ", ".join(declared["dtypes"])
            own = [("Container", declared["container"]), ("Dtypes", dtypes)]
        else:
            own = [("Level", declared["level"]), ("Reach", declared["reach"])]
        return [
            ("Language", self.score["impl"]["language"]),
            *own,
            ("Claimed profiles", ", ".join(declared["profiles"]) or "none"),
            *([("Claimed containers", ", ".join(declared["containers"]))] if "containers" in declared else []),
            ("Conversions", ", ".join(declared["conversions"]) or "none"),
        ]

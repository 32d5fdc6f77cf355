"""Which of the fuzzer's finds are no news: refusals, and those with a cause that the known failures list."""

from functools import cache

from ptformat_conformance.fuzzing.finds import Find
from ptformat_conformance.model.corpus import Json
from ptformat_conformance.model.messages import pattern
from ptformat_conformance.plugin.collection import RunContext
from ptformat_conformance.reports.attribution import attribute
from ptformat_conformance.reports.symptoms import SPOKEN, named_rule, symptom

REFUSAL = "a refusal"


class KnownCauses:
    def __init__(self, run: RunContext) -> None:
        self.run = run
        self._listed = cache(self._causes_listed)

    def excuse(self, find: Find) -> str | None:
        """Why a shrunk find can be passed over: a listed case fails in the same way, by a rule that the find needs."""
        outcome = find.result.outcome
        if outcome == "refused":
            return REFUSAL
        # A faulty file's other rules are its twin's.
        rules = find.file.rules[:1] if outcome == "accepted" else find.file.rules
        rules = (named,) if (named := named_rule(outcome, find.result.detail)) else rules
        listed, way = self._listed(outcome), _way(outcome, find.result.detail)
        return next((f"as {listed[way, rule]} ({rule})" for rule in rules if (way, rule) in listed), None)

    def _causes_listed(self, outcome: str) -> dict[tuple[str, str | None], str]:
        """A case for each way and rule. The list has no details, so its cases are judged again."""
        known, corpus, loader = self.run.known, self.run.corpus, self.run.loader
        listed = known.listed if known else {}
        claimed = (case.id for case in corpus.cases() if case.profile in loader.declaration.profiles)
        results: dict[str, Json] = {name: {"outcome": "pass"} for name in claimed if name not in listed}
        for name in (name for name, entry in listed.items() if outcome in entry.outcomes):
            if (result := self.run.judge(corpus.case(name))).outcome == outcome:
                results[name] = {"outcome": outcome, "detail": result.detail}
        causes: dict[tuple[str, str | None], str] = {}
        for name, rule in sorted(attribute(results, corpus).items()):
            causes.setdefault((_way(outcome, results[name]["detail"]), rule), name)
        return causes


def _way(outcome: str, detail: str) -> str:
    return pattern(detail) if outcome in SPOKEN else symptom(outcome, detail).words

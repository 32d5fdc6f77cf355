"""Which of the fuzzer's finds are no news: refusals, and those with a cause that the known failures list."""

from collections.abc import Sequence
from functools import cache

from ptformat_conformance.fuzzing.finds import Find
from ptformat_conformance.judge.results import Result
from ptformat_conformance.model.messages import pattern
from ptformat_conformance.plugin.collection import RunContext

REFUSAL = "a refusal"


class KnownCauses:
    def __init__(self, run: RunContext) -> None:
        self.run = run
        self._listed = cache(self._judge_listed)

    def excuse(self, find: Find) -> str | None:
        """Say why a find can be passed over: a listed case fails in the same way, and the find has all of its rules."""
        if find.result.outcome == "refused":
            return REFUSAL
        own = _rules(find.result, find.file.rules)
        for name, result in self._listed(find.result.outcome).items():
            rules = _rules(result, self.run.corpus.case(name).data["rules"])
            if _what_went_wrong(result) == _what_went_wrong(find.result) and rules and set(rules) <= set(own):
                return f"as {name} ({', '.join(rules)})"
        return None

    def _judge_listed(self, outcome: str) -> dict[str, Result]:
        """Judge the cases that are listed with this outcome again, since the list has no details."""
        listed = self.run.known.listed if self.run.known else {}
        names = sorted(name for name, entry in listed.items() if outcome in entry.outcomes)
        results = {name: self.run.judge(self.run.corpus.case(name)) for name in names}
        return {name: result for name, result in results.items() if result.outcome == outcome}


def _rules(result: Result, cited: Sequence[str]) -> Sequence[str]:
    if result.outcome == "accepted":  # A faulty file's other rules are its twin's.
        return cited[:1]
    return result.rules[:1] or cited


def _what_went_wrong(result: Result) -> str:
    return result.symptom or pattern(result.detail)

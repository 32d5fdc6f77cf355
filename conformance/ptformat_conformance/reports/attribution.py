"""The one rule that each failure most likely breaks. It is a guess from a score file's cases, and changes no outcome.

A failure suspects the rules that its case cites, and those that it exercises by a feature on which the loader often
fails. What went wrong makes some of them likelier. Failures that look alike then vote, since few bugs are likelier than
many. The weights were fitted to half of the planted bugs: docs/measurements.md has the measurement.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator

from ptformat_conformance.judge.outcomes import RAN
from ptformat_conformance.judge.results import FAILURES
from ptformat_conformance.model import messages
from ptformat_conformance.model.corpus import Case, Corpus, Json
from ptformat_conformance.reports import exercised_rules
from ptformat_conformance.reports.symptoms import SPOKEN, Symptom, named_rule, symptom

INERT, LIMITS = "safety.inert", "limits.refuse"
CITED, ECOSYSTEM = "cited", "ecosystem"

# A suspect's odds, by how the case comes to it.
CITED_FIRST, CITED_LATER, CITED_BY_OTHERS, ONLY_NAMED = 1.0, 0.6, 4.0, 0.15
# What multiplies them: the judge's detail, a detail that is a cause by itself, the loader's message, and a misfit.
SUGGESTED, TOLD, SAID, UNFIT = 4, 10, 20, 0.3
UNLIKE = 0.25
"""What a failure of another kind counts for, as evidence against a feature."""
ROUNDS = 4

Way = tuple[str, str]
"""An outcome, and what went wrong."""
Sign = tuple[str, str]
"""CITED or a feature, and the rule that a case has by it."""
Odds = dict[str, float]


def attribute(results: dict[str, Json], corpus: Corpus) -> dict[str, str | None]:
    """For each failed case. None where nothing points to a rule, as may be for a case that cites none."""
    failed = {name: result for name, result in results.items() if result["outcome"] in FAILURES}
    if not failed:
        return {}
    if corpus.subject == "writer":
        return {name: _broken_by_writer(name, result, corpus) for name, result in failed.items()}
    evidence, rules = _Evidence(results, corpus), dict[str, str | None]()
    for (outcome, words), names in evidence.ways.items():
        if outcome != "accepted":
            rules |= _elected({name: evidence.odds(name) for name in names})
        else:
            rules |= {name: INERT if words == RAN else _fault(evidence.cases.get(name)) for name in names}
    return {name: rules[name] for name in failed}


def _broken_by_writer(name: str, result: Json, corpus: Corpus) -> str | None:
    """The rule that the judge names; or else one that fits what went wrong, among those for which the case was made."""
    outcome, detail = result["outcome"], result.get("detail", "")
    if (named := named_rule(outcome, detail)) in corpus.rules:
        return named
    cited, seen = _cited(corpus.case(name) if name in corpus.ids else None), symptom(outcome, detail)
    if outcome in SPOKEN:
        return None  # No rule says what a writer has to take.
    # Had the file broken a rule for writers, the judge would have named it.
    likely = [rule for rule in cited if rule in seen.rules] or seen.rules
    return next(iter(likely or [rule for rule in cited if not rule.startswith("writer.")]), None)


def other_rules(case: Case | None, attributed: str | None) -> list[str]:
    """What a failure lists after the rule that it most likely breaks. INERT would say that the loader ran code."""
    if case and case.data.get("subject") == "writer":
        return []  # Each of its files is held to all the rules, and the judge names those that it breaks.
    return [rule for rule in _cited(case) if rule not in (attributed, INERT)]


def way_of(result: Json, case: Case | None) -> Way:
    """What failures of one cause are likely to share."""
    outcome, detail = result["outcome"], result.get("detail", "")
    if outcome not in SPOKEN:
        return outcome, symptom(outcome, detail).words
    return outcome, messages.pattern(detail, {row["name"] for row in _tensors(case)})


def _tensors(case: Case | None) -> list[Json]:
    """Not through `expect`, which would read a user's file again."""
    return list(case.data.get("expect", {}).get("tensors", [])) if case else []


def _fault(case: Case | None) -> str | None:
    """A file that has to be refused breaks the first of its rules."""
    return next((rule for rule in _cited(case) if rule != INERT), None)


class _Evidence:
    """How many of the cases with each sign pass, and how many fail in each way."""

    def __init__(self, results: dict[str, Json], corpus: Corpus) -> None:
        self.results, self.corpus = results, corpus
        self.cases = {name: corpus.case(name) for name in results.keys() & corpus.ids}
        self.ways: dict[Way, list[str]] = defaultdict(list)
        self.passes: Counter[Sign] = Counter()
        self.failures: Counter[Sign] = Counter()
        self.alike: dict[str, Counter[Sign]] = {}
        """For each failure, the signs of all that fail in its way."""
        for name, result in results.items():
            case = self.cases.get(name)
            if result["outcome"] in FAILURES:
                self.ways[way_of(result, case)].append(name)
            elif case and result["outcome"] == "pass" and case.verdict != "reject":
                self.passes.update(_signs(case))
        for names in self.ways.values():
            signs = Counter(sign for name in names for sign in _signs(self.cases.get(name)))
            self.alike |= dict.fromkeys(names, signs)
            self.failures.update(signs)

    def odds(self, name: str) -> Odds:
        outcome, odds = self.results[name]["outcome"], Odds()
        for rule, weight in self._suspects(name):
            odds[rule] = max(odds.get(rule, 0), weight)
        seen = symptom(outcome, self.results[name].get("detail", ""))
        for rule in seen.rules:
            factor = TOLD if seen.telling else SAID if outcome in SPOKEN else SUGGESTED
            odds[rule] = max(odds.get(rule, 0), ONLY_NAMED) * factor
        if odds.pop(INERT, None):  # Nothing was run. Such a file names a function, which has to be kept as a record.
            odds.setdefault("value.record", ONLY_NAMED)
        return {rule: weight * self._fit(rule, outcome, seen) for rule, weight in odds.items()}

    def _suspects(self, name: str) -> Iterator[tuple[str, float]]:
        case, alike = self.cases.get(name), self.alike[name]
        if case is None:
            return
        for place, rule in enumerate(_cited(case)):
            share = alike[CITED, rule] / (alike[CITED, rule] + self.passes[CITED, rule] + 1)
            if case.profile == ECOSYSTEM:  # Such a file was not made for its rules, so they are as good as features.
                yield rule, share
            else:
                yield rule, (CITED_LATER if place else CITED_FIRST) * (1 + share**2)
        detail = self.results[name].get("detail", "")
        named = [row for row in _tensors(case) if detail.startswith(f"tensor {row['name']!r}")]
        for sign in exercised_rules.by_feature(case):
            if named and sign[0].startswith("dtype:") and sign[0] != f"dtype:{named[0]['dtype']}":
                continue  # It is another tensor's.
            failures, passes = self.failures[sign], self.passes[sign]
            evidence = alike[sign] + UNLIKE * (failures - alike[sign])
            # Between features that always fail, the one that explains more.
            breadth = 1 + failures**2 / (failures + passes)
            yield sign[1], evidence / (evidence + passes + 0.5) * breadth**0.15
        if self.results[name]["outcome"] in SPOKEN and detail:
            for (kind, rule), count in alike.items():
                if kind == CITED and rule != INERT and exercised_rules.may_meet(case, rule):
                    yield rule, CITED_BY_OTHERS * (count / (count + self.passes[kind, rule] + 2)) ** 3

    def _fit(self, rule: str, outcome: str, seen: Symptom) -> float:
        if rule == LIMITS and outcome in ("crash", "timeout"):
            return TOLD
        if rule.startswith("name.") and outcome == "dropped":
            return 2
        on_refusing = self.corpus.rules[rule]["kind"] != "read" or rule == LIMITS
        return UNFIT if rule.startswith(seen.not_rules) or (on_refusing and outcome in ("wrong", "dropped")) else 1


def _cited(case: Case | None) -> list[str]:
    return list(case.data.get("rules", [])) if case else []


def _signs(case: Case | None) -> list[Sign]:
    return [*((CITED, rule) for rule in _cited(case)), *exercised_rules.by_feature(case)] if case else []


def _elected(odds: dict[str, Odds]) -> dict[str, str | None]:
    """Each failure has one vote, which it divides among its suspects. A rule with many votes gets more."""
    beliefs = odds
    for _ in range(ROUNDS):
        votes: Odds = defaultdict(lambda: 0.5)
        for belief in beliefs.values():
            whole = sum(belief.values())
            for rule, weight in belief.items():
                votes[rule] += weight / whole
        beliefs = {name: {rule: own[rule] * votes[rule] for rule in own} for name, own in odds.items()}
    return {name: max(sorted(belief), key=belief.__getitem__, default=None) for name, belief in beliefs.items()}

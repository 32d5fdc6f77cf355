"""The checks that keep the specification, the reference and the corpus together. Each yields its problems."""

from collections.abc import Iterator

from ptformat_conformance.model.corpus import Case
from specification.rules import rule_texts
from specification.surveys import SYNTHESISED, origin, torch_outcomes
from website.catalogue import Catalogue


def stale_index(site: Catalogue) -> Iterator[str]:
    if site.corpus.rules != site.rules:
        yield "corpus/cases/rules.json is stale: run `make derived ONLY=rules`"


def untested_rules(site: Catalogue) -> Iterator[str]:
    """A rule for writers is tested by `ptformat check`, on the files that the cases for writers lead to."""
    checked = {citation.rule for citation in site.citations}
    for identifier, rule in site.rules.items():
        tested = identifier in (checked if rule["kind"] == "write" else site.cases_by_rule)
        if not tested and "untested" not in rule:
            lack = "is not cited by `ptformat check`" if rule["kind"] == "write" else "has no case"
            yield f"the rule {identifier} {lack}, and no :untested: reason"
        elif rule["kind"] == "write" and not site.writers.cases_of(identifier) and "untested" not in rule:
            yield f"the rule {identifier} has no case for writers, and no :untested: reason"
        elif identifier in site.cases_by_rule and "untested" in rule:
            yield f"the rule {identifier} is marked :untested:, but has cases"


def unobserved_rules(site: Catalogue) -> Iterator[str]:
    for identifier, cases in site.cases_by_rule.items():
        rule = site.rules.get(identifier, {})
        if rule.get("basis") == "observed" and not any(map(bears_out, cases)):
            yield f"the rule {identifier} is marked observed, but torch neither wrote nor agrees with any of its cases"


def bears_out(case: Case) -> bool:
    """Whether a real release wrote the case as it is, or torch does with it what its verdict asks."""
    agreeing = {"load": {"pass"}, "reject": {"refused"}}.get(case.verdict, {"pass", "refused"})
    return origin(case) != SYNTHESISED or not agreeing.isdisjoint(torch_outcomes(case).values())


def unsupported_verdicts(site: Catalogue) -> Iterator[str]:
    """A case cannot ask for a refusal, or allow one, that none of its rules does."""
    texts = rule_texts(site.chapters)
    for case in site.cases:
        word = {"reject": "refuse", "either": "MAY"}.get(case.verdict)
        if word and not any(word in texts.get(rule, "") for rule in case.data["rules"]):
            yield f"the case {case.id} has the verdict {case.verdict}, but none of its rules says '{word}'"


def unknown_rules(site: Catalogue) -> Iterator[str]:
    for identifier, cases in site.cases_by_rule.items():
        if identifier not in site.rules:
            yield f"the case {cases[0].id} cites {identifier}, which is no rule"
    for citation in site.citations:
        if citation.certain and citation.rule not in site.rules:
            yield f"{citation.path}:{citation.line} cites {citation.rule}, which is no rule"


def stale_findings(site: Catalogue) -> Iterator[str]:
    for folder, own in (("docs/results", site), ("docs/results/writers", site.writers)):
        for name, findings in own.findings.items():
            for finding in findings.every:
                unknown = [f"cites {rule}, which is no rule" for *_, rule in finding.examples if rule not in site.rules]
                for doubt in (*finding.doubts(own.results[name]), *unknown):
                    yield f"{folder}/{name}.md: the finding {finding.title!r} {doubt}: correct it, or delete it"


CHECKS = (
    stale_index,
    untested_rules,
    unobserved_rules,
    unsupported_verdicts,
    unknown_rules,
    stale_findings,
)


def problems(site: Catalogue) -> list[str]:
    return [problem for check in CHECKS for problem in check(site)]

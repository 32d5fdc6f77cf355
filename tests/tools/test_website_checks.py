"""Each check that keeps the specification, the reference and the corpus together is shown failing."""

import copy

import pytest

from ptformat_conformance.model.corpus import Case
from specification.rules import read_rules
from website import checks
from website.catalogue import catalogue
from website.citations import citations


def rule(identifier, kind="read", more=""):
    return f"```{{rule}} {identifier}\n:kind: {kind}\n:basis: observed\n{more}\nA loader MUST\ndo it.\n\nMore.\n```\n"


def changed(**fields):
    site = copy.copy(catalogue())
    vars(site).update(fields)
    return site


def with_rule(text, **fields):
    return changed(rules=catalogue().rules | read_rules({"new": text}), **fields)


def new_problems(site):
    return sorted(set(checks.problems(site)) - set(checks.problems(catalogue())))


def case(verdict, outcome=None, **provenance):
    torch = {"outcomes": {"plain": outcome} if outcome else {}}
    return Case({"id": "new/case", "verdict": verdict, "provenance": provenance, "torch": torch}, None)


def test_the_project_passes_every_check():
    assert checks.problems(catalogue()) == []


def test_a_summary_is_the_first_paragraph():
    assert read_rules({"new": rule("new.rule")})["new.rule"]["summary"] == "A loader MUST do it."


@pytest.mark.parametrize(
    ("text", "message"), [(rule("a.b") * 2, "defined twice"), ("```{rule} a.b\nNo blank line.\n```\n", "needs options")]
)
def test_a_malformed_rule_is_an_error(text, message):
    with pytest.raises(ValueError, match=message):
        read_rules({"new": text})


def test_a_new_rule_makes_the_index_stale_and_needs_a_case():
    assert new_problems(with_rule(rule("new.rule"))) == [
        "corpus/cases/rules.json is stale: run `make derived ONLY=rules`",
        "the rule new.rule has no case, and no :untested: reason",
    ]


def test_a_reason_excuses_a_rule_only_while_it_has_no_case():
    text = rule("new.rule", more=":untested: No file can show it.\n")
    assert "new.rule" not in str(list(checks.untested_rules(with_rule(text))))
    tested = with_rule(text, cases_by_rule={"new.rule": [case("load")]})
    assert "the rule new.rule is marked :untested:, but has cases" in checks.untested_rules(tested)


def test_a_rule_for_writers_has_to_be_checked():
    assert "writer.new is not cited by" in str(new_problems(with_rule(rule("writer.new", "write"))))


def test_a_rule_for_writers_needs_a_case():
    writers = copy.copy(catalogue().writers)
    writers.cases = [case for case in writers.cases if "writer.crc" not in case.data["rules"]]
    problem = "the rule writer.crc has no case for writers, and no :untested: reason"
    assert problem in checks.untested_rules(changed(writers=writers))


@pytest.mark.parametrize(
    ("evidence", "enough"),
    [
        (case("load", writer="torch 1.0.0"), True),
        (case("load", writer="torch 1.0.0", synthesised="Edited."), False),
        (case("load", "pass"), True),
        (case("load", "refused"), False),
        (case("reject", "refused"), True),
        (case("reject", "accepted"), False),
    ],
)
def test_observed_needs_evidence_from_torch(evidence, enough):
    site = with_rule(rule("new.rule"), cases_by_rule={"new.rule": [evidence]})
    assert (list(checks.unobserved_rules(site)) == []) == enough


@pytest.mark.parametrize(("verdict", "supporting"), [("reject", "zip.extent"), ("either", "zip.crc")])
def test_a_verdict_needs_a_rule_that_says_so(verdict, supporting):
    cases = [Case({"id": rule, "verdict": verdict, "rules": [rule]}, None) for rule in (supporting, "tensor.offset")]
    (problem,) = checks.unsupported_verdicts(changed(cases=cases))
    assert problem.startswith(f"the case tensor.offset has the verdict {verdict}")


def test_a_case_cannot_cite_an_unknown_rule():
    site = changed(cases_by_rule=catalogue().cases_by_rule | {"zip.typo": [case("load")]})
    assert new_problems(site) == ["the case new/case cites zip.typo, which is no rule"]


@pytest.mark.parametrize(
    "code",
    [
        'raise FormatError("zip.typo", "message")',
        'span.part(0, 4, "zip.typo", "what")',
        'Document(span, rule="zip.typo")',
        'def find(name, rule="zip.typo"): ...',
    ],
)
def test_an_error_cannot_cite_an_unknown_rule(code):
    definitions = {path: text for path, text in catalogue().sources.items() if path.endswith(("errors.py", "spans.py"))}
    site = changed(citations=citations(definitions | {"new.py": f'name = "data.pkl"\n{code}'}))
    assert [p for p in checks.unknown_rules(site) if "new.py" in p] == ["new.py:2 cites zip.typo, which is no rule"]

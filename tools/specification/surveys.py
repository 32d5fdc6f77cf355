"""What the specification's generated tables say of the corpus and the reference, in a checkout and on the site."""

import ast
import inspect
import re
from functools import cache
from itertools import pairwise

from ptformat import Limits
from ptformat_conformance.drivers import environments
from ptformat_conformance.generator.tables.catalogue import ROWS
from ptformat_conformance.generator.tables.rows import Row
from ptformat_conformance.generator.writer_cases import writer_corpus
from ptformat_conformance.model.corpus import Case, Corpus, Json, frozen_corpus
from specification.rules import BASIC_CHAPTERS

BASE = environments.TORCH_RELEASE
SYNTHESISED = "synthesised"
MODES = ("plain", "weights_only", "mmap")


def profiles_of(identifier: str, rule: Json) -> list[str]:
    """The profiles whose cases cite a rule. Writers have profiles of their own."""
    citations = _citations(writer_corpus() if rule["kind"] == "write" else frozen_corpus())
    return [profile for profile, cited in citations if cited == identifier]


@cache
def _citations(corpus: Corpus) -> list[tuple[str, str]]:
    return list(dict.fromkeys((case.profile, rule) for case in corpus.cases() for rule in case.data["rules"]))


def further_chapters(cases: list[Case], rules: dict[str, Json], profile: str) -> list[str]:
    """The chapters that a profile's cases cite, beyond those that every loader needs."""
    cited = {rule for case in cases if case.profile == profile for rule in case.data["rules"]}
    return sorted({rules[rule]["chapter"] for rule in cited & rules.keys()}.difference(BASIC_CHAPTERS))


def origin(case: Case) -> str:
    """The release that wrote the case as it is, if one did, through whichever framework."""
    provenance = case.data["provenance"]
    return (
        SYNTHESISED
        if "synthesised" in provenance
        else str(provenance.get("writer", SYNTHESISED)).split(", through ")[0]
    )


def origins(cases: list[Case]) -> dict[str, str]:
    """In order of release, each under a word that a filter can match."""
    names = sorted({*map(origin, cases)}, key=lambda name: (name.split()[0], [*map(int, re.findall(r"\d+", name))]))
    return {name.replace(" ", "_"): name for name in names}


def releases(cases: list[Case]) -> dict[str, list[Case]]:
    """For each writer, its unchanged cases."""
    groups: dict[str, list[Case]] = {name: [] for name in origins(cases).values()}
    for case in cases:
        groups[origin(case)].append(case)
    return {name: own for name, own in groups.items() if name != SYNTHESISED}


def torch_outcomes(case: Case) -> dict[str, str]:
    outcomes: dict[str, str] = case.data.get("torch", {}).get("outcomes", {})
    return outcomes


def disagreements(cases: list[Case]) -> dict[tuple[str, ...], list[Case]]:
    """Cases by what the three modes do with them, where that is not one thing. The rarest pattern comes first."""
    patterns: dict[tuple[str, ...], list[Case]] = {}
    for case in cases:
        pattern = tuple(torch_outcomes(case).get(mode, "skipped") for mode in MODES)
        if len(set(pattern)) > 1:
            patterns.setdefault(pattern, []).append(case)
    return dict(sorted(patterns.items(), key=lambda item: len(item[1])))


def unread(cases: list[Case]) -> list[Case]:
    """The cases with a value that the base release gives in none of its modes."""
    with_value = (case for case in cases if case.verdict in ("load", "either") and torch_outcomes(case))
    return [case for case in with_value if {"pass", "skipped"}.isdisjoint(torch_outcomes(case).values())]


def grounds(case: Case) -> str:
    """What the expectation of a case rests on, if the base release does not read it."""
    return str(case.data["provenance"].get("read_by") or case.data.get("reason", ""))


def edge_label(row: Row) -> str:
    """What sets a row apart from the others under its heading."""
    return row.words if row.table == "arguments" or not row.cell else row.cell[1]


def edge_rows(table: str, by_rule: bool) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = {}
    for row in (row for row in ROWS if row.table == table):
        groups.setdefault(row.rule if by_rule or not row.cell else row.cell[0], []).append(row)
    return dict(sorted(groups.items())) if by_rule else groups


def limits() -> list[tuple[str, int, str]]:
    """Each limit of the reference, its default, and the docstring that follows it."""
    (definition,) = ast.parse(inspect.getsource(Limits)).body
    assert isinstance(definition, ast.ClassDef)
    return [
        (name := ast.unparse(field.target), getattr(Limits(), name), ast.literal_eval(docstring.value))
        for field, docstring in pairwise(definition.body)
        if isinstance(field, ast.AnnAssign) and isinstance(docstring, ast.Expr)
    ]

"""The figures in the generated tables."""

import ast
import inspect
import re
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from ptformat import Limits
from ptformat_conformance.generator.tables.catalogue import ROWS
from ptformat_conformance.generator.tables.rows import Row
from ptformat_conformance.model.corpus import EVERYDAY, Case, Json
from ptformat_conformance.reports import score_file
from website.catalogue import Catalogue
from website.navigation import SECTIONS

SYNTHESISED = "synthesised"
MODES = ("plain", "weights_only", "mmap")
# The kinds of failure that the matrix sets apart, worst first.
SEVERITIES = {
    "wrong": ("wrong",),
    "dropped": ("dropped",),
    "accepted": ("accepted",),
    "invalid": ("invalid",),
    "stopped": ("crash", "timeout"),
    "refused": ("refused",),
}

PROFILE_HEADINGS = {
    "core": "Basics",
    "ecosystem": "Real files",
    "legacy": "Before 1.6",
    "zip": "Odd zips",
    "tensors": "Rare tensors",
    "objects": "Whole objects",
    "pickle": "All opcodes",
    "bare-pickle": "Plain pickles",
    "torchscript": "Script models",
    "package": "Packages",
    "historic": "Earliest formats",
    "bundles": "Shards, exports",
    "safety": "Hostile files",
}

WRITER_HEADINGS = {
    "flat": "A plain state dict",
    "dtypes": "Rarer dtypes",
    "views": "Strides, offsets",
    "tied": "Tied weights",
    "nested": "Nested dicts",
    "values": "Numbers, text, lists",
    "parameters": "Parameters",
    "flags": "Lazy negation",
    "devices": "GPU tensors",
    "quantized": "Quantized tensors",
}


class Cell(NamedTuple):
    """How one loader fared on a group of cases."""

    passed: int
    counted: int
    percent: str
    failures: dict[str, int]
    judged: bool

    @property
    def worst(self) -> str:
        return next(iter(self.failures), "pass" if self.judged else "skipped")


def cell(counts: Json | None) -> Cell:
    """From a tally of a score file."""
    counts = counts or score_file.tally([])
    outcomes = Counter[str](counts["outcomes"])
    failures = {name: n for name, group in SEVERITIES.items() if (n := sum(outcomes[outcome] for outcome in group))}
    return Cell(
        counts["passed"], counts["counted"], score_file.percent(counts), failures, bool(failures or outcomes["pass"])
    )


def feature_cell(site: Catalogue, loader: str, cases: list[Case]) -> Cell:
    return cell(score_file.tally(site.results_on(loader, cases)))


def severity(outcome: str) -> str:
    return next((name for name, group in SEVERITIES.items() if outcome in group), outcome)


def ranked(site: Catalogue) -> list[str]:
    """By the everyday files that each reads; then by all."""

    def passes(loader: str) -> tuple[int, int]:
        row = site.results[loader]
        return sum(row["profiles"].get(name, {}).get("passed", 0) for name in EVERYDAY), row["total"]["passed"]

    return sorted(site.results, key=passes, reverse=True)


def profiles(site: Catalogue) -> dict[str, int]:
    """The profiles that have frozen cases, with their number."""
    return Counter(case.profile for case in site.cases)


def further_chapters(site: Catalogue, profile: str) -> list[str]:
    """The chapters that a profile's cases cite, beyond those that every loader needs."""
    rules = {rule for case in site.cases if case.profile == profile for rule in case.data["rules"]}
    cited = {site.rules[rule]["chapter"] for rule in rules & site.rules.keys()}
    return sorted(chapter for chapter in cited if f"spec/{chapter}" not in SECTIONS["Specification"].split())


def origin(case: Case) -> str:
    """The release that wrote the case as it is, if one did, through whichever framework."""
    provenance = case.data["provenance"]
    return (
        SYNTHESISED
        if "synthesised" in provenance
        else str(provenance.get("writer", SYNTHESISED)).split(", through ")[0]
    )


def origins(site: Catalogue) -> dict[str, str]:
    """In order of release, each under a word that a filter can match."""
    names = sorted(
        {*map(origin, site.cases)}, key=lambda name: (name.split()[0], [*map(int, re.findall(r"\d+", name))])
    )
    return {name.replace(" ", "_"): name for name in names}


def releases(site: Catalogue) -> dict[str, list[Case]]:
    """For each writer, its unchanged cases."""
    writers = (name for name in origins(site).values() if name != SYNTHESISED)
    return {name: [case for case in site.cases if origin(case) == name] for name in writers}


def torch_outcomes(case: Case) -> dict[str, str]:
    outcomes: dict[str, str] = case.data.get("torch", {}).get("outcomes", {})
    return outcomes


def disagreements(site: Catalogue) -> dict[tuple[str, ...], list[Case]]:
    """Cases by what the three modes do with them, where that is not one thing. The rarest pattern comes first."""
    patterns: dict[tuple[str, ...], list[Case]] = {}
    for case in site.cases:
        pattern = tuple(torch_outcomes(case).get(mode, "skipped") for mode in MODES)
        if len(set(pattern)) > 1:
            patterns.setdefault(pattern, []).append(case)
    return dict(sorted(patterns.items(), key=lambda item: len(item[1])))


def unread(cases: list[Case]) -> list[Case]:
    """The cases with a value that current torch gives in none of its modes."""
    with_value = (case for case in cases if case.verdict in ("load", "either") and torch_outcomes(case))
    return [case for case in with_value if {"pass", "skipped"}.isdisjoint(torch_outcomes(case).values())]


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

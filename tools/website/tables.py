"""The figures in the tables of results."""

from collections import Counter
from typing import NamedTuple

from ptformat_conformance.model.corpus import EVERYDAY, Case, Json
from ptformat_conformance.reports import score_file
from ptformat_conformance.reports.headline import Headline
from website.catalogue import Catalogue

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
    "published": "Published weights",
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
}

WRITER_HEADINGS = {
    "flat": "A plain state dict",
    "dtypes": "More dtypes",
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


class Safety(NamedTuple):
    """How one loader fared on the damaged and hostile files of the profiles that it claims."""

    proven: int
    failed: int
    unproven: int
    """Skipped, or refused along with the valid twin. That is no proof of safety."""
    runs_code: bool
    claims_safety: bool
    """If not, its share leaves out most of the hostile files."""

    @property
    def total(self) -> int:
        return self.proven + self.failed + self.unproven

    @property
    def percent(self) -> str:
        return score_file.percent({"passed": self.proven, "counted": self.total})


def safety(row: Json) -> Safety:
    headline = Headline(row)
    found = headline.bad_files
    runs_code = headline.is_unsafe_by_design or bool(found["ran"])
    return Safety(
        found["pass"], headline.unsafe, found["skipped"], runs_code, "safety" in row["declaration"]["profiles"]
    )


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


def columns(loaders: list[str]) -> list[str]:
    """A table with a column for each loader has no room for those of a later release."""
    return [name for name in loaders if "@" not in name]


def profiles(site: Catalogue) -> dict[str, int]:
    """The profiles that have frozen cases, with their number."""
    return Counter(case.profile for case in site.cases)


def valid_by_profile(site: Catalogue) -> dict[str, list[Case]]:
    groups: dict[str, list[Case]] = {}
    for case in site.open_cases:
        groups.setdefault(case.profile, []).append(case)
    return groups


def valid_by_feature(site: Catalogue) -> dict[str, list[Case]]:
    return site.by_feature(site.open_cases)

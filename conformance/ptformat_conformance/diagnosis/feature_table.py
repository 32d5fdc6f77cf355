"""Which cases of the corpus have each feature. The table is shipped, so that `explain` need not read the corpus."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ptformat_conformance.diagnosis.features import features
from ptformat_conformance.diagnosis.survey import Survey
from ptformat_conformance.model.corpus import Case, read_json

FORMAT = 1
PATH = Path(__file__).with_suffix(".json")


@dataclass(frozen=True)
class FeatureTable:
    """A set of cases is an integer, in which bit n stands for `cases[n]`."""

    cases: list[str]
    having: dict[str, int]
    core: int
    """The cases that have only the basics of what torch.save writes."""


def is_evidence(case: Case) -> bool:
    """A loader's answer to a broken or hostile file says nothing about the file's features."""
    return case.verdict in ("load", "either") and case.resource is None


def table_text(surveyed: Iterable[tuple[Case, Survey]]) -> str:
    evidence = sorted((pair for pair in surveyed if is_evidence(pair[0])), key=lambda pair: pair[0].id)
    having: dict[str, int] = {}
    for number, (_, found) in enumerate(evidence):
        for feature in features(found):
            having[feature] = having.get(feature, 0) | 1 << number
    core = sum(1 << number for number, (case, _) in enumerate(evidence) if case.profile == "core")
    masks = {feature: f"{mask:x}" for feature, mask in sorted(having.items())}
    table = {"format": FORMAT, "core": f"{core:x}", "having": masks, "cases": [case.id for case, _ in evidence]}
    return json.dumps(table, indent=0) + "\n"


@cache
def shipped_table() -> FeatureTable:
    table = read_json(PATH)
    having = {feature: int(mask, 16) for feature, mask in table["having"].items()}
    return FeatureTable(table["cases"], having, int(table["core"], 16))

"""Which cases of the corpus have each feature. diagnosis/feature_table.py makes the table, which is shipped."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from ptformat_conformance.model.corpus import read_json

PATH = Path(__file__).with_suffix(".json")


@dataclass(frozen=True)
class FeatureTable:
    """It has every case but those to be refused. A set of cases is an integer, whose bit n stands for `cases[n]`."""

    cases: list[str]
    having: dict[str, int]
    core: int
    """The cases that have only the basics of what torch.save writes."""
    either: int = 0
    hostile: int = 0

    @cached_property
    def features(self) -> dict[str, frozenset[str]]:
        """By case."""
        found: list[list[str]] = [[] for _ in self.cases]
        for feature, cases in self.having.items():
            for number in numbers(cases):
                found[number].append(feature)
        return dict(zip(self.cases, map(frozenset, found), strict=True))


def numbers(cases: int) -> Iterator[int]:
    while cases:
        lowest = cases & -cases
        yield lowest.bit_length() - 1
        cases ^= lowest


@cache
def shipped_table() -> FeatureTable:
    table = read_json(PATH)
    having = {feature: int(mask, 16) for feature, mask in table["having"].items()}
    return FeatureTable(table["cases"], having, *(int(table[kind], 16) for kind in ("core", "either", "hostile")))

"""Making the table of which cases have each feature, so that nothing else need read the corpus's files for it."""

import json
from collections.abc import Iterable

from ptformat_conformance.model.corpus import EVERYDAY, Case
from ptformat_inspector.features import features
from ptformat_inspector.tolerant_reading import TolerantReading

FORMAT = 2


def is_listed(case: Case) -> bool:
    """Whether the case is in the table. A loader's answer to a broken file says nothing about its features."""
    return case.verdict != "reject"


def table_text(every_reading: Iterable[tuple[Case, TolerantReading]]) -> str:
    listed = sorted((pair for pair in every_reading if is_listed(pair[0])), key=lambda pair: pair[0].id)
    having: dict[str, int] = {}
    kinds = dict.fromkeys(("core", "either", "hostile"), 0)
    for number, (case, found) in enumerate(listed):
        for feature in features(found):
            having[feature] = having.get(feature, 0) | 1 << number
        kinds["core"] |= (case.profile in EVERYDAY) << number
        kinds["either"] |= (case.verdict == "either") << number
        kinds["hostile"] |= (case.verdict == "contain") << number
    table = {"format": FORMAT, **_in_hex(kinds), "having": _in_hex(having), "cases": [case.id for case, _ in listed]}
    return json.dumps(table, indent=0) + "\n"


def _in_hex(masks: dict[str, int]) -> dict[str, str]:
    return {name: f"{mask:x}" for name, mask in sorted(masks.items())}

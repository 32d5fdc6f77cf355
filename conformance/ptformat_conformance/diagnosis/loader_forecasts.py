"""What the suite adds to `ptformat explain`: how unusual each feature is, and a forecast for each published loader."""

from ptformat_conformance.diagnosis import torch_modes
from ptformat_conformance.diagnosis.forecast import REFUSES, UNKNOWN, Forecast, Forecaster
from ptformat_conformance.model.corpus import Json, frozen_corpus
from ptformat_conformance.model.feature_table import FeatureTable, shipped_table
from ptformat_conformance.reports import published_rows
from ptformat_conformance.reports.causes import rule_by_case
from ptformat_inspector.features import Features, describe
from ptformat_inspector.findings import ERROR, Finding
from ptformat_inspector.tolerant_reading import TolerantReading

# A feature is usual if at least this share of the core cases has it.
USUAL_SHARE = 0.05
# What a loader of each reach does not look into.
BEYOND_REACH = {"root": ("nested-dict", "in-sequence", "in-object"), "dicts": ("in-sequence", "in-object")}


def forecasts(reading: TolerantReading, findings: list[Finding], found: Features) -> Json:
    # The results say nothing about what a loader does with a broken file, or with a folder of checkpoints.
    is_untested = any(each.severity == ERROR for each in findings) or (
        reading.kind == "holder" and reading.span is None
    )
    rows = {} if is_untested else published_rows.rows()
    known = {name: torch_modes.answer(row, reading, findings, found) for name, row in rows.items()}
    loaders = [_loader(name, row, found, known[name]) for name, row in rows.items() if name != "reference"]
    causes = (cause["features"] for loader in loaders if loader["forecast"] != UNKNOWN for cause in loader["causes"])
    troublesome = {blamed[0] for blamed in causes if len(blamed) == 1}
    return {"features": _ranked(found, shipped_table(), troublesome), "loaders": loaders}


def _ranked(found: Features, table: FeatureTable, troublesome: set[str]) -> list[Json]:
    """The features, rarest first. One that some loader fails on is unusual, however many cases have it."""

    def commonness(feature: str) -> tuple[int, int]:
        cases = table.having.get(feature, 0)
        return (cases & table.core).bit_count(), cases.bit_count()

    def is_unusual(feature: str) -> bool:
        # The cases are small and nearly all float32, so their share understates opcodes and dtypes.
        least = 1 if feature.startswith(("opcode:", "dtype:")) else USUAL_SHARE * table.core.bit_count()
        return commonness(feature)[0] < least or feature in troublesome

    return [
        {"id": name, "description": describe(name), "tensor": found[name], "unusual": is_unusual(name)}
        for name in sorted(found, key=lambda name: (not is_unusual(name), commonness(name)))
    ]


def _loader(name: str, row: Json, found: Features, known: torch_modes.Answer | None) -> Json:
    verdict, causes, untested = forecast_for(Forecaster(row, shipped_table()), found, known)
    rules = rule_by_case(row["cases"], frozen_corpus()) if causes else {}
    return {
        "name": name,
        "version": row["impl"]["version"],
        "forecast": verdict,
        "reason": known.reason if known and known.verdict == verdict else None,
        "causes": [cause._asdict() | {"rule": rules[cause.case]} for cause in causes],
        "untested": untested,
        "beyond_reach": [feature for feature in BEYOND_REACH.get(row["declaration"]["reach"], ()) if feature in found],
    }


def forecast_for(forecaster: Forecaster, found: Features, known: torch_modes.Answer | None) -> Forecast:
    if known is None:
        return forecaster.forecast(found)
    if known.verdict in (REFUSES, UNKNOWN):
        return Forecast(known.verdict, [], [])
    # A case with just these features on which torch did something else raises a doubt, and no more.
    held = forecaster.held_to_results(Forecast(known.verdict, [], []), found)
    return held if held.verdict == known.verdict else held._replace(verdict=UNKNOWN)

"""How good is the forecast of `explain`? `python -m trials.forecast`.

It must contradict no published result. Then each case of a fixed quarter is forecast with itself left out.
"""

import statistics
import sys
import zlib
from collections import Counter
from typing import NamedTuple

from ptformat_conformance.diagnosis import torch_modes
from ptformat_conformance.diagnosis.forecast import (
    FAILURES,
    MISREADS,
    READS,
    REFUSES,
    UNKNOWN,
    Forecaster,
    telling_outcome,
)
from ptformat_conformance.diagnosis.loader_forecasts import forecast_for
from ptformat_conformance.model.corpus import VALID, Json, frozen_corpus
from ptformat_conformance.model.feature_table import shipped_table
from ptformat_conformance.reports import published_rows
from ptformat_inspector.explanation import examine
from ptformat_inspector.features import Features
from ptformat_inspector.tolerant_reading import read_tolerantly


class File(NamedTuple):
    features: Features
    known: dict[str, torch_modes.Answer | None]


def valid_files() -> dict[str, File]:
    files, rows = {}, published_rows.rows()
    for case in frozen_corpus().cases():
        if case.verdict in VALID and case.resource is None and (found := read_tolerantly(case.entry)).container:
            findings, features = examine(found)
            known = {name: torch_modes.answer(row, found, findings, features) for name, row in rows.items()}
            files[case.id] = File(features, known)
    return files


def truths(row: Json, files: dict[str, File]) -> dict[str, str]:
    outcomes = {case: telling_outcome(row["cases"].get(case, {})) for case in files}
    return {case: FAILURES.get(got, READS) for case, got in outcomes.items() if got in ("pass", *FAILURES)}


def contradictions(name: str, row: Json, files: dict[str, File]) -> list[str]:
    forecaster, found = Forecaster(row, shipped_table()), []
    for case, truth in truths(row, files).items():
        said = forecast_for(forecaster, files[case].features, files[case].known.get(name)).verdict
        if said not in (truth, UNKNOWN):
            found.append(f"{name} {truth} {case}, and the forecast is {said}")
    return found


def main() -> int:
    files, rows = valid_files(), published_rows.rows()
    wrong = [line for name, row in rows.items() for line in contradictions(name, row, files)]
    print(*wrong, f"{len(wrong)} published results are contradicted", sep="\n")
    trials, baseline = Counter[tuple[str, str]](), 0
    for name, row in ((name, row) for name, row in rows.items() if not row["about"]["ours"]):
        truth = truths(row, files)
        commonest = statistics.mode(truth.values())
        # By hash, so that a new case does not change which the others are.
        for case in (case for case in truth if zlib.crc32(case.encode()) % 4 == 0):
            others = {other: result for other, result in row["cases"].items() if other != case}
            forecaster = Forecaster(row | {"cases": others}, shipped_table())
            trials[
                truth[case], forecast_for(forecaster, files[case].features, files[case].known.get(name)).verdict
            ] += 1
            baseline += truth[case] == commonest
    verdicts = (READS, REFUSES, MISREADS, UNKNOWN)
    print("| The loader really |", " | ".join(verdicts), "|")
    for was in verdicts[:3]:
        print(f"| {was} it |", " | ".join(f"{trials[was, said]:,}" for said in verdicts), "|")
    total, right = trials.total(), sum(trials[verdict, verdict] for verdict in verdicts)
    unknown = sum(trials[was, UNKNOWN] for was in verdicts)
    print(f"unknown: {unknown / total:.0%}; right in the rest: {right / (total - unknown):.0%}")
    print(f"the commonest outcome is right in {baseline / total:.0%}")
    return int(bool(wrong))


if __name__ == "__main__":
    sys.exit(main())

"""All that `ptformat explain` has to say about a file, in the form that `--json` prints."""

from math import prod

from ptformat_conformance.diagnosis import releases
from ptformat_conformance.diagnosis.accounting.omission import counted, some
from ptformat_conformance.diagnosis.accounting.ranks import file_is_a_shard
from ptformat_conformance.diagnosis.checking import check_quickly, crc_findings, is_quickly_read
from ptformat_conformance.diagnosis.features import Features, describe, features
from ptformat_conformance.diagnosis.findings import ERROR
from ptformat_conformance.diagnosis.forecast import MISREADS, READS, REFUSES, Forecast, Forecaster
from ptformat_conformance.diagnosis.pickle_rules import ALLOWED_GLOBALS
from ptformat_conformance.diagnosis.survey import Survey
from ptformat_conformance.diagnosis.weights_only import is_certain, obstacles, remedy
from ptformat_conformance.model.corpus import Json, frozen_corpus
from ptformat_conformance.model.feature_table import FeatureTable, shipped_table
from ptformat_conformance.reports import published_rows
from ptformat_conformance.reports.attribution import attribute

FORMAT = 1
# A feature is usual if at least this share of the core cases has it.
USUAL_SHARE = 0.05
# What a loader of each reach does not look into.
BEYOND_REACH = {"root": ("in-nested-dict", "in-sequence", "in-object"), "dicts": ("in-sequence", "in-object")}


def explain(survey: Survey) -> Json:
    findings, table = [*check_quickly(survey), *crc_findings(survey)], shipped_table()
    found = features(survey) if survey.container else {}
    errors = [finding.as_json() for finding in findings if finding.severity == ERROR]
    stopping, written = obstacles(survey, findings), releases.likely_releases(survey, found)
    named = sorted({str(name) for pickle in survey.pickles for name in pickle.globals})
    # The results on sound files say nothing about what a loader does with a broken one.
    rows = {} if errors else published_rows.rows()
    loaders = [_loader(name, row, found, stopping) for name, row in rows.items() if name != "reference"]
    causes = (cause["features"] for loader in loaders for cause in loader["causes"])
    troublesome = {blamed[0] for blamed in causes if len(blamed) == 1}
    return {
        "format": FORMAT,
        "container": survey.kind,
        "wrapper": survey.wrapper,
        "tensors": len(survey.rows),
        "elements": sum(prod(row.tensor.shape) for row in survey.rows),
        "errors": errors,
        "data_unread": not is_quickly_read(survey),
        "releases": {
            "earliest": releases.as_text(written.earliest),
            "latest": releases.as_text(written.latest),
            "reason": written.reason,
        },
        "weights_only": {"loads": not stopping, "certain": is_certain(survey, findings), "obstacles": stopping}
        | remedy(survey, findings),
        **_unsaid(survey),
        "features": _ranked(found, table, troublesome),
        "globals": [{"name": name, "allowed": name in ALLOWED_GLOBALS} for name in named],
        "loaders": loaders,
    }


def _unsaid(survey: Survey) -> Json:
    if not (account := survey.account):
        return {"cautions": [], "unlisted": []}
    cautions = [{"id": caution.id, "message": caution.message} for caution in account.cautions]
    shards = list(dict.fromkeys(whole.name for whole in account.wholes if whole and whole.shard))
    of_tensors = f"other ranks have the rest of {counted(len(shards), 'tensor')} ({some(shards)})"
    if why := of_tensors if shards else file_is_a_shard(survey):
        cautions.append({"id": "lone-shard", "message": f"this is a lone shard: {why}"})
    unlisted = [
        {"rule": omission.rule, "message": message, "record": omission.record, "offset": omission.offset, "number": n}
        for omission, n, message in account.unlisted()
    ]
    return {"cautions": cautions, "unlisted": unlisted}


def _ranked(found: Features, table: FeatureTable, troublesome: set[str]) -> list[Json]:
    """A feature that some loader fails on is shown as unusual, however many cases have it."""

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


def _loader(name: str, row: Json, found: Features, stopping: list[str]) -> Json:
    verdict, causes, untested = forecast_for(name, Forecaster(row, shipped_table()), found, bool(stopping))
    rules = attribute(row["cases"], frozen_corpus()) if causes else {}
    return {
        "name": name,
        "version": row["impl"]["version"],
        "forecast": verdict,
        "causes": [cause._asdict() | {"rule": rules[cause.case]} for cause in causes],
        "untested": untested,
        "beyond_reach": [feature for feature in BEYOND_REACH.get(row["declaration"]["reach"], ()) if feature in found],
    }


def forecast_for(name: str, forecaster: Forecaster, found: Features, weights_only_refuses: bool) -> Forecast:
    guess = forecaster.forecast(found)
    if name != "torch-weights-only":
        return guess
    # Here there is no need to guess whether it refuses.
    if weights_only_refuses:
        return Forecast(REFUSES, guess.causes if guess.verdict == REFUSES else [], [])
    return forecaster.held_to_results(guess if guess.verdict == MISREADS else Forecast(READS, [], []), found)

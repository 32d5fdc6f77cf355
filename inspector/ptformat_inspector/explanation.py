"""What `ptformat explain` knows from the file alone, in the form that `--json` prints. It needs no corpus."""

from math import prod
from typing import Any

from ptformat_inspector import releases, remedies, weights_only
from ptformat_inspector.accounting.omission import counted, some
from ptformat_inspector.accounting.ranks import file_is_a_shard
from ptformat_inspector.checking import check_quickly, crc_findings, is_quickly_read
from ptformat_inspector.conversion.parts import model_parts
from ptformat_inspector.features import Features, features
from ptformat_inspector.findings import ERROR, Finding
from ptformat_inspector.pickle_rules import ALLOWED_GLOBALS
from ptformat_inspector.plain_load import plain_load
from ptformat_inspector.survey import Survey
from ptformat_inspector.torch_errors import RELEASE

FORMAT = 1


def examine(survey: Survey) -> tuple[list[Finding], Features]:
    """The slow part, which the answer and the forecast share."""
    return [*check_quickly(survey), *crc_findings(survey)], features(survey) if survey.container else {}


def explain(survey: Survey, findings: list[Finding], found: Features) -> dict[str, Any]:
    stopping, written = weights_only.obstacles(survey, findings), releases.likely_releases(survey, found)
    named = sorted({str(name) for pickle in survey.pickles for name in pickle.globals})
    rows = survey.account.rows if survey.account else survey.rows
    return {
        "format": FORMAT,
        "torch_load": _torch_load(survey, findings),
        "container": survey.kind,
        "wrapper": survey.wrapper,
        "tensors": len(rows),
        "elements": sum(prod(row.tensor.shape) for row in rows),
        "numpy_values": sum(row.kind in ("numpy_array", "numpy_scalar") for row in rows),
        "model_parts": model_parts(survey.account) if survey.account else [],
        "errors": [finding.as_json() for finding in findings if finding.severity == ERROR],
        "data_unread": not is_quickly_read(survey),
        "releases": {
            "earliest": releases.as_text(written.earliest),
            "latest": releases.as_text(written.latest),
            "reason": written.reason,
        },
        "weights_only": {
            "loads": not stopping,
            "certain": weights_only.is_certain(survey, findings),
            "obstacles": stopping,
            **weights_only.remedy(survey, findings),
        },
        **_unsaid(survey),
        "globals": [{"name": name, "allowed": name in ALLOWED_GLOBALS} for name in named],
    }


def _torch_load(survey: Survey, findings: list[Finding]) -> dict[str, Any]:
    outcome, if_trusted = plain_load(survey, findings), remedies.if_trusted(survey, findings)
    return {
        "release": RELEASE,
        **outcome._asdict(),
        "remedy": [step._asdict() for step in remedies.remedy(survey, findings, outcome)],
        "if_trusted": if_trusted._asdict() if if_trusted else None,
    }


def _unsaid(survey: Survey) -> dict[str, Any]:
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

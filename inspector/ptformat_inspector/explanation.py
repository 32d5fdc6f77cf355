"""What `ptformat explain` knows from the file alone, in the form that `--json` prints. It needs no corpus."""

from math import prod
from typing import Any

from ptformat.wording import counted, some
from ptformat_inspector import releases, remedies, weights_only
from ptformat_inspector.accounting.ranks import file_is_a_shard
from ptformat_inspector.by_release import by_release
from ptformat_inspector.checking import check_quickly, crc_findings, is_quickly_read
from ptformat_inspector.conversion.parts import model_parts
from ptformat_inspector.features import Features, features
from ptformat_inspector.findings import ERROR, Finding
from ptformat_inspector.plain_load import plain_load
from ptformat_inspector.tolerant_reading import TolerantReading
from ptformat_inspector.torch_releases import NEWEST, Torch

FORMAT = 1


def examine(reading: TolerantReading, torch: Torch = NEWEST) -> tuple[list[Finding], Features]:
    """The findings and the features, which both the answer and the forecast need."""
    return [*check_quickly(reading, torch), *crc_findings(reading)], features(reading) if reading.container else {}


def explain(
    reading: TolerantReading, findings: list[Finding], found: Features, torch: Torch = NEWEST
) -> dict[str, Any]:
    stopping, written = weights_only.obstacles(reading, findings, torch), releases.likely_releases(reading, found)
    named = {str(name): torch.allows(name) for pickle in reading.pickles for name in pickle.globals}
    rows = reading.account.rows if reading.account else reading.rows
    return {
        "format": FORMAT,
        "torch_load": {
            **torch_load(reading, findings, torch),
            "newest_release": NEWEST.release,
            "by_release": by_release(reading, findings),
        },
        "container": reading.kind,
        "wrapper": reading.wrapper,
        "tensors": len(rows),
        "elements": sum(prod(row.tensor.shape) for row in rows),
        "numpy_values": sum(row.kind in ("numpy_array", "numpy_scalar") for row in rows),
        "model_parts": model_parts(reading.account) if reading.account else [],
        "errors": [finding.as_json() for finding in findings if finding.severity == ERROR],
        "data_unread": not is_quickly_read(reading),
        "releases": {
            "earliest": releases.as_text(written.earliest),
            "latest": releases.as_text(written.latest),
            "reason": written.reason,
        },
        "weights_only": {
            "loads": not stopping,
            "certain": weights_only.is_certain(reading, findings),
            "obstacles": stopping,
            **weights_only.remedy(reading, findings, torch),
        },
        **_cautions_and_unlisted(reading),
        "globals": [{"name": name, "allowed": named[name]} for name in sorted(named)],
    }


def torch_load(reading: TolerantReading, findings: list[Finding], torch: Torch) -> dict[str, Any]:
    outcome, if_trusted = plain_load(reading, findings, torch), remedies.if_trusted(reading, findings, torch)
    return {
        "release": torch.release,
        **outcome._asdict(),
        "remedy": [step._asdict() for step in remedies.remedy(reading, findings, outcome, torch)],
        "if_trusted": if_trusted._asdict() if if_trusted else None,
    }


def _cautions_and_unlisted(reading: TolerantReading) -> dict[str, Any]:
    if not (account := reading.account):
        return {"cautions": [], "unlisted": []}
    cautions = [{"id": caution.id, "message": caution.message} for caution in account.cautions]
    shards = account.sharded_tensors()
    of_tensors = f"other ranks have the rest of {counted(len(set(shards)), 'tensor')} ({some(shards)})"
    if why := of_tensors if shards else file_is_a_shard(reading):
        cautions.append({"id": "lone-shard", "message": f"this is only one shard: {why}"})
    unlisted = [
        {"rule": omission.rule, "message": message, "record": omission.record, "offset": omission.offset, "number": n}
        for omission, n, message in account.unlisted()
    ]
    return {"cautions": cautions, "unlisted": unlisted}

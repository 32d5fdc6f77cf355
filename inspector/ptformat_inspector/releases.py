"""Which releases of torch could have written a file. No file says so, but each release left its marks."""

from collections.abc import Collection
from typing import NamedTuple

from ptformat_inspector.archive_rules import is_laid_out_by_torch
from ptformat_inspector.tolerant_reading import TolerantReading

Release = tuple[int, int]


class Mark(NamedTuple):
    """Bounds, both included. Between two releases that the corpus samples, they err on the wide side."""

    earliest: Release | None
    latest: Release | None
    reason: str


BY_FEATURE = {
    "container:tar": Mark((0, 1), (0, 1), "the tar container"),
    "container:flat": Mark((1, 0), (1, 0), "the flat container, of the previews of 1.0"),
    "container:model-json": Mark((1, 0), (1, 2), "model.json"),
    "container:torchscript": Mark((1, 3), None, "constants.pkl"),
    "container:package": Mark((1, 7), None, "torch.package"),
    "container:export": Mark((2, 1), None, "torch.export"),
    "early-dialect": Mark((1, 4), (1, 5), "storages under tensors/"),
    "global:torch._utils._rebuild_tensor": Mark(None, (0, 3), "_rebuild_tensor"),
    "global:torch._utils._rebuild_tensor_v2": Mark((0, 4), None, "_rebuild_tensor_v2"),
    "global:torch._utils._rebuild_tensor_v3": Mark((2, 0), None, "_rebuild_tensor_v3"),
    "global:torch._utils._rebuild_parameter_with_state": Mark((1, 11), None, "_rebuild_parameter_with_state"),
    "global:torch._utils._rebuild_sparse_csr_tensor": Mark((1, 11), (2, 0), "_rebuild_sparse_csr_tensor"),
    "dtype:bool": Mark((1, 1), None, "the dtype bool"),
    "dtype:bfloat16": Mark((1, 2), None, "the dtype bfloat16"),
}


def likely_releases(reading: TolerantReading, features: Collection[str]) -> Mark:
    marks = [BY_FEATURE[feature] for feature in features if feature in BY_FEATURE] + _of_records(reading, features)
    earliest = max((mark.earliest for mark in marks if mark.earliest), default=None)
    latest = min((mark.latest for mark in marks if mark.latest), default=None)
    if earliest and latest and earliest > latest:
        return Mark(None, None, "it has marks of both old and new releases, so another program may have written it")
    decisive = (m for m in marks if (earliest and m.earliest == earliest) or (latest and m.latest == latest))
    reasons = [mark.reason for mark in decisive]
    if reading.kind == "legacy":
        reasons.append("the legacy container, which was the default up to 1.5")
    if "opcode:SHORT_BINSTRING" in features:
        reasons.append("strings of Python 2")
    if reading.kind == "checkpoint" and not all(map(is_laid_out_by_torch, reading.archives)):
        reasons.append("but another program wrote or repacked the archive")
    return Mark(earliest, latest, "; ".join(reasons) or "nothing in it tells")


def _of_records(reading: TolerantReading, features: Collection[str]) -> list[Mark]:
    archive = next((pickle.archive for pickle in reading.pickles if pickle.role == "checkpoint"), None)
    if archive is None:
        return []
    if ".format_version" in archive:
        return [Mark((2, 2), None, "a .format_version record")]
    if ".data/serialization_id" in archive:
        return [Mark((2, 0), (2, 6), "a serialization id, and no .format_version")]
    if "byteorder" in archive:
        return [Mark((2, 0), None, "a byteorder record")]
    if "early-dialect" in features:
        return []
    if "odd-keys" in features:
        return [Mark((1, 5), (1, 9), "addresses as storage keys")]
    return [Mark((1, 5), (2, 0), "a zip with no byteorder record")]


def as_text(release: Release | None) -> str | None:
    return release and f"{release[0]}.{release[1]}"

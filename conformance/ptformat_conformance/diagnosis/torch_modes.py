"""What each of torch's own ways to load does with a sound file, given `map_location="cpu"`. Nothing here is learnt."""

import re
from typing import NamedTuple

from ptformat_conformance.diagnosis.forecast import MISREADS, READS, REFUSES, UNKNOWN
from ptformat_conformance.model.corpus import Json
from ptformat_inspector import safe_globals, weights_only
from ptformat_inspector.errors import BadRequest
from ptformat_inspector.features import Features
from ptformat_inspector.findings import Finding
from ptformat_inspector.plain_data import KNOWN
from ptformat_inspector.plain_load import lacking_dtypes
from ptformat_inspector.release_rules import for_release
from ptformat_inspector.tolerant_reading import TolerantReading
from ptformat_inspector.torch_releases import Torch, torch_release

OWN_CONTAINERS = {
    "torch-jit": "torchscript",
    "torch-package": "package",
    "torch-export": "export",
    "torch-distributed": "distributed",
}
# Python's own unpickler has no list of names or opcodes.
ONLY_WEIGHTS_ONLY = ("writer.protocol", "writer.globals", "writer.container")
# Nor does it check the indices of a sparse tensor.
SAID_OF_WEIGHTS_ONLY = re.compile(r"weights_only=|^a compressed sparse tensor has indices")
NEEDS_PROCESS_GROUP = "torch.distributed._shard."


class Answer(NamedTuple):
    verdict: str
    reason: str | None = None


def answer(row: Json, reading: TolerantReading, findings: list[Finding], found: Features) -> Answer | None:
    """The answer for a published row, by the release that it was made with. None if it is no loader of torch's."""
    mode = row["impl"]["name"]
    if mode not in ("torch", "torch-weights-only", "torch-mmap", *OWN_CONTAINERS):
        return None
    try:
        torch = torch_release(row["impl"]["version"])
    except BadRequest as error:
        return Answer(UNKNOWN, str(error))
    findings = for_release(reading, findings, torch)
    if dtypes := lacking_dtypes(reading, torch):
        return Answer(REFUSES, f"this release has no dtype {dtypes[0]}")
    if mode == "torch-jit" and not torch.jit_load:
        return Answer(REFUSES, "this release has no torch.jit.load")
    if mode in OWN_CONTAINERS:
        return _own_container(reading, findings, OWN_CONTAINERS[mode])
    if mode == "torch-weights-only":
        return _weights_only(reading, findings, torch)
    unrestricted = _unrestricted(reading, findings, torch)
    return _mapped(reading, found, unrestricted) if mode == "torch-mmap" else unrestricted


def _weights_only(reading: TolerantReading, findings: list[Finding], torch: Torch) -> Answer:
    if not weights_only.is_certain(reading, findings):
        return Answer(UNKNOWN, "torch does not write files like it")
    stopping = weights_only.obstacles(reading, findings, torch)
    return Answer(REFUSES, stopping[0]) if stopping else Answer(READS)


def _unrestricted(reading: TolerantReading, findings: list[Finding], torch: Torch) -> Answer:
    if reading.wrapper or reading.kind not in ("checkpoint", "legacy", "tar", *["torchscript"] * torch.jit_load):
        return Answer(REFUSES, "torch.load does not take this container")
    rest = [finding for finding in findings if not _stops_only_weights_only(finding)]
    if not weights_only.is_certain(reading, rest):
        return Answer(UNKNOWN, "torch does not write files like it")
    if stopping := [finding.message for finding in rest if finding.stops_torch]:
        return Answer(REFUSES, stopping[0])
    names = [] if reading.kind == "torchscript" else list(map(str, safe_globals.refused_names(reading.pickles, torch)))
    if any(name.startswith(NEEDS_PROCESS_GROUP) for name in names):
        return Answer(UNKNOWN, "a ShardedTensor loads only in a process group like the one that saved it")
    return Answer(READS, None if KNOWN.issuperset(names) else "if the classes that it names can be imported")


def _stops_only_weights_only(finding: Finding) -> bool:
    return finding.rule in ONLY_WEIGHTS_ONLY or bool(SAID_OF_WEIGHTS_ONLY.search(finding.message))


def _mapped(reading: TolerantReading, found: Features, unrestricted: Answer) -> Answer:
    if reading.kind in ("legacy", "tar"):
        return Answer(REFUSES, "mmap=True takes only a zip archive")
    if reading.kind != "checkpoint" or reading.wrapper:
        return unrestricted
    if unrestricted.verdict == READS and "deflated-storage" in found:
        return Answer(MISREADS, "mmap=True takes compressed bytes for the values, or fails if there are too few")
    if "long-record" in found:
        return Answer(UNKNOWN, "mmap=True does not compare the size of a record with that of its storage")
    return unrestricted


def _own_container(reading: TolerantReading, findings: list[Finding], container: str) -> Answer:
    if reading.kind != container or reading.wrapper:
        return Answer(REFUSES, f"it takes only the {container} container")
    if reading.faults or any(finding.stops_torch for finding in findings):
        return Answer(UNKNOWN, "the file is not of the usual form")
    return Answer(READS, "if this release still has the operators and classes that it names")

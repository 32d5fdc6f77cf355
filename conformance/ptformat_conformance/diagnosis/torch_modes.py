"""What each of torch's own ways to load does with a sound file, given `map_location="cpu"`. Nothing here is learnt."""

import re
from typing import NamedTuple

from ptformat_conformance.diagnosis.forecast import MISREADS, READS, REFUSES, UNKNOWN
from ptformat_inspector import safe_globals, weights_only
from ptformat_inspector.features import Features
from ptformat_inspector.findings import Finding
from ptformat_inspector.plain_data import KNOWN
from ptformat_inspector.tolerant_reading import TolerantReading

OWN_CONTAINERS = {
    "torch-jit": "torchscript",
    "torch-package": "package",
    "torch-export": "export",
    "torch-distributed": "distributed",
}
# Python's own unpickler has no list of names or opcodes.
ONLY_WEIGHTS_ONLY = ("writer.protocol", "writer.globals")
# Nor does it check the indices of a sparse tensor.
SAID_OF_WEIGHTS_ONLY = re.compile(r"weights_only=|^a compressed sparse tensor has indices")
NEEDS_PROCESS_GROUP = "torch.distributed._shard."


class Answer(NamedTuple):
    verdict: str
    reason: str | None = None


def answers(reading: TolerantReading, findings: list[Finding], found: Features) -> dict[str, Answer]:
    """The answer for each of torch's loaders, by its published name."""
    unrestricted = _unrestricted(reading, findings)
    return {
        "torch": unrestricted,
        "torch-weights-only": _weights_only(reading, findings),
        "torch-mmap": _mapped(reading, found, unrestricted),
        **{name: _own_container(reading, findings, container) for name, container in OWN_CONTAINERS.items()},
    }


def _weights_only(reading: TolerantReading, findings: list[Finding]) -> Answer:
    if not weights_only.is_certain(reading, findings):
        return Answer(UNKNOWN, "torch does not write files like it")
    stopping = weights_only.obstacles(reading, findings)
    return Answer(REFUSES, stopping[0]) if stopping else Answer(READS)


def _unrestricted(reading: TolerantReading, findings: list[Finding]) -> Answer:
    if reading.wrapper or reading.kind not in ("checkpoint", "legacy", "tar", "torchscript"):
        return Answer(REFUSES, "torch.load does not take this container")
    rest = [finding for finding in findings if not _stops_only_weights_only(finding)]
    if not weights_only.is_certain(reading, rest):
        return Answer(UNKNOWN, "torch does not write files like it")
    if stopping := [finding.message for finding in rest if finding.stops_torch]:
        return Answer(REFUSES, stopping[0])
    names = [] if reading.kind == "torchscript" else list(map(str, safe_globals.refused_names(reading.pickles)))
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

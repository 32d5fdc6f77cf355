"""The findings that depend on the release of torch. They walk no tensors, so it is cheap to ask for every release."""

from collections.abc import Iterator
from itertools import groupby

from ptformat import Global
from ptformat.errors import brief
from ptformat_inspector.findings import Finding, is_newer, refusal
from ptformat_inspector.pickles import Pickle
from ptformat_inspector.tolerant_reading import TolerantReading
from ptformat_inspector.torch_releases import RELEASES, Torch, in_words

REFUSING_LEGACY = in_words(each for each in RELEASES if not each.takes_legacy)


def release_findings(reading: TolerantReading, torch: Torch) -> list[Finding]:
    found = list(container_findings(reading, torch))
    has_newer_names = any(map(is_newer, reading.faults))
    for pickles in unpickled_by_torch(reading):
        found += _opcodes(pickles, torch)
        for pickle in pickles:
            for name, offset in pickle.globals.items():
                if not torch.allows(name) and not (has_newer_names and name.module.partition(".")[0] == "torch"):
                    found.append(refusal("writer.globals", not_allowed(name, torch), pickle.span.record, offset))
            if torch.unranged_marks and pickle.unranged_marks:
                failing = in_words(each for each in RELEASES if each.unranged_marks)
                message = f"a jagged tensor is in a later release's form, on which torch {failing} fail"
                found.append(refusal("writer.calls", message, pickle.span.record, pickle.unranged_marks[0]))
    return [finding._replace(of_release=True) for finding in found]


def for_release(reading: TolerantReading, findings: list[Finding], torch: Torch) -> list[Finding]:
    """The findings that were made for one release, for another."""
    return [*(finding for finding in findings if not finding.of_release), *release_findings(reading, torch)]


def unpickled_by_torch(reading: TolerantReading) -> Iterator[list[Pickle]]:
    """The pickles of each checkpoint or legacy file. torch unpickles the four small ones as it does the object."""
    for _, of_one_file in groupby(reading.pickles, lambda pickle: pickle.container):
        pickles = list(of_one_file)
        if any(pickle.role for pickle in pickles):
            yield pickles


def container_findings(reading: TolerantReading, torch: Torch) -> Iterator[Finding]:
    if not torch.takes_legacy and any(pickle.role == "legacy" for pickle in reading.pickles):
        yield refusal("writer.container", f"weights_only=True refuses the legacy container in torch {REFUSING_LEGACY}")


def not_allowed(name: Global, torch: Torch) -> str:
    refusing = [each for each in RELEASES if not each.allows(name)]
    where = f" in torch {in_words(refusing)}" if torch in refusing and len(refusing) < len(RELEASES) else ""
    return f"weights_only=True does not allow {brief(str(name))}{where}"


def _opcodes(pickles: list[Pickle], torch: Torch) -> Iterator[Finding]:
    first: dict[str, int] = {}
    for pickle in pickles:
        first |= {name: at for name, at in pickle.opcodes.items() if name not in torch.opcodes and name not in first}
    if first:
        stated = "" if pickles[0].protocol in (None, 2) else f", of protocol {pickles[0].protocol},"
        message = f"the pickle{stated} uses {', '.join(first)}, which weights_only=True refuses"
        yield refusal("writer.protocol", message, pickles[0].span.record, min(first.values()))

"""What plain `torch.load(path)` does with a file on a machine with no GPU, and why."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from ptformat.spans import Span
from ptformat.tensors.dtypes import DTYPES
from ptformat.wording import some
from ptformat_inspector import safe_globals
from ptformat_inspector.findings import ERROR, Finding
from ptformat_inspector.release_rules import REFUSING_LEGACY, not_allowed
from ptformat_inspector.tolerant_reading import TolerantReading
from ptformat_inspector.torch_errors import devices, first_error, is_named_safetensors
from ptformat_inspector.torch_releases import NEWEST, RELEASES, Torch, in_words, torch_release
from ptformat_inspector.weights_only import FOR_TORCH_LOAD, OTHER_CONTAINERS, is_certain, obstacles

# Some faults end with what to do about them. Text from the file is always in quotes, so it is never taken for that.
ADVICE = re.compile(
    r"(?s)(.*?): ((?:download|read it|run `|unpack it|if you trust|`tail|join them|give the|get the)[^'\"]*)"
)
SAFETENSORS_HEAD = re.compile(rb"(?s)...[\0-\7]\0\0\0\0\{\s*[\"}]")
# The releases before this one were tried on sound files only.
FIRST_TRIED_ON_FAULTS = RELEASES.index(torch_release("2.14"))


class PlainLoad(NamedTuple):
    loads: bool
    certain: bool
    error: str | None
    """None if it loads, or if torch's words are not known."""
    causes: list[str]
    """Every obstacle, of which torch reports only the first. For a file that loads, its damage."""


def plain_load(reading: TolerantReading, findings: list[Finding], torch: Torch = NEWEST) -> PlainLoad:
    outcome = _outcome(reading, findings, torch)
    stopping = (f for f in findings if f.stops_torch and not f.of_release and f.rule != "container.content")
    is_odd = any(stopping) or any(finding.severity == ERROR for finding in findings)
    if is_odd and RELEASES.index(torch) < FIRST_TRIED_ON_FAULTS:
        return outcome._replace(certain=False, error=None)
    return outcome


def lacking_dtypes(reading: TolerantReading, torch: Torch) -> list[str]:
    """The file's dtypes that came after this release."""
    if not (lacking := {name for name in DTYPES if f"torch.{name}" not in torch.globals}):
        return []
    return sorted(lacking.intersection(row.tensor.dtype for row in reading.rows))


def _outcome(reading: TolerantReading, findings: list[Finding], torch: Torch) -> PlainLoad:
    if any(finding.unknown for finding in findings):
        return PlainLoad(False, False, None, _damage(findings))
    if is_safetensors(reading):
        return _of_safetensors(reading, findings, torch)
    if is_named_safetensors(reading, torch):
        misnamed = "its name ends in .safetensors, so torch.load reads it as safetensors, but it is not"
        return PlainLoad(
            False, True, first_error(reading, findings, torch), [misnamed, *_causes(reading, findings, torch)]
        )
    if is_unread(reading):
        return PlainLoad(False, False, None, _damage(findings))
    if reading.span is not None and not obstacles(reading, findings, torch) and not devices(reading):
        # torch passes over a wrong device only where a map_location takes its place.
        has_wrong_device = any(fault.code == "tensor.arguments:moved-to" for fault in reading.faults)
        return PlainLoad(True, is_certain(reading, findings) and not has_wrong_device, None, _damage(findings))
    error = first_error(reading, findings, torch)
    # A package in which torch finds no obstacle has a record data.pkl, which may load.
    certain = error is not None or (is_certain(reading, findings) and reading.kind != "package")
    return PlainLoad(False, certain, error, list(dict.fromkeys(_causes(reading, findings, torch))))


def is_unread(reading: TolerantReading) -> bool:
    """Whether reading stopped at a limit or a missing resource, which says nothing about what torch does."""
    is_stopped = any(fault.rule.startswith(("limits.", "container.resource")) for fault in reading.faults)
    return is_stopped and reading.span is not None


def is_safetensors(reading: TolerantReading) -> bool:
    return reading.span is not None and bool(SAFETENSORS_HEAD.match(reading.span.head(256)))


def is_whole_safetensors(span: Span) -> bool:
    """Whether the file is as long as its header says."""
    end_of_header = 8 + int.from_bytes(span.head(8), "little")
    try:
        header = json.loads(span.head(end_of_header)[8:])
        ends = [entry["data_offsets"][1] for name, entry in header.items() if name != "__metadata__"]
        return bool(end_of_header + max(ends, default=0) == len(span))
    except (ValueError, LookupError, TypeError, RecursionError):
        return False


def split_advice(message: str) -> tuple[str, str | None]:
    found = ADVICE.fullmatch(message)
    return (found[1], found[2]) if found else (message, None)


def _of_safetensors(reading: TolerantReading, findings: list[Finding], torch: Torch) -> PlainLoad:
    is_whole = reading.span is not None and is_whole_safetensors(reading.span)
    causes = [] if is_whole else ["it is a safetensors file that was cut short or damaged"]
    if not torch.safetensors:
        causes.append(f"it is a safetensors file, which torch.load does not read in torch {torch.series}")
    elif not is_named_safetensors(reading, torch):
        causes.append("it is a safetensors file, which torch.load reads only if its name ends in .safetensors")
    if causes:
        return PlainLoad(False, True, first_error(reading, findings, torch), causes)
    return PlainLoad(True, False, None, [])


def _damage(findings: list[Finding]) -> list[str]:
    errors = [finding for finding in findings if finding.severity == ERROR]
    if errors and errors[0].rule == "container.unknown":  # The others come from reading it as what it is not.
        del errors[1:]
    return list(map(_in_words, errors))


def _in_words(finding: Finding) -> str:
    if finding.rule == "zip.crc":
        return f"the file is damaged: the bytes of its record {some([finding.record or ''])} do not match their CRC"
    if finding.rule == "writer.container":
        return (
            "it is in the legacy format, which torch.save wrote until torch 1.6. "
            f"In torch {REFUSING_LEGACY}, torch.load takes only the zip format by default"
        )
    if finding.rule == "writer.prefix":
        return f"another program has packed the zip archive: {finding.message}"
    return split_advice(finding.message)[0]


def _causes(reading: TolerantReading, findings: list[Finding], torch: Torch) -> Iterator[str]:
    yield from _damage(findings)
    if reading.faults and not reading.rows and _damage(findings):
        return
    if reading.wrapper == "folder":
        yield "it is a checkpoint that was unzipped into a folder, and torch.load needs the original file"
    elif reading.wrapper:
        yield f"it is compressed with {reading.wrapper}, and torch.load does not unpack it"
    elif reading.span is None and reading.kind in FOR_TORCH_LOAD:
        yield "it is a folder, and torch.load takes a file"
    if reading.kind == "holder":
        yield "it is a folder or an archive with checkpoints inside, and torch.load does not look inside"
    elif reading.kind in OTHER_CONTAINERS:
        yield OTHER_CONTAINERS[reading.kind]
    if reading.kind not in FOR_TORCH_LOAD:
        return
    if found := devices(reading):
        yield f"it was saved on {some(found)}, and torch.load tries to put its tensors back on that device"
    names = safe_globals.refused_names(reading.pickles, torch)
    if dtypes := lacking_dtypes(reading, torch):
        yield f"it has tensors of {some(dtypes)}, which torch {torch.series} does not load"
    if listed := [torch.name_of(name) for name in names if not (name.module == "torch" and name.name in dtypes)]:
        cause = (
            f"since torch 2.6, torch.load allows only the types on its safe list, and this file needs {some(listed)}"
        )
        having = [other for other in RELEASES if all(map(other.allows, names))]
        yield f"{cause}, which that list has only in torch {in_words(having)}" if having else cause
    said = {not_allowed(name, torch) for name in names}
    for finding in findings:
        if finding.rule == "writer.protocol":
            protocol = reading.pickles[0].protocol
            how = "in a form" if protocol in (None, 2) else f"with pickle_protocol={protocol}, in a form"
            yield f"it was saved {how} that torch.load refuses by default (weights_only=True)"
        elif finding.stops_torch and finding.message not in said and finding.rule != "container.content":
            yield _in_words(finding)

"""What plain `torch.load(path)` does with a file on a machine with no GPU, and why."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from ptformat.spans import Span
from ptformat.wording import some
from ptformat_inspector import safe_globals
from ptformat_inspector.findings import ERROR, Finding
from ptformat_inspector.pickle_rules import not_allowed
from ptformat_inspector.tolerant_reading import TolerantReading
from ptformat_inspector.torch_errors import devices, first_error, is_named_safetensors
from ptformat_inspector.weights_only import FOR_TORCH_LOAD, OTHER_CONTAINERS, is_certain, obstacles

# Some faults end with what to do about them. Text from the file is always in quotes, so it is never taken for that.
ADVICE = re.compile(
    r"(?s)(.*?): ((?:download|read it|run `|unpack it|if you trust|`tail|join them|give the|get the)[^'\"]*)"
)
SAFETENSORS_HEAD = re.compile(rb"(?s)...[\0-\7]\0\0\0\0\{\s*[\"}]")


class PlainLoad(NamedTuple):
    loads: bool
    certain: bool
    error: str | None
    """None if it loads, or if torch's words are not known."""
    causes: list[str]
    """Every obstacle, of which torch reports only the first. For a file that loads, its damage."""


def plain_load(reading: TolerantReading, findings: list[Finding]) -> PlainLoad:
    if is_safetensors(reading):
        return _of_safetensors(reading, findings)
    if is_named_safetensors(reading):
        misnamed = "its name ends in .safetensors, so torch.load takes it for that format, which it is not"
        return PlainLoad(False, True, first_error(reading, findings), [misnamed, *_causes(reading, findings)])
    if is_unread(reading):
        return PlainLoad(False, False, None, _damage(findings))
    if reading.span is not None and not obstacles(reading, findings) and not devices(reading):
        return PlainLoad(True, is_certain(reading, findings), None, _damage(findings))
    error = first_error(reading, findings)
    # A package in which torch finds no obstacle has a record data.pkl, which may load.
    certain = error is not None or (is_certain(reading, findings) and reading.kind != "package")
    return PlainLoad(False, certain, error, list(dict.fromkeys(_causes(reading, findings))))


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


def _of_safetensors(reading: TolerantReading, findings: list[Finding]) -> PlainLoad:
    is_whole = reading.span is not None and is_whole_safetensors(reading.span)
    causes = [] if is_whole else ["it is a safetensors file that was cut short or damaged"]
    if not is_named_safetensors(reading):
        causes.append("it is a safetensors file, which torch.load reads only if its name ends in .safetensors")
    if causes:
        return PlainLoad(False, True, first_error(reading, findings), causes)
    return PlainLoad(True, False, None, [])


def _damage(findings: list[Finding]) -> list[str]:
    errors = [finding for finding in findings if finding.severity == ERROR]
    if errors and errors[0].rule == "container.unknown":  # The others come from reading it as what it is not.
        del errors[1:]
    return list(map(_in_words, errors))


def _in_words(finding: Finding) -> str:
    if finding.rule == "zip.crc":
        return f"the file is damaged: the bytes of its record {some([finding.record or ''])} do not match their CRC"
    if finding.rule == "writer.prefix":
        return f"another program has packed the zip archive: {finding.message}"
    return split_advice(finding.message)[0]


def _causes(reading: TolerantReading, findings: list[Finding]) -> Iterator[str]:
    yield from _damage(findings)
    if reading.faults and not reading.rows and _damage(findings):
        return
    if reading.wrapper == "folder":
        yield "it is a checkpoint that was unzipped into a folder, and torch.load reads only the file that it was"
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
    if names := safe_globals.refused_names(reading.pickles):
        yield f"since torch 2.6, torch.load takes only what is on its safe list, and this needs {some(map(str, names))}"
    said = set(map(not_allowed, names))
    for finding in findings:
        if finding.rule == "writer.protocol":
            protocol = reading.pickles[0].protocol
            how = "in a form" if protocol in (None, 2) else f"with pickle_protocol={protocol}, in a form"
            yield f"it was saved {how} that torch.load refuses by default (weights_only=True)"
        elif finding.stops_torch and finding.message not in said and finding.rule != "container.content":
            yield _in_words(finding)

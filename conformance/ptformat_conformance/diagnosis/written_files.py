"""Judging a writer's file: whether it holds the value that was sent, and whether it obeys the rules for writers."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from ptformat import FormatError, Tensor
from ptformat.canonical_form import Writer, written_by
from ptformat.errors import brief
from ptformat_conformance.drivers.python_worker.contents import named_dtype_content
from ptformat_conformance.generator.writer_values import content, positions, tensors_in
from ptformat_conformance.judge.results import SILENT, Incomparable, Result
from ptformat_conformance.judge.values import Differs, match_values
from ptformat_conformance.model.corpus import Json
from ptformat_conformance.model.dtypes import DTYPES
from ptformat_conformance.model.expectations import DICTS, definitions, type_of
from ptformat_conformance.model.messages import pattern
from ptformat_conformance.model.writing import WriterDeclaration
from ptformat_inspector.checking import check
from ptformat_inspector.findings import ERROR, Finding, of_fault, refusal
from ptformat_inspector.pickle_rules import KNOWN_DEVICE
from ptformat_inspector.release_rules import container_findings
from ptformat_inspector.tolerant_reading import TolerantReading, read_tolerantly
from ptformat_inspector.torch_releases import ANY_RELEASE, NEWEST
from ptformat_inspector.weights_only import obstacles

REFUSED_BY_TORCH = "torch.load refuses the file by default"
TAKEN_BY_TORCH = "torch.load takes the file all the same, but other loaders need not"
# `check` only warns of these, since torch gets past them by default. Each breaks a MUST all the same.
MUSTS = ("writer.prefix", "writer.extra-fields", "writer.tensor")
NOT_UTF8 = re.compile("[\udc80-\udcff]")
FOR_LOADERS = re.compile(r" \(the conversion '(dequantized|exact-narrowing|raw-bits)' is not declared\)")
# A smaller file is read at once and not held open, so that Windows lets it be moved at once.
LARGEST_READ = 1 << 26


def judge_file(path: Path, sent: Any, declaration: WriterDeclaration) -> tuple[Result, bool | None]:
    """The result, and whether `torch.load` takes the file by default, on a machine with the GPUs that it names.

    That is None if the file makes a call that torch never writes, of which only torch can say what comes.
    Neither depends on the release: what only some releases refuse, such as the legacy container, is taken.
    """
    found = read_tolerantly(path if path.stat().st_size > LARGEST_READ else path.read_bytes())
    findings = check(found, torch=ANY_RELEASE)
    broken = list(_broken_musts(found, findings, declaration))
    loads = not obstacles(found, findings, ANY_RELEASE) and not any(finding.stops_torch for finding in broken)
    result = None
    try:
        if not found.faults and found.kind == declaration.container:
            result = difference(sent, written_by(_Hashing(found.limits), found.value), declaration.conversions)
    except FormatError as fault:
        broken.append(of_fault(fault))
    result = result or _misread_by_torch(found, findings, sent)
    if broken:
        # A name that is not allowed is often only the sign of another fault, such as a made-up storage class.
        broken.sort(key=lambda finding: (not finding.stops_torch, finding.rule == "writer.globals"))
        lines = [str(next(f for f in broken if f.rule == rule)) for rule in dict.fromkeys(f.rule for f in broken)]
        lines += [TAKEN_BY_TORCH if loads else REFUSED_BY_TORCH]
        worse = result if result and result.outcome in SILENT else Result("invalid", symptom=_symptom(broken[0]))
        rules = tuple(dict.fromkeys([*worse.rules, *(finding.rule for finding in broken)]))
        result = replace(worse, detail="\n".join([worse.detail, *lines]).lstrip(), rules=rules)
    musts = {"writer.stored", *(finding.rule for finding in broken)}
    findings += container_findings(found, NEWEST)
    shoulds = {_rule(finding): finding.message for finding in reversed(findings) if finding.rule not in musts}
    warnings = tuple(f"{rule}: {shoulds[rule]}" for rule in sorted(shoulds))
    return replace(result or Result("pass"), warnings=warnings), None if loads and "writer.calls" in shoulds else loads


def _symptom(finding: Finding) -> str:
    # A writer that makes up storage classes has one bug, and not one for each.
    return pattern(finding.message, None if "storage class" in finding.message else ())


def _rule(finding: Finding) -> str:
    """To `check`, a wrong CRC is damage. In a file that was just written, it is the writer's doing."""
    return "writer.crc" if finding.rule == "zip.crc" else finding.rule


def _broken_musts(found: TolerantReading, findings: list[Finding], declaration: WriterDeclaration) -> Iterator[Finding]:
    if found.kind not in ("unknown", declaration.container):
        message = f"the file's container is '{found.kind}', and the writer declares '{declaration.container}'"
        yield Finding(ERROR, "container.content", message)
    for location in sorted({mention.parsed.location for pickle in found.pickles for mention in pickle.mentions}):
        if location != "cpu" and not KNOWN_DEVICE.fullmatch(location):
            yield refusal("writer.location", f"torch knows no location {brief(location)}")
    for member in (member for archive in found.archives for member in archive.members):
        if NOT_UTF8.search(member.name):  # torch minds only below the folder, and so does `check`.
            yield Finding(ERROR, "writer.entries", f"the name {brief(member.name)} is not UTF-8")
    for finding in findings:
        if finding.stops_torch or finding.rule in MUSTS or (finding.severity == ERROR and finding.rule != "zip.crc"):
            yield finding


def _misread_by_torch(found: TolerantReading, findings: list[Finding], sent: Any) -> Result | None:
    """Where the reference reads what was meant, and torch, with no error, does not."""
    untyped = [DTYPES[tensor["dtype"]] for tensor in tensors_in(sent) if not DTYPES[tensor["dtype"]].storage_class]
    for finding in findings:
        if finding.rule == "writer.stored":
            return Result("wrong", str(finding), _symptom(finding), (finding.rule,))
        if finding.rule == "writer.byteorder" and not finding.stops_torch and any(one.word > 1 for one in untyped):
            symptom = "the file is big-endian, and torch does not swap an untyped dtype"
            return Result("wrong", f"{finding.rule}: {symptom}", symptom, (finding.rule,))
    return None


class _Hashing(Writer):
    def content(self, tensor: Tensor) -> Json:
        return named_dtype_content(tensor)


def difference(sent: Any, got: Any, conversions: Collection[str]) -> Result | None:
    """A writer is free to choose strides, offsets and the class of a dict, and to move a tensor to the CPU."""
    pairs: list[tuple[str, Json, Json]] = []
    try:
        wanted = _wanted(sent, got, "value", definitions(got), pairs)
        found = match_values(wanted, got, [*conversions, "copies"]) or _other_ties(pairs)
    except Differs as differs:
        return differs.mismatch
    except Incomparable as reason:
        return Result("skipped", str(reason))
    return found and replace(
        found, detail=FOR_LOADERS.sub("", found.detail).replace("is not in the file", "was not sent")
    )


def _wanted(sent: Any, got: Any, path: str, defined: dict[int, Json], pairs: list[tuple[str, Json, Json]]) -> Any:
    """`sent` as an expectation, with the choices that `got` has made where it is free to."""
    if type_of(got) == "ref" and type_of(defined[got["id"]]) in ("list", *DICTS):
        detail = "in the file this is the very object of an earlier place, so a change to one changes both"
        raise Differs(path, "objects are not shared as in the value", detail)
    got = defined[got["id"]] if type_of(got) == "ref" else got
    own: Json = got if isinstance(got, dict) else {}
    if type_of(sent) == "dict":
        items = {repr(key): item for key, item in own.get("entries", ())}
        entries = [
            [key, _wanted(item, items.get(repr(key)), f"{path}[{key!r}]", defined, pairs)]
            for key, item in sent["entries"]
        ]
        if "attributes" in own:  # Such as a state dict's _metadata. It may define what is referred to later.
            own["unjudged"] = own.pop("attributes")
        return {"type": own["type"] if type_of(got) in DICTS else "dict", "entries": entries}
    if type_of(sent) in ("list", "tuple"):
        both = zip(sent["items"], [*own.get("items", ()), *[None] * len(sent["items"])], strict=False)
        return sent | {"items": [_wanted(*two, f"{path}[{n}]", defined, pairs) for n, two in enumerate(both)]}
    if type_of(sent) != "tensor":
        return sent
    if type_of(got) == "numpy_array":  # A loader may give one for a tensor. A file may not.
        raise Differs(path, "a NumPy array is written for a tensor", "wanted a tensor, got a numpy_array")
    pairs.append((path, sent, own))
    facts = {"kind": "quantized" if "scales" in sent else "dense", "parameter": False, "requires_grad": False}
    wanted = facts | {"device": "cpu"} | {key: item for key, item in sent.items() if key not in ("view", "conj", "neg")}
    wanted |= {"data": content(sent).hex()} if "sha256" not in sent else {}
    # A location that torch does not know breaks a rule of its own.
    return wanted | ({"device": own["device"]} if not KNOWN_DEVICE.fullmatch(own.get("device", "meta")) else {})


def _other_ties(pairs: list[tuple[str, Json, Json]]) -> Result | None:
    """Two tensors share an element in the file exactly where they share it in the value."""
    wanted, got = _sharers([sent for _, sent, _ in pairs]), _sharers([own for _, _, own in pairs])
    for place in sorted(wanted.keys() | got.keys()):
        if others := wanted.get(place, set()) ^ got.get(place, set()):
            path, other = pairs[place[0]][0], pairs[min(others)][0]
            has, lacks = ("value", "file") if min(others) in wanted.get(place, ()) else ("file", "value")
            detail = f"{path}: this storage is shared with {other} in the {has}, but not in the {lacks}"
            return Result("wrong", detail, "storages are not shared as in the value")
    return None


def _sharers(tensors: list[Json]) -> dict[tuple[int, int], set[int]]:
    """For each element of each tensor, by their numbers: the other tensors that have it too."""
    by_storage: dict[int, list[int]] = defaultdict(list)
    owners = defaultdict(list)
    for number, tensor in enumerate(tensors):
        if "sha256" not in tensor:
            by_storage[tensor["storage"]].append(number)
    for storage, numbers in by_storage.items():
        for number in numbers if len(numbers) > 1 else ():
            starts = positions(tensors[number]) * DTYPES[tensors[number]["dtype"]].size
            for element, start in enumerate(starts.tolist()):
                owners[storage, start].append((number, element))
    return {place: {other for other, _ in places} - {place[0]} for places in owners.values() for place in places}

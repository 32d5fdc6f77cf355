"""Whether `torch.load(path, map_location="cpu", weights_only=True)` loads a file, in one release."""

import struct
from typing import Any

from ptformat.containers import zip as zip_profile
from ptformat_inspector import safe_globals
from ptformat_inspector.checking import check_quickly
from ptformat_inspector.findings import Finding
from ptformat_inspector.release_rules import not_allowed
from ptformat_inspector.tolerant_reading import TolerantReading, read_tolerantly
from ptformat_inspector.torch_releases import NEWEST, Torch

FOR_TORCH_LOAD = ("checkpoint", "legacy")
# Why it never takes each of the others.
OTHER_CONTAINERS = {
    "pickle": "it was written by pickle.dump, and not by torch.save",
    "tar": "it is in the tar format of torch 0.1, which torch.load refuses by default",
    "flat": "it is in the format of the previews of torch 1.0, which no release reads",
    "model-json": "it is a TorchScript model of torch 1.0 to 1.2, which current torch does not read",
    "torchscript": "it is a TorchScript model, written by torch.jit.save, and holds code beside its weights",
    "package": "it was written by torch.package, and not by torch.save",
    "export": "it is an exported program, written by torch.export.save, and not by torch.save",
    "shards": "the model is split into shards, and torch.load takes neither their folder nor their index",
    "nemo": "it is a NeMo archive, and torch.load does not look for the weights inside it",
    "distributed": "it is a distributed checkpoint, written by torch.distributed.checkpoint, and not by torch.save",
}
LARGEST_MENDED = 1 << 28
# torch reads past some faults against these rules and not others, by what Python happens to convert or to ignore.
UNPREDICTABLE = {
    *("storage.id", "storage.view", "legacy.count", "legacy.keys", "legacy.one-key", "zip.nul", "zip.attributes"),
    *("pickle.build", "pickle.call", "value.new", "early.other-classes", "tensor.arguments", "tensor.negative"),
    *("tensor.state", "quantized.parameters", "sparse.parts", "nested.parts"),
}


def obstacles(reading: TolerantReading, findings: list[Finding], torch: Torch = NEWEST) -> list[str]:
    """Every reason why the file would not load."""
    if reason := OTHER_CONTAINERS.get(reading.kind):
        return [reason]
    if (seen := _as_torch_sees_it(reading)) is not None:
        findings = check_quickly(read_tolerantly(seen, None, reading.limits), torch)
    return list(dict.fromkeys(finding.message for finding in findings if finding.stops_torch))


def is_certain(reading: TolerantReading, findings: list[Finding]) -> bool:
    """Whether `obstacles` can be relied on. It can for any file that a real writer made, up to the newest release."""
    if any(finding.unknown for finding in findings):
        return False
    if reading.kind in OTHER_CONTAINERS:
        return True
    if stopping := {finding.rule for finding in findings if finding.stops_torch}:
        return not stopping <= UNPREDICTABLE
    return not any(finding.rule == "writer.calls" for finding in findings)


def remedy(reading: TolerantReading, findings: list[Finding], torch: Torch = NEWEST) -> dict[str, Any]:
    """For a file that names what is not allowed: the `line` that makes it load, or else why there is `no_line`."""
    line = no_line = None
    names = safe_globals.refused_names(reading.pickles, torch)
    if reading.kind in FOR_TORCH_LOAD and not reading.faults and names:
        try:
            if {f.message for f in findings if f.stops_torch} - {not_allowed(name, torch) for name in names}:
                raise safe_globals.NoLine("the names are not the only obstacle")
            line = safe_globals.allowing_line(reading.pickles, torch)
        except safe_globals.NoLine as reason:
            no_line = str(reason)
    return {"line": line, "provisos": list(safe_globals.provisos(names)) if line else [], "no_line": no_line}


def _as_torch_sees_it(reading: TolerantReading) -> bytes | None:
    """The file without what torch skips, if its one fault is that the directory does not end at the end records."""
    if (
        reading.span is None
        or len(reading.span) > LARGEST_MENDED
        or [f.rule for f in reading.faults] != ["zip.directory"]
    ):
        return None
    data, fault = reading.span.tobytes(), reading.faults[0]
    end = data.rfind(zip_profile.END_SIGNATURE, 0, len(data) - zip_profile.END.size + 4)
    if end < zip_profile.LOCATOR.size or fault.record is not None:
        return None
    count, size, offset, _ = zip_profile.END.unpack_from(data, end)
    signature, end64 = zip_profile.LOCATOR.unpack_from(data, end - zip_profile.LOCATOR.size)
    if fault.code == "zip.directory:surplus" and fault.offset is not None:
        size = fault.offset - offset
    elif signature != zip_profile.LOCATOR_SIGNATURE:
        # It takes whatever is too much to lie in front of the archive.
        return data[end - size - offset :] if offset + size < end else None
    elif data[end64 : end64 + 4] != zip_profile.END64_SIGNATURE or end64 != offset + size:
        return None
    else:
        _, length, *numbers = zip_profile.END64.unpack_from(data, end64)
        if numbers != [count, size, offset] or 12 + length < zip_profile.END64.size:
            return None
    return (
        data[: offset + size]
        + zip_profile.END_SIGNATURE
        + struct.pack("<4xHHIIH", count, count, max(size, 0), offset, 0)
    )

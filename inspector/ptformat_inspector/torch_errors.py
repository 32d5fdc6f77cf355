"""The error that plain `torch.load(path)` raises on a machine with no GPU, in the words of one release.

torch stops at the first obstacle, so this follows the order of its steps. Each message is a part of what torch
prints, and ` ... ` stands for words that are left out. Where the words are not known, the answer is None.
"""

import pickletools
import re
from collections.abc import Iterator

from ptformat import Global
from ptformat.containers import zip as zip_profile
from ptformat.containers.detection import first_row
from ptformat.containers.zip import ZipArchive
from ptformat.spans import Span
from ptformat_inspector.archive_rules import SEARCH_BLOCK
from ptformat_inspector.findings import Finding
from ptformat_inspector.pickles import Pickle
from ptformat_inspector.tolerant_reading import TolerantReading
from ptformat_inspector.torch_releases import Torch

OPCODE_BYTES = {opcode.name: ord(opcode.code) for opcode in pickletools.opcodes}
WEIGHTS_ONLY = "UnpicklingError: Weights only load failed. ... "
# torch searches this far back for a zip's end record. In a shorter file, it steps past the start.
LONGEST_SEARCH = SEARCH_BLOCK + 16 * (SEARCH_BLOCK - 3)
TAR_BLOCK = 512
LONGEST_NAME = 200
LARGEST_ALLOCATED = 1 << 32

Stop = tuple[int, str | None]
"""An offset in a pickle, and the error that torch raises there."""


def is_named_safetensors(reading: TolerantReading, torch: Torch) -> bool:
    """Whether torch hands the path to the safetensors package, as some releases do whatever is in the file."""
    return torch.safetensors and (reading.path or "").endswith(".safetensors")


def devices(reading: TolerantReading) -> list[str]:
    """The devices that the file uses, and that a machine with no GPU lacks."""
    return list(dict.fromkeys(device for pickle in reading.pickles for _, device, _ in pickle.device_uses))


def first_error(reading: TolerantReading, findings: list[Finding], torch: Torch) -> str | None:
    """The error for a file that torch is known to refuse."""
    span = reading.span
    is_zip = span is not None and span.head(4) == zip_profile.LOCAL_SIGNATURE
    if is_named_safetensors(reading, torch):
        return None if span is None else "SafetensorError: Error while deserializing header"
    if span is None:
        return "IsADirectoryError: [Errno 21] Is a directory"
    return _in_zip(reading, span, findings, torch) if is_zip else _outside_zip(reading, span, findings, torch)


def _in_zip(reading: TolerantReading, span: Span, findings: list[Finding], torch: Torch) -> str | None:
    if any(fault.rule == "zip.end-record" and fault.record is None for fault in reading.faults):
        if len(span) < zip_profile.END.size:
            return "RuntimeError: PytorchStreamReader failed reading zip archive: not a ZIP archive"
        if SEARCH_BLOCK < len(span) < LONGEST_SEARCH and (len(span) - SEARCH_BLOCK) % (SEARCH_BLOCK - 3):
            return "OSError: [Errno 22] Invalid argument"
        return "RuntimeError: PytorchStreamReader failed reading zip archive: failed finding central directory"
    outer = next((archive for archive in reading.archives if archive.span.record is None), None)
    if outer is None or not outer.members or any(f.stops_torch and f.rule.startswith("zip.") for f in findings):
        return None
    return _in_names(outer, torch) or _in_pickles(reading, findings, torch)


def _in_names(archive: ZipArchive, torch: Torch) -> str | None:
    names = [member.name for member in archive.members]
    folder, slash, _ = names[0].partition("/")
    records = {name.removeprefix(f"{folder}/").lower() for name in names if name.startswith(f"{folder}/")}
    if slash and records.isdisjoint(("version", ".data/version")):
        return 'RuntimeError: Expected hasRecord("version") to be true, but got false'
    if not all(name.startswith(f"{folder}/") for name in names):
        return "RuntimeError: ... file in archive is not in a subdirectory"
    if f"{folder}/constants.pkl" in names:
        return torch.refusals["torchscript"]
    if "data.pkl" not in records:
        return "RuntimeError: PytorchStreamReader failed locating file data.pkl: file not found"
    return None


def _outside_zip(reading: TolerantReading, span: Span, findings: list[Finding], torch: Torch) -> str | None:
    if not torch.takes_legacy:
        return torch.refusals["legacy"]
    if not len(span):
        return "EOFError"
    is_tar = first_row(span).name == "tar"
    if is_tar and reading.faults:  # Python's tarfile may or may not take it for one.
        return None
    if is_tar or span.head(TAR_BLOCK) == bytes(TAR_BLOCK):
        return torch.refusals["tar"]
    if (first := span.head(1)[0]) not in {OPCODE_BYTES[name] for name in torch.opcodes}:
        return f"{WEIGHTS_ONLY}Unsupported operand {first}"
    if reading.wrapper or reading.kind not in ("legacy", "pickle"):
        return None
    if reading.kind == "legacy":
        return _in_pickles(reading, findings, torch)
    if reading.faults or not reading.pickles:
        return None
    bare = reading.pickles[0]
    stops = [*_stops(bare, torch), *((offset, None) for offset in (*bare.binary_strings, *bare.other_ids))]
    stops += [(call.offset, None) for call in bare.calls if str(call.target) != "collections.OrderedDict"]
    return _earliest(stops) if stops else "RuntimeError: Invalid magic number; corrupt file?"


def _in_pickles(reading: TolerantReading, findings: list[Finding], torch: Torch) -> str | None:
    if reading.kind not in ("checkpoint", "legacy") or not reading.pickles:
        return None
    stops = [stop for pickle in reading.pickles for stop in _stops(pickle, torch)]
    for finding in (finding for finding in findings if finding.stops_torch):
        is_in_pickle = finding.record == reading.pickles[0].span.record and finding.offset is not None
        words = "RuntimeError: unexpected EOF" if finding.rule == "legacy.data" and _fits_in_memory(reading) else None
        stops.append((finding.offset or 0 if is_in_pickle else -1, words))
    return _earliest(stops) if stops else None


def _fits_in_memory(reading: TolerantReading) -> bool:
    """torch makes room for a legacy file's storages before it reads them, and may fail there first."""
    return all(storage.nbytes <= LARGEST_ALLOCATED for pickle in reading.pickles for storage in pickle.storages)


def _earliest(stops: list[Stop]) -> str | None:
    return min(stops, key=lambda stop: stop[0])[1]


def _stops(pickle: Pickle, torch: Torch) -> Iterator[Stop]:
    for name, offset in pickle.opcodes.items():
        if name not in torch.opcodes:
            yield offset, f"{WEIGHTS_ONLY}Unsupported operand {OPCODE_BYTES[name]}"
    for named, offset in pickle.globals.items():
        if not torch.allows(named):
            yield offset, WEIGHTS_ONLY + _refused_name(named, torch)
    if torch.unranged_marks:
        yield from ((offset, torch.unranged_marks) for offset in pickle.unranged_marks)
    for offset, device, is_storage in pickle.device_uses:
        yield offset, _missing_device(device) if is_storage else None


def _refused_name(named: Global, torch: Torch) -> str:
    name = torch.name_of(named)[:LONGEST_NAME]
    if named.module in torch.blocked_modules:
        return f"Trying to load unsupported GLOBAL {name} whose module {named.module} is blocked"
    if name in torch.import_hints:
        return torch.import_hints[name]
    # Some releases leave out this module's name.
    shown = name.replace("builtins.", " ... ", 1) if name.startswith("builtins.") else f" {name}"
    return f"Unsupported global: GLOBAL{shown} was not an allowed global by default"


def _missing_device(device: str) -> str:
    if device.startswith("mps"):
        return "RuntimeError: torch.UntypedStorage(): Storage device not recognized: mps"
    if found := re.fullmatch(r"(cuda|xpu|mtia)(:[0-9]+)?", device):
        return (
            f"RuntimeError: Attempting to deserialize object on a {found[1].upper()} device "
            f"but torch.{found[1]}.is_available() is False"
        )
    if found := re.fullmatch(r"(hpu|privateuseone)(:[0-9]+)?", device):
        return f"RuntimeError: The {found[1].upper()} device module is not registered"
    return "RuntimeError: don't know how to restore data location of torch.storage.UntypedStorage"

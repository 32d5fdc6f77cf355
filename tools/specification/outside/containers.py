"""`containers.json`, `layouts.json` and their chapters against torch's constants, and files that it writes now."""

import io
import pickle
import re
import tarfile
import tempfile
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
import torch.distributed.checkpoint
from torch.package import PackageExporter

from ptformat_inspector.layouts import fixed_part, pack, placed_by_name, signature
from ptformat_inspector.spec_data import facts
from specification import signs
from specification.outside.layouts import entry_fields, unlike
from specification.rules import read_chapters

WEIGHT = torch.arange(6, dtype=torch.int16)
HAS_TORCHSCRIPT = hasattr(torch.jit, "script")


def differences() -> Iterator[str]:
    legacy = facts("layouts")["legacy"]
    theirs = torch.serialization.MAGIC_NUMBER, torch.serialization.PROTOCOL_VERSION
    if (int(legacy["magic"], 16), legacy["version"]) != theirs:
        yield f"the legacy magic number and version are {theirs}"
    for comparison in (_signs, _zip_layouts, _legacy_block, _tar_geometry, _versions, _comments, _options):
        with warnings.catch_warnings(action="ignore"):  # Some of these writers are deprecated.
            yield from comparison()


def _saved(value: object, **options: Any) -> bytes:
    torch.save(value, file := io.BytesIO(), **options)
    return file.getvalue()


def _loads(data: bytes) -> bool:
    try:
        torch.load(io.BytesIO(data))
    except (RuntimeError, ValueError):
        return False
    return True


def _signs() -> Iterator[str]:
    module = torch.nn.Linear(2, 2)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        torch.save(module.state_dict(), folder / "checkpoint")
        if HAS_TORCHSCRIPT:
            torch.jit.save(torch.jit.script(module), folder / "torchscript")
        torch.export.save(torch.export.export(module, (torch.ones(2),)), folder / "export.pt2")
        with PackageExporter(folder / "package") as exporter:
            exporter.save_pickle("model", "weights.pkl", {"weight": 1})
        found = {}
        for path in folder.iterdir():
            is_zip = signs.by_first_bytes(path.read_bytes()) == "zip"
            with zipfile.ZipFile(path) as archive:
                found[path.stem] = is_zip and signs.by_records([n.partition("/")[2] for n in archive.namelist()])
        torch.distributed.checkpoint.save({"weight": WEIGHT}, checkpoint_id=folder / "ranks", no_dist=True)
        found["distributed"] = signs.by_names("by_files", [path.name for path in (folder / "ranks").iterdir()])
        found["distributed-metadata"] = signs.by_first_bytes((folder / "ranks" / ".metadata").read_bytes())
    if HAS_TORCHSCRIPT:
        flatbuffer = torch.jit.script(module)._save_to_buffer_for_lite_interpreter(_use_flatbuffer=True)
        found["flatbuffer"] = signs.by_first_bytes(flatbuffer)
    found["pickle"] = signs.by_first_bytes(pickle.dumps(WEIGHT))
    yield from (f"torch's {kind} is taken for {taken}" for kind, taken in found.items() if kind != taken)
    for protocol in range(pickle.HIGHEST_PROTOCOL + 1):
        data = _saved(1, pickle_protocol=protocol, _use_new_zipfile_serialization=False)
        if signs.by_first_bytes(data) != "legacy":
            yield f"a legacy file of protocol {protocol} is taken for {signs.by_first_bytes(data)}"


def _zip_layouts() -> Iterator[str]:
    """Walks a checkpoint from its first byte to its last, with zipfile to say what each field holds."""
    data, at = _saved({"weight": WEIGHT}), 0
    infos = zipfile.ZipFile(io.BytesIO(data)).infolist()

    def step(layout: str, expected: dict[str, object]) -> Iterator[str]:
        nonlocal at
        yield from unlike(layout, data, at, expected)
        at = max(placed.end for placed in placed_by_name(layout, data, at).values())

    for info in infos:
        yield from step("zip-local", {"name": info.filename.encode(), "flags": info.flag_bits})
        at += info.compress_size
        yield from step("zip-descriptor", entry_fields(info))
    directory = at
    for info in infos:
        yield from step("zip-entry", entry_fields(info))
    end64 = at
    summary: dict[str, object] = {"count": len(infos), "size": at - directory, "offset": directory}
    yield from step("zip64-end", summary | {"length": data.rindex(signature("zip64-locator")) - at - 12})
    yield from step("zip64-locator", {"offset": end64, "disks": 1})
    yield from step("zip-end", summary)
    if at != len(data):
        yield f"the layouts account for {at} of a checkpoint's {len(data)} bytes"


def _legacy_block() -> Iterator[str]:
    block = pack("legacy-block", {"count": len(WEIGHT)}) + WEIGHT.numpy().tobytes()
    if not _saved(WEIGHT, _use_new_zipfile_serialization=False).endswith(pickle.STOP + block):
        yield "a legacy file does not end with the block of its storage"


def _tar_geometry() -> Iterator[str]:
    """torch no longer writes it, but has to read a view that is laid out as the data says."""
    numbers = {"rank": [2], "size": [2, 2], "stride": [1, 2], "offset": [1]}
    geometry = b"".join(
        b"".join(n.to_bytes(int(field["type"][1:]) // 8, "little") for n in numbers[field["name"]])
        if field["needed"]
        else b"\xff" * field["size"]
        for field in facts("layouts")["layouts"]["tar-geometry"]["fields"]
    )
    block = pack("legacy-block", {"count": len(WEIGHT)}) + WEIGHT.numpy().tobytes()
    members = {
        "storages": pickle.dumps(1) + pickle.dumps((7, "cpu", torch.ShortStorage)) + block + pickle.dumps([]),
        "tensors": pickle.dumps(1) + pickle.dumps((8, 7, None)) + geometry,
        "pickle": b"P8\n.",
    }
    with tempfile.TemporaryDirectory() as folder:
        with tarfile.open(path := Path(folder, "old.pt"), "w") as archive:
            for name, content in members.items():
                info = tarfile.TarInfo(name)
                info.size = len(content)
                archive.addfile(info, io.BytesIO(content))
        if not torch.load(path, weights_only=False).equal(WEIGHT.as_strided((2, 2), (1, 2), 1)):
            yield "torch reads another tensor from a tar's geometry"


def _stated(chapter: str, pattern: str) -> tuple[str, ...]:
    found = re.search(pattern.replace(" ", r"\s+"), read_chapters()[chapter])
    if not found:
        raise LookupError(f"{chapter}.md no longer says {pattern}")
    return found.groups()


def _versions() -> Iterator[str]:
    read = []
    for version in range(20):
        with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
            archive.writestr("model/data.pkl", pickle.dumps(1, 2))
            archive.writestr("model/version", f"{version}\n")
        if _loads(file.getvalue()):
            read.append(version)
    if _stated("checkpoint", r"a number from (\d+) to (\d+)") != (str(min(read)), str(max(read))):
        yield f"torch reads the versions {read}"


def _comments() -> Iterator[str]:
    """The chapter's limit is a round number, just short of the first length that torch fails on."""
    limit = int(_stated("zip", r"a comment of more than ([\d,]+) bytes")[0].replace(",", ""))
    data = _saved(1)
    end = fixed_part("zip-end")[0].size

    def loads_with(length: int) -> bool:
        start = placed_by_name("zip-end", data, len(data) - end)["comment_length"].start
        return _loads(data[:start] + length.to_bytes(2, "little") + bytes(length))

    if not loads_with(limit) or loads_with(limit + 100):
        yield f"torch does not begin to fail on comments of just over {limit} bytes"


def _options() -> Iterator[str]:
    keyword, value = _stated("legacy", r"still does with `(\w+)=(True|False)`")
    if signs.by_first_bytes(_saved(1, **{keyword: value == "True"})) != "legacy":
        yield f"{keyword}={value} does not give a legacy file"
    function, value = _stated("zip", r"`torch.serialization.(\w+)\((True|False)\)` makes it write zeros")
    getattr(torch.serialization, function)(value == "True")
    data = _saved(WEIGHT)
    torch.serialization.set_crc32_options(True)
    if any(info.CRC for info in zipfile.ZipFile(io.BytesIO(data)).infolist()):
        yield f"{function}({value}) does not give CRCs of zero"

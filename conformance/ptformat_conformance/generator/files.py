"""A value and an encoding as a whole file, with its expectation, verdict, profiles, rules and tags."""

from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

from ptformat_conformance.generator.canonical import canonical
from ptformat_conformance.generator.containers.bundles import Shards, nemo, shards
from ptformat_conformance.generator.containers.checkpoint import checkpoint
from ptformat_conformance.generator.containers.distributed import Distributed, distributed
from ptformat_conformance.generator.containers.export import export
from ptformat_conformance.generator.containers.flat import Flat
from ptformat_conformance.generator.containers.legacy import bare_pickle, legacy
from ptformat_conformance.generator.containers.model_json import model_json
from ptformat_conformance.generator.containers.package import package
from ptformat_conformance.generator.containers.tar import tar
from ptformat_conformance.generator.containers.torchscript import CONSTANT, state_dict_paths, torchscript
from ptformat_conformance.generator.encoding import CHOICES, SCRIPTS, Encoding, Style
from ptformat_conformance.generator.traits import TRAITS, traits
from ptformat_conformance.model.containers import CONTAINERS
from ptformat_conformance.model.corpus import Case, Json, frozen_corpus
from ptformat_conformance.model.expectations import expectation, row
from ptformat_inspector.atomic_write import write_atomically
from ptformat_inspector.json_text import readable_json

Content = bytes | dict[str, bytes]

PICKLED_TENSORS = "bundles", "bare-pickle.storage"
TWIN_SUFFIX = "-twin"
NEED_TORCH = {"tensor", "bare-storage", "module", "size", "device", "torch-constant", "numpy-array", "numpy-scalar"}

# A file that has all the tags of a line, and its container's name is one, is `either`.
DOUBTS = {
    "printed-id": "No release of torch reads the printed storage ids of protocol 0.",
    "slack:bytes": "A storage's record is longer than its element count needs.",
    "comments:longest": "torch cannot find the end record of a small archive behind a comment of over 4 KB.",
    "crc:wrong": "A CRC is wrong.",
    "irregular:trailing": "Bytes follow the end of the archive.",
    "irregular:local-name": "A local name differs from the one in the central directory.",
    "bytes:python2": "Only the reader's guess says that a Python 2 string holds bytes.",
    "legacy untyped-dtype": "torch writes an untyped storage to a legacy file, but cannot read it back.",
    "pickle untyped-dtype": "torch pickles an untyped storage, but cannot read it back.",
    "legacy nested": "torch looks at a nested tensor's tables before it has read a legacy file's storages.",
    "byteorder:big untyped-dtype": "torch does not swap the bytes of an untyped storage.",
    "legacy_tail:bytes": "The file is longer than its contents.",
    **{
        f"{early} {departure}": f"The releases that read this layout {why}."
        for early in ("model-json", "dialect:1.4")
        for departure, why in (("crc:zero", "check CRCs"), ("zip64:offset", "refuse a zip64 field with only an offset"))
    },
}


@dataclass(frozen=True)
class File:
    """A file, and what a loader has to do with it. The fields mean what they do in a frozen case."""

    content: Content = field(repr=False)
    """The bytes; for a folder, the bytes of each file by name."""
    container: str
    verdict: str
    profiles: tuple[str, ...]
    """A loader has to claim all of these before the file can be held against it."""
    rules: tuple[str, ...] = field(repr=False)
    tags: tuple[str, ...]
    expect: Json | None = field(repr=False)
    reason: str | None = field(default=None, repr=False)
    resource: str | None = field(default=None, repr=False)
    twin: "File | None" = field(default=None, repr=False)

    @property
    def profile(self) -> str:
        return self.profiles[0]

    @property
    def size(self) -> int:
        return len(self.content) if isinstance(self.content, bytes) else sum(map(len, self.content.values()))

    def write(self, folder: str | Path, name: str = "model") -> Path:
        """Write the input into `folder`, and return the path to hand to a loader."""
        path = Path(folder) / (name + CONTAINERS[self.container].suffix)
        if isinstance(self.content, bytes):
            write_atomically(path, self.content)
            return path
        # Any other file in the folder would be part of the input, and might even mend a fault.
        others = (Path(folder, f"{name}-{number}") for number in count(2))
        while path.is_dir() and {file.name for file in path.iterdir()} - self.content.keys():
            path = next(others)
        for inner, data in self.content.items():
            write_atomically(path / inner, data)
        return path / (CONTAINERS[self.container].entry or "")


def features(file: File) -> str:
    """A faulty file's other tags are its twin's, and the same for most faults."""
    tags = [tag for tag in file.tags if tag != "tensor" and not (file.twin and tag in ("int", "several-tensors"))]
    return ", ".join(tags) or "nothing unusual"


def cases(file: File, folder: Path, name: str) -> dict[str, Case]:
    """Write the inputs of a file and its twin, and give their cases by id, the file's first."""
    written = file.write(folder, name).relative_to(folder)
    place = {"path": written.parts[0], "entry": CONTAINERS[file.container].entry, "resource": file.resource}
    data = {
        "format": 1,
        "id": f"fuzz/{name}",
        "description": f"A generated file in the container '{file.container}', with: {features(file)}.",
        "profile": file.profile,
        "verdict": file.verdict,
        "reason": file.reason,
        "rules": list(file.rules),
        "tags": list(file.tags),
        "since": frozen_corpus().version,
        "container": file.container,
        "input": {key: part for key, part in place.items() if part is not None},
        "root_key": _root_key((file.twin or file).expect or {}),
        "twin": f"fuzz/{name}{TWIN_SUFFIX}" if file.twin else None,
        "provenance": {"recipe": "ptformat_conformance.generator", "synthesised": "The whole file was generated."},
        "expect": file.expect,
    }
    case = Case({key: part for key, part in data.items() if part is not None}, folder)
    return {case.id: case} | (cases(file.twin, folder, name + TWIN_SUFFIX) if file.twin else {})


def save(file: File, folder: Path, name: str) -> Case:
    """Write a file as a case, with its twin if it has one."""
    written = cases(file, folder, name)
    for case in written.values():
        write_atomically(folder / f"{case.id.partition('/')[2]}.json", readable_json(case.data) + "\n")
    return written[f"fuzz/{name}"]


def _root_key(expect: Json) -> str | None:
    rows = [row for row in expect.get("tensors", []) if not row.get("optional")]
    paths = [row["path"] for row in rows if row["reach"] == "dicts" and list(map(type, row["path"])) == [str, str]]
    return paths[0][0] if paths and all(row["reach"] != "root" for row in rows) else None


def lay_out(value: Any, style: Style) -> tuple[Any, str | None]:
    """The file's parts, or its bytes; and the resource to ask for."""
    if style.container == "package":
        return package(value, style)
    if style.container == "flat":
        if not isinstance(value, list) or not value or not all(type(record) is bytes for record in value):
            raise ValueError("the value of a flat file is a list of one or more records, each of them bytes")
        flat = Flat(value, bytes.fromhex(style.take("flat_padding", "ef")))
        return flat, None if style.take("flat_record") == "usual" else str(flat.key(_flat_record(value, style)))
    writers: dict[str, Any] = {"checkpoint": checkpoint, "legacy": legacy, "pickle": bare_pickle, "tar": tar}
    writers |= {"torchscript": torchscript, "shards": shards, "nemo": nemo}
    writers |= {"model-json": model_json, "export": export, "distributed": distributed}
    return writers[style.container](value, style), None


def _flat_record(records: list[bytes], style: Style) -> int:
    return {"first": 0, "middle": len(records) // 2}.get(style.wish("flat_record"), -1)


def content_of(parts: Any) -> Content:
    if isinstance(parts, Shards | Distributed):
        return parts.files()
    return parts if isinstance(parts, bytes | dict) else parts.tobytes()


def encode(value: Any, encoding: Encoding | None = None) -> File:
    """Encode a value. Raises ValueError if the encoding's container cannot hold it."""
    style = Style(encoding)
    return file_holding(value, *lay_out(value, style), style)


def file_holding(value: Any, parts: Any, resource: str | None, style: Style) -> File:
    container = style.container
    content = content_of(parts)  # Some choices are made only now.
    expect = expectation(canonical(value[_flat_record(value, style)] if container == "flat" else value))
    tags = style.used | (set() if container == "flat" else traits(value))
    if container in SCRIPTS and resource is None:
        expect, tags = _script_expectation(value, expect), tags - {"record", "global", "root-other"}
    if "script_constants:same-keys" in tags:
        expect["tensors"].append(row(("CONSTANTS", "c0"), canonical(CONSTANT), optional=True))
    if container in ("export", "distributed"):  # These do not keep every fact of a tensor, such as what it shares.
        del expect["value"]
    if container not in ("legacy", "tar"):
        tags.discard("storage-view")
    own = CONTAINERS[container]
    home = PICKLED_TENSORS if container == "pickle" and tags & NEED_TORCH else (own.profile, own.rule)
    demands = [home, *(demand(tag) for tag in sorted(tags))]
    # The rules of the rarer profiles first, and the container's only where it is news.
    telling = sorted(demands[container == "checkpoint" :] or demands, key=lambda demanded: demanded[0] == "core")
    doubts = [reason for needed, reason in DOUBTS.items() if {container, *tags}.issuperset(needed.split())]
    return File(
        content=content,
        container=container,
        verdict="either" if doubts else "load",
        profiles=_profiles([profile for profile, _ in demands]),
        rules=tuple(dict.fromkeys(rule for _, rule in telling)),
        tags=tuple(sorted(tags)),
        expect=expect,
        reason=" ".join(dict.fromkeys(doubts)) or None,
        resource=resource,
    )


def demand(tag: str) -> tuple[str, str]:
    """The profile and the rule that a tag calls for."""
    name = tag.partition(":")[0]
    if ":" in tag and name in CHOICES:
        return CHOICES[name].profile, CHOICES[name].rule
    return TRAITS[name]


def _profiles(demanded: list[str]) -> tuple[str, ...]:
    """The container's comes first. Every profile builds on `core`, and `bare-pickle` takes in all of the language."""
    if demanded[0] == "bare-pickle":
        return ("bare-pickle",)
    return tuple(dict.fromkeys(profile for profile in demanded if profile != "core")) or ("core",)


def _script_expectation(module: Any, expect: Json) -> Json:
    """No value, since a loader may well make a live module. Tensors outside `state_dict()` are optional."""
    required = list(state_dict_paths(module))
    return {"tensors": [one if one["path"] in required else one | {"optional": True} for one in expect["tensors"]]}

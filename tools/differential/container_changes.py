"""Structured changes to the container of a valid file."""

import struct
import tarfile
from collections import OrderedDict
from dataclasses import dataclass, replace
from random import Random
from typing import Any

from ptformat_conformance.generator.containers.checkpoint import checkpoint
from ptformat_conformance.generator.containers.legacy import legacy
from ptformat_conformance.generator.containers.polyglots import behind_tar_header, legacy_and_tar
from ptformat_conformance.generator.containers.tar import tar
from ptformat_conformance.generator.encoding import CHOICES, Encoding, Style
from ptformat_conformance.generator.model import Persistent, tensor
from ptformat_conformance.generator.pickler import pickle_bytes
from ptformat_conformance.generator.reductions import rebuild, storage_class
from ptformat_inspector.encoders.zip_builder import Archive, Member, extra_field
from ptformat_inspector.layouts import CODES, fields_of

HEADERS = {
    "local": "zip-local",
    "central": "zip-entry",
    "end": "zip-end",
    "end64": "zip64-end",
    "locator": "zip64-locator",
}
RECORDS = (
    *("data.pkl", "data/0", "data/1", "byteorder", "version", ".data/version", ".format_version", ".storage_alignment"),
    *(".data/serialization_id", "constants.pkl", ".data/extern_modules", ".data/0.storage", "model.json", "tensors/0"),
    *("archive_format", "serialized_state_dict.pt", "bytecode.pkl", "data/", "", "._data.pkl"),
)
FOLDERS = ("archive/", "archive/", "archive/", "ARCHIVE/", "other/", "__MACOSX/", "", "/", "archive/archive/", "a\0/")
CONTENTS = (b"", b"big", b"little", b"3\n", b"0", b"1", b"11\n", b"-1", b"4096", b" 3", b"pt2", b"{}")
KEYS = ("0", "1", 0, 1, "01", "v", "0\0", "0\0x", "/0", "../data/0", "0/", "", " 0", "A", "a", "\udcff", "data.pkl")


def weights(first: int = 1) -> dict[str, Any]:
    """Storages of one size, so that taking one for another raises no error."""
    return {"first": tensor(first=first), "second": tensor(first=first + 10)}


def view_of(*identifier: Any) -> Any:
    return rebuild(
        "tensor_v2", Persistent(("storage", storage_class("float32"), *identifier)), 0, (2,), (1,), False, OrderedDict()
    )


@dataclass
class Containers:
    """Each change gives a whole file."""

    dice: Random

    def pick(self, *options: Any) -> Any:
        return self.dice.choice(options)

    def archive(self, first: int = 1) -> Archive:
        names = [name for name, choice in CHOICES.items() if choice.profile == "zip"]
        chosen = self.dice.sample(names, self.pick(0, 0, 1, 2))
        choices: dict[str, Any] = {name: self.pick(*CHOICES[name].options) for name in chosen if name != "keys"}
        return checkpoint(weights(first), Style(Encoding(salt=self.dice.randrange(256), **choices)))

    def content(self) -> bytes:
        pickles = pickle_bytes(()), pickle_bytes({}), checkpoint({"first": tensor((3, 2))})["data.pkl"].data
        content: bytes = self.pick(self.pick(*CONTENTS), self.pick(*pickles), tensor(first=90).storage.data)
        return content

    def number(self, width: int, near: int) -> int:
        bit = 1 << self.dice.randrange(8 * width)
        small = self.dice.randrange(70)
        return int(self.pick(0, -1, bit, bit, near ^ bit, near + 1, near - 1, near + small, small)) % (1 << 8 * width)

    def respelled(self, name: str) -> str:
        at = self.dice.randrange(len(name) + 1)
        inserted = name[:at] + self.pick("\0", "/", "./", " ", "\udcff", "\\") + name[at:]
        record = name.partition("/")[2]
        spelling: str = self.pick(
            inserted, name.upper(), name.replace("/", "\\"), name + "\0", name + "/", self.pick(*FOLDERS) + record
        )
        return spelling

    # The changes

    def zip_field(self) -> bytes:
        archive = self.archive()
        for _ in range(self.pick(1, 1, 1, 2)):
            header = self.pick("central", "local", *HEADERS)
            field = self.pick(*(field for field in fields_of(HEADERS[header]) if field["type"] in CODES))
            name = field["name"]
            member = self.pick(*archive.members)
            near = {"flags": 0x808, "name_length": len(member.name), "length": 44}.get(name, len(member.data))
            near = len(archive.members) if name.startswith("count") else near
            owner = member if header in ("local", "central") else archive
            setattr(owner, header, getattr(owner, header) | {name: self.number(field["size"], near)})
        return archive.tobytes()

    def zip_extra(self) -> bytes:
        archive = self.archive()
        member, other = self.pick(*archive.members), self.pick(*archive.members)
        numbers = [self.pick(0, len(member.data), 24, 64, 2**32, 2**63) for _ in range(self.dice.randrange(5))]
        data = self.pick(struct.pack(f"<{len(numbers)}Q", *numbers), b"\1\0\0\0\0" + other.name.encode())
        extra = extra_field(self.pick(1, 1, 0x7075, 0x4246, 0x9901), data)
        setattr(member, self.pick("central_extra", "local_extra"), extra[: self.pick(None, None, -1, 3)])
        member.zip64 = self.pick(member.zip64, (), ("size",), ("offset",), ("size", "stored_size"))
        return archive.tobytes()

    def zip_name(self) -> bytes:
        archive = self.archive()
        folder = self.pick(*FOLDERS, "..", "a\\", "__MACOSX/archive/", "./")
        for member in archive.members if self.dice.random() < 0.3 else ():
            member.name = folder + member.name.partition("/")[2]
        member = self.pick(*archive.members)
        setattr(
            member,
            self.pick("name", "name", "local_name"),
            self.respelled(member.name) if self.dice.random() < 0.8 else member.name,
        )
        return archive.tobytes()

    def stray_records(self) -> bytes:
        archive, folder = self.archive(), self.pick(*FOLDERS)
        archive.directory = None
        if self.dice.random() < 0.2:  # A whole second checkpoint.
            strays = [replace(m, name=folder + m.name.partition("/")[2]) for m in checkpoint(weights(40)).members]
        else:
            strays = [Member(folder + self.pick(*RECORDS), self.content()) for _ in range(self.pick(1, 1, 2, 3))]
        for stray in strays:
            stray.name = self.respelled(stray.name) if self.dice.random() < 0.2 else stray.name
        at = self.pick(0, 1, len(archive.members))
        archive.members[at:at] = strays
        return archive.tobytes()

    def small_record(self) -> bytes:
        archive = self.archive()
        archive.directory = None
        member = self.pick(*archive.members)
        member.data, member.packed = self.content(), None
        if self.dice.random() < 0.2:
            archive.members.remove(member)
        return archive.tobytes()

    def storage_key(self) -> bytes:
        keys = self.dice.sample(KEYS, 2)
        archive = checkpoint({f"t{number}": view_of(key, "cpu", 6) for number, key in enumerate(keys)})
        for number, key in enumerate(dict.fromkeys(map(str, [*keys, *self.dice.sample(KEYS, 3)]))):
            archive.members.append(Member(f"archive/data/{key}", tensor(first=10 * number).storage.data))
        return archive.tobytes()

    def legacy_keys(self) -> bytes:
        keys = ("0", "1", 0, 1, "v")

        def view() -> Any:
            return self.pick(None, None, (self.pick(*keys), self.dice.randrange(5), self.pick(2, 2, 3, 6)))

        used = [self.pick(*keys) for _ in range(self.pick(1, 2, 3))]
        parts = legacy({f"t{number}": view_of(key, "cpu", 6, view()) for number, key in enumerate(used)})
        listed = [*dict.fromkeys(used)] if self.dice.random() < 0.6 else self.dice.sample(keys, self.dice.randrange(4))
        parts.keys = pickle_bytes(self.pick(list, list, list, tuple)(listed))
        parts.storages = [(6, tensor(first=10 * number).storage.data) for number in range(len(listed))]
        return parts.tobytes()

    def tar_member(self) -> bytes:
        parts, other = tar(weights()), tar(weights(40))
        name = self.pick("storages", "storages", "tensors", "pickle")
        spelled = self.pick(name, name, f"./{name}", f"/{name}", f"{name}/", f"a/../{name}", name.upper())
        kind = self.pick(tarfile.REGTYPE, tarfile.LNKTYPE, tarfile.SYMTYPE, tarfile.DIRTYPE, tarfile.CONTTYPE, b"Z")
        is_link = kind in (tarfile.LNKTYPE, tarfile.SYMTYPE)
        header = {"name": spelled, "type": kind, "linkname": self.pick("other", "other", "tensors") * is_link}
        parts.more = [({"name": "other"}, other.members[name]), (header, b"" if is_link else other.members[name])]
        if self.dice.random() < 0.3:
            own = parts.members.pop(name)
            parts.more += [({"name": name}, own)] * self.pick(0, 1)
        return parts.tobytes()

    def tar_keys(self) -> bytes:
        def key() -> Any:
            return self.pick(1, 1, 2, 2, 3, "1", "2", "02")

        storages = [pickle_bytes((key(), "cpu", storage_class("float32"))) + struct.pack("<q", 6) for _ in range(2)]
        data = b"".join(head + tensor(first=10 * number).storage.data for number, head in enumerate(storages))
        views = [(key(), key(), self.dice.randrange(5), 2) for _ in range(self.pick(0, 0, 1, 2))]
        kind = replace(storage_class("float32"), name=self.pick("FloatTensor", "FloatTensor", "IntTensor"))
        head = pickle_bytes((made := self.pick(7, 7, "7", 1), key(), kind))
        parts = tar({"t": Persistent(self.pick(made, str(made), key()))})
        parts.members["storages"] = pickle_bytes(2) + data + pickle_bytes(views)
        parts.members["tensors"] = pickle_bytes(1) + head + struct.pack("<iiqqq", 1, 0, 2, 1, self.pick(0, 0, 1, 5))
        return parts.tobytes()

    def polyglot(self) -> bytes:
        def one(first: int) -> bytes:
            made: bytes = self.pick(self.archive(first), legacy(weights(first)), tar(weights(first))).tobytes()
            return made

        first, second = one(1), one(40)
        match self.dice.randrange(4):
            case 0:
                return first + second
            case 1:
                return replace(self.archive(), comment=second[:0xFFFF]).tobytes()
            case 2:
                return behind_tar_header(
                    self.pick(first[:4], first[:100], b"\x1f\x8b\x08", b"{}", b"N."), tar(weights(40))
                )
        return legacy_and_tar(legacy(weights()), tar(weights(40)))


CHANGES = (
    *[Containers.zip_field] * 3,
    Containers.zip_extra,
    Containers.zip_name,
    *[Containers.stray_records] * 2,
    Containers.small_record,
    Containers.storage_key,
    Containers.legacy_keys,
    Containers.tar_member,
    Containers.tar_keys,
    Containers.polyglot,
)

"""The sequential container, and bare pickles, which hold one such file for each storage."""

import struct
from dataclasses import dataclass
from typing import Any

from ptformat_conformance.generator.containers.storage_ids import StorageIds, stored_count
from ptformat_conformance.generator.encoding import USUAL, Encoding, Style
from ptformat_conformance.generator.model import Call, Global, Persistent, Storage
from ptformat_conformance.generator.pickler import dumps
from ptformat_inspector.spec_data import facts

MAGIC = int(facts("layouts")["legacy"]["magic"], 16)
VERSION = facts("layouts")["legacy"]["version"]


@dataclass
class Legacy:
    """The five pickles, and then each storage's count and bytes."""

    magic: bytes
    version: bytes
    system_info: bytes
    pickle: bytes
    keys: bytes
    storages: list[tuple[int, bytes]]
    trailing: bytes = b""

    def tobytes(self) -> bytes:
        blocks = (struct.pack("<q", count) + data for count, data in self.storages)
        return b"".join([self.magic, self.version, self.system_info, self.pickle, self.keys, *blocks, self.trailing])


def system_info(version: int, variant: str = USUAL) -> dict[str, Any] | None:
    sizes = {"short": 2, "int": 4, "long": 8 if variant == "sizes" else 4}
    info = {"protocol_version": version, "little_endian": variant != "big-endian", "type_sizes": sizes}
    return None if variant == "none" else info


def protocol_only(style: Style) -> Style:
    """For the pickles around the object's: a writer gives them its protocol, and otherwise they never vary."""
    return Style(Encoding(protocol=style.wish("protocol")))


def legacy(value: Any, style: Style | None = None) -> Legacy:
    style = style or Style(Encoding("legacy"))
    order = style.wish("legacy_keys")
    ids = StorageIds(style, "words" if order == "words" else "addresses", sixth_item=True)
    modules: set[Global] = set()

    def identify(inner: Any) -> Persistent | None:
        if isinstance(inner, Global) and inner.module.startswith("torch.nn.modules.") and inner not in modules:
            modules.add(inner)
            return Persistent(("module", inner, None, None))
        return ids(inner)

    pickle = dumps(value, style, identify)
    storages = list(ids.keys)
    if order != "mentioned":
        storages.sort(key=lambda storage: str(ids.keys[storage]), reverse=order == "reversed")
    if storages:
        style.note("legacy_keys", order)
    plain = protocol_only(style)
    return Legacy(
        magic=dumps(MAGIC, plain),
        version=dumps(VERSION, plain),
        system_info=dumps(system_info(VERSION, style.take("system_info")), plain),
        pickle=pickle,
        keys=dumps([ids.keys[storage] for storage in storages], plain),
        storages=[(stored_count(storage), storage.data) for storage in storages],
        trailing=b"\0 left over" if style.take("legacy_tail") == "bytes" else b"",
    )


def bare_pickle(value: Any, style: Style | None = None) -> bytes:
    def identify(inner: Any) -> Call | None:
        if not isinstance(inner, Storage):
            return None
        whole = Storage(inner.dtype, inner.data, inner.location)
        return Call(Global("torch.storage", "_load_from_bytes"), (legacy(whole).tobytes(),))

    return dumps(value, style or Style(Encoding("pickle")), identify)

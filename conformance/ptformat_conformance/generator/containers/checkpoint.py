"""What `torch.save` writes: a pickle and its storages in a zip archive."""

from typing import Any

from ptformat_conformance.generator.containers.archives import archive_of
from ptformat_conformance.generator.containers.storage_ids import StorageIds
from ptformat_conformance.generator.contents import swapped
from ptformat_conformance.generator.encoding import CHOICES, ZIPPED, Style
from ptformat_conformance.generator.pickler import dumps
from ptformat_conformance.generator.traits import TRAITS, traits
from ptformat_inspector.encoders.assembler import assemble
from ptformat_inspector.encoders.zip_builder import Archive, Member

DECOY = assemble(("PROTO", 2), "EMPTY_DICT STOP")
AFTER_STOP = {"bytes": b"\0\xff not opcodes", "pickle": DECOY}
# Traits of `core` that release 1.4 has only in part.
AFTER_1_4 = ("dtype:bfloat16", "device")


def checkpoint(value: Any, style: Style | None = None) -> Archive:
    style = style or Style()
    if style.wish("dialect") == "1.4" and _fits_release_1_4(value, style):
        return _early_dialect(value, style)
    ids = StorageIds(style, style.wish("keys"))
    pickle = dumps(value, style, ids) + AFTER_STOP.get(style.take("after_stop"), b"")
    if ids.keys:
        style.note("keys", ids.spelling)
    order = style.take("byteorder", "little")
    storages = {
        f"data/{key}": (swapped(storage.dtype, storage.data) if order == "big" else storage.data)
        + (b"\xee" * 16 if style.take("slack") == "bytes" else b"")
        for storage, key in ids.keys.items()
    }
    records = {
        "data.pkl": pickle,
        ".format_version": b"1",
        ".storage_alignment": b"4096" if style.wish("alignment") == "4096" else b"64",
        "byteorder": order.encode(),
        **storages,
        "version": b"3\n",
        ".data/serialization_id": b"0123456789" * 4,
    }
    if order == "absent":
        del records["byteorder"]
    match style.take("records"):
        case "fewest":
            records = {name: data for name, data in records.items() if not name.startswith(".")}
        case "hidden-version":
            records[".data/version"] = records.pop("version")
    before, after = _strays(style.take("strays"), storages)
    return archive_of(before | records | after, style)


def _fits_release_1_4(value: Any, style: Style) -> bool:
    """No later release reads this dialect, so it must not be mixed with what they added."""
    plain = all(TRAITS[tag.partition(":")[0]][0] == "core" and tag not in AFTER_1_4 for tag in traits(value))
    return plain and all(CHOICES[name].containers == ZIPPED for name in style.encoding.choices.keys() - {"dialect"})


def _early_dialect(value: Any, style: Style) -> Archive:
    style.note("dialect", "1.4")
    ids = StorageIds(style, "addresses")
    records = {"version": b"1\n", "data.pkl": dumps(value, style, ids)}
    return archive_of(records | {f"tensors/{key}": storage.data for storage, key in ids.keys.items()}, style)


def _strays(kind: str, storages: dict[str, bytes]) -> tuple[dict[str, bytes], dict[str, bytes]]:
    """Records that nothing needs, to go before and after the others."""
    if kind == "record":
        return {"notes.txt": b"trained for three epochs\n"}, {"data/unused": b"\1\2\3"}
    if kind == "folders":
        return {"": b"", "data/": b""}, {".data/": b""}
    if kind == "signatures":
        return {}, {"extra/inner.zip": Archive([Member("archive/data.pkl", DECOY)]).tobytes()}
    if kind == "look-alikes":
        decoys = {"data.pkl": DECOY} | {name: bytes(byte ^ 0xFF for byte in data) for name, data in storages.items()}
        before = {f"old/{name}": data for name, data in decoys.items()}
        return before, {spelled: data for name, data in decoys.items() for spelled in (f"{name}.bak", f"meta{name}")}
    return {}, {}

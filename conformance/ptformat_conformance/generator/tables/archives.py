"""The edges of the zip profile, of checkpoints, and of telling containers apart."""

import bz2
import lzma
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from ptformat_conformance.generator.containers.bundles import gzipped
from ptformat_conformance.generator.containers.checkpoint import checkpoint
from ptformat_conformance.generator.model import tensor
from ptformat_conformance.generator.pickler import pickle_bytes
from ptformat_conformance.generator.tables.rows import Edit, Row
from ptformat_inspector.encoders.assembler import op
from ptformat_inspector.encoders.zip_builder import DEFLATED, SATURATED, Archive, Member, deflate, extra_field

ZIP = Row("clauses", "archive with", "A checkpoint with {}.", "", "zip")
USUAL_FLAGS = 0x808
UNREADABLE_BITS = (0, 5, 6, 13)
COMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    "gzip": gzipped,
    "xz": lzma.compress,
    "bzip2": bz2.compress,
}


def member(record: str = "data/0", **fields: Any) -> Edit:
    """Sets fields of one member. A field can be a function of the record's bytes."""

    def edit(archive: Archive) -> None:
        found = archive[record]
        vars(found).update({name: value(found.data) if callable(value) else value for name, value in fields.items()})

    return edit


def whole(**fields: Any) -> Edit:
    return lambda parts: replace(parts, **fields)


def adding(records: dict[str, bytes], first: bool = False) -> Edit:
    def edit(archive: Archive) -> None:
        at = 0 if first else len(archive.members)
        archive.members[at:at] = (Member(name, data) for name, data in records.items())

    return edit


def in_turn(*edits: Edit) -> Edit:
    def edit(parts: Any) -> Any:
        for one in edits:
            parts = one(parts) or parts
        return parts

    return edit


def _members() -> Iterator[Row]:
    row = ZIP.but(rule="zip.method")
    for bit in (bit for bit in range(16) if not USUAL_FLAGS >> bit & 1):
        flags = member(central={"flags": USUAL_FLAGS | 1 << bit}, local={"flags": USUAL_FLAGS | 1 << bit})
        verdict = row.refuses if bit in UNREADABLE_BITS else row.reads
        yield verdict(f"the flag bit {bit} on a storage", edit=flags)
    ignored = 0xFFFF - sum(1 << bit for bit in UNREADABLE_BITS)
    yield row.reads("every other flag bit", edit=member(central={"flags": ignored}, local={"flags": ignored}))
    row = ZIP.but(rule="zip.attributes")
    yield row.refuses("a storage that is marked as a folder", edit=member(central={"attributes": 0x10}))
    yield row.refuses("a pickle that is marked as a folder", edit=member("data.pkl", central={"attributes": 0x10}))
    yield row.reads(
        "every other attribute", edit=member(central={"attributes": SATURATED - 0x10, "internal_attributes": 0xFFFF})
    )
    yield ZIP.refuses("no local header", rule="zip.local-header", edit=member(local={"signature": b"PK\3\5"}))
    yield ZIP.refuses(
        "an entry without its signature", rule="zip.directory", edit=member(central={"signature": b"PK\1\3"})
    )
    yield ZIP.refuses("no end record", rule="zip.end-record", edit=lambda archive: archive.tobytes()[:-22])
    yield ZIP.refuses("its last byte cut off", rule="zip.end-record", edit=lambda archive: archive.tobytes()[:-1])
    yield ZIP.refuses(
        "a zip64 end record without its signature", rule="zip.directory", edit=whole(end64={"signature": b"PK\6\5"})
    )
    yield ZIP.refuses(
        "another archive in front",
        rule="zip.directory",
        edit=lambda archive: checkpoint({"a": 1}).tobytes() + archive.tobytes(),
    )
    for words, field in (("size", "size"), ("packed", "stored_size"), ("offset", "offset")):
        yield ZIP.refuses(f"no zip64 field for its {words}", rule="zip.zip64", edit=member(central={field: SATURATED}))
    short = member(
        central={"size": SATURATED, "stored_size": SATURATED},
        central_extra=lambda data: extra_field(1, len(data).to_bytes(8, "little")) + extra_field(24, b"") + bytes(4),
    )
    yield ZIP.refuses(
        "a zip64 field that lacks its second number",
        rule="zip.zip64",
        edit=short,
        prepare=member("data/1", zip64=("size", "stored_size")),
    )
    like_one = b"".join(extra_field(identifier, bytes(8)) for identifier in (0x0101, 0x0100, 0x8001, 0))
    yield ZIP.reads(
        "extra fields whose ids are nearly 1", rule="zip.zip64", edit=member(zip64=("offset",), central_extra=like_one)
    )

    many = in_turn(adding({f"archive/{number}": b"" for number in range(256)}), whole(zip64=False))
    yield ZIP.reads("over 256 members and no zip64 end record", rule="zip.directory", edit=many, layers=())

    def with_slack(archive: Archive) -> None:
        archive.members[-1].comment, archive.members[-1].central = b"\0", {"comment_length": 0}

    yield ZIP.refuses("a byte left over in its directory", rule="zip.directory", edit=with_slack)
    row = ZIP.but(rule="zip.deflate", prepare=member(method=DEFLATED))
    streams: dict[str, Callable[[bytes], bytes]] = {
        "a byte too few": lambda data: deflate(data[:-1]),
        "a byte too many": lambda data: deflate(data + b"\0"),
        "all its bytes and no end": lambda data: b"\0" + deflate(data, 0)[1:],
        "a block of the reserved type": lambda data: b"\7" + deflate(data, 0)[1:],
    }
    for words, stream in streams.items():
        yield row.refuses(f"a deflated storage of {words}", edit=member(packed=stream))
    doubt = "torch refuses every method but stored and deflated."
    row = ZIP.but(rule="zip.method", prepare=member(method=12, packed=bz2.compress), doubt=doubt)
    yield row.reads("a storage in bzip2")
    yield row.refuses("a storage in bzip2 that is cut short", edit=member(packed=lambda data: bz2.compress(data)[:-20]))


def _records() -> Iterator[Row]:
    yield ZIP.refuses("no pickle", rule="checkpoint.pickle", edit=lambda archive: archive.remove("data.pkl"))
    yield ZIP.refuses(
        "no record for a storage", rule="checkpoint.storage-record", edit=lambda archive: archive.remove("data/0")
    )
    yield ZIP.refuses(
        "a record that is a byte short", rule="checkpoint.storage-size", edit=member(data=lambda data: data[:-1])
    )
    for order in ("middle", "", "Little", "little-endian", "bigger"):
        words = (
            f"the byte order '{order}'"
            if order.islower()
            else f"a byte order that is {'capitalised' if order else 'empty'}"
        )
        yield ZIP.refuses(words, rule="checkpoint.byteorder", edit=member("byteorder", data=order.encode()))
    for name in ("data/0", "DATA/0", "data.pkl", "byteorder"):

        def twice(archive: Archive, name: str = name) -> None:
            archive.members.append(replace(archive[name], name=f"archive/{name}"))

        title = f"{name} twice, in capitals" if name.isupper() else f"{name} twice"
        yield ZIP.refuses(title, rule="zip.duplicate", edit=twice)
    protocol = member("data.pkl", data=lambda data: op("PROTO", 6) + data[2:])
    yield ZIP.refuses("the pickle protocol 6", rule="pickle.protocol", profile="pickle", layers=(), edit=protocol)
    row = ZIP.but(rule="checkpoint.other-records")
    outside = member(name="archivx/data/0")
    yield ZIP.refuses("a storage's record only in another folder", rule="checkpoint.storage-record", edit=outside)
    other = tensor(first=41).storage.data
    yield row.reads(
        "the records of a package too",
        edit=adding({"archive/.data/extern_modules": b"torch\n", "archive/.data/0.storage": other}),
    )
    yield row.reads("CONSTANTS.PKL in capitals", edit=adding({"archive/CONSTANTS.PKL": pickle_bytes((1,))}))
    yield row.reads("a storage under tensors too", edit=adding({"archive/tensors/0": other}, first=True))
    yield row.reads("the records of an exported program too", edit=adding({"archive/archive_format": b"pt2"}))

    def in_macos_folder(archive: Archive) -> None:
        for one in archive.members:
            one.name = one.name.replace("archive/", "__MACOSX/", 1)

    yield row.reads("the folder __MACOSX", edit=in_macos_folder, rule="zip.prefix")
    litter = adding({"__MACOSX/archive/._data.pkl": b"\0\5\x16\7"}, first=True)
    yield row.reads(
        "macOS's litter in front", edit=litter, rule="zip.irregular", doubt="A member lies outside the folder."
    )
    decoy = {f"other/{m.name.partition('/')[2]}": m.data for m in checkpoint({"first": tensor(first=41)}).members}
    behind = in_turn(in_macos_folder, adding(decoy))
    yield row.reads(
        "the folder __MACOSX and then another",
        edit=behind,
        rule="zip.irregular",
        doubt="Members lie outside the folder.",
    )


def _compressed() -> Iterator[Row]:
    doubt = "torch.load reads no compressed file."
    row = ZIP.but(
        prefix="file in", sentence="A checkpoint in {}.", rule="container.compressed", profile="bundles", doubt=doubt
    )
    for name, compress in COMPRESSORS.items():
        packed = row.but(prepare=lambda archive, compress=compress: compress(archive.tobytes()))
        yield packed.reads(name)
        yield packed.refuses(f"{name} that is cut short", edit=lambda data: data[:-30])
        yield packed.refuses(f"{name} that is damaged", edit=lambda data: data[:40] + b"\xff" * 40 + data[80:])


ROWS = (*_members(), *_records(), *_compressed())

"""Archives that are cut short, damaged or ambiguous."""

import bz2
import struct
import zlib
from collections.abc import Iterator

from ptformat_conformance.generator.containers.checkpoint import checkpoint
from ptformat_conformance.generator.encoding import Encoding
from ptformat_conformance.generator.model import tensor
from ptformat_inspector.encoders.zip_builder import DEFLATED, SATURATED, Archive, deflate, extra_field
from recipes.drafts import Draft
from recipes.synthesised.making import (
    LAST,
    OTHER_DATA,
    Edit,
    encoded,
    faulty,
    inserting,
    setting,
    then_control,
    together,
    two_tensors,
)
from recipes.synthesised.zip_layouts import WEIGHT, laid_out
from recipes.synthesised.zip_names import moving

PLAIN = "two-records"
SCRAMBLED = bytes(byte ^ 0xA5 for byte in WEIGHT)


def damaged(name: str, description: str, rules: str, *edits: Edit, twin: str = PLAIN, **choices: str) -> Draft:
    content = encoded(two_tensors(), Encoding("checkpoint", 0, **choices), together(*edits))
    return faulty(f"zip/{name}", description, rules, f"zip/{twin}", content)


def spliced(name: str, description: str, rules: str, content: bytes) -> Draft:
    return faulty(f"zip/{name}", description, rules, f"zip/{PLAIN}", content)


def cases() -> Iterator[Draft]:
    yield from _cut()
    yield from _directory()
    yield from _zip64()
    yield from _members()
    yield from _duplicates()
    yield from _deflate()


def _cut() -> Iterator[Draft]:
    whole, rule = encoded(two_tensors()), "zip.end-record"
    for name, where, length in (
        ("after-signature", "after its first four bytes", 4),
        ("in-storage", "inside the last storage", whole.index(tensor(first=71).storage.data) + 8),
        ("in-directory", "inside the central directory", whole.index(b"PK\1\2") + 100),
        ("in-end-record", "inside the end record", len(whole) - 12),
    ):
        yield spliced(f"cut-{name}", f"The file stops {where}.", rule, whole[:length])
    description = "The end record is further from the end than the longest comment could put it."
    yield spliced("end-record-out-of-reach", description, rule, whole + bytes(70000))


def _directory() -> Iterator[Draft]:
    rule, whole = "zip.directory", encoded(two_tensors())
    count = len(checkpoint(two_tensors()).members)

    def stating(**fields: int) -> Edit:
        return setting(end=fields, end64=fields)

    edit = setting("data/0", central={"signature": b"PK\1\3"})
    yield damaged("entry-signature", "A storage's entry in the directory lacks its signature.", rule, edit)
    edit = setting("data/1", central={"name_length": 4000})
    yield damaged("entry-name-too-long", "An entry's name runs past the directory.", rule, edit)
    edit = stating(count=count + 1, count_here=count + 1)
    yield damaged("count-too-high", "The end records count one entry more than there is.", rule, edit)
    edits = moving("byteorder", LAST), stating(count=count - 1, count_here=count - 1)
    description = "The end records count one entry too few, and the last says that the storages are big-endian."
    yield damaged("count-too-low", description, rule, *edits, twin="big-endian-record-last", byteorder="big")
    description = "The record that says big-endian is the last member."
    yield laid_out("big-endian-record-last", description, "checkpoint.byteorder zip.lookup", edits[0], byteorder="big")
    yield damaged("directory-past-end", "The directory's offset lies past the end.", rule, stating(offset=1 << 20))
    at = whole.index(WEIGHT)
    description = "Eight bytes are missing from a storage, so every later offset is wrong."
    yield spliced("bytes-missing", description, rule, whole[:at] + whole[at + 8 :])
    description = "Eight bytes have been added inside a storage, so every later offset is wrong."
    yield spliced("bytes-inserted", description, rule, whole[: at + 4] + bytes(8) + whole[at + 4 :])
    classic = Encoding(end="classic")
    joined = encoded({"a": tensor((5,))}, classic) + encoded({"a": tensor((5,), first=901)}, classic)
    description = "Two archives with no zip64 end records are joined."
    yield faulty("zip/two-archives-classic", description, rule, "zip/classic-end", joined)
    other = encoded(then_control(weight=tensor(first=901)))
    yield spliced(
        "two-archives-alike", "Two archives of one layout and different data are joined.", rule, whole + other
    )
    yield spliced("two-archives", "Two different archives are joined.", rule, encoded({"a": tensor((5,))}) + whole)


def _zip64() -> Iterator[Draft]:
    rule = "zip.zip64"
    edit = setting("data/1", central={"offset": SATURATED})
    yield damaged(
        "zip64-field-missing", "An offset calls for a zip64 field, and there is none.", rule, edit, twin="zip64-offset"
    )
    wide = dict.fromkeys(("size", "stored_size", "offset"), SATURATED)
    edit = setting("data/1", central=wide, central_extra=extra_field(1, struct.pack("<QQ", 24, 24)))
    yield damaged(
        "zip64-field-short", "A zip64 field has two values of the three called for.", rule, edit, twin="zip64-all"
    )
    saturated = {"twin": "end-saturated", "end": "saturated"}
    edit = setting(locator={"offset": 1 << 20})
    yield damaged("zip64-locator-past-end", "The zip64 locator points past the end.", rule, edit, **saturated)
    edit = setting(end64={"signature": bytes(4)})
    yield damaged(
        "end64-signature", "The zip64 end record lacks its signature.", f"zip.directory {rule}", edit, **saturated
    )
    description = "The end record calls for a zip64 one, and there is none."
    yield damaged("end64-missing", description, f"zip.directory {rule}", setting(zip64=False), **saturated)

    def beyond_32_bits(archive: Archive) -> None:
        offset = archive.tobytes().index(b"archive/data/1") - 30
        setting("data/1", zip64=("offset",), central={"offset": offset + 2**32})(archive)

    description = "A zip64 offset is right only in its low 32 bits."
    yield damaged("zip64-offset-high-bits", description, f"zip.extent {rule}", beyond_32_bits, twin="zip64-offset")


def _members() -> Iterator[Draft]:
    header, extent = "zip.local-header", "zip.extent"
    edit = setting("data/0", local={"signature": bytes(4)})
    yield damaged("local-signature", "A storage's local header lacks its signature.", header, edit)
    at = encoded(two_tensors()).index(b"archive/data/0") - 30
    edit = setting("data/0", central={"offset": at - 16})
    yield damaged("offset-at-descriptor", "A storage's offset points at the descriptor before it.", header, edit)
    edit = setting("data.pkl", central={"offset": 4})
    yield damaged("pickle-offset-wrong", "The pickle's offset is four bytes too high.", header, edit)
    yield damaged(
        "offset-past-end",
        "A storage's offset lies past the end.",
        extent,
        setting("data/0", central={"offset": 1 << 20}),
    )
    edit = setting("data/0", local={"extra_length": 60000})
    yield damaged("local-extra-past-end", "A local extra length puts the data past the end.", extent, edit)
    edit = setting("data/1", descriptor=None, packed=WEIGHT[:8], central={"stored_size": 24}, local={"stored_size": 24})
    description = "The last storage has 8 bytes of its 24, and then the directory begins."
    yield damaged("data-runs-into-directory", description, extent, moving("data/1", LAST), edit)
    edit = setting("data/0", packed=WEIGHT[:8])
    yield damaged("stored-size-smaller", "A stored record has a size of 24 and a stored size of 8.", extent, edit)
    edit = setting("data/0", packed=bytes(8) + WEIGHT)
    yield damaged("stored-size-larger", "A stored record has a size of 24 and a stored size of 32.", extent, edit)
    edit = setting("data/0", packed=SCRAMBLED, local={"flags": 0x809}, central={"flags": 0x809})
    yield damaged("encrypted", "A storage is marked as encrypted, and its bytes are not its data.", "zip.method", edit)
    edit = setting("data/0", packed=SCRAMBLED, method=77)
    yield damaged("unknown-method", "A storage has a compression method that no one has defined.", "zip.method", edit)
    edit = setting("data/0", local={"flags": 0x809}, central={"flags": 0x809})
    yield damaged("encrypted-by-flag-alone", "A storage has flag bit 0, and its CRC fits.", "zip.method", edit)
    edit = setting("data/0", packed=bz2.compress(WEIGHT), method=77)
    yield damaged("unknown-method-of-bzip2", "A storage has an undefined method, and is bzip2.", "zip.method", edit)
    edit = setting("byteorder", data=b"little".ljust(64) + b"big")
    description = "The byte order is 'little', then white space, then 'big'."
    yield damaged("byteorder-with-later-text", description, "checkpoint.byteorder", edit)


def _duplicates() -> Iterator[Draft]:
    swapped = checkpoint(dict(zip(("control", "weight"), two_tensors().values(), strict=True)))["data.pkl"].data
    for name, description, record, data in (
        ("storage", "Two records are called data/0, with different data.", "data/0", OTHER_DATA),
        ("pickle", "Two records are called data.pkl, and name the tensors differently.", "data.pkl", swapped),
        ("byteorder", "One byteorder record says little, and another big.", "byteorder", b"big"),
    ):
        yield damaged(f"duplicate-{name}", description, "zip.duplicate", inserting(LAST, f"archive/{record}", data))
    by_case = inserting(1, "archive/DATA/0", OTHER_DATA)
    yield damaged(
        "duplicate-in-capitals", "DATA/0 and data/0 are one name, with different data.", "zip.duplicate", by_case
    )


def _deflate() -> Iterator[Draft]:
    edit = setting("data/0", method=DEFLATED)
    yield laid_out("deflated-first-storage", "One of two storages is deflated.", "zip.deflate", edit)
    for name, description, stream in (
        ("too-short", "inflates to 16 bytes of its 24", deflate(WEIGHT[:16])),
        ("too-long", "inflates to 32 bytes, not 24", deflate(bytes(8) + WEIGHT)),
        ("cut", "stops in the middle of its stream", deflate(WEIGHT)[:10]),
        ("reserved-block", "begins with the reserved type of block", b"\7" + deflate(WEIGHT)[1:]),
        ("zlib-wrapper", "has a zlib header, where a raw stream has to be", zlib.compress(WEIGHT)),
        ("not-deflated", "holds its data as it is", WEIGHT),
    ):
        edit = setting("data/0", method=DEFLATED, packed=stream)
        yield damaged(
            f"deflate-{name}", f"A deflated storage {description}.", "zip.deflate", edit, twin="deflated-first-storage"
        )

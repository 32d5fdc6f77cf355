"""Valid archives as other writers lay them out: headers, zip64, extra fields, comments and compression."""

import bz2
import random
import struct
import zlib
from collections.abc import Iterator
from dataclasses import replace
from itertools import count

from ptformat_conformance.generator.containers.archives import OWNER, TIMESTAMP
from ptformat_conformance.generator.encoding import Encoding
from ptformat_conformance.generator.model import Storage, Tensor, tensor
from ptformat_inspector.encoders.zip_builder import DEFLATED, SATURATED, Archive, Member, deflate, extra_field
from recipes.drafts import Draft
from recipes.synthesised.making import (
    OTHER_DATA,
    Edit,
    made,
    on_every_member,
    setting,
    then_control,
    together,
    two_tensors,
)

WEIGHT = tensor().storage.data


def laid_out(name: str, description: str, rules: str, *edits: Edit, **choices: str) -> Draft:
    return made(
        f"zip/{name}", description, rules, two_tensors(), Encoding("checkpoint", 0, **choices), edit=together(*edits)
    )


def byte_vector(data: bytes) -> Tensor:
    return Tensor(Storage("uint8", data), (len(data),), (1,))


def cases() -> Iterator[Draft]:
    yield laid_out("two-records", "Two storages of one length, laid out as torch does.", "zip.sizes zip.data-offset")
    yield from _local_headers()
    yield from _signatures_in_data()
    yield from _zip64_fields()
    yield from _end_records()
    yield from _data_offsets()
    yield from _comments()
    yield from _compression()
    yield from _checksums()


def _local_headers() -> Iterator[Draft]:
    rule = "zip.sizes"
    yield laid_out("no-descriptors", "Sizes are in the local headers, with no descriptors.", rule, descriptors="none")
    yield laid_out("unsigned-descriptors", "Descriptors lack their optional signature.", rule, descriptors="unsigned")
    yield laid_out("wide-descriptors", "Descriptors have sizes of 64 bits.", rule, descriptors="wide")
    edit = setting("data/0", descriptor=None)
    yield laid_out("one-without-descriptor", "One member lacks the descriptor that the others have.", rule, edit)
    edit = setting("data/0", local={"size": 24, "stored_size": 24})
    yield laid_out(
        "sizes-and-descriptor", "A member has its sizes in the local header and in a descriptor.", rule, edit
    )
    wide = {"size": SATURATED, "stored_size": SATURATED, "version_needed": 45}
    edit = setting("data/0", descriptor=None, local=wide, local_extra=extra_field(1, struct.pack("<QQ", 24, 24)))
    description = "The local sizes are all ones, with a zip64 field that the directory lacks, as Python can write."
    yield laid_out("local-zip64", description, f"{rule} zip.zip64", edit)
    edit = setting("data/0", local_extra=extra_field(1, struct.pack("<QQ", 24, 0)), zip64=("size", "stored_size"))
    description = "The local zip64 field gives a stored size of 0, as torch writes it for a record over 4 GiB."
    yield laid_out("local-zip64-as-torch", description, f"{rule} zip.zip64", edit)
    edit = setting("data/0", descriptor=None, local={"size": 0, "stored_size": 0, "crc": 0})
    draft = laid_out("local-zeros-no-descriptor", "The local sizes are zeros, and no descriptor follows.", rule, edit)
    yield draft.either("The local header says that the record is empty, and the directory that it is not.")
    stamp = {"time": 0x6B2F, "date": 0x5921, "version_needed": 20}
    edit = on_every_member(
        local=stamp, central=stamp | {"version_made_by": 0x31E, "attributes": 0o100644 << 16, "internal_attributes": 1}
    )
    yield laid_out("dates-and-permissions", "Members have dates and Unix permissions.", "zip.lookup", edit)


def _signatures_in_data() -> Iterator[Draft]:
    inner = Archive([Member("archive/data/0", OTHER_DATA), Member("archive/data/1", OTHER_DATA)]).tobytes()
    for name, what, rule, data in (
        ("descriptor", "a descriptor", "zip.sizes", b"ab" + b"PK\7\x08" + struct.pack("<III", zlib.crc32(b"ab"), 2, 2)),
        ("end-record", "the end record of an empty archive", "zip.trailer", b"PK\5\6" + bytes(18)),
        ("archive", "a whole archive with the same member names", "zip.lookup", inner),
    ):
        value = then_control(blob=byte_vector(data + b"end"))
        yield made(f"zip/{name}-in-data", f"A tensor's bytes hold {what}.", rule, value)


def _zip64_fields() -> Iterator[Draft]:
    rule = "zip.zip64"
    for name, what, fields in (
        ("sizes", "both sizes", ("size", "stored_size")),
        ("offset", "only the offset, as for a small record beyond 4 GiB", ("offset",)),
        ("all", "both sizes and the offset", ("size", "stored_size", "offset")),
        ("stored-size", "only the stored size", ("stored_size",)),
        ("size-and-offset", "the size and the offset, but not the stored size", ("size", "offset")),
    ):
        yield laid_out(f"zip64-{name}", f"The zip64 extra field holds {what}.", rule, setting("data/1", zip64=fields))
    edit = setting("data/1", zip64=("offset",), central_extra=TIMESTAMP + OWNER)
    yield laid_out("zip64-after-other-fields", "Two other extra fields come before the zip64 one.", rule, edit)
    edit = setting("data/1", zip64=("size", "stored_size"), method=DEFLATED)
    yield laid_out("zip64-deflated", "The two sizes in a zip64 field differ.", f"{rule} zip.deflate", edit)
    edit = setting("data.pkl", zip64=("size", "stored_size", "offset"))
    yield laid_out("zip64-offset-zero", "The pickle's entry has a zip64 field, with an offset of 0.", rule, edit)
    edit = setting("data/1", central_extra=extra_field(1, struct.pack("<QQ", 24, 24)))
    yield laid_out("zip64-not-called-for", "A zip64 field repeats sizes that fit in 32 bits.", rule, edit)


def _end_records() -> Iterator[Draft]:
    rule = "zip.zip64"
    yield laid_out("classic-end", "There is no zip64 end record, as other tools leave it out.", rule, end="classic")
    yield laid_out("end-saturated", "Only the zip64 end record has the directory's place.", rule, end="saturated")
    edit = setting(end={"count_here": 0xFFFF, "count": 0xFFFF})
    yield laid_out("end-count-saturated", "The end record's count is all ones, as with 65,535 members.", rule, edit)
    edit = setting(end={"offset": SATURATED})
    yield laid_out("end-offset-saturated", "The end record's offset is all ones, as in a file over 4 GiB.", rule, edit)
    extension = struct.pack("<HI", 0x7074, 4) + b"more"
    draft = laid_out("end64-extended", "The zip64 end record has an extension.", rule, setting(end64={"length": 54}))
    yield replace(draft, content=draft.data[:-42] + extension + draft.data[-42:])  # Just before the locator.


def _data_offsets() -> Iterator[Draft]:
    rule = "zip.data-offset"
    yield laid_out("unaligned", "There is no padding, so data begins at odd offsets.", rule, alignment="none")
    yield laid_out("aligned-to-8", "Data is aligned to 8 bytes, not 64.", rule, alignment="8")
    edit = setting("data/1", alignment=4096)
    yield laid_out("aligned-to-page", "One record is padded to 4,096 bytes, by a long extra field.", rule, edit)
    yield laid_out("gaps", "Unused bytes lie between the members.", rule, alignment="gaps")
    for where, description in (
        ("local", "Only the local headers have extra fields, beside the padding."),
        ("central", "Only the directory has extra fields, beside the padding."),
    ):
        yield laid_out(f"extras-{where}", description, rule, extras=where)
    edit = on_every_member(local_extra=TIMESTAMP + OWNER, central_extra=TIMESTAMP, alignment=None, descriptor=None)
    yield laid_out("extras-differ", "Local and central extra fields differ in length, as Info-ZIP writes.", rule, edit)
    edit = setting("data/0", central_extra=extra_field(0xCAFE, b""), local_extra=extra_field(0xCAFE, b""))
    yield laid_out("extra-field-empty", "An extra field has no content.", rule, edit)
    edit = setting("data/0", local_extra=extra_field(0x7074, b"x" * 33000))
    yield laid_out("extra-field-long", "A local extra length has its top bit set.", rule, edit)
    value = then_control(wide=tensor((3,), "float64"), long=tensor((3,), "int64", 11))
    edit = together(on_every_member(alignment=None), setting("data/0", gap=b"\0"), setting("data/1", gap=b"\0\0"))
    yield made(
        "zip/unaligned-wide-elements", "Elements of eight bytes lie at unaligned offsets.", rule, value, edit=edit
    )


def _comments() -> Iterator[Draft]:
    rule = "zip.trailer"
    yield laid_out("comment", "The archive has a comment.", rule, comments="archive")
    yield laid_out("comment-long", "The comment has 2,000 bytes.", rule, setting(comment=b"c" * 2000))
    draft = laid_out("comment-longest", "The comment has 65,535 bytes.", rule, comments="longest")
    yield draft.either("torch does not find the end record of a small archive this far back.")
    yield laid_out(
        "comment-classic-end", "A comment, and no zip64 end record.", rule, comments="archive", end="classic"
    )
    yield laid_out("member-comments", "Each entry of the directory has a comment.", "zip.directory", comments="members")
    edit = setting(comment=b"ends in PK\5\6.")
    description = "The comment holds the end record's signature, too late to be one."
    yield laid_out("comment-with-signature", description, rule, edit)
    edit = setting(comment=b"PK\5\6" + b"is how an end record begins")
    draft = laid_out("comment-like-end-record", "The comment could be taken for an end record.", rule, edit)
    yield draft.either("torch and many zip libraries stop at the last signature.")
    for name, length in (("bytes", 40), ("block", 60000)):
        description = f"{length:,} zeros follow the end record."
        draft = laid_out(f"trailing-{name}", description, "zip.irregular", setting(trailing=bytes(length)))
        yield draft.either("The archive does not account for these bytes.")


def _in_pieces(data: bytes, strategy: int) -> bytes:
    deflater = zlib.compressobj(wbits=-15, strategy=strategy)
    return (
        deflater.compress(data[:7]) + deflater.flush(zlib.Z_FULL_FLUSH) + deflater.compress(data[7:]) + deflater.flush()
    )


def _compression() -> Iterator[Draft]:
    rule = "zip.deflate"
    yield laid_out("deflated-pickle", "Only the pickle is deflated.", rule, setting("data.pkl", method=DEFLATED))
    description = "Records are deflated at level 0, and so are longer than their data."
    yield laid_out("deflated-stored-blocks", description, rule, compression="blocks")
    edit = setting("data/0", method=DEFLATED, packed=_in_pieces(WEIGHT, zlib.Z_FIXED))
    yield laid_out("deflated-in-blocks", "A stream of three blocks, one of them empty.", rule, edit)
    edit = setting("data/0", method=DEFLATED, local={"flags": 0x80A}, central={"flags": 0x80A})
    yield laid_out("deflated-level-flags", "The flags say which level of compression was used.", rule, edit)
    edit = setting("data/0", method=DEFLATED)
    value = then_control(empty=tensor((0,)))
    yield made("zip/deflated-empty", "An empty record is deflated, into two bytes.", rule, value, edit=edit)
    even = next(data for zeros in count() if len(deflate(data := b"\1\2\3" + bytes(zeros))) == len(data))
    description = "A deflated record is just as long as its data, so only the method tells."
    yield made("zip/deflated-same-length", description, rule, then_control(even=byte_vector(even)), edit=edit)
    phrase = bytes(random.Random(0).choices(b"etaoin", k=20000))
    tail = Tensor(Storage("uint8", phrase * 5), (9,), (11111,), offset=11000)
    description = "A stream of 100,000 bytes with its own codes and far references; the tensor samples all of it."
    yield made("zip/deflated-long", description, f"{rule} tensor.strides", then_control(samples=tail), edit=edit)
    edit = setting("data/0", method=12, packed=bz2.compress(WEIGHT))
    draft = laid_out("bzip2", "A storage is compressed with bzip2.", "zip.method", edit)
    yield draft.either("torch reads only stored and deflated records.")


def _checksums() -> Iterator[Draft]:
    rule, reason = "zip.crc", "The record may be damaged, though torch never checks."
    edit = setting("data/0", crc=0)
    yield laid_out("one-zero-crc", "One storage has a CRC of zero, and the other a true one.", rule, edit)
    edit = setting("data/0", crc=0, method=DEFLATED)
    yield laid_out("zero-crc-deflated", "A deflated record has a CRC of zero.", f"{rule} zip.deflate", edit)
    for name, record in (("storage", "data/0"), ("pickle", "data.pkl")):
        yield laid_out(f"wrong-crc-{name}", f"The CRC of {record} is wrong.", rule, setting(record, crc=0x1234)).either(
            reason
        )

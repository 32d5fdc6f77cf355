"""`layouts.json` against Python's zipfile and tarfile. It needs no torch, so the tests run it too."""

import io
import re
import struct
import tarfile
import zipfile
from collections.abc import Iterator, Mapping
from typing import Any

from ptformat_inspector.layouts import fields_of, fixed_part, placed_by_name, signature

# Each layout with zipfile's names for its form and its signature.
ZIPFILE = {
    "zip-local": ("structFileHeader", "stringFileHeader"),
    "zip-entry": ("structCentralDir", "stringCentralDir"),
    "zip-end": ("structEndArchive", "stringEndArchive"),
    "zip64-end": ("structEndArchive64", "stringEndArchive64"),
    "zip64-locator": ("structEndArchive64Locator", "stringEndArchive64Locator"),
}
CONSTANTS: dict[str, Any] = vars(zipfile)


def differences() -> Iterator[str]:
    for layout, (form, start) in ZIPFILE.items():
        # zipfile splits a version into two bytes.
        theirs = re.sub(r"(\d)([BHLQ])", lambda run: run[2] * int(run[1]), struct.Struct(CONSTANTS[form]).format)
        if fixed_part(layout)[0].format != theirs.replace("BB", "H").replace("L", "I"):
            yield f"{layout} is not zipfile's {CONSTANTS[form]}"
        if signature(layout) != CONSTANTS[start]:
            yield f"{layout} does not begin with zipfile's {CONSTANTS[start]!r}"
    entry = {field["name"]: field for field in fields_of("zip-entry")}
    if entry["method"]["codes"] != {"stored": zipfile.ZIP_STORED, "deflated": zipfile.ZIP_DEFLATED}:
        yield "the methods are not zipfile's"
    if [1 << bit for bit in entry["flags"]["bits"]["patch"]] != [CONSTANTS["_MASK_COMPRESSED_PATCH"]]:
        yield "the flag of a patch is not zipfile's"
    yield from _in_a_zip()
    yield from _in_a_tar()


def unlike(layout: str, data: bytes, at: int, expected: Mapping[str, object]) -> Iterator[str]:
    """A line on each field of the structure at `at` that does not hold its constant, or what is expected."""
    for name, (field, start, end, number) in placed_by_name(layout, data, at).items():
        found = data[start:end] if number is None else number
        wanted = bytes.fromhex(field["hex"]) if "hex" in field else expected.get(name, field.get("value", found))
        if found != wanted:
            yield f"{name} of the {layout} at {at} is {found!r}, not {wanted!r}"


def entry_fields(info: zipfile.ZipInfo) -> dict[str, object]:
    year, month, day, hour, minute, second = info.date_time
    return {
        "version_made_by": info.create_system << 8 | info.create_version,
        "version_needed": info.extract_version,
        "flags": info.flag_bits,
        "method": info.compress_type,
        "time": hour << 11 | minute << 5 | second // 2,
        "date": year - 1980 << 9 | month << 5 | day,
        "crc": info.CRC,
        "stored_size": info.compress_size,
        "size": info.file_size,
        "internal_attributes": info.internal_attr,
        "attributes": info.external_attr,
        "offset": info.header_offset,
        "name": info.filename.encode(),
        "extra": info.extra,
        "comment": info.comment,
    }


def _in_a_zip() -> Iterator[str]:
    """No two fields of the last member have the same value, so two that changed places would show."""
    info = zipfile.ZipInfo("model/data.pkl", (2020, 3, 4, 5, 6, 8))
    info.compress_type, info.comment, info.internal_attr = zipfile.ZIP_DEFLATED, b"a comment", 1
    info.extra = struct.pack("<HH", 7, 2) + b"ab"
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("model/version", "3\n")
        archive.writestr(info, bytes(500))
        archive.comment, directory = b"end", file.tell()
    data, info = file.getvalue(), zipfile.ZipFile(file).infolist()[-1]
    entry, end = data.rindex(signature("zip-entry")), data.rindex(signature("zip-end"))
    yield from unlike("zip-local", data, info.header_offset, entry_fields(info))
    yield from unlike("zip-entry", data, entry, entry_fields(info))
    yield from unlike("zip-extra", info.extra, 0, {"id": 7, "data": b"ab"})
    summary = {"count_here": 2, "count": 2, "size": end - directory, "offset": directory}
    yield from unlike("zip-end", data, end, summary | {"comment": b"end"})


def _in_a_tar() -> Iterator[str]:
    info = tarfile.TarInfo("p" * 155 + "/" + "n" * 100)
    info.size, info.mtime, info.type, info.linkname = 5, 9, tarfile.SYMTYPE, "l" * 100
    header = info.tobuf(tarfile.USTAR_FORMAT)
    checksum = tarfile.TarInfo.frombuf(header, "utf-8", "strict").chksum
    texts = {"name": b"n" * 100, "prefix": b"p" * 155, "link": b"l" * 100, "type": tarfile.SYMTYPE}
    numbers = {"size": b"%011o\0" % 5, "time": b"%011o\0" % 9, "checksum": b"%06o\0 " % checksum}
    yield from unlike("tar-header", header, 0, texts | numbers | {"version": b"\x0000"})
    if fixed_part("tar-header")[0].size != tarfile.BLOCKSIZE:
        yield "a tar header is not one of tarfile's blocks"

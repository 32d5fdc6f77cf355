"""zip.md's numbers and names, tried on the reference and on files that torch wrote."""

import io
import math
import re
import struct
import zipfile
import zlib

from ptformat.containers import zip as zip_profile
from ptformat.containers.archive import MACOS
from ptformat.spans import Span
from ptformat_inspector.annotation import annotate
from ptformat_inspector.archive_rules import SEARCH_BLOCK
from ptformat_inspector.encoders.zip_builder import Archive, Member, extra_field
from ptformat_inspector.layouts import CODES, fields_of, label, placed_by_name
from specification.grammar import Grammar
from tests.spec.container_files import assert_grammar_is_exact, content, item, outcome, records, zipped

PARTS = {
    "local header": "local-header",
    "data": "data",
    "descriptor": "descriptor",
    "directory entry": "entry",
    "zip64 end record": "end64",
    "zip64 locator": "locator",
    "end record": "end",
}
PLAIN = "core/one-tensor"


def entries(identifier):
    return zipfile.ZipFile(io.BytesIO(content(identifier))).infolist()


def names_in(data):
    return zip_profile.ZipArchive(Span.of(data)).names()


def test_the_grammar(chapter):
    grammar = Grammar(chapter.block("archive"), {name: item(name) for name in PARTS.values()})
    for identifier in (PLAIN, "zip/classic-end"):
        items = [PARTS[piece.label] for piece in annotate(content(identifier))[0].pieces if piece.label in PARTS]
        assert_grammar_is_exact(grammar, "archive", items, ["descriptor"], count=len(entries(identifier)))
    assert not grammar.matches("archive", ["end64", "locator"] * 2 + ["end"], count=0)


def test_the_search_for_the_end_record(chapter):
    nearest, farthest = chapter.says("from {} bytes before the end of the file to {} bytes before it")
    assert content(PLAIN)[-nearest:].startswith(zip_profile.END_SIGNATURE)
    assert farthest == chapter.says("no end record in its last {} bytes")
    assert outcome(content(PLAIN) + bytes(farthest - nearest)) == outcome(content(PLAIN))
    assert outcome(content(PLAIN) + bytes(farthest - nearest + 1)) == "zip.end-record"
    assert chapter.says("If the {} bytes before the signature") == zip_profile.LOCATOR.size
    shared = {field["name"] for field in fields_of("zip-end") if field["needed"]} - {"signature"}
    assert chapter.says("Its {} numbers replace") == len(shared)


def test_the_longest_comment_is_a_round_number_within_torchs_first_search(chapter):
    assert chapter.says("a comment of more than {} bytes") == (SEARCH_BLOCK - zip_profile.END.size) // 100 * 100


def test_the_zip64_extra_field(chapter):
    kind, order, bits, mark = chapter.says("holds a `<>` for each of <>, in that order, whose {}-bit field is `<>`")
    assert (bits, mark) == chapter.says("one of its {}-bit fields holds `<>`")
    assert bytes.fromhex(mark) == zip_profile.NEEDS_ZIP64.to_bytes(bits // 8)
    names = {label(field): field["name"] for field in fields_of("zip-entry")}
    numbers = {"size": 5, "stored_size": 6, "offset": 7}
    width = struct.calcsize(CODES[kind])
    extra = b"".join(numbers[names[words]].to_bytes(width, "little") for words in order.split("*")[1::2])
    member = Member(
        "a/b", b"", central_extra=extra_field(1, extra), central=dict.fromkeys(numbers, int(mark.replace(" ", ""), 16))
    )
    (read,) = zip_profile.ZipArchive(Span.of(Archive([member]).tobytes())).members
    assert (read.size, read.stored_size, read.header_offset) == (5, 6, 7)


def test_the_bits(chapter):
    flag = 1 << chapter.says("announce no descriptor (bit {})")
    assert [entries(identifier)[0].flag_bits & flag for identifier in (PLAIN, "zip/no-descriptors")] == [flag, 0]
    assert 1 << chapter.says("That is bit {} of the attributes") == zip_profile.FOLDER_ATTRIBUTE


def test_names(chapter):
    member, record = chapter.says("the member `<>` is the record `<>`")
    assert names_in(zipped({member: b""}, "")) == [record]
    slash = chapter.says("including its first `<>`")
    assert names_in(zipped({f"a{slash}b{slash}c": b""}, "")) == [f"b{slash}c"]
    assert slash == chapter.says("If that name has no `<>`")
    assert names_in(zipped({"b": b"", "c" + chapter.says("whose name ends in `<>`"): b""})) == ["b"]
    litter, pickle = chapter.says(
        "Entries under `<>` are passed over in choosing the first, unless one of them is the record `<>`"
    )
    assert litter == MACOS
    for encoding in re.findall(r"name (?:that )?is not ([\w-]+)", chapter.text):
        assert names_in(zipped({"é": b""}))[0].encode(encoding) in zipped({"é": b""})
    assert entries("core/folder-named-data")[0].filename.startswith(chapter.says("any text, `<>` included") + "/")
    assert names_in(zipped({litter + pickle: b"", "a/b": b""}, "")) == [pickle]


def test_where_data_lies(chapter):
    fixed, first, second = chapter.says("begin at *header offset* + {} + *<>* + *<>*, with")
    alignment = chapter.says("begins on a multiple of {}")
    data, starts = content(PLAIN), []
    for info, record in zip(entries(PLAIN), records(PLAIN).values(), strict=True):
        local = {
            placed.field.get("symbol"): placed.number
            for placed in placed_by_name("zip-local", data, info.header_offset).values()
        }
        starts.append(info.header_offset + fixed + local[first] + local[second])
        assert data[starts[-1] :].startswith(record)
    assert math.gcd(*starts) == alignment


def test_the_methods(chapter):
    assert chapter.says("With method {} the data is the record") == zipfile.ZIP_STORED
    method = chapter.says("With method {} it is a raw DEFLATE stream")
    members = [
        Member(f"a/{name}", data, method, zlib.compress(data, wbits=-15)) for name, data in records(PLAIN).items()
    ]
    assert outcome(Archive(members).tobytes()) == outcome(content(PLAIN))

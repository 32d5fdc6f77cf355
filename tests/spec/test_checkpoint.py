"""checkpoint.md's records are those that torch wrote, and they matter to the reference as it says."""

import re
from functools import cache

from tests.spec.chapter import codes
from tests.spec.container_files import case, content, outcome, records, release_of, torch_did, unpickled, zipped

PLAIN = "core/one-tensor"
NEEDS = {"always": "checkpoint.pickle", "for each key in the pickle": "checkpoint.storage-record"}


@cache
def changed(name, data):
    """The outcome with that record's bytes, or with None, without it."""
    return outcome(zipped({key: value for key, value in (records(PLAIN) | {name: data}).items() if value is not None}))


def test_the_records(chapter):
    rows, value = chapter.table("Record", "Content"), outcome(content(PLAIN))
    needs = {name.replace("<key>", "0"): need for names, _, need in rows for name in codes(names)}
    assert needs.keys() == {
        *records(PLAIN),
        *(name for name in records("zip/version-in-data-folder") if "version" in name),
    }
    for name, need in needs.items():
        assert changed(name, None) == NEEDS.get(need, value)
        assert (changed(name, b"?") == value) == (need == "no")
        assert need in (*NEEDS, "no", "if it is there")


def test_their_content(chapter):
    written = records(PLAIN)
    described = {codes(names)[0]: text for names, text, _ in chapter.table("Record", "Content")}
    assert codes(described["byteorder"]) == [
        records(name)["byteorder"].decode() for name in (PLAIN, "zip/big-endian-int16")
    ]
    assert written["version"].decode() == chapter.says("A decimal number and a newline; `<>` for") + "\n"
    assert re.fullmatch(rb"\d{%d}" % chapter.says("| {} decimal digits"), written[".data/serialization_id"])
    assert "digits" in described[".data/serialization_id"]


def test_rules_name_those_records(chapter):
    assert changed(chapter.says("run the pickle machine on `<>`"), None) == "checkpoint.pickle"
    assert changed(chapter.says("the pickle in the record `<>`"), None) == "checkpoint.pickle"
    storage, first = chapter.says("from the record `<><key>`, treating"), chapter.says("count keys from `<>`")
    assert changed(storage + first, None) == "checkpoint.storage-record"
    assert changed(chapter.says("that the record `<>` names"), b"?") == "checkpoint.byteorder"
    assert changed("byteorder", None) == changed(
        "byteorder", chapter.says("names, <>-endian if there is none").encode()
    )
    assert changed("byteorder", chapter.says("With `<>`, the bytes").encode()) == changed("byteorder", b"big")
    assert chapter.says("likewise refuse a `<>` that is not a number") in records(PLAIN)


def test_the_versions_that_torch_reads(chapter):
    lowest, highest = chapter.says("a number from {} to {}.")
    assert (int(records("zip/version-one")["version"]), torch_did("zip/version-one")["plain"]) == (lowest, "pass")
    assert (int(records("zip/future-version")["version"]), torch_did("zip/future-version")["plain"]) == (
        highest + 1,
        "refused",
    )
    assert chapter.says("both records are present, `<>` counts") in records(
        "zip/version-in-data-folder"
    ).keys() - records(PLAIN)


def test_the_items_of_an_id(chapter):
    items, more = chapter.says("of {} items. {rule}`storage.id` says what a {} means")
    assert items + 1 == more == len(unpickled(records(PLAIN)["data.pkl"])[1][0]) + 1


def test_releases(chapter):
    assert chapter.says("by default since release {}:") == release_of("release/1-6-0-checkpoint")
    assert chapter.says("and release {} wrote memory addresses") == release_of("release/1-6-0-checkpoint")
    assert "data/0" not in records("release/1-6-0-checkpoint")
    release, folder = chapter.says(
        "In an archive of release {}, a loader MUST take a storage's bytes from the record `<><key>`"
    )
    assert release == chapter.says("Release {} wrote zip archives") == release_of("release/1-4-0-zip")
    usual, early = chapter.says("has no record `<><key>` but has a record `<><key>`")
    assert (usual + "0" in records(PLAIN), early) == (True, folder)
    assert any(re.fullmatch(rf"{folder}\d+", name) for name in records("release/1-4-0-zip"))


def test_what_torch_misreads(chapter):
    misread = f"zip/big-endian-{chapter.says('misreads a big-endian `<>` tensor')}"
    assert (case(misread).verdict, torch_did(misread)["plain"]) == ("either", "wrong")


def test_nothing_follows_the_white_space_after_the_byte_order():
    assert changed("byteorder", b"little" + 10 * b" " + b"x") == "checkpoint.byteorder"

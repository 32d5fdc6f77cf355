import pickle
import re

import ptformat
from tests.spec.chapter import codes
from tests.spec.members import (
    case,
    check_table,
    is_byte_order,
    is_raw,
    made_with,
    members,
    read,
    unpickled,
    without,
    zipped,
)

WHOLE, SCRIPT = members("package/whole"), members("package/frozen-script-module")


def resource(name, data):
    return read(zipped(WHOLE | {name: data}), name)


def first_id(name):
    return unpickled(members(f"package/{name}")[case(f"package/{name}").resource])[1][0]


def test_the_records_are_those_of_real_packages(chapter):
    contents = {
        "The modules that the package expects to find installed, one on each line": lambda data: all(
            re.fullmatch(rb"[a-z_.]+", line) for line in data.splitlines()
        ),
        "and a newline": lambda data: data.decode() == chapter.says("| `.data/version` | `<>` and") + "\n",
        "release of Python": lambda data: re.fullmatch(rb"3\.\d+\.\d+", data),
        "a checkpoint": is_byte_order,
        "A storage": is_raw,
        "script modules": lambda data: data.startswith((b"\x80\2", b"class ")),
        "another resource": lambda data: data.startswith(b"\x80"),
    }
    check_table(chapter.table("Record"), [WHOLE, SCRIPT], contents, [".data/serialization_id"])
    assert made_with("package/whole", chapter.says("# Packages `<>` writes"))


def test_which_records_are_resources(chapter):
    folder, *others, listed, suffix, under = codes(chapter.says("are its records outside <>. A resource is named"))
    assert codes(chapter.table("Record")[-1][0]) == [folder]
    files = SCRIPT | {"version": b"6\n", "other": b"", ".data/other": b""}
    assert ptformat.resources(zipped(files)) == [
        name
        for name in files
        if (not name.startswith(folder) and name not in others)
        or name == listed
        or (name.startswith(under) and name.endswith(suffix))
    ]


def test_what_a_resource_is(chapter):
    first, lowest, highest, last, ends = chapter.says(
        "begins with <> and a protocol from {} to {}, and either its last byte is <> or its name ends in <>: the value"
    )
    first, last = getattr(pickle, first), getattr(pickle, last)
    for protocol in range(8):
        assert (resource("a/b", first + bytes([protocol]) + b"N" + last) is None) == (lowest <= protocol <= highest)
    listed, suffix, encoding = chapter.says("If it is `<>`, or its name ends in `<>`: its text, as <>.")
    for end in {".pkl", ".pickle", ".py", ".pt", ".txt", suffix, *codes(ends)}:
        assert (resource(f"a/b{end}", b"\x80\2N.more") is None) == (end in codes(ends))
        assert resource(f"a/b{end}", "é".encode(encoding)) == ("é" if end == suffix else "é".encode())
    assert read(zipped(WHOLE), listed) == WHOLE[listed].decode()


def test_where_a_resource_lies(chapter):
    name, package, record = chapter.says("find resource `<>` of package `<>` in the record `<>`,")
    assert record == f"{package.replace('.', '/')}/{name}"
    assert resource(record, b"data") == b"data"


def test_names_that_differ_in_case(chapter):
    one, other = chapter.says("writes both `<>` and `<>` if")
    assert one != other and one.lower() == other.lower()
    assert [read(zipped(WHOLE | {one: b"1", other: b"2"}), name) for name in (one, other)] == [b"1", b"2"]
    excepted, rule = chapter.says("among resources, other than `<>`, {rule}`<>`")
    assert excepted in WHOLE and read(zipped(WHOLE | {excepted.replace("e", "E"): b""})) == rule
    assert read(zipped(without(WHOLE, chapter.says("The record `<>` marks a package")))) == "checkpoint.pickle"


def test_the_persistent_ids(chapter):
    fits = {
        "class": lambda item: getattr(item, "name", "").endswith("Storage"),
        "key": lambda item: type(item) is int and f".data/{item}.storage" in members("package/state-dict") and not item,
        "location": lambda item: item == "cpu",
        "count": lambda item: item * 4 == len(members("package/state-dict")[".data/0.storage"]),
        "number": lambda item: type(item) is int,
        "function": lambda item: isinstance(item, type),
        "args": lambda item: type(item) is tuple,
    }
    real = map(first_id, ("state-dict", "script-module", "reduce-without-number"))
    for line, (tag, *items) in zip(chapter.block("(").splitlines(), real, strict=True):
        first, *names = line.strip("()").split(", ")
        assert first == repr(tag)
        assert all(fits[name](item) for name, item in zip(names, items, strict=True))


def test_where_storages_lie(chapter):
    assert type(first_id("state-dict")[2]) is {"an integer": int, "text": str}[chapter.says("The key is <>. In a")]
    pattern, suffix = chapter.says("storages from `<>`, shared"), chapter.says("already ends in `<>`, and")
    assert pattern.replace("<key>", str(first_id("state-dict")[2])) in members("package/state-dict")
    keys = [identifier[2] for identifier in unpickled(SCRIPT[".data/ts_code/0/constants.pkl"])[1]]
    assert keys and all(
        key.endswith(suffix) and pattern.replace("<key>", key[: -len(suffix)]) in SCRIPT for key in keys
    )
    assert made_with("package/storage-of-two-dtypes", chapter.says("for `t` and `t.<>`, which"))


def test_a_script_module(chapter):
    tag, function, (number,) = (item for item in first_id("frozen-script-module") if type(item) is not int)
    assert chapter.says("value of a `<>` id whose function is `<>` and") == (tag, function.name)
    assert chapter.says("MUST read a `<>` id as one") == tag
    assert type(number) is {"text": str}[chapter.says("with *n* as <>.")]
    record = chapter.says("script module from `<>`.").replace("<n>", number)
    assert unpickled(SCRIPT[record])[0].name.startswith("__torch__.")

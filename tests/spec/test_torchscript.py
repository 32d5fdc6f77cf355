import pickle
import pickletools
import re

import pytest

import ptformat
from ptformat.pickle.calls import TYPE_TAGS
from tests.spec.chapter import codes
from tests.spec.members import (
    Inert,
    calls,
    case,
    check_table,
    is_byte_order,
    is_raw,
    made_with,
    matching,
    members,
    read,
    unpickled,
    without,
    zipped,
)

ARCHIVES = [f"torchscript/{name}" for name in ("extra-files", "frozen", "traced-inputs", "mobile")]
MODULE = members("torchscript/module")


def opcodes(name):
    return [(code.name, operand) for code, operand, _ in pickletools.genops(members(f"torchscript/{name}")["data.pkl"])]


def holds(test):
    """Of a row that names a pickle and its storages."""
    return lambda data: is_raw(data) or test(unpickled(data)[0])


def test_the_records_are_those_of_real_archives(chapter):
    contents = {
        "The module": holds(lambda value: value.name.startswith("__torch__.")),
        "A tuple of the tensors": holds(lambda value: all(isinstance(item, Inert) for item in value[:])),
        "example inputs": holds(lambda value: list(value.args[0]) == ["forward"]),
        "a version and the methods": lambda data: [type(item) for item in unpickled(data)[0]] == [int, tuple],
        "source text": lambda data: data.startswith(b"class "),
        "Source positions": lambda data: b"FORMAT_WITH_STRING_TABLE" in data,
        "caller's own": lambda data: data == members(ARCHIVES[0])["extra/config.json"],
        "a checkpoint": lambda data: is_byte_order(data) or data.strip().isdigit(),
    }
    check_table(chapter.table("Record"), map(members, ARCHIVES), contents, [".data/serialization_id"])


def test_the_resources_are_the_references(chapter):
    for names, _, resource in chapter.table("Record"):
        name, data = next(item for one in ARCHIVES for item in matching(codes(names)[0], members(one)).items())
        value = read(zipped({**MODULE, name: b"\x80\2)."} if name.endswith(".pkl") else {**MODULE, name: data}), name)
        if resource:
            assert value == {"its value": (), "text": data.decode("latin-1"), "bytes": data}[resource]
        else:
            assert value == read(zipped(MODULE), "no such record")


def test_what_marks_each_generation(chapter):
    function, record, earlier = chapter.says(
        "`<>` writes a module with its code into a [zip archive](zip.md). This chapter covers the archives that have "
        "a record `<>`; [the earlier generation](model-json.md) has `<>`."
    )
    assert made_with("torchscript/module", function)
    assert chapter.says("In an archive with `<>`, a loader") == record
    assert ptformat.resources(zipped(without(MODULE, record))) == []
    assert earlier in members("release/1-2-0-script").keys() - MODULE.keys()


def test_an_object_is_written_so(chapter):
    record = chapter.says("MUST read `<>` as a tree")
    module, args, make, finish = chapter.says("in the module `<>` or below it, then `<>`, <>, its attributes and <>.")
    assert unpickled(MODULE[record])[0].name.startswith(f"{module}.")
    assert repr(unpickled(MODULE[record])[0].args) == args
    names = [name for name, _ in opcodes("module") if name != "BINPUT"]
    assert (names[3], names[-2]) == (make, finish)


def test_constants_have_the_names_that_the_code_gives_them(chapter):
    files = members("torchscript/frozen")
    (code,) = matching("code/**.py", files).values()
    in_code = re.findall(r"\w+\.c\d+", code.decode())
    assert [chapter.says("calls item *n* `<>`,").removesuffix("n") + str(n) for n in range(4)] == in_code
    count, entry, first, second = chapter.says("given {} entry, `'<>'`, a dict of the items under `'<>'`, `'<>'`")
    entries = read(zipped(files)).entries
    assert (len(entries), list(entries[entry])[:2]) == (count, [first, second])
    assert len(unpickled(files[chapter.says("list the tensors of `<>` with")])[0]) == len(in_code)
    assert made_with("torchscript/frozen", chapter.says("weights there. `<>` moves"))
    own, beside = chapter.says("has its own `<>`, beside its `<>`.")
    package = members("package/frozen-script-module")
    assert [type(unpickled(package[f".data/ts_code/0/{name}"])[0]) is tuple for name in (own, beside)] == [True, False]


def test_text_that_is_not_utf_8(chapter):
    encoding, opcode = chapter.says(
        "not valid <> as bytes. TorchScript has one type for both, and writes any bytes with <>."
    )
    data = b"\x80\2" + getattr(pickle, opcode) + b"\1\0\0\0\xff."
    with pytest.raises(UnicodeDecodeError, match=encoding.lower()):
        pickle.loads(data)
    assert read(zipped(MODULE | {"data.pkl": data})) == b"\xff"
    assert read(zipped({"version": b"3", "data.pkl": data})) == chapter.says("an exception to {rule}`<>`")


def test_storages_lie_in_the_folder_of_their_pickle(chapter):
    name, folder, place, item = chapter.says("each pickle `<>` in the folder `<>`, and accept a {} item of <> in")
    key, *pickles = chapter.says("So the key `<>` is one storage in `<>` and another in `<>`.")
    files = members("torchscript/traced-inputs")
    assert len(set(pickles)) == 2
    for record in pickles:
        stem = record.removesuffix(name.removeprefix("X"))
        assert [identifier[2] for identifier in unpickled(files[record])[1]] == [key]
        assert files[folder.replace("X", stem) + key]
    identifier = unpickled(members("torchscript/plain-the-script-ids-six-items")["data.pkl"])[1][0]
    assert (len(identifier), repr(identifier[-1])) == (place, item)
    assert chapter.says("writes the {} item") == place
    assert members("torchscript/traced")[chapter.says("MAY refuse the resource `<>.pkl`") + "/0"] == b""


def test_the_storages_of_bytecode(chapter):
    record, folder = chapter.says("the storages of its `<>` from `<>`.")
    suffix, shared, own = chapter.says(
        "end in `<>`, where the record is `<>`. Older bytecode has plain keys, under `<>`"
    )
    assert shared.startswith(folder)
    for name, pattern, has_suffix in ("mobile", shared, True), ("mobile-old-bytecode", f"{own}<key>", False):
        files = members(f"torchscript/{name}")
        ((_, _, key, *_),) = unpickled(files[record])[1]
        assert key.endswith(suffix) == has_suffix
        assert type(read(zipped(files), record)) is tuple
        assert type(read(zipped(without(files, pattern.replace("<key>", key))), record)) is str


def test_the_functions_that_give_a_type(chapter):
    rows = chapter.table("Function")
    assert sorted(codes(row[0])[0] for row in rows) == sorted(TYPE_TAGS)
    made = ("typed-lists", "cpp-number-lists", "cpp-list", "cpp-dict", "tensor-vector")
    real = {c.name: c.args for one in made for c in calls(unpickled(members(f"torchscript/{one}")["data.pkl"])[0])}
    kinds = {"A list": list, "A value": object, "its type as text": str}
    for function, arguments, result in rows:
        (name,), described = codes(function), arguments.split(", and ")
        assert all(isinstance(arg, kinds[words]) for arg, words in zip(real[name], described, strict=True))
        place = described.index(result.replace("The", "A"))
        assert TYPE_TAGS[name](*real[name]) is real[name][place]
        assert chapter.says("the functions of `<>` as their {} argument") == (name.rpartition(".")[0], place + 1)


def test_which_function_writes_what(chapter):
    checkpoint, module = chapter.says("behind `<>`, whose output is a [checkpoint](checkpoint.md), and `<>`, whose")
    for function, name, container in (checkpoint, "checkpoint", "checkpoint"), (module, "tensor", "torchscript"):
        made = case(f"torchscript/libtorch-{name}").data
        assert (function in made["description"], made["container"]) == (True, container)


def test_an_enum(chapter):
    written = [item for item in opcodes("enum") if item[0] != "BINPUT"]
    at = max(index for index, (name, operand) in enumerate(written) if name == "GLOBAL" and "__torch__" in operand)
    assert written[at + 2][0] == chapter.says("its class, its value, <>.")
    module, prefix = chapter.says("A class is of `<>` if its module is that, or begins with `<>`.")
    assert chapter.says("accept a class of `<>` that") == module
    assert written[at][1].startswith(prefix)
    for name in module, f"{prefix}x":
        value = read(zipped(MODULE | {"data.pkl": b"\x80\2c%b\nE\nK\7R." % name.encode()}))
        assert value.args == (7,) * chapter.says("the value as its {} argument")


def test_tensors_from_the_cpp_writer(chapter):
    dense = chapter.says("every dtype with `<>`,")
    value, _ = unpickled(members("torchscript/cpp-float8")["data.pkl"])
    assert {call.name for call in calls(value) if "_rebuild" in call.name} == {f"torch._utils.{dense}"}
    function, *forms = chapter.says("It calls `<>` on (<>) for <>, and on (<>) for <>.")
    for arguments, layout in zip(forms[::2], forms[1::2], strict=True):
        files = members(f"torchscript/cpp-sparse-{layout.lower()}")
        (call,) = (call for call in calls(unpickled(files["data.pkl"])[0]) if call.name == f"torch._utils.{function}")
        given = dict(
            zip(arguments.replace(" indices", "_indices").replace(",_", ", ").split(", "), call.args, strict=True)
        )
        tensor = read(zipped(files))["value"]
        assert given.pop(str(call.args[0])) == call.args[0]
        assert (given.pop("size"), given.pop("requires_grad")) == (tensor.shape, tensor.requires_grad)
        assert given.pop("hooks").name == "collections.OrderedDict"
        assert list(given) == list(tensor.parts)


def test_the_width_of_a_long_integer(chapter):
    opcode, width = chapter.says("it takes <> only with exactly {} bytes")
    data = members("torchscript/plain-attributes")["data.pkl"]
    assert {data[at + 1] for code, _, at in pickletools.genops(data) if code.name == opcode} == {width}


def test_a_dtype_as_a_value(chapter):
    state = unpickled(members("torchscript/plain-attributes")["data.pkl"])[0].state
    assert type(state["kind"]) is {"integer": int, "text": str}[chapter.says("as a value is a plain <>.")]

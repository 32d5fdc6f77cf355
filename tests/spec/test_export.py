import json
import re

from ptformat_inspector.spec_data import facts
from tests.spec.chapter import codes
from tests.spec.json_grammar import TERMINALS, JsonGrammar
from tests.spec.members import (
    calls,
    case,
    check_table,
    documents,
    is_byte_order,
    is_checkpoint,
    is_raw,
    made_with,
    matching,
    members,
    read,
    saved,
    unpickled,
    unzipped,
    without,
    zipped,
)

PROGRAMS = [f"bundles/export{name}" for name in ("", "-subclass", "-opaque-constant", "-meta", "-views")]
PLAIN, COMPILED = members("bundles/export"), members("bundles/export-aotinductor")
WEIGHTS = "data/weights/model_weights_config.json"
CODES = {dtype["export_code"] for dtype in facts("dtypes")["dtypes"] if dtype.get("export_code")}


def is_table_of(prefix):
    return lambda data: all(entry["path_name"].startswith(prefix) for entry in json.loads(data)["config"].values())


def test_the_records_are_those_of_real_archives(chapter):
    rows = chapter.table("Record")
    executorch = codes(next(row for row in rows if "compiled" in row[1])[0])[-1].replace("<model>", "model")
    contents = {
        "pt2": lambda data: [data.decode()] == codes(rows[0][1]),
        "The graph": lambda data: "graph_module" in json.loads(data),
        "table of parameters and buffers": is_table_of("weight_"),
        "table of constants": is_table_of("tensor_"),
        "One whole storage, or a checkpoint": lambda data: is_raw(data) or is_checkpoint(data),
        "checkpoint of example inputs": is_checkpoint,
        "compiled model": lambda data: data in (b"", *COMPILED.values()),
        "As in": is_byte_order,
    }
    unlisted = ["archive_version", ".data/version", ".data/serialization_id"]
    check_table(rows, [PLAIN, members("bundles/export-subclass"), COMPILED, {executorch: b""}], contents, unlisted)
    assert read(zipped({"archive_format": b"pt2", executorch: b""})) == chapter.says("falls under {rule}`<>`.")
    function, suffix = chapter.says(
        "`<>` writes a graph and its weights into a [zip archive](zip.md), usually named `<>`"
    )
    assert made_with("bundles/export", function) and case("bundles/export").path.suffix == suffix


def test_the_value_and_the_resources(chapter):
    order = chapter.says("one dict of the <>, then the <>, by name")
    tables = [json.loads(PLAIN[f"data/{kind}/model_{kind}_config.json"])["config"] for kind in order]
    assert list(read(zipped(PLAIN))) == [name for table in tables for name in table]
    name = "other" + chapter.says("gives its dict, a `<>` record its value")
    assert read(zipped(PLAIN | {name: saved([1])}), name) == [1]


def test_the_grammar_of_the_tables(chapter):
    unneeded = [chapter.says("also writes a `<>` in *meta*")]
    grammar = JsonGrammar(chapter.block('table = { "'), {"code": CODES.__contains__}, unneeded)
    on_a_device = PLAIN[WEIGHTS].replace(b'"cpu", "index": null', b'"cuda", "index": 1')
    assert read(zipped(PLAIN | {WEIGHTS: on_a_device}))["weight"].storage.device == "cuda:1"
    grammar.describes("table", [*documents("**_config.json", PROGRAMS), json.loads(on_a_device)])


def test_the_fields_that_the_rules_name(chapter):
    def entries(name, kind="weights"):
        return list(documents(f"data/{kind}/*_config.json", [f"bundles/export-{name}"])[0]["config"].values())

    path, shared = chapter.says("the whole record `<>`, in"), chapter.says("Tied weights share a `<>`.")
    assert path == shared == chapter.says("a constant whose `<>` begins")
    assert len({entry[path] for entry in entries("tied")}) < len(entries("tied"))
    device = entries("meta")[0]["tensor_meta"]["device"]["type"]
    assert device == chapter.says("whose device is `<>` has") == chapter.says("its device were `<>`.")
    flag = chapter.says("an entry with `<>`, and")
    assert flag == chapter.says("With `<>`, the record")
    for entry in entries("subclass"):
        assert entry[flag] == is_checkpoint(members("bundles/export-subclass")[f"data/weights/{entry[path]}"])
    (opaque,) = entries("opaque-constant", "constants")
    assert opaque[path] == chapter.says("begins with `<>` as a bare") + "0"
    flag, absent = chapter.says("Its entry has `<>`, and its `<>` is null")
    assert (opaque[flag], opaque[absent]) == (True, None)


def test_the_releases_before_the_tables(chapter):
    *records, release = chapter.says("place of each: `<>` and `<>` in release {},")
    files = members(f"release/{release.replace('.', '-')}-0-export")
    assert all(is_checkpoint(files[record.replace("<model>", "model")]) for record in records)
    weights, constants, release, early, unwritten = chapter.says(
        "before it `<>` and `<>` in an archive with no folder. Release {} names the first `<>`, though it is a "
        "checkpoint all the same, and torch also reads a `<>`."
    )
    files = members("release/2-7-1-export-constant")
    assert list(read(zipped(files))) == [*read(files[weights]), *read(files[constants])]
    empty = read(zipped(files | {constants: b""}), constants)
    assert type(empty).__name__ == chapter.says("An empty record is an empty <>.")
    files = members(f"release/{release.replace('.', '-')}-0-export")
    assert chapter.says("names in release {} are its tracer's, such as `<>`,") == (
        release,
        next(iter(read(files[early]))),
    )
    assert list(read(zipped(files | {unwritten: saved({"added": 1})})))[-1] == "added"


def test_a_fake_tensor(chapter):
    function, arguments = chapter.says("is the call `<>(<>)`, where")
    files = members("bundles/export-fake-input")
    inputs = "data/sample_inputs/model.pt"
    (call,) = (one for one in calls(unpickled(unzipped(files[inputs])["data.pkl"])[0]) if one.name == function)
    given = dict(zip(arguments.split(", "), call.args, strict=True))
    assert type(given["is_param"]) is bool
    assert given["meta"].name == {"bytes": "_codecs.encode"}[chapter.says("the JSON above, as <>.")]
    meta = given["meta"].args[0].encode()
    symbol = chapter.says("size or stride can be `<>`, which").replace(" int ", ' { "as_int": 9 } ')
    changed = re.sub(rb'\{"as_int": 2\}', symbol.encode(), meta)
    inner = unzipped(files[inputs])
    old, new = (len(text).to_bytes(4, "little") + text for text in (meta, changed))
    inner["data.pkl"] = inner["data.pkl"].replace(old, new)
    assert read(zipped(files | {inputs: zipped(inner)}), inputs)[0][0].shape == (9,)


def test_the_table_of_a_compiled_model(chapter):
    record = chapter.says("AOTInductor writes a table, `<>`:")
    terminals = dict.fromkeys(("size", "stride", "offset"), TERMINALS["count"]) | {"file": TERMINALS["text"]}
    grammar = JsonGrammar(chapter.block("table = { name"), terminals)
    grammar.describes("table", documents(record, ["bundles/export-aotinductor"]))
    tensors = read(zipped(COMPILED)).values()
    assert grammar.found["size"] == [size for tensor in tensors for size in tensor.shape]
    assert grammar.found["stride"] == [stride for tensor in tensors for stride in tensor.strides]
    pattern = chapter.says("The record `<>` is a checkpoint of one")
    assert all(is_checkpoint(COMPILED[pattern.replace("<file>", file)]) for file in grammar.found["file"])
    assert read(zipped(without(COMPILED, *matching(record, COMPILED)))) == chapter.says("falls under {rule}`<>`.")

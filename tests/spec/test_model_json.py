import json
import re

from ptformat_conformance.model.corpus import frozen_corpus
from ptformat_inspector.spec_data import facts
from tests.spec.chapter import codes
from tests.spec.json_grammar import JsonGrammar
from tests.spec.members import case, check_table, documents, is_raw, matching, members, read, unpickled, without, zipped

RELEASES = {
    ".".join(found.groups()): found[0]
    for found in map(re.compile(r"release/(\d+)-(\d+)-0-script").fullmatch, frozen_corpus().ids)
    if found and "model.json" in members(found[0])
}
NEWEST = members(RELEASES["1.2"])
EXTRA = members("historic/model-json-with-its-document-as-the-resource-twin")
TYPES = {dtype["model_json"] for dtype in facts("dtypes")["dtypes"] if dtype.get("model_json")}


def releases_with(pattern):
    return [release for release, one in RELEASES.items() if matching(pattern, members(one))]


def with_document(old, new):
    assert old.encode() in NEWEST["model.json"]
    return read(zipped(NEWEST | {"model.json": NEWEST["model.json"].replace(old.encode(), new.encode())}))


def test_the_releases(chapter):
    assert chapter.says("Releases {} to {} describe") == (min(RELEASES), max(RELEASES))
    assert all(case(one).data["torch"]["outcomes"] == {"jit": "refused"} for one in RELEASES.values())
    for name, content, _ in chapter.table("Record"):
        if releases := releases_with(codes(name)[0]):
            since = re.match(r"From (\S+),", content)
            assert releases[0] == (since[1] if since else min(RELEASES))
    release = chapter.says("Buffers are parameters in release {}, and attributes after it")
    assert [key for key, one in RELEASES.items() if b'"isBuffer":true' in members(one)["model.json"]] == [release]


def test_the_records_are_those_of_real_archives(chapter):
    contents = {
        "tree of modules": lambda data: "mainModule" in json.loads(data),
        "One whole storage": is_raw,
        "pickled tuple of the attributes": lambda data: type(unpickled(data)[0]) is tuple,
        "Source text": lambda data: data.startswith(b"op_version_set"),
        "source positions": lambda data: data.startswith(b"\x80\2"),
        "caller's own": lambda data: data == EXTRA["extra/note"],
    }
    archives = [NEWEST, matching("extra/", EXTRA)]
    check_table(chapter.table("Record"), archives, contents, ["version"])


def test_the_resources_are_the_references(chapter):
    files = EXTRA | NEWEST
    archive = zipped(files)
    for pattern, _, resource in chapter.table("Record"):
        name, data = next(iter(matching(codes(pattern)[0], files).items()))
        if codes(resource):
            table = read(archive, codes(resource)[0])
            assert (type(table).__name__, len(table)) == (resource.split()[-1], len(json.loads(data)["tensors"]))
        else:
            values = {"text": data.decode("latin-1"), "bytes": data, "": read(archive, "no such record")}
            assert read(archive, name) == values[resource]


def test_the_grammar(chapter):
    terminals = {
        "integer": lambda value: type(value) is int or (type(value) is str and value.isdigit()),
        "type": TYPES.__contains__,
        "record name": NEWEST.__contains__,
        "text": lambda value: type(value) is str and not value.isdigit(),
    }
    unneeded = codes(chapter.says("torch also writes <> A loader needs none"))
    grammar = JsonGrammar(chapter.block("document"), terminals, unneeded, fields_are_optional=True)
    grammar.describes("document", documents("model.json", [*RELEASES.values(), "historic/model-json-quantized"]))
    assert not any(type(with_document(f'"{field}"', '"other"')) is str for field in unneeded)


def test_the_fields_that_the_rules_name(chapter):
    document = json.loads(NEWEST[chapter.says("name the tensors of `<>` by")])
    tensors, field = document[chapter.says("each entry of `<>` as")], chapter.says("A scalar has no `<>`.")
    shapes = [tensor.shape for tensor in read(zipped(NEWEST), "tensors")]
    assert [tuple(map(int, entry.get(field, ()))) for entry in tensors] == shapes
    module = read(zipped(NEWEST))
    assert module.name == chapter.says("with the module `<>` and") + "." + document["mainModule"]["name"]
    parameter, attribute, record = chapter.says("is entry `<>` of the table, and an attribute is item `<>` of `<>`.")
    assert attribute == chapter.says("that lacks its `<>`,")
    for field in parameter, attribute:
        assert with_document(f'"{field}":"0"', f'"{field}":"99"') == "model-json.ids"
    assert read(zipped(without(NEWEST, record))) == "model-json.ids"
    assert unpickled(NEWEST[record])[0][0].name == chapter.says("In that pickle, `<>(n)` is")
    assert read(zipped(NEWEST | {chapter.says("refuse a `<>` that is not JSON"): b"{"})) == "model-json.document"


def test_the_order_of_a_modules_state(chapter):
    document = json.loads(NEWEST["model.json"])
    module = document["mainModule"]
    module["attributes"] = module["submodules"][0]["attributes"]
    order = chapter.says("a dict of its <>, then its <>, then its <>.")
    state = read(zipped(NEWEST | {"model.json": json.dumps(document)})).state
    assert list(state) == [entry["name"] for kind in order for entry in module[kind]]


def test_the_sign_of_an_integer_in_text(chapter):
    sign = {"minus": "-", "plus": "+"}[chapter.says("perhaps behind a <>.")]
    assert with_document('"tensorId":"0"', f'"tensorId":"{sign}1"') == "model-json.ids"

import json
import re

from ptformat.containers.slices import ZSTD
from ptformat_inspector.spec_data import facts
from specification.grammar import Grammar, State
from tests.spec.chapter import codes
from tests.spec.json_grammar import TERMINALS, JsonGrammar
from tests.spec.members import (
    ZIP,
    calls,
    case,
    check_table,
    is_checkpoint,
    made_with,
    matching,
    members,
    read,
    unpickled,
    without,
)

PLAIN, TWO_RANKS = members("bundles/distributed"), members("bundles/distributed-two-ranks")
PER_RANK, HUGGING_FACE = members("bundles/distributed-per-rank"), members("bundles/distributed-hugging-face")
CODES = {dtype["safetensors"] for dtype in facts("dtypes")["dtypes"] if dtype.get("safetensors")}


def objects(files, name=".metadata"):
    """Those in the metadata, by their class."""
    found = {}
    for one in calls(unpickled(files[name])[0]):
        found.setdefault(type(one).__name__, []).append(one)
    return found


def is_a(value, *classes):
    return type(value).__name__ in classes


def header(data):
    return json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])


def test_the_files_are_those_of_real_checkpoints(chapter):
    contents = {"bare pickle": lambda data: is_a(unpickled(data)[0], "Metadata"), "Whole": lambda data: data[:4] == ZIP}
    check_table(chapter.table("File"), [PLAIN, TWO_RANKS], contents)
    ranks = [name.split("_")[2] for name in sorted(matching("*.distcp", TWO_RANKS))]
    pattern = codes(chapter.table("File")[1][0])[0].replace("<n>", "0")
    assert all(pattern.replace("<rank>", rank) in TWO_RANKS for rank in ranks)
    assert matching("*" + chapter.says("A `<>` file begins like"), PLAIN).keys() == {"__0_0.distcp"}
    assert unpickled(PLAIN[".metadata"])[0].name.startswith(chapter.says("checkpoints `<>` writes a folder") + ".")


def test_the_fields_of_the_metadata(chapter):
    """Each test is given the fields' values, and the code in the row's last cell."""
    real = objects(PLAIN)
    compressed = real | objects(members("bundles/distributed-zstd"))

    def is_slice(values, _):
        file, offset, length = values
        return is_checkpoint(PLAIN[file][offset : offset + length])

    tests = {
        "from a dotted name": lambda values, named: [type(v).__name__ for v in values[0].values()][1:] == named,
        "dict from a `": lambda values, named: all(
            [type(v).__name__ for v in pair] == named for pair in values[0].items()
        ),
        "a tuple that begins with the dtype": lambda values, _: (
            values[0].state[0].name in ("torch.float32", "torch.int64")
        ),
        "whole tensor's size": lambda values, _: is_a(values[0], "Size"),
        "A list of inert": lambda values, named: all(list(chunk.state) == named for chunk in values[0]),
        "The dotted name": lambda values, named: type(values[0]) is str and is_a(values[1], "Size", "NoneType"),
        "The file, and the slice of it in bytes": is_slice,
        "compressed": lambda values, _: values == [None],
    }
    owner, listed = None, set()
    for name, fields, meaning in chapter.table("Class"):
        owner = codes(name)[0] if name else owner
        test = tests.pop(next(words for words in tests if words in meaning))
        assert all(test([one.state.get(field) for field in codes(fields)], codes(meaning)) for one in real[owner])
        assert all(any(field in one.state for one in compressed[owner]) for field in codes(fields))
        listed |= set(codes(fields))
    assert not tests
    assert read(PLAIN | {chapter.says("refuse a `<>` in which"): b""}) == "container.unknown"
    for field in listed - set(codes(fields)):
        assert read(PLAIN | {".metadata": renamed(PLAIN[".metadata"], field)}).startswith("distributed.")


def renamed(data, field):
    return data.replace(bytes([len(field)]) + field.encode(), bytes([len(field)]) + field.upper().encode())


def test_how_chunks_are_put_together(chapter):
    corner, sizes = chapter.says("is element `<>` + *i*"), chapter.says("with the shape `<>`.")
    assert chapter.says("same name, `<>` and `<>`.") == (corner, sizes)
    assert chapter.says("the chunk's `<>`; `None`") == chapter.says("the tuple of its `<>`.") == corner
    for tensor in objects(TWO_RANKS)["TensorStorageMetadata"]:
        ends = [
            map(sum, zip(c.state[corner].args[0], c.state[sizes].args[0], strict=True)) for c in tensor.state["chunks"]
        ]
        assert tuple(map(max, zip(*ends, strict=True))) == tensor.state["size"].args[0]
        assert not any(min(chunk.state[corner].args[0] for chunk in tensor.state["chunks"]))
    place = objects(PLAIN)["_StorageInfo"][0].state
    assert sorted(chapter.says("An `<>` or a `<>` in a file")) == sorted(k for k in place if type(place[k]) is int)


def test_a_compressed_slice(chapter):
    field, count, descriptor, separator = chapter.says("Its `<>` are the {} text `<>`, perhaps with a `<>` and")
    assert objects(members("bundles/distributed-zstd"))["_StorageInfo"][0].state[field] == [descriptor] * count
    assert ZSTD.fullmatch(f"{descriptor}{separator}2") and len(separator) == 1
    assert read(case("bundles/distributed-unknown-transform").path) == chapter.says("falls under {rule}`<>`")


def test_the_dtype_that_a_wrapper_holds(chapter):
    dtypes = {tensor.dtype for tensor in read(members("bundles/distributed-wrapper-chunks")).values()}
    assert dtypes == {chapter.says("each wraps the `<>` weights")}


def test_metadata_for_each_rank(chapter):
    option, absent, pattern = chapter.says("With `<>`, there is no `<>`. Each process writes a `<>` of")
    assert made_with("bundles/distributed-per-rank", option)
    assert absent in PLAIN.keys() - PER_RANK.keys()
    first, *suffixes = chapter.says("those from {} to the highest for which the folder has a `<>` or `<>` file")
    assert {name[name.index(".") :] for name in PER_RANK} == set(suffixes)
    lowest = pattern.replace("<rank>", str(first))
    assert lowest == min(matching(pattern, PER_RANK))
    assert read(without(PER_RANK, lowest)) == "bundle.missing"
    size = chapter.says("each tensor's whole `<>` and")
    sizes = {one.state[size].args[0] for one in objects(PER_RANK, lowest)["TensorStorageMetadata"]}
    assert sizes <= {getattr(value, "shape", None) for value in read(PER_RANK).values()}


def test_the_grammar_of_safetensors(chapter):
    outer, inner = chapter.block("file").split("\n", 1)
    width = {"u32": 4, "u64": 8}[chapter.says("*length* is a `<>`")]
    order = chapter.says("row-major and <>-endian")
    terminals = {
        "length": lambda data, at: [(State(at.at + width, {"n": int.from_bytes(data[at.at :][:width], order)}), None)],
        "header": lambda data, at: [(State(at.at + at.fields["n"], {}), json.loads(data[at.at :][: at.fields["n"]]))],
        "data": lambda data, at: [(State(len(data), {}), None)],
    }
    for data in HUGGING_FACE.values():
        assert Grammar(outer, terminals).matches("file", data)
        grammar = JsonGrammar(inner, {"code": CODES.__contains__} | dict.fromkeys(("start", "end"), TERMINALS["count"]))
        grammar.describes("header", [header(data)])
        start, end = chapter.says("lie from *<>* to *<>* of")
        assert sorted(grammar.found[start]) == [0, *sorted(grammar.found[end])[:-1]]


def test_the_layout_for_hugging_face(chapter):
    assert made_with("bundles/distributed-hugging-face", *chapter.says("**, by `<>(<>)`. There is no"))
    pattern, added = chapter.says("Each file `<>` has"), chapter.says("<rank + {}>")
    names = [re.sub("<[in]>", "00001", re.sub("<rank.*?>", f"{rank + added:05}", pattern)) for rank in range(2)]
    assert names == sorted(HUGGING_FACE)
    outer, inner, rule = chapter.says("In `<>`, the text `<>` is JSON again: `<>`.")
    JsonGrammar(f"info = {rule}").describes(
        "info", [json.loads(header(d)[outer][inner]) for d in HUGGING_FACE.values()]
    )


def test_safetensors_with_metadata(chapter):
    name, option, value, field = chapter.says("**With a `<>`**, by `<>=<>`. The `<>` of")
    made = "bundles/distributed-safetensors"
    assert made_with(made, f"{option}=SerializationFormat.{value}")
    index, place = next(iter(unpickled(members(made)[name])[0].state["storage_data"].items()))
    assert index.state["fqn"] in header(members(made)[place.state["relative_path"]][place.state[field] :])
    assert case(made).data["torch"]["outcomes"] == {"distributed": "refused"}

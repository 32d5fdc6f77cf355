"""The chapter's names, steps and examples are those of the reference's listing and of the judge."""

import ast
import re
from collections import OrderedDict
from math import factorial

import ptformat
from ptformat import Global, Record
from ptformat.naming import MODULE_TABLES, step
from ptformat.tensors.kinds import WrapperTensor
from ptformat_conformance.judge.spelling import Spellings
from ptformat_conformance.model.corpus import frozen_corpus
from ptformat_conformance.model.expectations import REACHES
from tests.spec.chapter import codes

X = ptformat.Tensor("float32", (1,))
ANY = Global("m", "C")


def names(value):
    return [row.name for row in ptformat.listing(value)]


def module_state(tables, **more):
    return dict(zip(tables, ({"w": X}, {"b": X}, {"m": {"t": X}}), strict=True)) | more


def test_a_name_is_its_steps(chapter):
    joiner, empty, one, other = chapter.says(
        "joined with `<>`, integers in decimal. A tensor that is the file's whole value has the empty path, and the "
        "name `<>`. Nothing is escaped, so `<>` and `<>` give the same name"
    )
    assert (names({"a": [X]}), names(X)) == ([f"a{joiner}0"], [ast.literal_eval(empty)])
    assert names(eval(one, {"x": X})) == names(eval(other, {"x": X})) != []
    assert one != other
    assert [str(chapter.says("its index from {})"))] == names([X])


def test_the_parts_of_an_inert_object_are_walked_in_order(chapter):
    (order,) = (walk for value, walk in chapter.table("*v*") if value == "Any other inert object")
    record = Record(ANY, ({"args": X},), {"kwargs": X}, {"state": X}, [{"items": X}], {"entries": X})
    assert re.findall(r"[Ii]ts (\w+)", order) == [name.removeprefix("0.") for name in names(record)]


def test_each_row_of_the_walk_gives_its_rows(chapter):
    """A row says that it gives a row, that it gives none, or that it goes further down."""
    corpus, ordered = frozen_corpus(), OrderedDict()
    ordered.attribute = X
    dense = ptformat.listing(ptformat.load(corpus.case("core/one-tensor").entry))[0].tensor
    nested = next(t for t in ptformat.load(corpus.case("tensors/nested").entry).values() if t.kind == "nested")
    wrapper = WrapperTensor("float32", (1,), state={"inner": X}, arguments=())
    samples = {"A tensor": X, "A dict": {"k": X}, "An ordered dict": ordered, "A list or tuple": [X]}
    samples |= {"A storage": dense.storage, "A [nested": nested, "A [wrapper": wrapper, "Anything else": {X}}
    rows = chapter.table("*v*")
    for start, value in samples.items():
        (walk,) = (walk for name, walk in rows if name.startswith(start))
        found = names(value)
        assert bool(re.match(r"Give an? (optional )?row", walk)) == ("" in found), start
        assert walk.startswith("Nothing") == (not found), start
        assert ("its index" in walk) == ("0" in found), start


def test_the_rows_that_are_optional_are_so_in_the_corpus(chapter):
    rows = [row for case in frozen_corpus().cases() if case.expect for row in case.expect.get("tensors", ())]
    for start, kind in (("A storage", "storage"), ("A [NumPy", "numpy_array"), ("A [nested", "dense")):
        (walk,) = (walk for name, walk in chapter.table("*v*") if name.startswith(start))
        assert ("optional row" in walk) == all(row.get("optional") for row in rows if row["kind"] == kind)


def test_the_forms_of_args(chapter):
    compiled, graph, single, others = chapter.table("Args", "Walk")
    module, _, name = codes(compiled[0])[0].rpartition(".")
    assert compiled[0].startswith("Two,") and "the first" in compiled[1]
    assert names(Record(Global(module, name), (X, {"second": X}))) == codes(compiled[1])
    assert "three tables" in graph[0] and names(Record(ANY, (module_state(MODULE_TABLES), "text")))[0] == "w"
    kinds = re.findall(r"dict|list|tuple|set", single[0])
    samples = {"dict": {0: X}, "list": [X], "tuple": (X,), "set": {X}}
    assert kinds == [kind for kind, value in samples.items() if names(Record(ANY, (value,))) == ["0"]]
    assert (others[1], names(Record(ANY, (None, X)))) == ("As a list", ["1"])


def test_a_module_has_its_tables(chapter):
    for words in ("If the attributes <> are all present", "without the steps <>. An absent"):
        tables = codes(chapter.says(words))
        assert names(Record(ANY, state=module_state(tables, plain=X))) == ["w", "b", "m.t", "plain"]
    assert chapter.says("Each of these {} tables") == len(MODULE_TABLES)
    pair = ({"a": X}, {"b": X}, {"c": X})[: chapter.says("a tuple of {}, the first")]
    assert names(Record(ANY, state=pair)) == ["a", "b"]
    whole = ptformat.load(frozen_corpus().case("objects/sequential").entry)
    assert chapter.says("is in the set `<>` is") in whole.state


def test_many_layers_have_that_many_paths(chapter):
    count = chapter.says("hold a list of all {} have over a billion paths")
    paths = [sum(factorial(n) // factorial(n - length) for length in range(1, n + 1)) for n in (count - 1, count)]
    assert paths[0] < 10**9 < paths[1]


def test_the_steps(chapter):
    text, integer, raw, scalar, plain_tuple, other = chapter.table("Key", "step(key)")
    for example in (*codes(integer[2]), *codes(scalar[2]), *codes(plain_tuple[2])):
        assert str(step(ast.literal_eval(example), 0)) == example
    assert type(step(ast.literal_eval(codes(integer[2])[0]), 0)) is int
    bound = chapter.says("magnitude below {} |")
    assert [step(bound - 1, 0), step(1 - bound, 0), step(bound, 0)] == [bound - 1, 1 - bound, "#0"]
    assert step(b"\xff", 0) == chr(int(re.search(r"U\+(\w+)", raw[1])[1], 16))
    assert step("é".encode(re.search(r"as (\S+),", raw[1])[1]), 0) == "é" == step("é", 0) and text[1] == "The text"
    mark, first = chapter.says("| Any other | `<>` and the entry's position in its dict, from {} |")
    assert names({ANY: X}) == [f"{mark}{first}"] and re.fullmatch(rf"{mark}\d+", codes(other[2])[0])


def test_the_printed_form_is_pythons(chapter):
    low, high = chapter.says("is at least {} and below {}, it is positional")
    assert ["e" in repr(float(x)) for x in (low * 0.99, low, high * 0.99, high)] == [True, False, False, True]
    assert chapter.says("an exponent of at least {} digits") == len(repr(1e-7).partition("-")[2])
    assert codes(chapter.says("The rest are <>. - A tuple")) == [repr(float(x)) for x in ("inf", "-inf", "nan")]
    left, right, comma, last = chapter.says(
        "between `<>` and `<>`, separated by `<> `. A single item is followed by `<>`"
    )
    assert (repr((1, 2)), repr((1,))) == (f"{left}1{comma} 2{right}", f"{left}1{last}{right}")
    usual, other = chapter.says("in a tuple is between `<>`, or between `<>` if")
    assert (repr("a")[0], repr(usual)[0]) == (usual, other)
    assert codes(chapter.says("carriage return are <>. Any")) == [repr(c)[1:-1] for c in "\t\n\r"]
    forms = [re.sub("[0-9a-f]", "N", repr(c)[1:-1]) for c in "\x01\u200b\U000e0001"]
    assert codes(chapter.says("the shortest of <>, in lower case")) == forms


def test_reach_and_spelling(chapter):
    assert [codes(name)[0] for name, _ in chapter.table("Reach", "Rows")] == list(REACHES)
    spellings, meant, other = chapter.says("So <> all spell `<>`, and none of them can hold `<>`.")
    known = Spellings((name, name, True) for name in (meant, other))
    assert all(known.closest(spelling) == [meant] for spelling in codes(spellings))

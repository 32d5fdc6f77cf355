"""The chapter's nodes are those that the reference writes, and that the schema and the judge take."""

import json
import pickle
import re
import struct
from collections import OrderedDict
from dataclasses import replace
from functools import cache

import numpy as np

import ptformat
from ptformat import Device, Global, Record, Size, canonical
from ptformat.canonical_form import LARGEST_SPARSE
from ptformat.tensors.kinds import Quantization
from ptformat_conformance.judge.values import match_values
from ptformat_conformance.model.corpus import frozen_corpus
from tests.spec.chapter import codes

FULL_RECORD = Record(Global("m", "C"), (1,), {"k": 2}, 3, [4], {5: 6})
WITH_ATTRIBUTE = OrderedDict(a=1)
WITH_ATTRIBUTE.note = 2
SAMPLES = {
    "complex": [1j],
    "text with a surrogate": ["\ud800"],
    "bytes, bytearray": [b"a", bytearray(b"a")],
    "list, tuple, size": [[1]],
    "dict": [{1: 2}],
    "ordered dict": [WITH_ATTRIBUTE],
    "inert object": [FULL_RECORD],
}
CASES = "release/1-10-2-sparse core/one-tensor tensors/quantized-per-channel tensors/sparse-csr tensors/jagged "
CASES += "tensors/meta tensors/nested tensors/rebuild-wrapper-subclass-an-argument-too-many-twin "
CASES += " ".join(f"tensors/{layout}-with-a-batch-and-a-dense-axis" for layout in ("csc", "bsr", "bsc"))


def form(template):
    """The type that a node's template gives, and its fields with what each holds."""
    fields = dict(re.findall(r'"(\w+)"(?:: (\[node, …\]|"\w+"|\w+|…))?', template))
    return json.loads(fields.pop("type")), fields


def fits(value, holds):
    is_array = isinstance(value, list)
    return {
        "[node, …]": is_array and not any(isinstance(item, list) for item in value),
        "entries": is_array and all(isinstance(item, list) and len(item) == 2 for item in value),
        "node": not is_array,
        "float": isinstance(value, dict) and value["type"] == "float",
        "…": isinstance(value, str),
        "": True,
    }[holds]


def assert_has_form(node, template):
    kind, fields = form(template)
    assert (node["type"], list(node)[1:]) == (kind, list(fields))
    assert all(fits(node[name], holds) for name, holds in fields.items())


@cache
def tensor_nodes():
    """One of each kind, with a subclass and a state."""
    found = {}
    for name in CASES.split():
        value = ptformat.load(frozen_corpus().case(name).entry)
        for tensor in (item for item in value.values() if isinstance(item, ptformat.Tensor)):
            tensor.subclass, tensor.state = Global("m", "C"), {"a": 1}
            found.setdefault(tensor.kind, canonical(tensor))
    return found


def per_channel():
    rows = ptformat.listing(ptformat.load(frozen_corpus().case("tensors/quantized-per-channel").entry))
    return next(row.tensor for row in rows if row.kind == "quantized")


def test_each_template_is_the_form_of_its_values(chapter):
    rows = dict(row for table in chapter.tables("Value", "Node") for row in table)
    for name, values in SAMPLES.items():
        templates = [code for code in codes(rows[name]) if code.startswith("{")]
        for value, template in zip(values, templates, strict=True):
            assert_has_form(canonical(value), template)
    assert codes(rows["none, bool"]) == [json.dumps(canonical(value)) for value in (None, True, False)]
    assert codes(rows["list, tuple, size"])[1:] == [canonical(value)["type"] for value in ((), Size())]
    assert codes(rows["set, frozenset"]) == [canonical(value)["type"] for value in (set(), frozenset())]
    assert codes(rows["ordered dict"])[1] == (canonical(WITH_ATTRIBUTE).keys() - canonical(OrderedDict()).keys()).pop()
    assert chapter.says("inert object has the type `<>`.") == canonical(FULL_RECORD)["type"]
    assert chapter.says("an array of `<>` pairs") == "[{}, {}]".format(*canonical({"key": "value"})["entries"][0])


def test_each_literal_node_is_that_of_the_value_which_it_spells(chapter):
    rows = dict(chapter.tables("Value", "Node")[0])
    names = ("Any other int", "float", "global", "device")
    number, real, named, device = nodes = [json.loads(codes(rows[name])[0]) for name in names]
    values = int(number["hex"], 16), float(real["text"]), Global(named["module"], named["name"])
    assert [*map(canonical, values), canonical(Device(device["name"], device["index"]))] == nodes
    assert struct.unpack(">d", bytes.fromhex(real["hex"])) == (values[1],)
    assert int(number["hex"], chapter.says("magnitude in base {},")) == values[0]
    assert chapter.says("bits, <>-endian") == "big"
    assert chapter.says("the index is `<>` if") == json.dumps(canonical(Device("cpu"))["index"])


def test_the_numbers(chapter):
    bound = chapter.says("int of magnitude below {} |")
    assert (canonical(bound - 1), canonical(bound)["type"]) == (bound - 1, "int")
    assert chapter.says("is {} lower-case digits") == len(canonical(b"\xff")["hex"])
    assert chapter.says("each surrogate as {} bytes") == len(bytes.fromhex(canonical("\ud800")["hex"]))
    assert chapter.says("more than {} elements") == LARGEST_SPARSE
    assert chapter.says("Numbers count from {} in") == tensor_nodes()["dense"]["storage"]
    first, again = canonical([shared := [], shared])["items"]
    assert chapter.says("Ids count from {} in") == first["id"]
    later, own = chapter.says("appearance is `<>`, and the first node then has the field `<>`.")
    assert json.loads(later.replace(" n", " 0")) == again
    assert json.loads("{" + own.replace(" n", " 0") + "}").items() < first.items()


def test_a_tensor_has_just_the_fields_of_its_kind(chapter):
    nodes, rows = tensor_nodes(), chapter.table("Field", "Present for")
    assert set(codes(next(holds for names, _, holds in rows if names == "`kind`"))) == nodes.keys()
    for kind, node in nodes.items():
        expected = {"type"}
        for names, present, _ in rows:
            is_named = kind.partition("_")[0] in re.findall(r"\w+", present)
            if present == "all" or is_named != present.startswith("any but"):
                expected.update(codes(names))
        assert node.keys() == expected, kind
    holds = {codes(names)[0]: codes(text) for names, _, text in rows}
    assert set(holds["data"][1:]) == {kind for kind, node in nodes.items() if node["data"] is None}
    assert holds["parts"] == list(nodes["sparse_csr"]["parts"]["values"])
    assert holds["components"] == list(nodes["nested"]["components"][0])
    per_tensor = canonical(replace(per_channel(), quantization=Quantization(0.5, 1)))
    assert chapter.says("each array has {} item and the axis is `<>`.") == (len(per_tensor["scales"]), "null")
    assert per_tensor["axis"] is None
    assert json.loads(chapter.says("A tensor is `<>, …}`") + "}").items() < nodes["dense"].items()


def test_storages_and_numpy_values(chapter):
    dense = ptformat.load(frozen_corpus().case("core/one-tensor").entry)
    assert_has_form(canonical(ptformat.listing(dense)[0].tensor.storage), chapter.says("A bare storage is `<>`"))
    array, scalar = chapter.says("of plain numbers is `<>`, or `<>`.")
    assert_has_form(canonical(ptformat.load(pickle.dumps(np.ones(2)))), array)
    assert canonical(ptformat.load(pickle.dumps(np.float64(1))))["type"] == scalar


def test_what_an_answer_must_give(chapter):
    needed = codes(chapter.says("MUST give a tensor's <>, a nested"))
    node = tensor_nodes()["dense"]
    least = {name: node[name] for name in ("type", *needed)}
    assert match_values(node, least, ()) is None
    assert set(needed) == set(tensor_nodes()["nested"]["components"][0])

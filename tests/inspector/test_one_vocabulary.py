"""A place has one name in every command, and a feature has one name in the inspector and in the generator."""

import json
from dataclasses import replace

import pytest

from ptformat_conformance.generator.model import Call, Global, tensor
from ptformat_conformance.generator.traits import traits
from ptformat_inspector.features import features
from ptformat_inspector.tolerant_reading import read_tolerantly

from .values import instance, module, zipped

GGUF = b"GGUF" + bytes(20)


def siblings():
    return {"w": tensor(), "blob": GGUF}


PLACES = {
    "('a', 1)": {("a", 1): siblings()},
    "1.5": {1.5: siblings()},
    "None": {None: siblings()},
    "True": {True: siblings()},
    "raw": {b"raw": siblings()},
    "#1": {"first": 0, frozenset([1]): siblings()},
    "#0": {1 << 70: siblings()},
    "net.head": {"net": module(modules={"head": instance("net.Head", **siblings())})},
    "made.1": {"made": Call(Global("net", "make"), (7, siblings()))},
    "like._parameters": {"like": {"_parameters": siblings(), "_buffers": {}, "_modules": {}}},
}


@pytest.mark.parametrize("name", PLACES)
def test_the_listing_its_warnings_and_show_give_a_place_the_same_name(name, run, file):
    path = file(zipped(PLACES[name]))
    _, out, err = run("ls", "--json", path)
    assert [row["name"] for row in json.loads(out)] == [f"{name}.w"]
    assert f"the bytes value {name + '.blob'!r} holds a GGUF file" in err
    status, out, _ = run("show", path, "--part", f"{name}.blob")
    assert (status, out.partition(": b'GGUF")[0]) == (0, f"{name}.blob")


def test_show_says_which_key_a_number_stands_for(run, file):
    value = {"#own": 1, frozenset([5]): 2, "table": Call(Global("net", "Table"), entries={frozenset([6]): tensor()})}
    lines = run("show", file(zipped(value)))[1].splitlines()
    assert [line.strip().partition(":")[0] for line in lines[1:]] == [
        "#own",
        "#1 (the key {5})",
        "table",
        "#0 (the key {6})",
    ]


def test_a_tensor_that_only_the_context_of_a_compiled_module_holds_is_not_lost_in_silence(run, file):
    compiled = Global("torch._dynamo.eval_frame", "OptimizedModule")
    value = Call(compiled, (module({"w": tensor()}), instance("net.Context", kept=tensor(first=9))))
    assert "not listed: 1 tensor only in the context of a compiled module" in run("ls", file(zipped(value)))[2]


def view(shape, strides, **fields):
    return {"w": replace(tensor((6,)), shape=shape, strides=strides, **fields)}


FEATURES = {
    "expanded": view((2, 6), (0, 1)),
    "overlapping": view((3, 4), (1, 1)),
    "unusual-strides": view((1, 6), (99, 1)),
    "longer-storage": view((5,), (1,)),
    "offset": view((5,), (1,), offset=1),
    "scalar": {"w": tensor(())},
    "empty-tensor": {"w": tensor((0,))},
    "high-rank": {"w": tensor((1,) * 6)},
    "tensor-state": {"w": tensor(state={"note": 1})},
    "location": {"w": replace(tensor(), storage=replace(tensor().storage, location="cuda:0"))},
    "int-key": {3: tensor()},
    "unicode": {"ñ": tensor()},
    "nested-dict": {"inner": {"w": tensor()}},
}


@pytest.mark.parametrize("name", FEATURES)
def test_the_generator_and_the_inspector_call_a_feature_by_one_name(name):
    def both(value):
        return name in traits(value), name in features(read_tolerantly(zipped(value)))

    assert both(FEATURES[name]) == (True, True)
    assert both({"w": tensor()}) == (False, False)

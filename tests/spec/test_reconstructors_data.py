"""The reference has the reconstructors of `reconstructors.json`, and no others, and takes the same arguments."""

import inspect
from dataclasses import replace

import pytest

from ptformat.pickle import calls
from ptformat.tensors import dense, early, special
from ptformat_conformance.generator.model import tensor, tensor_of
from ptformat_conformance.generator.tables.arguments import COO, DENSE, QUANTIZED, SAMPLES, WRONG
from ptformat_inspector.spec_data import facts
from tests.spec.tensor_files import call, read, refusal

DATA = facts("reconstructors")
FUNCTIONS = {name: each for each in DATA["reconstructors"] for name in (each["name"], *each["earlier_names"])}
VALID = {f"{sample.call.callable.module}.{sample.call.callable.name}": sample.call for sample in SAMPLES}


def test_the_names():
    assert FUNCTIONS.keys() == (calls.RECONSTRUCTORS.keys() | dense.FROM_TYPE) - {*calls.TYPE_TAGS, *early.CLASSES}
    assert VALID.keys() == {function["name"] for function in DATA["reconstructors"]}


def test_the_early_classes():
    modules, prefixes = DATA["early_classes"]["modules"], DATA["early_classes"]["prefixes"]
    classes = {f"{m}.{p}{end}": prefixes[p] for m in modules for p in prefixes for end in ("Tensor", "Storage")}
    assert classes == {name: make().dtype for name, make in early.CLASSES.items()}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_kind_and_the_number_of_arguments(name):
    kind, arguments, args = FUNCTIONS[name]["kind"], FUNCTIONS[name]["arguments"], VALID[FUNCTIONS[name]["name"]].args
    least = sum("default" not in argument for argument in arguments)
    counts = range(max(least - 1, 0), len(args) + 2)
    taken = [count for count in counts if not refusal(call(name, *(*args, None)[:count]))]
    assert taken == list(range(least, len(arguments) + 1))
    assert (kind == "early") == (name in early.RECONSTRUCTORS)
    assert (kind not in ("dense", "early")) == (name in special.RECONSTRUCTORS)
    made = read(call(name, *args)).kind.replace("jagged", "nested").removesuffix("_coo")
    assert made == ("dense" if kind in ("device", "early") else kind)


@pytest.mark.parametrize("name", VALID)
def test_each_argument(name):
    def changed(at, value):
        return replace(VALID[name], args=(*VALID[name].args[:at], value, *VALID[name].args[at + 1 :]))

    for at, argument in enumerate(FUNCTIONS[name]["arguments"]):
        takes_anything = argument["type"] in ("ignored", "state", "bool")  # A loader may refuse what is not a bool.
        assert takes_anything == (not refusal(changed(at, b"x"))), argument
        for make in WRONG.get(argument["type"], {}).values():
            assert refusal(changed(at, make(VALID[name].args[at]))), argument
        if argument["type"] == "bool" and FUNCTIONS[name]["kind"] != "quantized":
            assert read(changed(at, True)).requires_grad
        if "default" in argument:
            assert [*inspect.signature(calls.RECONSTRUCTORS[name]).parameters.values()][at].default is argument[
                "default"
            ]


def test_the_other_forms():
    values = {"storage": QUANTIZED.storage, "offset": 0, "size": DENSE.shape, "stride": DENSE.strides, "scale": 0.5}
    values |= {"zero_point": 1, "requires_grad": False, "hooks": None, "indices": COO.parts[0], "values": tensor((2,))}
    values |= {"crow_indices": tensor_of([0, 1, 2], "int64"), "col_indices": tensor_of([2, 0], "int64")}
    kinds = []
    for function in DATA["reconstructors"]:
        for layout, form in enumerate(function["other_forms"], 1):
            args = [(values | {"layout": layout})[argument["name"]] for argument in form["arguments"]]
            kinds.append(read(call(function["name"], *args)).kind)
    assert kinds == ["quantized", "sparse_coo", "sparse_csr"]

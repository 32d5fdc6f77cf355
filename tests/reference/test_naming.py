"""Names, and what a listing does about tensors that it cannot give."""

import random

import pytest

import ptformat
from ptformat import Global, Record
from ptformat_conformance.cli.main import main
from ptformat_conformance.judge.tensors import match_listing
from ptformat_conformance.judge.values import match_values
from ptformat_conformance.model.corpus import frozen_corpus
from ptformat_conformance.model.expectations import expectation

CORPUS = frozen_corpus()


def loaded(identifier):
    return ptformat.load(CORPUS.case(identifier).entry)


def names(value, **options):
    return [row.name for row in ptformat.listing(value, **options)]


def module(**children):
    parameters = {"weight": ptformat.Tensor("float32", (1,))}
    return Record(Global("m", "Layer"), state={"_parameters": parameters, "_buffers": {}, "_modules": children})


def test_four_hundred_layers_that_list_each_other_are_listed_once_each():
    layers = [module() for _ in range(400)]
    for layer in layers:
        layer.state["siblings"] = layers
    assert names(layers) == [f"{number}.weight" for number in range(400)]


def test_a_module_keeps_every_name_that_has_the_fewest_plain_attributes():
    shared, helper = module(), module()
    root = module(a=shared, b=shared)
    root.state |= {"alias": shared, "first": helper, "second": [helper]}
    shared.state["helper"] = helper
    helper.state["again"] = [module(inner=helper), shared]
    with_helper = [
        f"{at}.{name}" for at in ("a.helper", "b.helper", "first", "second.0") for name in ("weight", "again.0.weight")
    ]
    assert sorted(names(root)) == sorted(["weight", "a.weight", "b.weight", *with_helper])


def test_the_reference_and_the_suite_name_tangled_modules_alike():
    draw = random.Random(5)
    for _ in range(100):
        layers = [module() for _ in range(5)]
        for layer in layers:
            layer.state["_modules"].update({f"m{n}": draw.choice(layers) for n in range(draw.randrange(2))})
            layer.state["others"] = draw.sample(layers, draw.randrange(3))
        assert names(layers[0]) == [row["name"] for row in expectation(ptformat.canonical(layers[0]))["tensors"]]


def test_a_compiled_graph_module_is_named_as_its_state_dict():
    graph = Record(
        Global("torch.fx.graph_module", "reduce_graph_module"), (module(conv=module()).state, "import torch")
    )
    compiled = Record(Global("torch._dynamo.eval_frame", "OptimizedModule"), (graph, None))
    assert names({"model": compiled}) == ["model._orig_mod.weight", "model._orig_mod.conv.weight"]


def test_a_presumed_tensor_says_so():
    for suffix in ("", "-parameter", "-attribute"):
        row, control = ptformat.listing(loaded(f"tensors/vendor-reconstructor{suffix}"))
        assert (row.kind, row.tensor.reconstructor.name, control.kind) == (
            "presumed",
            "_rebuild_vendor_tensor",
            "dense",
        )


def test_an_unknown_reconstructor_is_refused_by_name_unless_the_caller_takes_it():
    value, met = loaded("tensors/vendor-dtype"), []
    with pytest.raises(ptformat.FormatError, match=r"the tensor 'value' is made by '.*\._rebuild_vendor_tensor'"):
        ptformat.listing(value)
    assert names(value, on_unknown=lambda *found: met.append(found)) == ["control"]
    assert met == [(("value",), value["value"])]


def test_a_storage_with_no_shape_beside_it_is_still_a_vector():
    storage = loaded("core/dtype-bfloat16")["value"].storage
    assert [row.kind for row in ptformat.listing(Record(Global("m", "Buffer"), (storage, "name", ["a"])))] == [
        "storage"
    ]


def test_dropping_or_flattening_a_vendors_tensor_fails():
    rows = CORPUS.case("tensors/vendor-reconstructor").expect["tensors"]
    storage = loaded("tensors/vendor-reconstructor")["value"].storage
    flat = {"name": "value.0", "dtype": "float32", "shape": [8], "data": storage.read().hex()}
    outcomes = [match_listing(rows, "everything", None, answer, ()) for answer in ([rows[1]], [flat, rows[1]], rows)]
    assert [outcome and outcome.outcome for outcome in outcomes] == ["dropped", "wrong", None]


def test_a_huge_sparse_tensor_has_to_be_given_by_its_parts():
    expect = CORPUS.case("tensors/sparse-coo-adjacency").expect
    sparse, control = expect["tensors"]
    assert match_listing(expect["tensors"], "everything", None, [sparse, control], ()).outcome == "dropped"
    assert match_listing(expect["tensors"], "everything", None, [*sparse["parts"].values(), control], ()) is None
    answer = ptformat.canonical(loaded("tensors/sparse-coo-adjacency"))
    assert match_values(expect["value"], answer, ()) is None
    del answer["entries"][0][1]["parts"]["values"]
    assert match_values(expect["value"], answer, ()).outcome == "dropped"


def test_a_huge_sparse_tensor_is_hashed_by_its_parts(capsys):
    assert main(["ls", "--sha256", str(CORPUS.case("tensors/sparse-coo-adjacency").entry)]) == 0
    out, err = capsys.readouterr()
    assert ([len(line.split()[-1].removeprefix("parts:")) for line in out.splitlines()[1:3]], err) == ([64, 64], "")

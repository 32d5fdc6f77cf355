"""Classes and arrays, in the forms of dill 0.4 and cloudpickle 3."""

from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ptformat_conformance.generator.encoding import Encoding
from ptformat_conformance.generator.model import Array, Call, Global, Meta, Persistent, pack, tensor
from recipes.drafts import Draft
from recipes.synthesised.making import fixture, made, tensors_only, then_control
from recipes.synthesised.rare_arguments import call_of, given, swap

BY_VALUE = "value.by-value"
DILL, CLOUDPICKLE = "dill", "cloudpickle"


def _dill(name: str, *args: Any) -> Call:
    return Call(Global("dill._dill", name), args)


def _dill_class(base: Global) -> Call:
    return _dill("_create_type", _dill("_load_type", "type"), "Local", (base,), {"__module__": "__main__"})


def _cloudpickle_class(base: Global) -> Call:
    arguments = Global("builtins", "type"), "Local", (base,), {"__module__": "__main__"}, base.name, None
    return Call(Global("cloudpickle.cloudpickle", "_make_skeleton_class"), arguments)


def _case(id: str, description: str, rules: str, value: Any, written: Any, writer: str, *encoding: Encoding) -> Draft:
    draft = made(id, description, rules, then_control(value=value), *encoding, written=then_control(value=written))
    return draft.either(f"A loader that imports what a file names can read it only with {writer} installed.")


def cases() -> Iterator[Draft]:
    array = Array("float32", (2, 3), pack("float32", range(1, 7)))
    call = call_of(array)
    written = _dill("_create_array", call.callable, call.args, call.state, None)
    yield _case(
        "objects/dill-array", "A NumPy array, as dill writes it.", "numpy.values value.by-value", array, written, DILL
    )
    written = Call(_dill("_load_type", "set"), ([4],))
    yield _case(
        "objects/dill-set",
        "A set, whose class dill asks for by a call.",
        "value.standard value.by-value",
        {4},
        written,
        DILL,
    )
    yield from map(tensors_only, _classes())


def _classes() -> Iterator[Draft]:
    weight = tensor((3,))
    subclass = call_of(replace(weight, subclass=fixture("TaggedTensor")))
    for name, make, writer in (("dill", _dill_class, DILL), ("cloudpickle", _cloudpickle_class, CLOUDPICKLE)):
        written = given(subclass, 1, make(Global("torch", "Tensor")))
        description = f"The class of a tensor is pickled by value, as {name} does it."
        yield _case(f"tensors/{name}-subclass", description, f"{BY_VALUE} tensor.subclass", weight, written, writer)
    pair = Meta(
        "float32", (3,), subclass=fixture("PairTensor"), state={"first": weight, "second": tensor((3,), first=11)}
    )
    local, call = _cloudpickle_class(fixture("PairTensor")), call_of(pair)
    written = given(given(call, 1, local), 2, swap(call.args[2], 0, local))
    description = "The class of a wrapper is pickled by value."
    yield _case("tensors/cloudpickle-wrapper", description, f"{BY_VALUE} wrapper.content", pair, written, CLOUDPICKLE)
    state = {"_parameters": {"weight": replace(weight, parameter=True)}, "_buffers": {}, "_modules": OrderedDict()}
    local = _dill_class(Global("torch.nn.modules.module", "Module"))
    module = Call(local, state=state, new=True)
    description = "The class of a module is pickled by value."
    yield _case("objects/dill-module", description, f"{BY_VALUE} name.module", module, module, DILL)
    written = replace(module, callable=Persistent(("module", local, None, None)))
    description = "The class in a legacy module id is pickled by value."
    rules = f"{BY_VALUE} legacy.module-id"
    yield _case("objects/dill-module-legacy", description, rules, module, written, DILL, Encoding("legacy"))

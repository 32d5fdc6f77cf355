"""Tensors that are pickled through a function that the specification does not name. None of these functions exists."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ptformat_conformance.generator.model import Call, Global, Tensor, tensor
from recipes.drafts import Draft
from recipes.synthesised.making import fixture, made, tensors_only, then_control
from recipes.synthesised.rare_arguments import call_of, given, wrong

UNKNOWN = "tensor.unknown"
VENDOR = fixture("_rebuild_vendor_tensor")
MAY_REFUSE = "Only the function knows what its further arguments mean."


def cases() -> Iterator[Draft]:
    # Not the whole storage, nor in its order, so that no vector can pass for it.
    view = Tensor(tensor((8,)).storage, (2, 3), (1, 2), offset=1)
    yield from _presumed(view)
    yield from _refused(view)
    description = "A function of another module is called _rebuild_tensor_v2, has no storage, and so makes a record."
    value = then_control(value=Call(fixture("_rebuild_tensor_v2"), (1, "two")))
    yield made("pickle/namesake-of-reconstructor", description, "value.record", value).either(
        "The function does not exist, so a loader that imports it fails."
    )


def _through(function: Global, view: Tensor, *more: Any) -> Call:
    return Call(function, (*call_of(view).args[:6], *more))


def _presumed(view: Tensor) -> Iterator[Draft]:
    vendor = _through(VENDOR, view, Call(fixture("Colour"), (3,)))
    tagged = call_of(replace(view, state={"mark": 4}))
    for name, description, written in (
        ("", "A vendor's function is given the arguments of _rebuild_tensor_v2, and a member of an enum.", vendor),
        (
            "-parameter",
            "A parameter wraps the tensor of a vendor's function.",
            given(call_of(replace(view, parameter=True)), 0, _through(VENDOR, view, True)),
        ),
        ("-attribute", "A tensor with an attribute is made by a vendor's function.", given(tagged, 0, VENDOR)),
    ):
        value, spelled = then_control(value=view), then_control(value=written)
        draft = made(f"tensors/vendor-reconstructor{name}", description, UNKNOWN, value, written=spelled)
        yield tensors_only(draft).either(MAY_REFUSE)


def _refused(view: Tensor) -> Iterator[Draft]:
    description = "The view that the unknown reconstructors are given, made by _rebuild_tensor_v2."
    # With no value to compare, every loader is asked for its listing.
    twin = tensors_only(made("tensors/known-reconstructor", description, UNKNOWN, then_control(value=view)))
    yield twin
    later, as_bytes = (
        Global("torch._utils", "_rebuild_tensor_v99"),
        replace(view, storage=tensor((8,), "uint8").storage),
    )
    for name, description, call in (
        ("later-reconstructor", "A function of torch._utils that no release has.", _through(later, view, 2)),
        (
            "later-reconstructor-of-tensors",
            "A function of torch._utils that no release has is given a tensor and a size.",
            Call(Global("torch._utils", "_rebuild_tiled_tensor"), (view, (4, 6))),
        ),
        (
            "vendor-dtype",
            "A vendor's function is also given a dtype.",
            _through(VENDOR, view, Global("torch", "int32")),
        ),
        (
            "vendor-bytes",
            "A vendor's function is given bytes, and a number that may be a dtype.",
            _through(VENDOR, as_bytes, 5),
        ),
        (
            "vendor-namesake-with-flags",
            "A function of another module is called _rebuild_tensor_v2, and is given a dict that may be flags.",
            _through(fixture("_rebuild_tensor_v2"), view, {"neg": True}),
        ),
        (
            "vendor-shape-only",
            "A vendor's function is given a name, a storage and a shape.",
            Call(VENDOR, ("tiled", view.storage, [2, 4])),
        ),
        (
            "vendor-nested-arguments",
            "A vendor's function is given the arguments of a view as one tuple.",
            Call(VENDOR, (call_of(view).args, "tiled")),
        ),
    ):
        yield wrong(name, description, UNKNOWN, twin, call)

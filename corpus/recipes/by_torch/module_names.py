"""Whole modules whose names do not follow from their attributes alone: fx, compiled, quantized and self-referring."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import nn

from recipes.by_torch.packages import MODEL, package
from recipes.by_torch.saving import filled, module_expectation, ramp, saved
from recipes.drafts import Draft

DETOURS = "name.detours"


def cases() -> Iterator[Draft]:
    yield from _pickled_as_calls()
    yield from _referring_to_each_other()
    linear = torch.ao.nn.quantized.Linear(3, 2)
    linear.set_weight_bias(torch.quantize_per_tensor(ramp(2, 3), 0.25, 0, torch.qint8), ramp(2, start=21))
    description = "A whole quantized Linear, whose weights are packed in an attribute that is none of its tables."
    draft = saved(
        "tensors/quantized-module", description, "name.module quantized.content", linear, tags="module quantized qint8"
    )
    assert _required(draft) == ["_packed_params._packed_params.0.0", "_packed_params._packed_params.0.1"]
    yield draft


def _required(draft: Draft) -> list[str]:
    return [row["name"] for row in (draft.expect or {})["tensors"] if not row.get("optional")]


def _module(name: str, description: str, rules: str, module: Any, **fields: Any) -> Draft:
    draft = saved(f"objects/{name}", description, rules, module, tags="module", **fields)
    assert _required(draft) == list(module.state_dict())
    return draft


def _network() -> Any:
    return filled(nn.Sequential(nn.Linear(3, 2), nn.Sequential(nn.Linear(2, 1))))


def _pickled_as_calls() -> Iterator[Draft]:
    traced, compiled = torch.fx.symbolic_trace(_network()), torch.compile(_network(), backend="eager")
    # The settings that it would keep hold paths of this machine.
    vars(compiled.dynamo_ctx)["compiler_config"] = None
    fields: dict[str, Any] = {"tensors_only": True, "varies": True}
    yield _module("fx-module", "A whole GraphModule: a call on its attributes.", "name.module", traced, **fields)
    description = "A whole compiled module: a call on the module that it wraps."
    yield _module("compiled-module", description, "name.module", compiled, **fields)
    expect = module_expectation(traced.state_dict())
    description = "A GraphModule inside a package."
    yield package(
        "fx-module",
        description,
        "name.module package.reduce",
        {MODEL: traced},
        expect=expect,
        tags="module",
        varies=True,
    )


def _layers(count: int) -> Any:
    return filled(nn.Sequential(*(nn.Linear(1, 1, bias=False) for _ in range(count))))


def _referring_to_each_other() -> Iterator[Draft]:
    model = _layers(12)
    for layer in model:
        layer.siblings = list(model)
    yield _module("layers-list-siblings", "Twelve layers each hold a list of all twelve.", DETOURS, model)
    model = _layers(2)
    model[0].following = [model[1]]
    description = "A layer refers to the next, which is thus met first under a name that state_dict() does not give."
    yield _module("layer-refers-to-next", description, DETOURS, model)
    model, helpers = _layers(1), list(filled(nn.Sequential(*(nn.Linear(2, 1, bias=False) for _ in range(3)))))
    model.helpers = helpers
    for helper in helpers:
        helper.siblings = list(helpers)
    description = "Three modules that list each other are in a plain list, so only detours lead to them."
    yield _module("unregistered-siblings", description, DETOURS, model)

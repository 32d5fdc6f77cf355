"""Modules that torch's own tools have changed: quantized, compiled, traced by fx, pruned and weight-normed."""

from collections.abc import Iterator
from typing import Any

import torch
from my_project import Net, Perceptron
from torch import nn
from torch.ao import quantization
from torch.nn.utils import parametrizations, prune

from recipes.by_framework.watching import module_rows, seeded, watching
from recipes.drafts import Draft


def quantized(model: Any, example: Any) -> Any:
    wrapped = quantization.QuantWrapper(seeded(model)).eval()
    wrapped.qconfig = quantization.get_default_qconfig("x86")
    observed = quantization.prepare(wrapped)
    observed(example)
    return quantization.convert(observed)


def dynamically_quantized() -> Any:
    return quantization.quantize_dynamic(seeded(Perceptron()))


def statically_quantized() -> Any:
    return quantized(nn.Sequential(nn.Conv2d(3, 4, 2), nn.Conv2d(4, 2, 1)), torch.randn(2, 3, 4, 4))


def pruned() -> Any:
    model = seeded(Perceptron())
    prune.l1_unstructured(model.hidden, "weight", 0.5)
    return model


def normed() -> Any:
    layers = nn.utils.weight_norm(nn.Conv1d(2, 3, 4)), parametrizations.weight_norm(nn.Linear(3, 2))
    return seeded(nn.Sequential(*layers))


def cases() -> Iterator[Draft]:
    with watching() as watch:
        yield watch.saved("whole-module", "A whole model of the user's own class.", seeded(Net()), "model.pt")
        weights = dynamically_quantized().state_dict()
        description = "The state dict after quantize_dynamic: each weight is in a tuple with its bias."
        yield watch.saved("torch-ao-dynamic", description, weights, "model.pt")
        weights = statically_quantized().state_dict()
        yield watch.saved(
            "torch-ao-static", "The state dict of convolutions quantized by channel.", weights, "model.pt"
        )

        compiled = torch.compile(seeded(Net()), backend="eager")
        description = "The state dict of a compiled model, whose keys begin with _orig_mod."
        yield watch.saved("compiled-state-dict", description, compiled.state_dict(), "model.pt")
        expect = {"tensors": module_rows(compiled.state_dict())}
        yield watch.saved("compiled-whole", "A whole compiled model.", compiled, "model.pt", expect=expect)

        traced = torch.fx.symbolic_trace(seeded(Net()))
        expect = {"tensors": module_rows(traced.state_dict())}
        description = "A whole GraphModule, which is a call on its attributes and its generated code."
        yield watch.saved("fx-whole", description, traced, "model.pt", expect=expect)

        description = "A whole pruned model: the original weight, its mask, and their product as an attribute."
        yield watch.saved("pruned-whole", description, pruned(), "model.pt")

        description = "A state dict with both forms of weight norm, under the key that vocoders use."
        yield watch.saved("weight-normed", description, {"generator": normed().state_dict()}, "g.pt", "generator")

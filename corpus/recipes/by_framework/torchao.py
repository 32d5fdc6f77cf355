"""torchao's quantized weights, which are wrapper subclasses."""

from collections.abc import Iterator

import torch
from my_project import Perceptron
from torchao import quantization

from recipes.by_framework.watching import seeded, watching
from recipes.drafts import Draft


def cases() -> Iterator[Draft]:
    for name, config in (("int8", quantization.Int8WeightOnlyConfig), ("float8", quantization.Float8WeightOnlyConfig)):
        with watching("torchao") as watch:
            model = seeded(Perceptron()).to(torch.bfloat16)
            quantization.quantize_(model, config())
            description = f"A state dict whose weights each wrap {name} elements and their scales."
            yield watch.saved(f"torchao-{name}", description, model.state_dict(), "model.pt")

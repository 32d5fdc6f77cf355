"""torchao's quantized weights, which are wrapper subclasses."""

from collections.abc import Iterator
from typing import Any

import torch
from my_project import Perceptron
from torchao import quantization

from recipes.by_framework.watching import seeded, watching
from recipes.drafts import Draft

CONFIGS = {"int8": quantization.Int8WeightOnlyConfig, "float8": quantization.Float8WeightOnlyConfig}


def quantized(kind: str) -> Any:
    model = seeded(Perceptron()).to(torch.bfloat16)
    quantization.quantize_(model, CONFIGS[kind]())
    return model


def cases() -> Iterator[Draft]:
    for name in CONFIGS:
        with watching("torchao") as watch:
            model = quantized(name)
            description = f"A state dict whose weights each wrap {name} elements and their scales."
            yield watch.saved(f"torchao-{name}", description, model.state_dict(), "model.pt")

"""dill and cloudpickle, which write a script's classes and functions by value."""

from collections.abc import Iterator
from typing import Any

import cloudpickle
import dill
import numpy as np
import torch

from recipes.by_framework.watching import seeded, watching
from recipes.drafts import Draft

SCRIPT = """
import torch

class Gate(torch.nn.Module):
    def __init__(self):
        torch.nn.Module.__init__(self)
        self.inner, self.activation = torch.nn.Linear(3, 2), lambda x: x * x

    def forward(self, x):
        return self.activation(self.inner(x))
"""
OURS = "The code in it is the recipe's own, compiled as train.py."


def of_a_script() -> Any:
    names = {"__name__": "__main__"}
    exec(compile(SCRIPT, "train.py", "exec"), names)
    return seeded(names["Gate"]())  # type: ignore[operator]


def cases() -> Iterator[Draft]:
    for pickler in (dill, cloudpickle):
        name = pickler.__name__
        with watching(name) as watch:
            torch.save(of_a_script(), "model.pt", pickle_module=pickler)
            description = f"A whole model, whose class and a lambda {name} wrote by value."
            yield watch.case(f"{name}-whole", description, "model.pt", synthesised=OURS, varies=True)
    with watching("dill") as watch:
        checkpoint = {"losses": np.random.rand(2, 3), "model": of_a_script().state_dict(), "best": np.float32(0.75)}
        torch.save(checkpoint, "latest.ckpt", pickle_module=dill)
        yield watch.case("dill-checkpoint", "Weights and NumPy values, written with dill.", "latest.ckpt", "model")

"""Real torch as the reader of a writer's file. A request's `resource` names the mode."""

import re
import warnings
from typing import Any

import torch

PTFORMAT_DECLARATION = {"name": "torch", "version": str(torch.__version__), "level": "values"}
GPU = re.compile(r"mps(:0)?|(cuda|xpu|hpu|mtia)(:[0-9]+)?")

warnings.simplefilter("ignore")


def load(path: str, resource: str) -> Any:
    """A GPU's storages stay on the CPU, since this machine may lack that GPU. torch judges any other location."""

    def place(storage: Any, location: str) -> Any:
        return storage if GPU.fullmatch(location) else None

    return torch.load(path, map_location=place, weights_only=resource == "weights_only", mmap=resource == "mmap")

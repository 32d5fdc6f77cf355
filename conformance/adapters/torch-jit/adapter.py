"""torch.jit.load reads a script module. What C++ pickle_save writes is a checkpoint, and not for it."""

import torch

PTFORMAT_DECLARATION = {
    "name": "torch-jit",
    "version": str(torch.__version__),
    "level": "values",
    "profiles": ["torchscript"],
    "containers": ["torchscript"],
    "conversions": ["on-cpu"],
}


def load(path: str) -> object:
    return torch.jit.load(path, map_location="cpu")

"""torch.load with the restricted unpickler, its default. It claims tensors, primitive types and dicts."""

import torch

PTFORMAT_DECLARATION = {
    "name": "torch-weights-only",
    "version": str(torch.__version__),
    "level": "values",
    "profiles": ["core", "ecosystem", "published", "legacy", "zip", "tensors", "pickle", "safety"],
    "conversions": ["on-cpu"],
}


def load(path: str) -> object:
    return torch.load(path, map_location="cpu", weights_only=True)

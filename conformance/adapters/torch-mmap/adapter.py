"""torch.load with mapped storages, which it offers for the zip container only."""

import torch

PTFORMAT_DECLARATION = {
    "name": "torch-mmap",
    "version": str(torch.__version__),
    "level": "values",
    "profiles": ["core", "ecosystem", "published", "zip", "tensors", "objects", "pickle", "safety"],
    "conversions": ["on-cpu"],
}


def load(path: str) -> object:
    return torch.load(path, map_location="cpu", weights_only=False, mmap=True)

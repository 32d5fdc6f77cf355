"""torch.load with the full unpickler. It hands a TorchScript archive on to torch.jit.load."""

import torch

PTFORMAT_DECLARATION = {
    "name": "torch",
    "version": str(torch.__version__),
    "level": "values",
    "profiles": [
        "core",
        "ecosystem",
        "published",
        "legacy",
        "zip",
        "tensors",
        "objects",
        "pickle",
        "torchscript",
        "historic",
        "safety",
    ],
    "conversions": ["on-cpu"],
}


def load(path: str) -> object:
    return torch.load(path, map_location="cpu", weights_only=False)

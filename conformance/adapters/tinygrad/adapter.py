"""tinygrad's torch_load reads the zip, legacy and tar containers, and returns lazy tensors that lie on disk."""

import os
import sys
from importlib.metadata import version

# It compiles even a copy from disk. These are read on import.
os.environ.update(DEV="CPU", CC=f"{sys.prefix}/bin/clang-20", CACHEDB=f"{sys.prefix}/kernels.db")

from tinygrad.nn.state import torch_load

PTFORMAT_DECLARATION = {
    "name": "tinygrad",
    "version": version("tinygrad"),
    "profiles": ["core", "ecosystem", "legacy", "zip", "tensors", "pickle", "historic", "safety"],
    "reach": "dicts",
    "conversions": ["exact-widening"],  # Tensor.numpy() gives bfloat16 as float32.
}


def load(path: str) -> object:
    return torch_load(path)

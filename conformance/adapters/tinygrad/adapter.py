"""tinygrad's torch_load reads the zip, legacy and tar containers, and returns lazy tensors that lie on disk."""

import os
import sys
from importlib.metadata import version

# It compiles even a copy from disk. These are read on import.
os.environ.update(DEV="CPU", CC=f"{sys.prefix}/bin/clang-20", CACHEDB=f"{sys.prefix}/kernels.db")

from tinygrad import Tensor
from tinygrad.nn.state import torch_load

PTFORMAT_DECLARATION = {
    "name": "tinygrad",
    "version": version("tinygrad"),
    "profiles": ["core", "ecosystem", "published", "legacy", "zip", "tensors", "pickle", "historic", "safety"],
    "reach": "dicts",
    "conversions": ["exact-widening"],  # Tensor.numpy() gives bfloat16 as float32.
}


def load(path: str) -> object:
    value = torch_load(path)
    # As load_state_dict does, move each tensor to the device first: on the disk, bfloat16 cannot be cast.
    seen, pending = set(), [value]
    while pending:
        inner = pending.pop()
        if isinstance(inner, Tensor):
            inner.to_("CPU")
        elif id(inner) not in seen and not isinstance(inner, type):
            seen.add(id(inner))
            pending += inner.values() if isinstance(inner, dict) else inner if isinstance(inner, (list, tuple)) else ()
            pending += getattr(inner, "__dict__", {}).values()
    return value

"""ptloader claims zip-based checkpoints, and returns their containers with NumPy arrays in them."""

from importlib.metadata import version

import ptloader

PTFORMAT_DECLARATION = {
    "name": "ptloader",
    "version": version("ptloader"),
    "profiles": ["core", "ecosystem", "published", "zip", "tensors", "pickle", "safety"],
    "conversions": [],
}


def load(path: str) -> object:
    return ptloader.load(path)

"""Real torch as a loader: one function for each of its entry points. It runs in torch's own environment."""

import pickle
import runpy
import warnings
from pathlib import Path
from typing import Any

import torch

from recipes.releases import use_extras

ADAPTERS = Path(__file__).parents[2] / "conformance" / "adapters"
PTFORMAT_DECLARATION = {"name": "torch", "version": torch.__version__, "conversions": ["on-cpu"]}

warnings.simplefilter("ignore")


def default(path: str) -> Any:
    return torch.load(path)


def plain(path: str, **options: bool) -> Any:
    # Without a GPU, torch loads a storage tagged for one only if it is told where to put it.
    return torch.load(path, map_location="cpu", **({"weights_only": False} | options))


def weights_only(path: str) -> Any:
    return plain(path, weights_only=True)


def mmap(path: str) -> Any:
    return plain(path, mmap=True)


def cpython(path: str) -> Any:
    with open(path, "rb") as file:
        return pickle.load(file, encoding="utf-8")


def jit(path: str) -> Any:
    return torch.jit.load(path, map_location="cpu")


def cpp(path: str) -> Any:
    """C++ `torch::pickle_load`."""
    with open(path, "rb") as file:
        return torch._C._pickle_load_obj(file.read())


def _bundled(name: str) -> Any:
    """An entry point that takes more than one call is spelled once, in its bundled adapter."""
    return runpy.run_path(str(ADAPTERS / name / "adapter.py"))["load"]


def package(path: str, resource: str | None = None) -> Any:
    return _bundled("torch-package")(path, resource)


def export(path: str) -> Any:
    return _bundled("torch-export")(path)


def distributed(path: str) -> Any:
    use_extras()  # Before torch.distributed is imported, which looks for them.
    from torch.testing._internal.subclasses import WrapperSubclass

    torch.serialization.add_safe_globals([WrapperSubclass])
    return _bundled("torch-distributed")(path)

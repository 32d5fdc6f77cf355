"""`reconstructors.json` has real torch's functions, with their signatures, and no others."""

import inspect
from collections.abc import Iterator
from importlib import import_module
from pkgutil import resolve_name
from typing import Any

import torch

from ptformat_inspector.spec_data import facts

MODULES = "torch._utils", "torch._tensor", "torch.nested._internal.nested_tensor"


def differences() -> Iterator[str]:
    data = facts("reconstructors")
    known = {name for function in data["reconstructors"] for name in (function["name"], *function["earlier_names"])}
    for module in MODULES:
        for name in vars(import_module(module)):
            if name.startswith("_rebuild_") and f"{module}.{name}" not in known:
                yield f"the data lacks {module}.{name}"
    for function in data["reconstructors"]:
        yield from signature_differences(function)
    for module in data["early_classes"]["modules"]:
        for prefix, dtype in data["early_classes"]["prefixes"].items():
            for name in (f"{module}.{prefix}Tensor", f"{module}.{prefix}Storage"):
                if getattr(find(name), "dtype", None) != getattr(torch, dtype):
                    yield f"torch has no class {name} of {dtype}"


def find(name: str) -> Any:
    try:
        return resolve_name(":".join(name.rsplit(".", 1)))
    except (ImportError, AttributeError):
        return None


def signature_differences(function: dict[str, Any]) -> Iterator[str]:
    name = function["name"]
    if (real := find(name)) is None:
        yield f"torch has no {name}"
        return
    for earlier in function["earlier_names"]:
        if find(earlier) not in (None, real):
            yield f"in torch, {earlier} is not {name}"
    if real is torch.autograd.Variable:  # It is written in C++, and has no signature.
        return
    ours = [(given["torch_name"], given.get("default", inspect.Parameter.empty)) for given in function["arguments"]]
    if ours != [(parameter.name, parameter.default) for parameter in inspect.signature(real).parameters.values()]:
        yield f"in torch, {name} takes {inspect.signature(real)}"

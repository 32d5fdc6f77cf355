"""Tensors before release 0.4: classes to call and states to set."""

from collections.abc import Sequence
from copy import copy
from functools import partial
from typing import Any

import numpy as np

from mutants.switches import bug, require
from mutants.views import CLASSES, Block, Reconstructors, View, view_of
from ptformat_conformance.model.elements import layout

PREFIXES = ("Double", "Float", "Half", "Long", "Int", "Short", "Char", "Byte")


def early_view(block: Block, offset: int, shape: Sequence[int], strides: Sequence[int]) -> View:
    return View(block, offset, shape, strides) if shape or block.count else View(block, 0, (0,), (1,))


def variable(tensor: Any = None) -> View:
    require(tensor is None or isinstance(tensor, View), "no tensor")
    return copy(tensor) if tensor else from_numbers("float32", "cpu")


def parameter(tensor: Any = None, requires_grad: bool | None = None) -> View:
    view = variable(tensor)
    if requires_grad is None:
        requires_grad = not bug("early: a Parameter requires no grad unless it says so")
    view.parameter, view.requires_grad = True, requires_grad
    return view


def from_numbers(dtype: str, device: str, numbers: Any = ()) -> View:
    shape, level = [], [numbers]
    while level and isinstance(level[0], list | tuple):
        shape.append(len(level[0]))
        require(len(shape) <= 64 and len(level) * shape[-1] < 1 << 20, "too large")
        even = all(len(row) == shape[-1] for row in level)
        require(even, "ragged", unless="early: measures only the first row of numbers")
        level = [item for row in level for item in row]
    require(shape and all(isinstance(number, int | float) for number in level), "no numbers")
    if layout(dtype).kind != "f":
        bounds = np.iinfo(layout(dtype))
        require(all(isinstance(number, int) for number in level), "no integers")
        fits = all(bounds.min <= number <= bounds.max for number in level)
        require(fits, "out of range", unless="early: a number that does not fit wraps round")
        array = np.array([number % 2**64 for number in level], np.uint64)
    else:
        array = np.array(level)
    return view_of(np.resize(array.astype(layout(dtype)), shape), dtype, device)


def storage_from_numbers(dtype: str, device: str, *numbers: Any) -> Block:
    view = from_numbers(dtype, device, *numbers)
    require(len(view.shape) == 1, "rank")
    return view.block


def built(tensor: View, state: Any) -> View:
    if bug("early: BUILD makes a new tensor, and the memo keeps the old"):
        tensor = copy(tensor)
    match state:
        case Block() as block, offset, shape, strides:
            become(tensor, early_view(block, offset, shape, strides))
        case bool(requires_grad), _, _:
            tensor.requires_grad = requires_grad
        case View() as data, _, _, requires_grad, _:
            become(tensor, data)
            tensor.requires_grad = requires_grad
        case _:
            raise ValueError("state")
    return tensor


def become(tensor: View, other: View) -> None:
    for name in ("dtype", "shape", "strides", "block", "offset", "flags"):
        setattr(tensor, name, getattr(other, name))


RECONSTRUCTORS: Reconstructors = {
    "torch._utils._rebuild_tensor": early_view,
    "torch.autograd.variable.Variable": variable,
    "torch.nn.parameter.Parameter": parameter,
}
RECONSTRUCTORS |= {
    f"{module}.{prefix}{kind}": partial(make, CLASSES[prefix], device)
    for module, device in (("torch", "cpu"), ("torch.cuda", "cuda"))
    for prefix in PREFIXES
    for kind, make in (("Tensor", from_numbers), ("Storage", storage_from_numbers))
}

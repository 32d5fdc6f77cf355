"""Modules for TorchScript to compile. Archives embed this text, so they use nothing of torch.nn but Module."""

import enum
from typing import Any

import torch
from torch import Tensor


class Scale(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, weight: Tensor, shift: Tensor) -> None:
        super().__init__()
        self.weight = torch.nn.Parameter(weight)
        self.register_buffer("shift", shift)

    def forward(self, x: Tensor) -> Tensor:
        return x * self.weight + self.shift


class Stack(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, first: Scale, second: Scale) -> None:
        super().__init__()
        self.first, self.second = first, second

    def forward(self, x: Tensor) -> Tensor:
        return self.second(self.first(x))


class Holder(torch.nn.Module):  # type: ignore[misc]
    """Any attributes, and then a parameter."""

    def __init__(self, control: Tensor, **attributes: Any) -> None:
        super().__init__()
        for name, value in attributes.items():
            setattr(self, name, value)
        self.control = torch.nn.Parameter(control)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.control


class Mode(enum.Enum):
    FAST = 1
    EXACT = 2


class Stateful(torch.nn.Module):  # type: ignore[misc]
    training: bool

    def __init__(self, table: Tensor) -> None:
        super().__init__()
        self.table = table

    @torch.jit.export  # type: ignore[untyped-decorator]
    def __getstate__(self) -> tuple[Tensor, bool]:
        return self.table, self.training

    @torch.jit.export  # type: ignore[untyped-decorator]
    def __setstate__(self, state: tuple[Tensor, bool]) -> None:
        self.table = state[0]
        self.training = state[1]


class Padding(enum.Enum):
    SAME = "same"
    VALID = "valid"

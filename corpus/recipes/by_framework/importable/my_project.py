"""A user's own classes. Files name them as `my_project.X`, which only the frameworks' environment can import."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import nn


class Net(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(nn.Conv2d(3, 4, (3, 2)), nn.BatchNorm2d(4), nn.ReLU(), nn.Conv2d(4, 6, 1))
        self.head = nn.Linear(6, 2)

    def forward(self, images: Any) -> Any:
        return self.head(self.features(images).mean((2, 3)))


class Perceptron(nn.Module):  # type: ignore[misc]
    def __init__(self, width: int = 6) -> None:
        super().__init__()
        self.hidden, self.head = nn.Linear(width, 8), nn.Linear(8, 3)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.head(torch.relu(self.hidden(x)))


@dataclass
class Config:
    width: int = 6
    lr: float = 0.003
    data: str = "data/train.csv"

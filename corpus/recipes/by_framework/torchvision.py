"""torchvision's models, saved as its documentation and its reference scripts save them."""

import argparse
from collections.abc import Iterator
from typing import Any

import torch
from torchvision import models

from recipes.by_framework.watching import seeded, stepped, watching
from recipes.drafts import Draft


def densenet() -> Any:
    return seeded(models.DenseNet(2, (1, 1), num_init_features=2, bn_size=2, num_classes=3))


def regnet() -> Any:
    blocks = models.regnet.BlockParams([1, 1], [4, 6], [2, 3], [1.0, 1.0], [2, 2])
    return seeded(models.RegNet(blocks, num_classes=3, stem_width=2))


def swin() -> Any:
    return seeded(models.SwinTransformer([2, 2], 4, [2], [2], [2, 2], num_classes=3))


def cases() -> Iterator[Draft]:
    with watching("torchvision") as watch:
        weights = regnet().state_dict()
        yield watch.saved("torchvision-regnet", "The state dict of a residual network.", weights, "regnet.pth")
    with watching("torchvision") as watch:
        weights = swin().state_dict()
        yield watch.saved("torchvision-swin", "Swin's state dict, with tables of int64 indices.", weights, "swin.pth")
    with watching("torchvision") as watch:
        yield watch.saved("torchvision-whole", "A whole DenseNet.", densenet(), "model.pt")
    with watching("torchvision") as watch:
        model = densenet()
        optimizer = stepped(torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9))
        checkpoint = {
            "model": model.state_dict(),
            "optimizer": optimizer.state_dict(),
            "lr_scheduler": torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 90).state_dict(),
            "epoch": 41,
            "args": argparse.Namespace(model="densenet", device="cuda", lr=0.1, lr_steps=[16, 22], weights=None),
        }
        description = "A training checkpoint of DenseNet, with the keys that the reference scripts use."
        yield watch.saved("torchvision-training", description, checkpoint, "checkpoint.pth", "model")

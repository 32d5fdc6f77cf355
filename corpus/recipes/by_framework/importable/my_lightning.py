"""A user's Lightning modules."""

from typing import Any

import lightning
import torch
import torchmetrics
from my_project import Net


class Classifier(lightning.LightningModule):  # type: ignore[misc]
    def __init__(self, config: Any = None, options: Any = None, lr: float = 0.003) -> None:
        super().__init__()
        self.save_hyperparameters(*[config] if config else [])
        self.model = Net()
        self.accuracy = torchmetrics.Accuracy("multiclass", num_classes=2)

    def training_step(self, batch: Any, _: int) -> Any:
        return torch.nn.functional.cross_entropy(self.model(batch[0]), batch[1])

    def validation_step(self, batch: Any, index: int) -> None:
        self.log("val_loss", self.training_step(batch, index))
        self.log("val_accuracy", self.accuracy(self.model(batch[0]), batch[1]))

    def configure_optimizers(self) -> Any:
        optimizer = torch.optim.AdamW(self.parameters(), lr=0.003)
        return [optimizer], [torch.optim.lr_scheduler.MultiStepLR(optimizer, [1, 5])]


class Wrapper(Classifier):
    """It is given its loss, so Lightning keeps that module among the hyperparameters."""

    def __init__(self, loss: Any) -> None:
        super().__init__()
        self.loss = loss

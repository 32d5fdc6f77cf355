"""MMEngine's Runner, which writes the checkpoints of OpenMMLab."""

from collections.abc import Iterator
from typing import Any

import torch
from mmengine.model import BaseModel
from mmengine.runner import Runner
from my_project import Net

from recipes.by_framework.watching import seeded, watching
from recipes.drafts import Draft


class Classifier(BaseModel):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.backbone = seeded(Net())

    def forward(self, images: Any, labels: Any, mode: str) -> Any:
        return {"loss": torch.nn.functional.cross_entropy(self.backbone(images), labels)}


def train(optimizer: str, **hook: Any) -> str:
    examples = torch.utils.data.TensorDataset(torch.randn(4, 3, 4, 4), torch.tensor([0, 1, 1, 0]))
    Runner(
        Classifier(),
        "work_dir",
        train_dataloader=torch.utils.data.DataLoader(examples, batch_size=2),
        train_cfg={"by_epoch": True, "max_epochs": 1},
        optim_wrapper={"optimizer": {"type": optimizer, "lr": 0.02}},
        param_scheduler={"type": "MultiStepLR", "milestones": [8, 11]},
        # The timer would put durations among the checkpoint's arrays.
        default_hooks={"timer": None, "logger": None, "checkpoint": {"type": "CheckpointHook", "interval": 1, **hook}},
        randomness={"seed": 0},
        log_level="ERROR",
    ).train()
    return "work_dir/epoch_1.pth"


def cases() -> Iterator[Draft]:
    for name, what, keep in (
        ("training", "with AdamW, a schedule, and the message hub's histories as NumPy arrays", True),
        ("weights", "without the optimizer, but with the message hub", False),
    ):
        with watching("mmengine-lite") as watch:
            file = train("AdamW", save_optimizer=keep, save_param_scheduler=keep)
            yield watch.case(f"mmengine-{name}", f"A checkpoint {what}.", file, "state_dict", varies=True)

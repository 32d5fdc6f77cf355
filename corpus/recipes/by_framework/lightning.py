"""Lightning's .ckpt, with the kinds of hyperparameters that people give it."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning.pytorch import callbacks
from my_lightning import Classifier, Wrapper
from my_project import Config
from omegaconf import OmegaConf

from recipes.by_framework.watching import seeded, watching
from recipes.drafts import Draft

SETTINGS = {"model": {"name": "net", "widths": [4, 6]}, "optimizer": {"lr": 0.003}, "run": "${model.name}"}


def fit(module: Any, *more: Any, weights_only: bool = False, **options: Any) -> str:
    """The best checkpoint."""
    examples = torch.utils.data.TensorDataset(torch.randn(4, 3, 4, 4), torch.tensor([0, 1, 1, 0]))
    batches = torch.utils.data.DataLoader(examples, batch_size=2)
    keeper = callbacks.ModelCheckpoint("checkpoints", monitor="val_loss", save_weights_only=weights_only)
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    trainer = lightning.Trainer(accelerator="cpu", max_epochs=2, callbacks=[keeper, *more], **quiet, **options)
    trainer.fit(seeded(module), batches, batches)
    return str(keeper.best_model_path)


def cases() -> Iterator[Draft]:
    arguments = argparse.Namespace(lr=0.003, data=Path("data/train"), widths=(4, 6), resume=None)
    for name, what, run in (
        ("callbacks", "with ModelCheckpoint and EarlyStopping, whose scores are tensors",
            lambda: fit(Classifier(), callbacks.EarlyStopping("val_loss"))),
        ("weights-only", "with save_weights_only", lambda: fit(Classifier(), weights_only=True)),
        ("namespace", "whose settings are a Namespace with a path", lambda: fit(Classifier(options=arguments))),
        ("omegaconf", "whose settings are OmegaConf's, in which each node refers to its parent",
            lambda: fit(Classifier(OmegaConf.create(SETTINGS)))),
        ("dataclass", "in bfloat16, whose settings are the user's dataclass",
            lambda: fit(Classifier(options=Config()), precision="bf16-true")),
        ("module-among-settings", "with a module among its settings",
            lambda: fit(Wrapper(torch.nn.CrossEntropyLoss(torch.ones(2))))),
    ):  # fmt: skip
        with watching("lightning", *["omegaconf"] * (name == "omegaconf")) as watch:
            yield watch.case(f"lightning-{name}", f"A checkpoint {what}.", run(), "state_dict")

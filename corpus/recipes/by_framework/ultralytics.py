"""Ultralytics, whose checkpoints hold the whole model in float16."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import yaml
from PIL import Image
from ultralytics import YOLO

from recipes.by_framework.watching import seeded, watching
from recipes.drafts import Draft

BACKBONE = [[-1, 1, "Conv", [8, 3, 4]], [-1, 1, "C2f", [8, True]], [-1, 1, "SPPF", [8, 5]]]


def tiny(task: str, head: str, *arguments: Any, backbone: Any = BACKBONE) -> Any:
    layout = {
        "nc": 2,
        "reg_max": 2,
        "kpt_shape": [2, 3],
        "backbone": backbone,
        "head": [[[-1], 1, head, ["nc", *arguments]]],
    }
    Path("tiny.yaml").write_text(yaml.safe_dump(layout))
    model = YOLO("tiny.yaml", task)
    seeded(model.model)
    return model


def for_task(task: str) -> Any:
    if task == "detect":
        return tiny(task, "Detect")
    head = ("Segment", 2, 8) if task == "segment" else ("Pose", [2, 3])
    return tiny(task, *head, backbone=BACKBONE[:1])


def train(model: Any, **options: Any) -> None:
    """It leaves best.pt, as it is stripped at the end, and last.pt as it was before that."""
    for folder in ("images", "labels"):
        Path(folder).mkdir()
    for number in range(4):
        Image.fromarray(np.random.randint(0, 255, (32, 32, 3), np.uint8)).save(f"images/{number}.png")
        Path(f"labels/{number}.txt").write_text(f"{number % 2} 0.5 0.5 0.4 0.6\n")
    data = {"path": str(Path.cwd()), "train": "images", "val": "images", "names": ["cat", "dog"]}
    Path("data.yaml").write_text(yaml.safe_dump(data))
    model.add_callback("on_model_save", lambda trainer: shutil.copy(trainer.last, "last.pt"))
    with (  # These would fetch a font, and report the run.
        mock.patch("ultralytics.data.utils.check_font"),
        mock.patch("ultralytics.utils.callbacks.add_integration_callbacks"),
    ):
        settings = {"epochs": 1, "imgsz": 32, "batch": 2, "nbs": 2, "workers": 0, "amp": False, "plots": False}
        model.train(data="data.yaml", device="cpu", project=Path.cwd() / "runs", **settings, **options)
    shutil.copy(model.trainer.best, "best.pt")


def cases() -> Iterator[Draft]:
    with watching("ultralytics") as watch:
        train(for_task("detect"))
        description = "best.pt of a detector, stripped after training, as models are published."
        yield watch.case("ultralytics-best", description, "best.pt", "model", varies=True)
        description = "last.pt during training: model is None, and the weights are under ema."
        yield watch.case("ultralytics-last", description, "last.pt", "ema", varies=True)
    for task, what in (("segment", "A segmentation model"), ("pose", "A pose model")):
        with watching("ultralytics") as watch:
            for_task(task).save("model.pt")
            yield watch.case(f"ultralytics-{task}", f"{what}, from save().", "model.pt", "model", varies=True)

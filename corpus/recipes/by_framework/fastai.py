"""fastai's two ways to save a Learner."""

import pickle
from collections.abc import Iterator
from typing import Any

import numpy as np
from fastai.vision import all as vision
from my_project import Net
from PIL import Image

from recipes.by_framework.watching import seeded, watching
from recipes.drafts import Draft

NO_DOCSTRING = "The loss's docstring, which fastai copies from torch, was blanked."


def trained(model: Any) -> Any:
    for number in range(6):
        path = vision.Path("images", ("cat", "dog")[number % 2], f"{number}.png")
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.random.randint(0, 255, (4, 4, 3), np.uint8)).save(path)
    files = sorted(vision.get_image_files("images"))
    normalize = vision.Normalize.from_stats(*vision.imagenet_stats, cuda=False)
    options = {"valid_pct": 0.34, "seed": 1, "bs": 2, "num_workers": 0, "batch_tfms": normalize}
    batches = vision.ImageDataLoaders.from_path_func(".", files, vision.parent_label, **options)
    learner = vision.Learner(batches, seeded(model), metrics=vision.accuracy)
    learner.fit(1)
    return learner


def cases() -> Iterator[Draft]:
    with watching("fastai") as watch:
        learner = trained(Net())
        description = "Learner.save: the weights, and an optimizer whose settings are fastcore's lists."
        yield watch.case("fastai-save", description, learner.save("stage-1"), "model")
        learner.loss_func.__doc__ = None
        learner.export(pickle_module=pickle)  # The default before 2.8. cloudpickle would embed the framework's code.
        description = "export.pkl: a whole Learner, with its transforms and callbacks."
        yield watch.case("fastai-export", description, "export.pkl", "model", synthesised=NO_DOCSTRING, varies=True)

"""OpenCLIP."""

from collections.abc import Iterator
from typing import Any

import open_clip

from recipes.by_framework.watching import seeded, watching
from recipes.drafts import Draft


def clip() -> Any:
    vision = {"layers": 1, "width": 4, "head_width": 2, "patch_size": 2, "image_size": 4}
    text = {"layers": 1, "width": 6, "heads": 2, "vocab_size": 13, "context_length": 5}
    return seeded(open_clip.CLIP(3, vision, text))


def cases() -> Iterator[Draft]:
    with watching("open_clip_torch") as watch:
        weights = clip().state_dict()
        yield watch.saved("open-clip", "open_clip_pytorch_model.bin.", weights, "open_clip_pytorch_model.bin")

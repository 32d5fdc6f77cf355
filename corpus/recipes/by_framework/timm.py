"""timm: what it puts on the Hub, and what its training script keeps."""

import argparse
from collections.abc import Iterator
from typing import Any

import timm
import timm.optim
import timm.utils
import torch
from timm.models._hub import save_for_hf

from recipes.by_framework.watching import seeded, stepped, watching
from recipes.drafts import Draft

VIT = {"img_size": 4, "patch_size": 2, "embed_dim": 6, "depth": 1, "num_heads": 2, "mlp_ratio": 1.5}


def tiny(name: str, **settings: Any) -> Any:
    return seeded(timm.create_model(name, num_classes=3, **settings))


def vit() -> Any:
    return tiny("vit_tiny_patch16_224", **VIT)


def convnext() -> Any:
    return tiny("convnext_atto", depths=(1, 0, 0, 1), dims=(2, 3, 4, 5))


def mobilenet() -> Any:
    blocks = timm.models._efficientnet_builder.decode_arch_def([["ds_r1_k3_s1_e1_c8"], ["ir_r1_k3_s2_e1_c8_se0.25"]])
    return seeded(timm.models.MobileNetV3(blocks, num_classes=3, stem_size=8, num_features=5))


def save_training(model: Any, optimizer: str, ema: bool) -> str:
    """As timm's train.py does."""
    arguments = argparse.Namespace(model="tiny", opt=optimizer, lr=0.05, input_size=[3, 4, 4], resume="", amp=False)
    average = seeded(timm.utils.ModelEmaV3(model)) if ema else None
    stepping = stepped(timm.optim.create_optimizer_v2(model, optimizer, lr=0.05))
    timm.utils.CheckpointSaver(model, stepping, arguments, average).save_checkpoint(7, metric=71.25)
    return "model_best.pth.tar"


def cases() -> Iterator[Draft]:
    for name, what, build in (
        ("mobilenet", "MobileNetV3, with batch norms", mobilenet),
        ("vit", "a vision transformer", vit),
        ("convnext", "ConvNeXt", convnext),
    ):
        with watching("timm") as watch:
            model = build()
            model.pretrained_cfg = {"architecture": name, "input_size": (3, 4, 4)}
            save_for_hf(model, ".", safe_serialization=False)
            yield watch.case(f"timm-{name}", f"pytorch_model.bin of {what}.", "pytorch_model.bin")
    with watching("timm") as watch:
        file = save_training(vit(), "adamw", ema=True)
        description = "model_best.pth.tar, which is no tar: weights, their average, AdamW and a Namespace."
        yield watch.case("timm-training", description, file, "state_dict", "state_dict_ema", suffix=".pth.tar")
    with watching("timm") as watch:
        file = save_training(mobilenet().to(memory_format=torch.channels_last), "sgd", ema=False)
        description = "A training checkpoint of MobileNetV3, channels last, with SGD and a Namespace."
        yield watch.case("timm-channels-last", description, file, "state_dict", suffix=".pth.tar")

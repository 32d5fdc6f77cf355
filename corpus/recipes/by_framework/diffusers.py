"""The parts of a diffusion pipeline."""

from collections.abc import Iterator
from typing import Any

import diffusers
import torch

from recipes.by_framework.watching import seeded, watching
from recipes.drafts import Draft


def autoencoder() -> Any:
    return seeded(diffusers.AutoencoderKL(block_out_channels=[2], latent_channels=1, norm_num_groups=1))


def unet() -> Any:
    blocks = {"down_block_types": ["DownBlock2D"], "up_block_types": ["UpBlock2D"], "layers_per_block": 1}
    model = diffusers.UNet2DModel(block_out_channels=[4], norm_num_groups=2, attention_head_dim=2, **blocks)
    return seeded(model).to(torch.float16, memory_format=torch.channels_last)


def cases() -> Iterator[Draft]:
    with watching("diffusers") as watch:
        autoencoder().save_pretrained(".", safe_serialization=False)
        yield watch.case("diffusers-vae", "diffusion_pytorch_model.bin of a VAE.", "diffusion_pytorch_model.bin")
    with watching("diffusers") as watch:
        unet().save_pretrained(".", safe_serialization=False, variant="fp16")
        yield watch.case("diffusers-unet", "A UNet in float16, channels last.", "diffusion_pytorch_model.fp16.bin")

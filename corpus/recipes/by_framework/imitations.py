"""Famous layouts whose writers cannot be installed. Real torch saves them, with a few of their tensors each."""

import argparse
from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from unittest import mock

import numpy as np
import torch
from fairseq.meters import AverageMeter
from pytorch_lightning.callbacks import ModelCheckpoint

from ptformat_conformance.drivers.python_worker.describe import describe
from recipes.by_framework.watching import Watch, watching
from recipes.by_torch.saving import TAGGED, write
from recipes.drafts import Draft

IMITATED = "An imitation: the recipe built the value after the layout of the published files."


def tensors(shapes: dict[str, tuple[int, ...]], dtype: Any = torch.float32) -> dict[str, Any]:
    return OrderedDict((name, torch.randn(shape).to(dtype)) for name, shape in shapes.items())


def layers(shapes: dict[str, tuple[int, ...]], dtype: Any = torch.float32) -> dict[str, Any]:
    """A weight of each shape, and its bias."""
    both: dict[str, tuple[int, ...]] = {}
    for name, shape in shapes.items():
        both |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    return tensors(both, dtype)


def imitation(
    watch: Watch, name: str, what: str, value: Any, suffix: str, *weights: str, legacy: bool = False, gpu: bool = False
) -> Draft:
    with mock.patch("torch.serialization.location_tag", return_value="cuda:0" if gpu else "cpu"):
        content = write(value, legacy)
    draft = watch.described(
        f"imitation-{name}",
        f"An imitation of {what}.",
        content,
        describe(value),
        *weights,
        container="legacy" if legacy else "checkpoint",
        suffix=suffix,
        synthesised=f"{IMITATED} {TAGGED}" if gpu else IMITATED,
        varies=legacy,
    )
    return replace(draft, tags=f"{draft.tags} imitation", rules=draft.rules + " legacy.layout" * legacy)


def stable_diffusion() -> dict[str, Any]:
    text = "cond_stage_model.transformer.text_model.embeddings"
    weights = tensors({"betas": (5,), "alphas_cumprod": (5,), "model_ema.decay": ()})
    weights |= layers({
        "model.diffusion_model.time_embed.0": (4, 2),
        "model.diffusion_model.input_blocks.0.0": (2, 4, 3, 3),
        "model.diffusion_model.input_blocks.1.1.proj_in": (3, 2, 1, 1),
        "first_stage_model.encoder.conv_in": (2, 3, 3, 3),
    })  # fmt: skip
    weights |= tensors({f"{text}.token_embedding.weight": (13, 4)})
    weights |= {f"{text}.position_ids": torch.arange(7).expand(1, -1), "model_ema.num_updates": torch.tensor(9).int()}
    best = {"monitor": "val/loss_simple_ema", "best_model_score": torch.tensor(0.125), "best_model_path": ""}
    progress = {"epoch": 6, "global_step": 470000, "pytorch-lightning_version": "1.4.2"}
    return progress | {"state_dict": weights, "callbacks": {ModelCheckpoint: best}, "lr_schedulers": []}


def embedding() -> dict[str, Any]:
    vectors = {"*": torch.nn.Parameter(torch.randn(2, 6))}
    notes = {"name": "style", "step": 2999, "sd_checkpoint": "81761151", "sd_checkpoint_name": None}
    return {"string_to_token": {"*": torch.tensor(265)}, "string_to_param": vectors} | notes


def whisper() -> dict[str, Any]:
    weights = tensors({"decoder.positional_embedding": (7, 4), "decoder.token_embedding.weight": (13, 4)}, torch.half)
    shapes = {"encoder.conv1": (4, 5, 3), "encoder.blocks.0.attn.query": (4, 4), "decoder.blocks.0.mlp.0": (16, 4)}
    dims = {"n_mels": 5, "n_vocab": 13, "n_audio_state": 4, "n_text_ctx": 7, "n_text_layer": 1}
    return {"dims": dims, "model_state_dict": weights | layers(shapes | {"encoder.ln_post": (4,)}, torch.half)}


def llama() -> dict[str, Any]:
    block = {f"attention.{name}": (4, 4) for name in ("wq", "wk", "wv", "wo")}
    block |= {"feed_forward.w1": (6, 4), "feed_forward.w2": (4, 6), "feed_forward.w3": (6, 4)}
    norms = {"layers.0.attention_norm": (4,), "layers.0.ffn_norm": (4,), "norm": (4,)}
    shapes = {"tok_embeddings": (13, 4), "output": (13, 4), **norms} | {f"layers.0.{n}": s for n, s in block.items()}
    return dict(tensors({f"{name}.weight": s for name, s in shapes.items()} | {"rope.freqs": (2,)}, torch.bfloat16))


def fairseq(**parts: Any) -> dict[str, Any]:
    weights = tensors({"encoder.embed_tokens.weight": (13, 4)}, torch.half) | {"encoder.version": torch.tensor([3.0])}
    weights |= layers({"encoder.layers.0.self_attn.out_proj": (4, 4), "encoder.layers.0.fc1": (6, 4)}, torch.half)
    weights["decoder.embed_tokens.weight"] = weights["encoder.embed_tokens.weight"].detach()
    history = {"optimizer_name": "FP16Optimizer", "lr_scheduler_state": {"best": None}, "num_updates": 500000}
    return {"model": weights, "optimizer_history": [history], **parts}


def voice() -> dict[str, Any]:
    weights = layers({"enc_p.emb_phone": (4, 6), "dec.conv_pre": (3, 4, 7)}, torch.half)
    weights |= tensors({"dec.ups.0.weight_g": (3, 1, 1), "dec.ups.0.weight_v": (3, 2, 4)}, torch.half)
    config = [1025, 32, 4, "1", [3, 7, 11], [[1, 3, 5]] * 3, 40000]
    return OrderedDict(weight=dict(weights), config=config, info="300epoch", sr="40k", f0=1, version="v2")


def cases() -> Iterator[Draft]:
    with watching() as watch:
        what = "Stable Diffusion 1's .ckpt, in which a class of Lightning's is a key"
        yield imitation(watch, "stable-diffusion", what, stable_diffusion(), ".ckpt", "state_dict")
        what = "a textual inversion embedding for Stable Diffusion"
        yield imitation(watch, "embedding", what, embedding(), ".pt", "string_to_param", gpu=True)
        yield imitation(watch, "whisper", "OpenAI's Whisper", whisper(), ".pt", "model_state_dict")
        yield imitation(watch, "llama", "Llama's consolidated.00.pth", llama(), ".pth")
        value = fairseq(
            args=argparse.Namespace(arch="transformer", fp16=True, lr=[0.0005], adam_betas="(0.9, 0.98)"),
            extra_state={"train_meters": OrderedDict(loss=AverageMeter(2.5, 40.25, 16)), "best": np.float64(2.25)},
        )
        what = "an early fairseq model, in the legacy container, with a Namespace and meters"
        yield imitation(watch, "fairseq", what, value, ".pt", "model", legacy=True, gpu=True)
        upscaler = layers({"conv_first": (4, 3, 3, 3), "body.0.rdb1.conv1": (2, 4, 3, 3), "conv_last": (3, 4, 3, 3)})
        yield imitation(watch, "real-esrgan", "Real-ESRGAN", {"params_ema": upscaler}, ".pth", "params_ema")
        yield imitation(watch, "rvc", "a voice for RVC", voice(), ".pth", "weight", gpu=True)

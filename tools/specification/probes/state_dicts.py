"""`state_dicts.py FOLDER SEED COUNT` saves varied state dicts. It runs on every release from 1.6, so on Python 3.8."""

from __future__ import annotations

import io
import sys
import warnings
from collections import OrderedDict
from pathlib import Path
from random import Random
from typing import Any

import torch
from torch import nn

TYPED = "float32 float64 float16 bfloat16 int64 int32 int16 int8 uint8 bool complex64 complex128"
UNTYPED = sorted(getattr(torch.storage, "_new_dtypes", set)(), key=str)
DTYPES = [getattr(torch, name) for name in TYPED.split()] * 3 + UNTYPED
NAMES = ["weight", "", "storage", "cpu", "0", "version", "_metadata", "größe", "层.权重", "a\nb", "x" * 300]
# Around the batches of 1,000 items in which CPython pickles a dict.
LARGE = [999, 1000, 1001, 1002, 2000]


def tensor(random: Random) -> Any:
    shape = [random.choice([0, 1, 1, 2, 2, 2, 3, 3, 4]) for _ in range(random.choice([0, 1, 1, 2, 2, 3, 4, 5, 7]))]
    if random.random() < 0.03:
        shape = [random.choice([255, 256, 65535, 65536])]
    made = torch.empty(shape, dtype=random.choice(DTYPES))
    made.untyped_storage().fill_(1) if made.dtype in UNTYPED else made.fill_(1)
    return made


def view(random: Random, base: Any) -> Any:
    choice, base = random.randrange(6), base.detach()
    if choice == 0:
        return base.permute(random.sample(range(base.dim()), base.dim()))
    if choice == 1 and base.dim():
        return base[random.randrange(3) :: random.randrange(1, 4)]
    if choice == 2 and max(base.shape, default=0) < 5 and base.dim() < 8:
        return base.expand(random.choice([2, 70000, 1 << 31, 1 << 40]), *base.shape)
    if choice in (3, 4) and hasattr(torch._utils, "get_tensor_metadata"):
        base = base.conj() if base.is_complex() else base
        return base._neg_view() if choice == 4 else base
    return base


def value(random: Random, earlier: list[Any]) -> Any:
    if earlier and random.random() < 0.08:
        return random.choice(earlier)
    made = view(random, random.choice(earlier)) if earlier and random.random() < 0.35 else tensor(random)
    requires_grad = (made.is_floating_point() or made.is_complex()) and random.random() < 0.2
    return nn.Parameter(made, requires_grad) if random.random() < 0.15 else made.requires_grad_(requires_grad)


def module(random: Random, depth: int = 0) -> Any:
    width = random.randrange(1, 6)
    if depth < 2 and random.random() < 0.5:
        children = [module(random, depth + 1) for _ in range(random.randrange(4))]
        return nn.Sequential(*children, *children[: random.randrange(2)])
    layer = random.choice([nn.Linear, nn.Embedding, nn.GRU, nn.BatchNorm1d, nn.LayerNorm, nn.Identity])
    return layer(width, 2) if random.random() < 0.8 else nn.Conv2d(width, 2, 3)


def state_dict(random: Random, index: int) -> Any:
    if index < 2 * len(LARGE):
        shared = torch.ones(1)
        return (dict, OrderedDict)[index % 2]((str(number), shared) for number in range(LARGE[index // 2]))
    if index < 3 * len(LARGE):
        return nn.Sequential(*(nn.Identity() for _ in range(LARGE[index % len(LARGE)] - 1))).state_dict()
    if random.random() < 0.3:
        dtype = random.choice([torch.float32, torch.float16, torch.bfloat16])
        return module(random).to(dtype).state_dict(keep_vars=random.random() < 0.2)
    made: dict[str, Any] = random.choice([dict, OrderedDict])()
    for number in range(random.choice([0, 1, 1, 2, 2, 3, 3, 4, 5, 6]) if random.random() < 0.97 else 30):
        name = random.choice(NAMES) if random.random() < 0.2 else f"layers.{number}.weight"
        made[name] = value(random, list(made.values()))
    return made


def save_all(folder: Path, seed: int, count: int) -> None:
    random = Random(seed)
    torch.manual_seed(seed)
    for index in range(count):
        saved, stream = state_dict(random, index), io.BytesIO()
        path = folder / f"{index}{'-' * random.randrange(70)}.pt"  # The folder's name moves the padding.
        if random.random() < 0.5:
            torch.save(saved, str(path))
        else:
            torch.save(saved, stream)
            path.write_bytes(stream.getvalue())


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    save_all(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))

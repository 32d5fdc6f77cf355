"""bitsandbytes, which spreads a quantized weight over several plain tensors."""

from collections.abc import Iterator
from typing import Any

import torch
from bitsandbytes import nn

from recipes.by_framework.watching import seeded, watching
from recipes.drafts import Draft


def quantized(kind: str) -> Any:
    linear = nn.LinearNF4(16, 8) if kind == "nf4" else nn.Linear8bitLt(16, 8, has_fp16_weights=False)
    return seeded(torch.nn.Sequential(linear, torch.nn.LayerNorm(8))).to("cpu")  # The move quantizes.


def cases() -> Iterator[Draft]:
    for name, what in (
        ("nf4", "packed four-bit weights, with their tables"),
        ("int8", "int8 weights, with their scales"),
    ):
        with watching("bitsandbytes") as watch:
            model = quantized(name)
            yield watch.saved(f"bitsandbytes-{name}", f"A state dict of {what}.", model.state_dict(), "model.pt")

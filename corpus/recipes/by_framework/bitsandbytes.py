"""bitsandbytes, which spreads a quantized weight over several plain tensors."""

from collections.abc import Iterator

import torch
from bitsandbytes import nn

from recipes.by_framework.watching import seeded, watching
from recipes.drafts import Draft


def cases() -> Iterator[Draft]:
    for name, what, build in (
        ("nf4", "packed four-bit weights, with their tables", lambda: nn.LinearNF4(16, 8)),
        ("int8", "int8 weights, with their scales", lambda: nn.Linear8bitLt(16, 8, has_fp16_weights=False)),
    ):
        with watching("bitsandbytes") as watch:
            model = seeded(torch.nn.Sequential(build(), torch.nn.LayerNorm(8))).to("cpu")  # The move quantizes.
            yield watch.saved(f"bitsandbytes-{name}", f"A state dict of {what}.", model.state_dict(), "model.pt")

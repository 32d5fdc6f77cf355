"""The numbers that go with a tensor's elements: scales and zero points, and the tables of a nested tensor."""

from collections import OrderedDict
from collections.abc import Iterator

import torch

from recipes.by_torch.saving import Call, ramp, storage_of, with_call
from recipes.by_torch.special_tensors import special
from recipes.drafts import Draft

QUANTIZED = "quantized.content"


def cases() -> Iterator[Draft]:
    yield from _quantized()
    yield from _nested()


def _quantized() -> Iterator[Draft]:
    yield special(
        "quantized-scale-of-a-tenth",
        "The scale is the double 0.1, which no float32 equals.",
        QUANTIZED,
        torch.quantize_per_tensor(ramp(2, 3), 0.1, 3, torch.qint8),
        "quantized qint8",
    )
    packed = torch.quantize_per_tensor(ramp(3, 3) - 0.5, 1.0, 0, torch.quint4x2)
    packed.untyped_storage()[5:].fill_(0)  # torch allocates as if rows were padded, and leaves the rest unset.
    yield special(
        "quantized-odd-rows",
        "A quint4x2 matrix has rows of three values, so the second row begins in the middle of a byte.",
        f"dtype.packed {QUANTIZED}",
        packed,
        "quantized quint4x2",
    )
    scales, zeros = torch.tensor([8.0, 0.5, 0.25, 2.0], dtype=torch.float64)[1:], torch.tensor([9, 7, 1, -2, 3])[2:]
    channels = torch.quantize_per_channel(ramp(2, 3), scales, zeros, 1, torch.qint8)
    twin = special(
        "quantized-tables-at-offsets",
        "The scales and the zero points are slices of longer storages.",
        f"{QUANTIZED} tensor.offset",
        channels,
        "quantized qint8 per-channel offset",
    )
    yield twin
    parameters = torch.per_channel_affine, scales, zeros[:2], 1
    yield with_call(
        twin,
        "quantized-too-few-zero-points",
        "Three channels have three scales, but two zero points.",
        "quantized.parameters",
        Call(
            torch._utils._rebuild_qtensor, (storage_of(channels), 0, (2, 3), (3, 1), parameters, False, OrderedDict())
        ),
    )


def _nested() -> Iterator[Draft]:
    yield special(
        "nested-chunk",
        "The right half of a nested tensor: its components begin inside the buffer, and have gaps between them.",
        "nested.content",
        torch.nested.nested_tensor([ramp(1, 4), ramp(2, 4, start=11)]).chunk(2, -1)[1],
        "nested-tensor offset strides",
    )

"""Things that agree in part, so that a cache or a fast path that looks at too little takes one for the other."""

from collections import OrderedDict
from collections.abc import Iterator
from unittest import mock

import torch
from torch import nn

from recipes.by_torch.saving import FORGED, TAGGED, Call, ramp, saved, then_control, without_crcs, write
from recipes.drafts import Draft


def cases() -> Iterator[Draft]:
    yield from _views()
    yield from _mentions()
    block = "model.diffusion_model.input_blocks"
    yield saved(
        "core/keys-differing-late",
        "Three keys of one length differ only in their 36th character.",
        "name.keys pickle.text",
        {f"{block}.{number}.0.in_layers.2.weight": ramp(2, start=10 * number) for number in (1, 2, 4)},
    )
    yield saved(
        "objects/list-beginning-with-none",
        "A list holds tensors, though its first item is None.",
        "name.path",
        then_control(value=[None, ramp(2), ramp(3, start=11)]),
        tags="sequence",
    )
    with without_crcs():
        unchecked = saved(
            "zip/zero-crc-equal-sizes",
            "With compute_crc32 off, two different records have the same size and CRC.",
            "zip.crc checkpoint.storage-key",
            then_control(weight=ramp(2, 3)),
            tags="zero-crc",
        )
    yield unchecked


def _views() -> Iterator[Draft]:
    square = ramp(3, 3)
    yield saved(
        "core/square-and-its-transpose",
        "Two tensors have one storage, offset and shape, and differ only in their strides.",
        "tensor.strides storage.sharing",
        then_control(encoder=square, decoder=square.t()),
        tags="shared-storage strides",
    )
    yield saved(
        "core/every-second-matrix",
        "Every second matrix of a stack: only the first stride differs from a contiguous tensor's.",
        "tensor.strides",
        then_control(value=ramp(3, 2, 4)[::2]),
        tags="strides",
    )


def _mentions() -> Iterator[Draft]:
    weight = ramp(2, 2)
    yield saved(
        "core/one-tensor-three-times",
        "An embedding has three names, so the memo gives one tensor more than once.",
        "name.tied pickle.memo",
        then_control(shared=weight, encoder=weight, decoder=weight),
        tags="tied",
    )
    yield saved(
        "tensors/parameter-around-shared-tensor",
        "The tensor that a parameter wraps is also an entry, and stays a plain tensor.",
        "tensor.parameter name.tied",
        then_control(plain=weight, wrapped=nn.Parameter(weight)),
        written=then_control(
            plain=weight, wrapped=Call(torch._utils._rebuild_parameter, (weight, True, OrderedDict()))
        ),
        tags="parameter tied",
        synthesised=FORGED,
    )
    value = then_control(first=weight, second=weight[1])
    with mock.patch("torch.serialization.location_tag", side_effect=["cpu", "cuda:0", "cpu"]):
        content = write(value)
    yield saved(
        "tensors/two-locations-for-one-storage",
        "A key is mentioned on the CPU and then on cuda:0. The first mention counts.",
        "storage.sharing storage.location",
        value,
        content=content,
        tags="device shared-storage",
        synthesised=TAGGED,
    )

"""Elements whose bits or bounds are lost to a shortcut in arithmetic."""

from collections import OrderedDict
from collections.abc import Iterator

import numpy as np
import torch
from torch import nn

from recipes.by_torch.saving import FORGED, Call, ramp, saved, then_control, view_call, with_call, write
from recipes.drafts import Draft


def cases() -> Iterator[Draft]:
    yield from _bits()
    yield from _bounds()
    yield saved(
        "objects/numpy-fortran-rank-three",
        "A column-major NumPy array of three axes, which all run the other way.",
        "numpy.values",
        then_control(value=np.asfortranarray(np.arange(1, 25, dtype="i2").reshape(2, 3, 4))),
        tags="numpy",
    )


def _bits() -> Iterator[Draft]:
    yield saved(
        "tensors/signalling-nans",
        "Signalling NaNs, which turn quiet if they pass through a wider float and back.",
        "dtype.classic",
        then_control(
            float32=torch.tensor([0x7F800001, 0xFFA00000], dtype=torch.uint32).view(torch.float32),
            float16=torch.tensor([0x7C01, 0xFD00], dtype=torch.uint16).view(torch.float16),
            bfloat16=torch.tensor([0x7F81, 0xFFA0], dtype=torch.uint16).view(torch.bfloat16),
        ),
        tags="special-floats float32 float16 bfloat16",
    )
    yield saved(
        "tensors/negative-zeros",
        "The neg flag on zeros of both signs: it flips the sign bit, which subtracting from zero does not.",
        "tensor.flags",
        then_control(value=torch._neg_view(torch.tensor([0.0, -0.0, 1.5]))),
        tags="neg",
    )
    yield saved(
        "tensors/conjugate-parameter",
        "A parameter wraps a tensor that has the conj flag.",
        "tensor.flags tensor.parameter",
        then_control(value=nn.Parameter(ramp(3, dtype=torch.complex64).conj())),
        tags="conj complex64 parameter",
    )


def _bounds() -> Iterator[Draft]:
    seven = ramp(7, dtype=torch.uint8)
    twin = saved(
        "tensors/untyped-spare-byte",
        "Three uint16 elements lie in a storage of seven bytes.",
        "dtype.untyped",
        then_control(value=seven[:6].view(torch.uint16)),
        tags="uint16",
    )
    yield twin
    yield with_call(
        twin,
        "untyped-into-spare-byte",
        "The fourth uint16 element has only one byte in a storage of seven.",
        "tensor.bounds dtype.untyped",
        Call(
            torch._utils._rebuild_tensor_v3,
            (seven.untyped_storage(), 0, (4,), (1,), False, OrderedDict(), torch.uint16),
        ),
    )
    yield Draft(
        "tensors/offset-above-32-bits",
        "An offset is 2**32 + 1, whose low 32 bits would be in bounds.",
        "tensors",
        "tensor.bounds",
        write(then_control(value=view_call(ramp(4), 2**32 + 1, (3,), (1,)))),
        None,
        verdict="reject",
        twin="tensors/view-to-last-element",
        writer=twin.writer,
        synthesised=FORGED,
    )

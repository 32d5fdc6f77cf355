"""Dense tensors: every dtype, every kind of view, and the flags."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import nn

from ptformat_conformance import fixtures
from recipes.by_torch.saving import ramp, saved, then_control
from recipes.drafts import Draft

COMMON = ("float64", "float32", "float16", "bfloat16", "int64", "int32", "int16", "int8", "uint8", "bool")
CLASSIC = (*COMMON, "complex64", "complex128")
UNTYPED = (
    *("uint16", "uint32", "uint64", "complex32", "bcomplex32"),
    *("float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz", "float8_e8m0fnu"),
    *("float4_e2m1fn_x2", "bits8", "bits1x8", "bits2x4", "bits4x2", "bits16"),
)
LATER = ("float8_e5m3fnu",)
"""The base release lacks these, so their cases are in the recipe of a later one."""


def cases() -> Iterator[Draft]:
    yield from _dtypes()
    for name, description, rules, tags, value in views():
        yield saved(f"core/{name}", description, rules, value, tags=tags)
    yield from _rare_views()
    yield from _flags()
    yield from _subclasses()


def extremes(name: str) -> Any:
    """A 2 by 3 matrix that shows a wrong sign, width or byte order."""
    dtype = getattr(torch, name)
    if dtype == torch.bool:
        return torch.tensor([[True, False, False], [True, True, False]])
    if name in UNTYPED:
        pattern = [(37 * n + 0x51) % 256 & 0xF7 for n in range(6 * dtype.itemsize)]
        return torch.tensor(pattern, dtype=torch.uint8).view(dtype).reshape(2, 3)
    if dtype.is_complex:
        return ramp(2, 3, dtype=dtype)
    if dtype.is_floating_point:
        info = torch.finfo(dtype)
        return torch.tensor([[1.5, -0.1, info.max], [info.tiny, -1234.5678, 3.0]], dtype=dtype)
    info = torch.iinfo(dtype)
    return torch.tensor([[1, info.max, 2], [info.min, info.max - 5, 100]], dtype=dtype)


def require_every_dtype() -> None:
    """Fail if the live torch can save a dense tensor of a dtype that has no case."""
    savable = {*torch.storage._dtype_to_storage_type_map(), *torch.storage._new_dtypes()}
    names = {str(dtype).removeprefix("torch.") for dtype in savable}
    if new := sorted(name for name in names - {*CLASSIC, *UNTYPED, *LATER} if not name.startswith("q")):
        raise RuntimeError(f"torch {torch.__version__} has dtypes that no recipe names: {', '.join(new)}")


def _dtypes() -> Iterator[Draft]:
    require_every_dtype()
    for name in (*CLASSIC, *UNTYPED):
        profile = "core" if name in COMMON else "tensors"
        rules = "dtype.untyped" if name in UNTYPED else "dtype.classic storage.class"
        yield saved(
            f"{profile}/dtype-{name.replace('_', '-')}",
            f"A {name} matrix.",
            rules,
            then_control(value=extremes(name)),
            tags=name,
        )
    yield saved(
        "tensors/untyped-requires-grad",
        "A float8 tensor that requires a gradient.",
        "dtype.untyped",
        then_control(value=extremes("float8_e5m2").requires_grad_()),
        tags="float8_e5m2",
    ).either("torch writes this, but fails when it fills the tensor in place.")
    for name in ("float32", "float16", "bfloat16"):
        dtype = getattr(torch, name)
        special = torch.tensor(
            [float("inf"), float("-inf"), float("nan"), -0.0, torch.finfo(dtype).tiny / 4], dtype=dtype
        )
        yield saved(
            f"core/special-{name}",
            f"Infinities, a NaN, minus zero and a subnormal in {name}.",
            "dtype.classic",
            then_control(value=special),
            tags=f"{name} special-floats",
        )
    odd = torch.tensor([0, 2, 255, 1], dtype=torch.uint8).view(torch.bool)
    yield saved(
        "tensors/bool-other-bytes",
        "A bool tensor whose true bytes are 2 and 255.",
        "dtype.bool",
        then_control(mask=odd),
        tags="bool",
    )


def views() -> Iterator[tuple[str, str, str, str, Any]]:
    def one(name: str, description: str, rules: str, tags: str, tensor: Any) -> tuple[str, str, str, str, Any]:
        return name, description, rules, tags, then_control(view=tensor)

    yield one("scalar", "A tensor of rank 0.", "tensor.shape", "scalar", torch.tensor(2.5))
    yield one(
        "scalar-at-offset",
        "A scalar that is one element of a vector.",
        "tensor.offset tensor.shape",
        "scalar offset",
        ramp(5)[3],
    )
    yield one("empty", "A tensor with no elements and an empty storage.", "tensor.shape", "empty", torch.empty(0))
    yield one("empty-matrix", "A tensor of shape [3, 0, 2].", "tensor.shape", "empty", torch.empty(3, 0, 2))
    yield one("axes-of-one", "A tensor of shape [1, 3, 1].", "tensor.shape", "", ramp(1, 3, 1))
    yield one("rank-five", "A tensor of rank 5, as a 3D convolution has.", "tensor.shape", "", ramp(2, 1, 3, 2, 2))
    yield one(
        "long-axis",
        "An axis of 300, whose size takes two bytes.",
        "tensor.shape pickle.integer",
        "",
        ramp(300, dtype=torch.int16),
    )
    yield one("transposed", "A column-major matrix.", "tensor.strides", "strides", ramp(2, 3).t())
    yield one(
        "transposed-square",
        "A square column-major matrix, whose shape hides the transposition.",
        "tensor.strides",
        "strides",
        ramp(3, 3).t(),
    )
    yield one("permuted", "Three axes in rotated order.", "tensor.strides", "strides", ramp(2, 3, 4).permute(1, 2, 0))
    yield one(
        "channels-last",
        "A convolution's weight in channels-last order.",
        "tensor.strides",
        "strides",
        ramp(2, 3, 2, 2).contiguous(memory_format=torch.channels_last),
    )
    yield one(
        "channels-last-pointwise",
        "A 1x1 convolution's weight in channels-last order: it is contiguous, but its strides are not the usual ones.",
        "tensor.strides",
        "strides",
        ramp(2, 3, 1, 1).to(memory_format=torch.channels_last),
    )
    yield one("every-second", "Every second element of a vector.", "tensor.strides", "strides", ramp(10)[::2])
    yield one("offset", "The last rows of a matrix.", "tensor.offset", "offset", ramp(4, 3)[2:])
    yield one(
        "offset-in-elements",
        "A float64 view at offset 8, which as a byte offset would also fit.",
        "tensor.offset",
        "offset float64",
        ramp(11, dtype=torch.float64)[8:],
    )
    yield one(
        "longer-storage", "A view of the start of a longer storage.", "tensor.content", "longer-storage", ramp(9)[:4]
    )
    yield one("column", "One column of a matrix.", "tensor.strides tensor.offset", "strides offset", ramp(3, 4)[:, 1])
    yield one(
        "inner-block",
        "A block inside a matrix, with gaps between its rows.",
        "tensor.strides tensor.offset",
        "strides offset",
        ramp(4, 5, dtype=torch.float16)[1:3, 1:4],
    )
    yield one(
        "expanded",
        "Position ids expanded over a batch, with a stride of 0.",
        "tensor.strides",
        "strides zero-stride",
        ramp(3, dtype=torch.int64).expand(2, 3),
    )
    yield (
        "fused-slices",
        "Three tensors that are slices of one storage.",
        "storage.sharing tensor.offset",
        "shared-storage offset",
        dict(zip("qkv", ramp(6, 2).chunk(3), strict=True)),
    )
    whole = ramp(2, 3)
    yield (
        "two-views",
        "A part of a storage, and then the whole of it transposed.",
        "storage.sharing tensor.strides",
        "shared-storage strides offset",
        {"row": whole[1], "transposed": whole.t()},
    )


def _rare_views() -> Iterator[Draft]:
    raw, small = torch.arange(1, 13, dtype=torch.uint8), ramp(2)
    for name, description, rules, tags, value in (
        ("diagonal", "The diagonal of a matrix.", "tensor.strides", "strides", ramp(3, 3).diagonal()),
        ("overlapping", "Sliding windows, whose rows overlap.", "tensor.strides", "strides", ramp(5).unfold(0, 3, 1)),
        (
            "odd-stride-on-axis-of-one",
            "A stride of 1,000 on an axis of size 1.",
            "tensor.strides",
            "strides",
            ramp(3).as_strided((1, 3), (1000, 1)),
        ),
        (
            "empty-past-storage",
            "An empty view whose offset is past its storage.",
            "tensor.shape",
            "empty offset",
            small.as_strided((0,), (1,), 50),
        ),
        ("rank-twelve", "A tensor of rank 12.", "tensor.shape", "", ramp(2, *[1] * 10, 3)),
        (
            "complex-view",
            "A transposed complex64 view at an offset.",
            "tensor.strides tensor.offset",
            "complex64 strides offset",
            ramp(3, 2, dtype=torch.complex64)[1:].t(),
        ),
        (
            "untyped-view",
            "A uint32 view, whose storage counts bytes and whose offset counts elements.",
            "dtype.untyped tensor.offset",
            "uint32 strides offset",
            extremes("uint32")[:, 1:],
        ),
        (
            "one-storage-three-dtypes",
            "One storage seen as uint8, uint16 and uint32.",
            "dtype.untyped storage.sharing",
            "shared-storage uint16 uint32",
            [raw, raw.view(torch.uint16), raw.view(torch.uint32)],
        ),
        (
            "bare-storage",
            "A typed storage outside any tensor.",
            "storage.bare",
            "bare-storage",
            ramp(3, dtype=torch.int16)._typed_storage(),
        ),
        (
            "bare-untyped-storage",
            "An untyped storage outside any tensor.",
            "storage.bare",
            "bare-storage",
            raw.clone().untyped_storage(),
        ),
    ):
        yield saved(f"tensors/{name}", description, rules, then_control(value=value), tags=tags)


def _flags() -> Iterator[Draft]:
    numbers = ramp(2, 2, dtype=torch.complex64)
    for name, description, tags, tensor in (
        ("conjugate", "A complex tensor with the conjugate flag.", "conj complex64", numbers.conj()),
        (
            "conjugate-transposed",
            "The adjoint of a complex128 matrix.",
            "conj complex128 strides",
            ramp(2, 3, dtype=torch.complex128).mH,
        ),
        ("negative", "A float tensor with the negative flag.", "neg", ramp(3)._neg_view()),
        (
            "negative-integers",
            "An int32 tensor with the negative flag.",
            "neg int32",
            ramp(3, dtype=torch.int32)._neg_view(),
        ),
        (
            "negative-and-conjugate",
            "A complex tensor with both flags.",
            "neg conj complex64",
            numbers.conj()._neg_view(),
        ),
    ):
        yield saved(f"tensors/{name}", description, "tensor.flags", then_control(value=tensor), tags=tags)


def _subclasses() -> Iterator[Draft]:
    noted, parameter = ramp(3), nn.Parameter(ramp(2, 2))
    noted.note, parameter.scale = "frozen", ramp(1, start=9)
    for name, description, rules, tensor in (
        ("with-attribute", "A plain tensor with an attribute.", "tensor.subclass", noted),
        ("buffer", "An nn.Buffer.", "tensor.subclass", nn.Buffer(ramp(3))),
        (
            "subclass",
            "An instance of a tensor subclass.",
            "tensor.subclass",
            ramp(2, 3).t().as_subclass(fixtures.TaggedTensor),
        ),
        ("parameter-with-state", "A parameter with another tensor as an attribute.", "tensor.parameter", parameter),
    ):
        yield saved(f"tensors/{name}", description, rules, then_control(value=tensor), tags="tensor-attributes")

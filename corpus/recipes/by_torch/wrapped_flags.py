"""The conj and neg flags, through each kind of tensor that is made from another."""

from collections import OrderedDict
from collections.abc import Iterator
from typing import Any

import torch
from torch import nn

from ptformat_conformance import fixtures
from recipes.by_torch.saving import FORGED, Call, ramp, storage_of, then_control
from recipes.by_torch.special_tensors import special
from recipes.drafts import Draft

FLAGS = {"conjugate": ("conj", torch.conj), "negative": ("neg", torch._neg_view)}


def cases() -> Iterator[Draft]:
    for name, (flag, flagged) in FLAGS.items():
        yield from _written_by_torch(name, flag, flagged)
        yield from _forged(name, flag, flagged)
    yield from _tables()


def _numbers(*shape: int) -> Any:
    return ramp(*shape, dtype=torch.complex64)


def _written_by_torch(name: str, flag: str, flagged: Any) -> Iterator[Draft]:
    tables = torch.tensor([[1, 2], [2, 2]]), torch.tensor([[2, 1], [2, 1]]), torch.tensor([0, 2])
    jagged = torch.nested.nested_tensor_from_jagged(flagged(_numbers(3, 2)), torch.tensor([0, 1, 3]))
    nested = torch._nested_view_from_buffer(flagged(_numbers(6)), *tables)
    tagged = flagged(_numbers(2, 3)).as_subclass(fixtures.TaggedTensor)
    wrapper = fixtures.PairTensor(flagged(_numbers(2, 3)), ramp(2))
    for kind, what, rule, tags, tensor in (
        ("jagged", "The matrix of a jagged tensor's values", "nested.content", "nested-tensor jagged", jagged),
        ("nested", "The buffer of a nested tensor", "nested.content", "nested-tensor", nested),
        (
            "parameter",
            "The transposed data of a parameter",
            "tensor.parameter",
            "parameter",
            nn.Parameter(flagged(_numbers(3, 2).t())),
        ),
        ("subclass", "An instance of a subclass", "tensor.subclass", "subclass", tagged),
        ("wrapper", "A tensor in a wrapper's state", "wrapper.content", "wrapper", wrapper),
    ):
        yield special(
            f"{kind}-{name}", f"{what} has the {flag} flag.", f"tensor.flags {rule}", tensor, f"{tags} {flag}"
        )


def _forged(name: str, flag: str, flagged: Any) -> Iterator[Draft]:
    """torch applies the flag before it would write one of these, and also when it reads one."""
    utils, values, indices = torch._utils, flagged(_numbers(2)), torch.tensor([[0, 2]])
    plain = values.resolve_conj().resolve_neg()
    sparse = Call(utils._rebuild_sparse_tensor, (torch.sparse_coo, (indices, values, torch.Size([3]), False)))
    device = Call(utils._rebuild_device_tensor_from_cpu_tensor, (values, values.dtype, "cpu", False))
    early = Call(*flagged(_numbers(1)).__reduce_ex__(2), (storage_of(_numbers(2)), 0, (2,), (1,)))
    for kind, what, rule, tensor, call in (
        (
            "sparse",
            "The vector of a sparse tensor's values",
            "sparse.content",
            torch.sparse_coo_tensor(indices, plain),
            sparse,
        ),
        ("device-tensor", "The data of a device tensor", "device-tensor.content", plain, device),
        ("new-storage", "A tensor that BUILD gives another storage", "early.tensor", plain, early),
    ):
        yield _as_call(f"{kind}-{name}", f"{what} has the {flag} flag.", rule, tensor, call, flag)


def _tables() -> Iterator[Draft]:
    scales, zeros = torch.tensor([0.5, 0.25]).double(), torch.tensor([1, -2])
    channels = torch.quantize_per_channel(ramp(2, 3), scales, zeros, 0, torch.qint8)
    parameters = torch.per_channel_affine, torch._neg_view(-scales), torch._neg_view(-zeros), 0
    arguments = storage_of(channels), 0, (2, 3), (3, 1), parameters, False, OrderedDict()
    description = "The scales and the zero points are stored negated, with the neg flag."
    written = then_control(value=Call(torch._utils._rebuild_qtensor, arguments))
    rules, tags = "tensor.flags quantized.content", "quantized qint8 per-channel neg"
    yield special("quantized-tables-negative", description, rules, channels, tags, written=written, synthesised=FORGED)


def _as_call(name: str, description: str, rule: str, tensor: Any, call: Call, tags: str) -> Draft:
    fields: dict[str, Any] = {"written": then_control(value=call), "tensors_only": True, "synthesised": FORGED}
    return special(name, description, f"tensor.flags {rule}", tensor, tags, **fields)

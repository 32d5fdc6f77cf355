"""Quantized, sparse, nested, meta, wrapper and device tensors."""

from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch
from torch import nn

from ptformat_conformance import fixtures
from ptformat_conformance.drivers.python_worker.describe import describe
from recipes.by_torch.saving import FORGED, Call, ramp, saved, storage_of, then_control, with_call
from recipes.drafts import Draft


def cases() -> Iterator[Draft]:
    yield from _quantized()
    yield from _sparse()
    yield from _nested()
    yield from _without_storage()


def special(name: str, description: str, rules: str, tensor: Any, tags: str, **fields: Any) -> Draft:
    return saved(f"tensors/{name}", description, rules, then_control(value=tensor), tags=tags, **fields)


def _quantized() -> Iterator[Draft]:
    real = torch.tensor([[-3.0, 0.5, 20.0], [7.25, -1.5, 31.0]])
    for name, zero_point in (("qint8", -3), ("quint8", 130), ("qint32", 70000)):
        tensor = torch.quantize_per_tensor(real, 0.25, zero_point, getattr(torch, name))
        yield special(
            f"quantized-{name}", f"A {name} matrix with one scale.", "quantized.content", tensor, f"quantized {name}"
        )
    yield special(
        "quantized-view",
        "A column of a quantized matrix.",
        "quantized.content tensor.strides",
        tensor[:, 1],
        "quantized qint32 strides offset",
    )
    for name, values in (("quint4x2", [[1.0, 15, 4, 9], [0, 7, 12, 2]]), ("quint2x4", [[1.0, 3, 0, 2], [2, 2, 1, 3]])):
        packed = torch.quantize_per_tensor(torch.tensor(values), 1.0, 0, getattr(torch, name))
        yield special(
            f"quantized-{name}",
            f"A {name} matrix, with several values in each byte.",
            "dtype.packed quantized.content",
            packed,
            f"quantized {name}",
        )
    scales, zeros = torch.tensor([0.5, 0.25, 2.0], dtype=torch.float64), torch.tensor([1, -2, 3])
    channels = torch.quantize_per_channel(real, scales, zeros, 1, torch.qint8)
    twin = special(
        "quantized-per-channel",
        "A qint8 matrix with a scale for each column.",
        "quantized.content",
        channels,
        "quantized qint8 per-channel",
    )
    yield twin
    floats = torch.quantize_per_channel(
        real.abs(), torch.tensor([0.5, 0.25]), torch.tensor([0.5, 1.5]), 0, torch.quint8
    )
    yield special(
        "quantized-float-zero-points",
        "A matrix quantized by row, with zero points that are floats.",
        "quantized.content",
        floats,
        "quantized quint8 per-channel",
    )
    yield saved(
        "historic/quantized-legacy",
        "A matrix quantized by channel, in the legacy container.",
        "quantized.content legacy.order",
        then_control(value=channels),
        tags="quantized qint8 per-channel",
        legacy=True,
    )
    linear = torch.ao.nn.quantized.Linear(3, 2)
    linear.set_weight_bias(torch.quantize_per_tensor(real, 0.25, 0, torch.qint8), ramp(2))
    yield saved(
        "tensors/quantized-linear",
        "The state dict of a quantized Linear, which holds a dtype and a tuple.",
        "quantized.content name.path",
        linear.state_dict(),
        tags="quantized qint8 state-dict",
    )
    for name, description, rule, size, parameters in (
        (
            "quantized-axis-out-of-range",
            "The channel axis of a matrix is 2.",
            "quantized.parameters",
            (2, 3),
            (torch.per_channel_affine, scales, zeros, 2),
        ),
        (
            "quantized-too-few-scales",
            "Three channels have two scales.",
            "quantized.parameters",
            (2, 3),
            (torch.per_channel_affine, scales[:2].clone(), zeros, 1),
        ),
        (
            "quantized-no-zero-point",
            "The parameters end after the scale.",
            "quantized.parameters",
            (2, 3),
            (torch.per_tensor_affine, 0.5),
        ),
        (
            "quantized-past-storage",
            "A quantized matrix has one row more than its storage.",
            "tensor.bounds",
            (3, 3),
            (torch.per_channel_affine, scales, zeros, 1),
        ),
    ):
        call = Call(
            torch._utils._rebuild_qtensor, (storage_of(channels), 0, size, (3, 1), parameters, False, OrderedDict())
        )
        yield with_call(twin, name, description, rule, call)


def _sparse() -> Iterator[Draft]:
    dense = ramp(4, 6) * torch.tensor([[1, 0, 0, 0, 0, 1], [0, 1, 0, 0, 0, 0], [0, 0, 0, 0, 0, 0], [0, 0, 1, 1, 0, 0]])
    coo, csr = dense.to_sparse(), dense.to_sparse_csr()
    repeated = torch.sparse_coo_tensor([[2, 0, 2]], ramp(3), (4,))
    narrow = torch.sparse_csr_tensor(csr.crow_indices().int(), csr.col_indices().int(), csr.values(), csr.shape)
    stepped = torch.sparse_coo_tensor(coo.indices(), ramp(10)[::2], coo.shape)
    hybrid = torch.stack([dense, dense * 3], -1).to_sparse_csr(1)
    batches = torch.stack([dense, dense.flip(0), dense.flip(1), dense * 3]).reshape(2, 2, 4, 6).to_sparse_csr()
    drafts = {
        name: special(f"sparse-{name}", description, "sparse.content", tensor, f"sparse sparse-{name[:3]}")
        for name, description, tensor in (
            ("coo", "A sparse matrix as coordinates.", coo),
            ("coo-uncoalesced", "A sparse vector with one index twice, whose values add up.", repeated),
            ("coo-hybrid", "A matrix with sparse rows and dense columns.", dense.to_sparse(1)),
            ("coo-empty", "A sparse matrix with no values.", torch.zeros(2, 3).to_sparse()),
            ("coo-strided-values", "The values are every second element of their storage.", stepped),
            ("csr", "A sparse matrix with compressed rows.", csr),
            ("csr-int32", "Compressed rows with 32-bit indices.", narrow),
            ("csr-batched", "Two matrices with compressed rows.", torch.stack([dense, dense.flip(0)]).to_sparse_csr()),
            ("csr-two-batch-axes", "Two by two matrices with compressed rows.", batches),
            ("csr-hybrid", "Compressed rows in which each value is a vector.", hybrid),
            ("csc", "A sparse matrix with compressed columns.", dense.to_sparse_csc()),
            ("bsr", "Compressed rows of blocks of 2 by 3.", dense.to_sparse_bsr((2, 3))),
            ("bsc", "Compressed columns of blocks of 2 by 3.", dense.to_sparse_bsc((2, 3))),
        )
    }
    yield from drafts.values()
    yield _repeated_column()
    blocks = dense.to_sparse_bsr((2, 3))
    indices, values, rows, columns = coo.indices(), coo.values(), csr.crow_indices(), csr.col_indices()
    for name, description, rule, layout, parts in (
        (
            "coo-index-outside",
            "A column index is the number of columns.",
            "sparse.indices",
            "coo",
            (indices + torch.tensor([[0], [1]]), values),
        ),
        (
            "coo-negative-index",
            "A row index is -1.",
            "sparse.indices",
            "coo",
            (indices - torch.tensor([[1], [0]]), values),
        ),
        (
            "coo-too-few-values",
            "Five coordinates have four values.",
            "sparse.parts",
            "coo",
            (indices, values[:4].clone()),
        ),
        (
            "csr-rows-fall",
            "The compressed rows go down.",
            "sparse.indices",
            "csr",
            (torch.tensor([0, 3, 2, 3, 5]), columns, values),
        ),
        (
            "csr-rows-begin-late",
            "The compressed rows begin at 1, so that the first value is in no row.",
            "sparse.indices",
            "csr",
            (torch.tensor([1, 2, 3, 3, 5]), columns, values),
        ),
        (
            "csr-rows-end-early",
            "The compressed rows end at 4, so that the fifth value is in no row.",
            "sparse.indices",
            "csr",
            (torch.tensor([0, 2, 3, 3, 4]), columns, values),
        ),
        (
            "csr-too-few-rows",
            "Four rows have three compressed indices.",
            "sparse.parts",
            "csr",
            (torch.tensor([0, 2, 5]), columns, values),
        ),
        ("csr-no-columns", "The column indices are left out.", "sparse.parts", "csr", (rows, values)),
    ):
        call = Call(torch._utils._rebuild_sparse_tensor, (getattr(torch, f"sparse_{layout}"), (*parts, dense.shape)))
        yield with_call(drafts[layout], f"sparse-{name}", description, rule, call)
    odd = blocks.crow_indices(), blocks.col_indices(), blocks.values(), torch.Size([5, 6])
    call = Call(torch._utils._rebuild_sparse_tensor, (torch.sparse_bsr, odd))
    yield with_call(drafts["bsr"], "sparse-bsr-odd-rows", "Blocks of two rows make up five.", "sparse.parts", call)


def _repeated_column() -> Draft:
    twice = torch.sparse_csr_tensor([0, 1, 3], [1, 2, 2], ramp(3), (2, 3), check_invariants=False)
    description = "A compressed row has one column twice, whose values add up."
    draft = special(
        "sparse-csr-repeated",
        description,
        "sparse.content",
        twice.to_dense(),
        "sparse",
        written=then_control(value=twice),
    )
    # `describe` checks torch's invariants, so it is given the dense tensor and the parts one by one.
    dense, control = (draft.expect or {})["tensors"]
    described = {name: describe(getattr(twice, name)()) for name in ("crow_indices", "col_indices", "values")}
    parts = {name: {key: part[key] for key in ("dtype", "shape", "data")} for name, part in described.items()}
    expect = {"tensors": [dense | {"kind": "sparse_csr", "parts": parts}, control]}
    return replace(draft, expect=expect, tags="sparse sparse-csr").either(
        "torch saves such a tensor and adds the values up, but refuses it wherever it checks its invariants."
    )


def _nested() -> Iterator[Draft]:
    components = [ramp(2, 3), ramp(1, 3, start=11)]
    strided = torch.nested.nested_tensor(components)
    twin = special("nested", "A strided nested tensor of two matrices.", "nested.content", strided, "nested-tensor")
    yield twin
    yield special(
        "nested-transposed",
        "A nested tensor whose components are transposed.",
        "nested.content tensor.strides",
        strided.transpose(1, 2),
        "nested-tensor strides",
    )
    buffer, sizes, strides = ramp(9), torch.tensor([[2, 3], [1, 3]]), torch.tensor([[3, 1], [3, 1]])
    for name, description, rule, offsets in (
        ("nested-too-few-offsets", "Two components have one offset.", "nested.parts", [0]),
        ("nested-past-buffer", "The last component runs past the buffer.", "nested.parts", [0, 7]),
        ("nested-negative-offset", "A component's offset is -3.", "nested.parts", [0, -3]),
    ):
        yield with_call(
            twin,
            name,
            description,
            rule,
            Call(torch._utils._rebuild_nested_tensor, (buffer, sizes, strides, torch.tensor(offsets))),
        )
    values, offsets = ramp(5, 2), torch.tensor([0, 2, 5])
    for name, description, tensor in (
        ("jagged", "A jagged nested tensor.", torch.nested.nested_tensor_from_jagged(values, offsets)),
        (
            "jagged-with-lengths",
            "A jagged tensor with gaps between its components.",
            torch.nested.nested_tensor_from_jagged(values, offsets, torch.tensor([1, 2])),
        ),
        (
            "jagged-transposed",
            "A jagged tensor whose last axis is the ragged one.",
            torch.nested.nested_tensor_from_jagged(values, offsets).transpose(1, 2),
        ),
    ):
        yield special(name, description, "nested.content", tensor, "nested-tensor jagged")


def _without_storage() -> Iterator[Draft]:
    meta = torch.empty(2, 3, dtype=torch.float16, device="meta")
    yield special("meta", "A meta tensor, which has a shape and no data.", "meta.content", meta, "meta")
    yield special(
        "meta-parameter",
        "A parameter on the meta device.",
        "meta.content tensor.parameter",
        nn.Parameter(meta.t()),
        "meta parameter",
    )
    yield special(
        "wrapper",
        "A wrapper subclass, whose data is two tensors in its state.",
        "wrapper.content",
        fixtures.PairTensor(ramp(2, 3), ramp(2, start=11)),
        "wrapper",
    )
    utils, numbers = torch._utils, ramp(3, 2).t()
    for name, description, dtype, function, data in (
        (
            "from-numpy",
            "A tensor saved as a NumPy array, as XLA's were.",
            torch.float32,
            utils._rebuild_device_tensor_from_numpy,
            numbers.numpy(),
        ),
        (
            "from-numpy-bfloat16",
            "A bfloat16 tensor saved as a float32 array, since NumPy has no such type.",
            torch.bfloat16,
            utils._rebuild_device_tensor_from_numpy,
            numbers.numpy(),
        ),
        (
            "from-cpu-tensor",
            "A tensor saved through a copy on the CPU.",
            torch.float32,
            utils._rebuild_device_tensor_from_cpu_tensor,
            numbers,
        ),
    ):
        written = then_control(value=Call(function, (data, dtype, "xla:0", False)))
        yield special(
            f"device-{name}",
            description,
            "device-tensor.content",
            numbers.to(dtype),
            "device-tensor",
            written=written,
            tensors_only=True,
            synthesised=FORGED,
        )

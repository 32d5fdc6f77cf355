"""What torch 2.16 writes, and the base release can neither write nor read."""

import io
from collections.abc import Iterator
from dataclasses import replace

import torch

from ptformat_conformance.drivers.python_worker.describe import describe
from ptformat_conformance.model.expectations import expectation
from recipes.by_torch.dense_tensors import require_every_dtype
from recipes.by_torch.saving import WRITER, ramp, saved, then_control
from recipes.drafts import Draft

RELEASE = "2.16.0"


def cases() -> Iterator[Draft]:
    require_every_dtype()
    for draft in _drafts():
        yield _read_back(draft)


def _read_back(draft: Draft) -> Draft:
    if "cpp-pickle" in draft.tags:
        value = torch._C._pickle_load_obj(draft.data)
    else:
        value = torch.load(io.BytesIO(draft.data), weights_only=False)
    if not draft.expect or expectation(describe(value))["tensors"] != draft.expect["tensors"]:
        raise RuntimeError(f"{WRITER} does not read back {draft.id}")
    return replace(draft, read_by=WRITER)


def _drafts() -> Iterator[Draft]:
    name = "float8_e5m3fnu"
    # Rotated, so that the first elements are not zero and the subnormal values.
    every_byte = torch.arange(256).roll(-0x70).byte().view(torch.float8_e5m3fnu).reshape(8, 32)
    yield saved(
        "tensors/dtype-float8-e5m3fnu",
        f"A {name} matrix, with every value of a byte.",
        "dtype.untyped",
        then_control(value=every_byte),
        tags=name,
    )
    value = then_control(value=every_byte[0, :6].clone().reshape(2, 3))
    yield Draft(
        "torchscript/cpp-float8-e5m3fnu",
        f"A {name} tensor, with a storage class that Python lacks, from C++ pickle_save.",
        "torchscript",
        "torchscript.cpp-tensors",
        torch._C._pickle_save(value),
        expectation(describe(value)),
        tags="cpp-pickle",
        writer=WRITER,
    )
    jagged = torch.nested.nested_tensor([ramp(2), ramp(3, start=5)], layout=torch.jagged)
    yield saved(
        "tensors/jagged-from-components",
        "A jagged tensor with its cached lengths, as release 2.16 writes it.",
        "nested.content",
        then_control(value=jagged),
        tags="nested-tensor jagged",
    )

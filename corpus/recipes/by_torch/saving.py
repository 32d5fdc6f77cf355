"""What the recipes for real torch share: distinct values, and saving a value after describing it."""

import contextlib
import io
from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import prod
from typing import Any
from unittest import mock

import numpy as np
import torch

from ptformat_conformance.drivers.python_worker.describe import describe
from ptformat_conformance.model.expectations import expectation
from recipes.drafts import Draft
from recipes.edits import rezip, unzip

WRITER = f"torch {torch.__version__.partition('+')[0]}"


def ramp(*shape: int, dtype: Any = torch.float32, start: int = 1) -> Any:
    """Every element differs, so that a transposition or an off-by-one shows."""
    numbers = torch.arange(start, start + prod(shape), dtype=torch.float64).reshape(shape)
    if dtype.is_complex:
        return torch.complex(numbers + 0.5, -numbers - 10.25).to(dtype)
    return (numbers + 0.5 if dtype.is_floating_point else numbers).to(dtype)


def then_control(**features: Any) -> dict[str, Any]:
    """A plain tensor follows the feature, so that a loader that reads only tensors has to get past it."""
    return {**features, "control": ramp(2, 3, start=71)}


def filled(module: Any) -> Any:
    """Replace a module's random weights."""
    for number, tensor in enumerate(module.state_dict().values()):
        tensor.copy_(ramp(*tensor.shape, dtype=tensor.dtype, start=10 * number + 1))
    return module


@dataclass
class Call:
    """Pickles as a call of our choosing, so that real torch writes what its own tensors never would."""

    function: Any
    args: tuple[Any, ...]
    state: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return self.function, self.args, self.state


def write(value: Any, legacy: bool = False, protocol: int = 2) -> bytes:
    buffer = io.BytesIO()
    # A whole module in the legacy container would otherwise embed torch's source and this machine's paths.
    with mock.patch("torch.serialization.get_source_lines_and_file", return_value=(["pass\n"], 1, "module.py")):
        torch.save(value, buffer, pickle_protocol=protocol, _use_new_zipfile_serialization=not legacy)
    return buffer.getvalue()


def saved(
    id: str,
    description: str,
    rules: str,
    value: Any,
    *,
    legacy: bool = False,
    protocol: int = 2,
    written: Any = None,
    tensors_only: bool = False,
    **fields: Any,
) -> Draft:
    """Describe `value`, then have torch save it, or `written` in its place."""
    expect = expectation(describe(value, lambda storage: str(torch.serialization.location_tag(storage))))
    if tensors_only:
        del expect["value"]
    content = write(value if written is None else written, legacy, protocol)
    container = "legacy" if legacy else "checkpoint"
    profile = id.partition("/")[0]
    return replace(
        Draft(id, description, profile, rules, content, expect, container, writer=WRITER, varies=legacy), **fields
    )


@contextlib.contextmanager
def located(*tagged: tuple[Any, str]) -> Iterator[None]:
    """Have torch tag these tensors' storages as if they lay on other devices."""
    tags = {tensor.untyped_storage()._cdata: tag for tensor, tag in tagged}
    with mock.patch("torch.serialization.location_tag", lambda storage: tags.get(storage._cdata, "cpu")):
        yield


TAGGED = "The location tags were given to torch's writer; the tensors lay on the CPU."


@contextlib.contextmanager
def without_crcs() -> Iterator[None]:
    torch.serialization.set_crc32_options(False)
    try:
        yield
    finally:
        torch.serialization.set_crc32_options(True)


def module_expectation(value: Any, **optional: Any) -> dict[str, Any]:
    """An expectation for a module's `state_dict()` and its other attributes, where torch has no tree to give."""
    rows = [row | {"reach": "everything"} for row in expectation(describe(value))["tensors"]]
    others = [row | {"reach": "everything", "optional": True} for row in expectation(describe(optional))["tensors"]]
    # The dots in a state dict's keys are steps of the path.
    return {"tensors": [row | {"path": row["name"].split(".")} for row in rows] + others}


def as_big_endian(content: bytes, *storages: str, word: int = 4) -> bytes:
    """An archive as a big-endian machine writes it. `storages` are the records to swap, `word` bytes at a time."""
    records = unzip(content)
    swapped = {name: np.frombuffer(records[name], f"u{word}").byteswap().tobytes() for name in storages}
    return rezip(content, {**swapped, "byteorder": b"big"})


SWAPPED = "The elements were swapped, and the record byteorder set to big."


def storage_of(tensor: Any) -> Any:
    return tensor._typed_storage()


def view_call(tensor: Any, offset: Any, size: Any, stride: Any, *more: Any) -> Call:
    """`_rebuild_tensor_v2` on the storage of `tensor`, with any geometry at all."""
    return Call(
        torch._utils._rebuild_tensor_v2, (storage_of(tensor), offset, size, stride, False, OrderedDict(), *more)
    )


def with_call(twin: Draft, name: str, description: str, rules: str, call: Any, **options: Any) -> Draft:
    """A reject case in which `call` stands where the twin has its feature."""
    content = write(then_control(value=call), legacy=twin.container == "legacy", **options)
    return twin.broken(f"{twin.id.partition('/')[0]}/{name}", description, rules, content, FORGED)


FORGED = "torch's writer was handed a call that the recipe made up."

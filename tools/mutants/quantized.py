"""Quantized tensors, with their parameters and the packed dtypes."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NoReturn

import numpy as np

from mutants.switches import bug, require
from mutants.views import Block, Reconstructors, View, row_major
from ptformat import Storage
from ptformat.tensors.kinds import DenseTensor, Quantization

VALUES_PER_BYTE = {"quint4x2": 2, "quint2x4": 4}
PER_CHANNEL = ("torch.per_channel_affine", "torch.per_channel_affine_float_qparams")

Table = View | list[Any]
"""Scales or zero points."""


class Quantized(View, DenseTensor):
    """It is a `DenseTensor` only because the canonical form takes scales from no other class."""

    kind, conj, neg = "quantized", False, False
    parameters: tuple[Table, Table, int | None] | None = None

    @property
    def storage(self) -> Storage:  # type: ignore[override]
        return storage_of(self.block)

    @property
    def quantization(self) -> Quantization | None:  # type: ignore[override]
        """Worked out late, since the legacy container fills the tables after the pickle."""
        if self.parameters is None:
            return None
        scales, zero_points, axis = self.parameters
        scales, zero_points = numbers(scales), numbers(zero_points)
        if bug("quantized: keeps scales in single precision"):
            scales = np.array(scales, np.float32).tolist()
        if bug("quantized: zero points are always integers"):
            zero_points = list(map(int, zero_points))
        return Quantization(scales, zero_points, axis)

    def _room(self) -> int:
        return super()._room() * VALUES_PER_BYTE.get(self.dtype, 1)

    def _stored(self) -> bytes:
        if self.dtype not in VALUES_PER_BYTE:
            return super()._stored()
        per_byte = VALUES_PER_BYTE[self.dtype]
        bits = 8 // per_byte
        values = bytes(byte >> shift & 2**bits - 1 for byte in super()._stored() for shift in range(0, 8, bits))
        row = self.shape[-1] if self.shape else per_byte
        if row % per_byte and bug("quantized: each packed row begins on a new byte"):
            rows = (values[at : at + row] for at in range(0, len(values), row + -row % per_byte))
            return b"".join(rows).ljust(len(values), b"\0")
        return values


@cache
def storage_of(block: Block) -> Storage:
    def fetch() -> NoReturn:
        raise TypeError("a view reads its block, never this storage")

    return Storage(block.dtype, block.count * block.width, block.device, fetch=fetch)


def numbers(table: Table) -> list[Any]:
    if not isinstance(table, View):
        return table
    if bug("quantized: reads a table from the start of its storage"):
        table = View(table.block, 0, table.shape, row_major(table.shape), table.dtype)
    return list(table.array().reshape(-1).tolist())


def rebuild(block: Block, offset: int, shape: Sequence[int], strides: Sequence[int], *rest: Any) -> Quantized | None:
    if bug("tensors: drops quantized tensors"):
        return None
    require(block.dtype.startswith("q"), "not quantized")
    tensor, (*parameters, _, _) = Quantized(block, offset, shape, strides), rest
    scheme, *parameters = parameters[0] if len(parameters) == 1 else ("torch.per_tensor_affine", *parameters)
    match str(scheme), parameters:
        case "torch.per_tensor_affine", (float(scale), int(zero_point)):
            tensor.parameters = [scale], [zero_point], None
        case name, (list() | View() as scales, list() | View() as zero_points, int(axis)) if name in PER_CHANNEL:
            require(0 <= axis < len(shape), "axis")
            lengths = [len(t) if isinstance(t, list) else np.prod(t.shape) for t in (scales, zero_points)]
            require(lengths[0] == shape[axis], "scales")
            require(lengths[1] == shape[axis], "zero points", unless="quantized: counts the scales only")
            tensor.parameters = scales, zero_points, axis
        case _:
            raise ValueError("parameters")
    return tensor


RECONSTRUCTORS: Reconstructors = {"torch._utils._rebuild_qtensor": rebuild}

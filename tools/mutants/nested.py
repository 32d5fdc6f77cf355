"""Nested and jagged tensors."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

from mutants.switches import bug, require
from mutants.views import Reconstructors, View, row_major
from ptformat.tensors.kinds import NestedTensor


class Nested(NestedTensor):
    def __init__(self, layout: str, values: Any, count: int, divide: Callable[[], Iterator[View]]) -> None:
        super().__init__(values.dtype, (count,), layout=layout, parts={"values": values})
        self.requires_grad, self.divide = values.requires_grad, divide

    def components(self, limits: object = None) -> list[Any]:
        """Worked out late, since the legacy container fills the tables after the pickle."""
        return list(self.divide())


def rebuild_nested(buffer: View, sizes: View, strides: View, offsets: View) -> Nested:
    require(all(table.dtype == "int64" for table in (sizes, strides, offsets)), "dtype")
    require(len(buffer.shape) == 1 and len(sizes.shape) == 2, "rank")
    require(sizes.shape == strides.shape and offsets.shape == sizes.shape[:1], "tables")

    def divide() -> Iterator[View]:
        end = 0
        for shape, steps, start in zip(*(table.array().tolist() for table in (sizes, strides, offsets)), strict=True):
            require(start >= 0, "offset")
            start = end if start != end and bug("nested: each component begins where the last one ends") else start
            steps = row_major(shape) if bug("nested: takes every component for contiguous") else steps
            yield View(buffer.block, start, shape, steps, buffer.dtype)
            end = start + (shape[0] * row_major(shape)[0] if shape else 1)

    return Nested("nested", buffer, offsets.shape[0], divide)


def rebuild_jagged(fields: dict[str, Any]) -> Nested:
    values, offsets, lengths = fields["values"], fields["offsets"], fields.get("lengths")
    axis = fields["_ragged_idx"] - 1
    require(0 <= axis < len(values.shape), "axis")
    for table in filter(None, (offsets, lengths)):
        require(table.dtype in ("int32", "int64") and len(table.shape) == 1, "table")
    require(offsets.shape[0] and (not lengths or lengths.shape[0] == offsets.shape[0] - 1), "tables")
    axis = 0 if axis and bug("jagged: always divides the first axis") else axis

    def divide() -> Iterator[View]:
        starts = offsets.array().tolist()
        spans = [end - start for start, end in pairwise(starts)]
        if lengths and not bug("jagged: ignores the lengths"):
            spans = lengths.array().tolist()
        for start, length in zip(starts, spans, strict=False):
            require(start >= 0, "offset")
            room = values.shape[axis] - start
            require(length <= room, "past the end", unless="jagged: cuts a component at the end of the values")
            shape = (*values.shape[:axis], min(length, max(room, 0)), *values.shape[axis + 1 :])
            yield View(values.block, values.offset + start * values.strides[axis], shape, values.strides, values.dtype)

    return Nested("jagged", values, offsets.shape[0] - 1, divide)


RECONSTRUCTORS: Reconstructors = {
    "torch._utils._rebuild_nested_tensor": rebuild_nested,
    "torch.nested._internal.nested_tensor._rebuild_njt": rebuild_jagged,
}

"""distributed.md, "Putting chunks together": from the chunks of a tensor to its value."""

from math import prod
from typing import Any, NamedTuple

from ptformat.containers.base import Context
from ptformat.errors import require
from ptformat.spans import Span
from ptformat.tensors.dtypes import DTYPES
from ptformat.tensors.kinds import DenseTensor, Tensor, WrapperTensor, contiguous_strides
from ptformat.tensors.storages import Storage
from ptformat.values import Record, attributes


class Chunk(NamedTuple):
    corner: tuple[int, ...]
    tensor: Any

    def is_inside(self, shape: tuple[int, ...]) -> bool:
        return len(self.corner) == len(self.tensor.shape) == len(shape) and all(
            0 <= start <= whole - size for start, size, whole in zip(self.corner, self.tensor.shape, shape, strict=True)
        )

    def block(self) -> tuple[slice, ...]:
        return tuple(slice(start, start + size) for start, size in zip(self.corner, self.tensor.shape, strict=True))


def unwrapped(piece: object) -> object:  # Rule distributed.wrappers
    """A wrapper of just one tensor, of its own dtype and shape, stands for that tensor."""
    if isinstance(piece, WrapperTensor):
        held = _tensors_in(piece.state)
        is_like = len(held) == 1 and (held[0].dtype, held[0].shape) == (piece.dtype, piece.shape)
        if is_like and held[0].kind == "dense":
            return held[0]
    return piece


def _tensors_in(state: object) -> list[Tensor]:
    """At any depth, since a scale can lie in a list or an object of its own."""
    pending: list[Any] = [attributes(state)]
    found, seen = [], set()
    while pending:
        value = pending.pop()
        if id(value) not in seen:
            seen.add(id(value))
            if isinstance(value, Tensor):
                found.append(value)
            elif isinstance(value, Record):
                pending += value.args, value.kwargs, value.state, value.items, value.entries
            elif isinstance(value, dict | list | tuple):
                pending += dict.values(value) if isinstance(value, dict) else value
    return found


# Rule distributed.layout
def put_together(name: str, dtype: str, shape: tuple[int, ...], chunks: list[Chunk], context: Context) -> object:
    fill = all(c.is_inside(shape) for c in chunks) and sum(prod(c.tensor.shape) for c in chunks) == prod(shape)
    require(fill, "distributed.chunks", "the chunks of {!r} do not fill it", name)
    if len(chunks) == 1:
        return chunks[0].tensor
    if any(chunk.tensor.kind != "dense" for chunk in chunks):
        apart = {chunk.corner: chunk.tensor for chunk in chunks if prod(chunk.tensor.shape)}
        once = len(apart) == sum(prod(chunk.tensor.shape) > 0 for chunk in chunks)
        require(once, "distributed.chunks", "the chunks of {!r} overlap", name)
        message = "only their class can put the chunks of {!r} together: each is listed under its offsets"
        context.warn("chunks-apart", message, name)
        return apart
    size, limits = DTYPES[dtype].size, context.limits
    limits.enforce("expanded_bytes", prod(shape) * size - sum(chunk.tensor.storage.nbytes for chunk in chunks))

    def assemble() -> Span:
        from ptformat.tensors import content  # It needs NumPy, which a listing does not.

        data = content.assembled(shape, size, ((chunk.block(), chunk.tensor.tobytes(limits)) for chunk in chunks))
        require(data is not None, "distributed.chunks", "the chunks of {!r} overlap", name)
        return Span.of(data or b"")

    storage = Storage(dtype, prod(shape) * size, "cpu", assemble)
    return DenseTensor(dtype, shape, contiguous_strides(shape), storage=storage)

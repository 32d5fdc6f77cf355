"""distributed.md: distributed checkpoints: a folder whose .metadata says where each chunk of each tensor lies."""

from collections.abc import Callable
from functools import cache
from math import prod
from typing import Any

from ptformat.containers.base import Container, Context
from ptformat.containers.checkpoint import Checkpoint
from ptformat.containers.zip import LOCAL_SIGNATURE
from ptformat.errors import brief, require
from ptformat.spans import Span
from ptformat.tensors import content
from ptformat.tensors.dense import dtype_name, geometry
from ptformat.tensors.dtypes import DTYPES
from ptformat.tensors.kinds import DenseTensor, contiguous_strides
from ptformat.tensors.storages import Storage, is_count
from ptformat.values import Record, Size, attributes

METADATA = ".metadata"
Chunk = tuple[tuple[int, ...], DenseTensor]


class Distributed(Container):
    name = "distributed"

    def __init__(self, metadata: Span, open_file: Callable[[str], Span], context: Context) -> None:
        self.metadata, self.open_file, self.context = metadata, cache(open_file), context

    def load(self) -> dict[str, Any]:
        """Every saved value, under its dotted name."""
        root = self.unpickle(METADATA, self.metadata)[0]
        places = {
            (_field(index, "fqn", str), _field(index, "offset", Size | None)): place
            for index, place in _field(root, "storage_data", dict).items()
        }
        values = {}
        for name, entry in _field(root, "state_dict_metadata", dict).items():
            is_tensor = isinstance(entry, Record) and entry.name.endswith(".TensorStorageMetadata")
            values[name] = self._tensor(name, entry, places) if is_tensor else self._piece(name, None, places)
        return values

    def _piece(self, name: str, corner: Size | None, places: dict[Any, Any]) -> Any:
        _require((name, corner) in places, "distributed.chunks", "a chunk of {!r} is in no file", name)
        place = places[name, corner]
        offset, length = (_field(place, key, int) for key in ("offset", "length"))
        valid = is_count(offset) and is_count(length)
        _require(valid, "distributed.metadata", "a chunk of {!r} has no valid place", name)
        file = self.open_file(_field(place, "relative_path", str))
        piece = file.part(offset, length, "distributed.chunks", f"a chunk of {brief(name)}")
        other_form = _field(place, "transform_descriptors", object) or is_safetensors(file)
        unreadable = "a chunk of {!r} is {}, which cannot be read"
        piece.require(not other_form, "container.other", unreadable, name, "zstd or safetensors")
        piece.require(piece.head(4) == LOCAL_SIGNATURE, "distributed.chunks", unreadable, name, "no zip")
        return Checkpoint(self.context.open_zip(piece), self.context).load()

    def _tensor(self, name: str, entry: Record, places: dict[Any, Any]) -> DenseTensor:
        shape, properties = geometry(_field(entry, "size", Size), ())[0], _field(entry, "properties", Record).state
        has_dtype = type(properties) is tuple and properties
        _require(has_dtype, "distributed.metadata", "the properties of {!r} give no dtype", name)
        dtype = dtype_name(properties[0])
        chunks: list[Chunk] = []
        for chunk in _field(entry, "chunks", list):
            corner, sizes = _field(chunk, "offsets", Size), _field(chunk, "sizes", Size)
            piece = self._piece(name, corner, places)
            as_described = isinstance(piece, DenseTensor) and (piece.dtype, piece.shape) == (dtype, sizes)
            _require(as_described, "distributed.chunks", "a chunk of {!r} is not as described", name)
            chunks.append((corner, piece))
        fill = all(_inside(chunk, shape) for chunk in chunks) and sum(prod(c.shape) for _, c in chunks) == prod(shape)
        _require(fill, "distributed.chunks", "the chunks of {!r} do not fill it", name)
        if len(chunks) == 1:
            return chunks[0][1]
        size, limits = DTYPES[dtype].size, self.context.limits
        limits.enforce("expanded_bytes", prod(shape) * size - sum(chunk.storage.nbytes for _, chunk in chunks))

        def assemble() -> Span:
            data = content.assembled(shape, size, ((_block(chunk), chunk[1].tobytes(limits)) for chunk in chunks))
            _require(data is not None, "distributed.chunks", "the chunks of {!r} overlap", name)
            return Span.of(data or b"")

        storage = Storage(dtype, prod(shape) * size, "cpu", assemble)
        return DenseTensor(dtype, shape, contiguous_strides(shape), storage=storage)


def is_safetensors(span: Span) -> bool:
    """It begins with the length of its header, which can look like an opcode, or like the start of JSON."""
    return span.head(9)[4:] == b"\0\0\0\0{"


def _require(condition: object, rule: str, message: str, *values: object) -> None:
    require(condition, rule, message, *values, record=METADATA)


def _field(record: object, name: str, kind: Any) -> Any:
    value = (attributes(record.state) or {}).get(name) if isinstance(record, Record) else None
    _require(isinstance(value, kind), "distributed.metadata", "{!r} in the metadata is {!r}", name, value)
    return value


def _inside(chunk: Chunk, shape: tuple[int, ...]) -> bool:
    corner, tensor = chunk
    return len(corner) == len(tensor.shape) == len(shape) and all(
        0 <= start <= whole - size for start, size, whole in zip(corner, tensor.shape, shape, strict=True)
    )


def _block(chunk: Chunk) -> tuple[slice, ...]:
    corner, tensor = chunk
    return tuple(slice(start, start + size) for start, size in zip(corner, tensor.shape, strict=True))

"""distributed.md: distributed checkpoints: a folder whose .metadata says where each chunk of each tensor lies."""

from collections.abc import Callable
from functools import cache
from math import prod
from typing import Any

from ptformat.containers.base import Container
from ptformat.containers.checkpoint import Checkpoint
from ptformat.containers.zip import LOCAL_SIGNATURE, ZipArchive
from ptformat.errors import FormatError, brief
from ptformat.limits import Limits
from ptformat.pickle.calls import Calls
from ptformat.recovery.other_files import is_safetensors
from ptformat.spans import Span
from ptformat.tensors.dense import dtype_name, geometry
from ptformat.tensors.dtypes import DTYPES
from ptformat.tensors.kinds import DenseTensor, contiguous_strides
from ptformat.tensors.storages import Storage, is_count
from ptformat.values import Record, Size, attributes

METADATA = ".metadata"
Chunk = tuple[tuple[int, ...], DenseTensor]


class Distributed(Container):
    name = "distributed"

    def __init__(self, metadata: Span, open_file: Callable[[str], Span], limits: Limits) -> None:
        self.metadata, self.open_file, self.limits = metadata, cache(open_file), limits

    def load(self) -> dict[str, Any]:
        """Every saved value, under its dotted name."""
        root = Calls(self.limits).unpickle(self.metadata)[0]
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
        if (name, corner) not in places:
            raise FormatError("distributed.chunks", f"a chunk of {brief(name)} is in no file", METADATA)
        place = places[name, corner]
        offset, length = (_field(place, key, int) for key in ("offset", "length"))
        if not is_count(offset) or not is_count(length):
            raise FormatError("distributed.metadata", f"a chunk of {brief(name)} has no valid place", METADATA)
        file = self.open_file(_field(place, "relative_path", str))
        piece = file.part(offset, length, "distributed.chunks", f"a chunk of {brief(name)}")
        other_form = _field(place, "transform_descriptors", object) or is_safetensors(file)
        if other_form or piece.head(4) != LOCAL_SIGNATURE:
            rule, what = ("container.other", "zstd or safetensors") if other_form else ("distributed.chunks", "no zip")
            raise piece.error(rule, f"a chunk of {brief(name)} is {what}, which cannot be read")
        return Checkpoint(ZipArchive(piece, self.limits)).load()

    def _tensor(self, name: str, entry: Record, places: dict[Any, Any]) -> DenseTensor:
        shape, properties = geometry(_field(entry, "size", Size), ())[0], _field(entry, "properties", Record)
        if type(properties.state) is not tuple or not properties.state:
            raise FormatError("distributed.metadata", f"the properties of {brief(name)} give no dtype", METADATA)
        dtype = dtype_name(properties.state[0])
        chunks: list[Chunk] = []
        for chunk in _field(entry, "chunks", list):
            corner, sizes = _field(chunk, "offsets", Size), _field(chunk, "sizes", Size)
            piece = self._piece(name, corner, places)
            if not isinstance(piece, DenseTensor) or (piece.dtype, piece.shape) != (dtype, sizes):
                raise FormatError("distributed.chunks", f"a chunk of {brief(name)} is not as described", METADATA)
            chunks.append((corner, piece))
        if not all(_inside(chunk, shape) for chunk in chunks) or sum(prod(c.shape) for _, c in chunks) != prod(shape):
            raise FormatError("distributed.chunks", f"the chunks of {brief(name)} do not fill it", METADATA)
        if len(chunks) == 1:
            return chunks[0][1]
        nbytes = prod(shape) * DTYPES[dtype].size
        self.limits.enforce("expanded_bytes", nbytes - sum(chunk.storage.nbytes for _, chunk in chunks))
        storage = Storage(dtype, nbytes, "cpu", lambda: _assemble(name, shape, chunks, self.limits))
        return DenseTensor(dtype, shape, contiguous_strides(shape), storage=storage)


def _field(record: object, name: str, kind: Any) -> Any:
    value = (attributes(record.state) or {}).get(name) if isinstance(record, Record) else None
    if not isinstance(value, kind):
        raise FormatError("distributed.metadata", f"'{name}' in the metadata is {brief(value)}", METADATA)
    return value


def _inside(chunk: Chunk, shape: tuple[int, ...]) -> bool:
    corner, tensor = chunk
    return len(corner) == len(tensor.shape) == len(shape) and all(
        0 <= start <= whole - size for start, size, whole in zip(corner, tensor.shape, shape, strict=True)
    )


def _assemble(name: str, shape: tuple[int, ...], chunks: list[Chunk], limits: Limits) -> Span:
    import numpy as np

    from ptformat.tensors.content import fit_numpy

    fit_numpy(shape)
    if not prod(shape):
        return Span.of(b"")
    element = np.dtype(f"V{DTYPES[chunks[0][1].dtype].size}")
    whole, filled = np.empty(shape, element), np.zeros(shape, bool)
    for corner, tensor in chunks:
        place = tuple(slice(start, start + size) for start, size in zip(corner, tensor.shape, strict=True))
        whole[place], filled[place] = np.frombuffer(tensor.tobytes(limits), element).reshape(tensor.shape), True
    if not filled.all():
        raise FormatError("distributed.chunks", f"the chunks of {brief(name)} overlap", METADATA)
    return Span.of(whole.tobytes())

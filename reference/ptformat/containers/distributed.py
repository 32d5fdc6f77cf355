"""distributed.md: distributed checkpoints: a folder whose metadata says where each chunk of each tensor lies."""

import re
from typing import Any, NamedTuple

from ptformat.containers.base import Container, Context
from ptformat.containers.chunks import Chunk, put_together, unwrapped
from ptformat.containers.folders import Folder, require_plain_name
from ptformat.containers.safetensors import Safetensors
from ptformat.containers.slices import Place, Slices
from ptformat.errors import require
from ptformat.spans import Span
from ptformat.tensors.dense import dtype_name, geometry
from ptformat.tensors.kinds import Tensor
from ptformat.tensors.storages import is_count
from ptformat.values import Record, Size, attributes

METADATA = ".metadata"
FILE_OF_A_RANK = re.compile(r"__([0-9]{1,9})(\.metadata|_[0-9]+\.distcp)")
HUGGING_FACE_FILE = re.compile(r"shard-[0-9]+-model-[0-9]+-of-[0-9]+\.safetensors")


def metadata_of_ranks(folder: Folder) -> list[Span]:  # Rule distributed.ranks
    """If any rank has metadata of its own, that of each rank up to the highest that has left a file."""
    files = [found for found in map(FILE_OF_A_RANK.fullmatch, folder.names) if found]
    count = 1 + max(int(found[1]) for found in files) if any(found[2] == METADATA for found in files) else 0
    return [folder.file(f"__{rank}{METADATA}") for rank in range(count)]


class Entry(NamedTuple):
    """What one file of metadata says of one name."""

    form: tuple[str, tuple[int, ...]] | None
    """The dtype and shape; None for a value that is no tensor."""
    places: dict[Any, Place]
    """By the chunk's offsets and sizes; by None for a value that is no tensor."""


class Distributed(Container):
    name = "distributed"

    def __init__(self, metadata: list[Span], folder: Folder, context: Context) -> None:
        self.metadata, self.folder, self.context = metadata, folder, context
        self.unwrapped: set[str] = set()

    def load(self) -> dict[str, Any]:
        """Every saved value, under its dotted name."""
        saved: dict[str, dict[int, Entry]] = {}
        for rank, span in enumerate(self.metadata):
            for name, entry in _entries(self.unpickle(METADATA, span)[0]).items():
                saved.setdefault(name, {})[rank] = entry
        places = (place for ranks in saved.values() for entry in ranks.values() for place in entry.places.values())
        self.slices = Slices(places, self.folder, self.context)
        values = {name: self._of_all_ranks(name, entries) for name, entries in saved.items()}
        for subclass in sorted(self.unwrapped):
            message = "each chunk of the class {!r} is read as the one tensor that it wraps"
            self.context.warn("chunks-unwrapped", message, subclass)
        return values

    def _of_all_ranks(self, name: str, entries: dict[int, Entry]) -> object:  # Rule distributed.ranks
        first, *others = entries.values()
        places = dict(first.places)
        if all(
            other.form == first.form
            and all(
                self.slices.same(name, places.setdefault(chunk, place), place) for chunk, place in other.places.items()
            )
            for other in others
        ):
            return self._value(name, Entry(first.form, places))
        return {rank: self._value(name, entry) for rank, entry in entries.items()}

    def _value(self, name: str, entry: Entry) -> object:  # Rule distributed.layout
        if entry.form is None:
            return self.slices.value(name, entry.places[None])
        (dtype, shape), chunks = entry.form, []
        for (corner, sizes), place in entry.places.items():
            piece = self.slices.value(name, place)
            as_described = isinstance(piece, Tensor) and (piece.dtype, piece.shape) == (dtype, sizes)
            _require(as_described, "distributed.chunks", "a chunk of {!r} is not as described", name)
            chunks.append(Chunk(corner, unwrapped(piece)))
            if chunks[-1].tensor is not piece:
                self.unwrapped.add(str(piece.subclass))
        return put_together(name, dtype, shape, chunks, self.context)


class HuggingFaceDistributed(Container):
    """There is no metadata: each file of safetensors says where its own chunks begin."""

    name = "distributed"

    def __init__(self, folder: Folder, context: Context) -> None:
        self.folder, self.context = folder, context

    def load(self) -> dict[str, Any]:
        saved: dict[str, list[Chunk]] = {}
        for file in sorted(filter(HUGGING_FACE_FILE.fullmatch, self.folder.names)):
            tensors = Safetensors(self.folder.file(file))
            for name, corner in tensors.offsets().items():
                saved.setdefault(name, []).append(Chunk(corner, tensors.tensor(name)))
        return {name: self._tensor(name, saved[name]) for name in sorted(saved)}

    def _tensor(self, name: str, chunks: list[Chunk]) -> object:
        dtype, rank = chunks[0].tensor.dtype, len(chunks[0].corner)
        alike = all(c.tensor.dtype == dtype and len(c.corner) == len(c.tensor.shape) == rank for c in chunks)
        require(alike, "distributed.chunks", "the chunks of {!r} differ in their dtype or number of axes", name)
        shape = tuple(max(c.corner[axis] + c.tensor.shape[axis] for c in chunks) for axis in range(rank))
        return put_together(name, dtype, shape, chunks, self.context)


# The metadata


def _entries(root: object) -> dict[str, Entry]:
    places = {
        (_field(index, "fqn", str), _field(index, "offset", Size | None)): place
        for index, place in _field(root, "storage_data", dict).items()
    }
    return {name: _entry(name, entry, places) for name, entry in _field(root, "state_dict_metadata", dict).items()}


def _entry(name: str, entry: object, places: dict[Any, Any]) -> Entry:
    if not (isinstance(entry, Record) and entry.name.endswith(".TensorStorageMetadata")):
        return Entry(None, {None: _place(name, None, places)})
    shape, properties = geometry(_field(entry, "size", Size), ())[0], _field(entry, "properties", Record).state
    has_dtype = type(properties) is tuple and properties
    _require(has_dtype, "distributed.metadata", "the properties of {!r} give no dtype", name)
    chunks: dict[Any, Place] = {}
    for chunk in _field(entry, "chunks", list):
        corner, sizes = tuple(_field(chunk, "offsets", Size)), tuple(_field(chunk, "sizes", Size))
        _require((corner, sizes) not in chunks or 0 in sizes, "distributed.chunks", "the chunks of {!r} overlap", name)
        chunks[corner, sizes] = _place(name, corner, places)
    return Entry((dtype_name(properties[0]), shape), chunks)


def _place(name: str, corner: tuple[int, ...] | None, places: dict[Any, Any]) -> Place:
    _require((name, corner) in places, "distributed.chunks", "a chunk of {!r} is in no file", name)
    place = places[name, corner]
    offset, length = (_field(place, key, int) for key in ("offset", "length"))
    transforms = tuple(_field(place, "transform_descriptors", list | tuple | None) or ())
    valid = is_count(offset) and is_count(length) and all(isinstance(transform, str) for transform in transforms)
    _require(valid, "distributed.metadata", "a chunk of {!r} has no valid place", name)
    require_plain_name(file := _field(place, "relative_path", str))
    return Place(file, offset, length, transforms)


def _require(condition: object, rule: str, message: str, *values: object) -> None:
    require(condition, rule, message, *values, record=METADATA)


def _field(record: object, name: str, kind: Any) -> Any:
    value = (attributes(record.state) or {}).get(name) if isinstance(record, Record) else None
    _require(isinstance(value, kind), "distributed.metadata", "{!r} in the metadata is {!r}", name, value)
    return value

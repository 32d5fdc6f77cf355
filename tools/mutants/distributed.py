"""Distributed checkpoints, whose tensors are put together from chunks."""

from collections.abc import Callable
from functools import cache, partial
from types import EllipsisType
from typing import Any

from mutants.archive import Archive
from mutants.checkpoints import checkpoint
from mutants.opcodes import unpickle
from mutants.switches import bug, require
from mutants.views import View, row_major, view_of, zeros

Offsets = tuple[int, ...]


def read(data: bytes, read_file: Callable[[str], bytes]) -> dict[str, Any]:
    metadata, read_file, places = unpickle(data).state, cache(read_file), {}
    for index, place in metadata["storage_data"].items():
        offset = index.state.get("offset")
        places[index.state["fqn"], None if offset is None else tuple(offset)] = place.state

    def stored(name: str, offsets: Offsets | None) -> Any:
        place = places[name, offsets]
        return checkpoint(Archive(read_file(place["relative_path"])[place["offset"] :][: place["length"]]))

    value = {}
    for name, entry in metadata["state_dict_metadata"].items():
        if entry.callable.name == "TensorStorageMetadata":
            in_file_order = [offsets for fqn, offsets in places if fqn == name]
            value[name] = assembled(entry.state, partial(stored, name), in_file_order)
        elif not bug("distributed: drops values that are not tensors"):
            value[name] = stored(name, None)
    return value


def assembled(entry: Any, stored: Callable[[Offsets | None], Any], in_file_order: list[Offsets | None]) -> View:
    dtype = entry["properties"].state[0].name
    whole, filled, next_row = zeros(entry["size"], dtype), zeros(entry["size"], "int32"), 0
    for number, chunk in enumerate(entry["chunks"]):
        offsets, sizes = tuple(chunk.state["offsets"]), tuple(chunk.state["sizes"])
        require(0 not in sizes or 0 in whole.shape or not bug("distributed: refuses an empty chunk"), "empty")
        by_position = in_file_order[number : number + 1] != [offsets] and bug("distributed: pairs chunks by position")
        part = stored(in_file_order[number] if by_position else offsets)
        require(part.dtype == dtype, "dtype", unless="distributed: converts a chunk of another dtype")
        require(part.shape == sizes, "shape", unless="distributed: reshapes a chunk of another shape")
        if part.strides != row_major(part.shape) and bug("distributed: copies a chunk's storage as it lies"):
            part = View(part.block, part.offset, part.shape, row_major(part.shape), part.dtype)
        if sizes and sizes[1:] == whole.shape[1:]:
            if offsets[0] != next_row and bug("distributed: stacks rows in the order of the list"):
                offsets = (next_row, *offsets[1:])
            next_row += sizes[0]
        if any(offsets[2:]) and bug("distributed: applies offsets on two axes only"):
            offsets = (*offsets[:2], *(0 for _ in offsets[2:]))
        box: tuple[slice | EllipsisType, ...] = (
            *(slice(start, start + size) for start, size in zip(offsets, sizes, strict=True)),
            ...,
        )
        require(min(offsets, default=0) >= 0 and len(sizes) == whole.ndim and whole[box].shape == sizes, "outside")
        whole[box] = part.array().reshape(sizes)
        filled[box] += 1
    if not (filled.sum() == filled.size and bug("distributed: checks only the number of elements in the chunks")):
        require(filled.all(), "gap", unless="distributed: leaves zeros where there is no chunk")
        require((filled < 2).all(), "overlap", unless="distributed: chunks may overlap")
    return view_of(whole, dtype, "cpu")

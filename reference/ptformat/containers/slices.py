"""distributed.md, "Slices": from a place in one of a distributed checkpoint's files to the value that lies there."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from ptformat.containers.base import Context
from ptformat.containers.checkpoint import Checkpoint
from ptformat.containers.compression import decompressed
from ptformat.containers.folders import Folder
from ptformat.containers.safetensors import Safetensors, is_safetensors
from ptformat.containers.zip import LOCAL_SIGNATURE
from ptformat.errors import brief
from ptformat.spans import Span
from ptformat.tensors.kinds import DenseTensor

ZSTD = re.compile(r"stream\.zstd/1(\..*)?")
BLOCK = 1 << 20


class Place(NamedTuple):
    file: str
    offset: int
    length: int
    transforms: tuple[str, ...]


class Slices:
    def __init__(self, folder: Folder, context: Context) -> None:
        self.folder, self.context = folder, context
        self.files: dict[str, Span] = {}
        self.stored_size = self.inflated_size = 0
        self.safetensors = cache(lambda file, offset: Safetensors(self.files[file].after(offset)))

    def value(self, name: str, place: Place) -> Any:
        span = self._span(place, f"a chunk of {brief(name)}")
        if place.transforms:
            is_zstd = len(place.transforms) == 1 and ZSTD.fullmatch(place.transforms[0])
            message = "a chunk of {!r} has passed through {!r}, which cannot be undone"
            span.require(is_zstd, "container.other", message, name, ", ".join(place.transforms))
            return self._compressed(name, span)
        if span.head(4) != LOCAL_SIGNATURE and is_safetensors(self.files[place.file].after(place.offset)):
            return self.safetensors(place.file, place.offset).tensor(name)
        return _checkpoint(name, span, self.context)

    def same(self, first: Place, second: Place) -> bool:
        """Whether two slices are the same bytes. Those of safetensors are not where their places say."""
        if first == second:
            return True
        one, other = self._span(first, "a chunk"), self._span(second, "a chunk")
        comparable = first.transforms or one.head(4) == LOCAL_SIGNATURE
        if not comparable or (first.length, first.transforms) != (second.length, second.transforms):
            return False
        return all(one.after(at).head(BLOCK) == other.after(at).head(BLOCK) for at in range(0, len(one), BLOCK))

    def _span(self, place: Place, what: str) -> Span:
        if place.file not in self.files:
            self.files[place.file] = self.folder.file(place.file)
            self.stored_size += len(self.files[place.file])
        return self.files[place.file].part(place.offset, place.length, "distributed.chunks", what)

    def _compressed(self, name: str, span: Span) -> Any:
        limits = self.context.limits

        def inflated(allow: Callable[[int], None]) -> Span:
            return replace(decompressed(span, "zstd", "distributed.zstd", allow), record=span.record)

        def fetch() -> Span:
            again: DenseTensor = _checkpoint(name, inflated(lambda length: None), Context(limits))
            return again.storage.fetch()

        # In all, since slices can overlap.
        data = inflated(lambda length: limits.enforce_inflation(self.inflated_size + length, self.stored_size))
        self.inflated_size += len(data)
        value = _checkpoint(name, data, self.context)
        if isinstance(value, DenseTensor):  # Inflated again when it is read, so that memory holds one at a time.
            value.storage = replace(value.storage, fetch=fetch)
        return value


def _checkpoint(name: str, span: Span, context: Context) -> Any:
    message = "a chunk of {!r} is neither a zip nor safetensors"
    span.require(span.head(4) == LOCAL_SIGNATURE, "distributed.chunks", message, name)
    return Checkpoint(context.open_zip(span), context).load()

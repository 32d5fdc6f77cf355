"""distributed.md, "Slices": from a place in one of a distributed checkpoint's files to the value that lies there."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

from ptformat.containers.base import Context
from ptformat.containers.checkpoint import Checkpoint
from ptformat.containers.compression import inflating, within
from ptformat.containers.folders import Folder
from ptformat.containers.safetensors import Safetensors, is_safetensors
from ptformat.containers.zip import LOCAL_SIGNATURE
from ptformat.spans import Span

ZSTD = re.compile(r"stream\.zstd/1(\..*)?")
BLOCK = 1 << 20


class Place(NamedTuple):
    file: str
    offset: int
    length: int
    transforms: tuple[str, ...]


class Slices:
    def __init__(self, places: Iterable[Place], folder: Folder, context: Context) -> None:
        self.context, self.file = context, cache(folder.file)
        self.safetensors = cache(lambda file, offset: Safetensors(self.file(file).after(offset)))
        self.spans = {p: self.file(p.file).part(p.offset, p.length, "distributed.chunks", "a chunk") for p in places}
        self.spans |= self._inflated([place for place in self.spans if place.transforms])

    def value(self, name: str, place: Place) -> Any:
        span = self.spans[place]
        if self._is_in_safetensors(place):
            return self.safetensors(place.file, place.offset).tensor(name)
        message = "a chunk of {!r} is neither a zip nor safetensors"
        span.require(span.head(4) == LOCAL_SIGNATURE, "distributed.chunks", message, name)
        return Checkpoint(self.context.open_zip(span), self.context).load()

    def same(self, name: str, first: Place, second: Place) -> bool:
        """Whether two chunks of `name` are the same bytes."""
        if first == second:
            return True
        one, other = (
            self.value(name, place).storage.fetch() if self._is_in_safetensors(place) else self.spans[place]
            for place in (first, second)
        )
        starts = range(0, len(one), BLOCK)
        return len(one) == len(other) and all(one.after(at).head(BLOCK) == other.after(at).head(BLOCK) for at in starts)

    def _is_in_safetensors(self, place: Place) -> bool:
        is_zip = self.spans[place].head(4) == LOCAL_SIGNATURE
        return not (is_zip or place.transforms) and is_safetensors(self.file(place.file).after(place.offset))

    def _inflated(self, places: list[Place]) -> dict[Place, Span]:
        """All as one stream, so that one limit bounds them, and one temporary file holds them."""
        ends = [0]

        def blocks() -> Iterator[bytes]:
            for place in places:
                is_zstd = len(place.transforms) == 1 and ZSTD.fullmatch(place.transforms[0])
                message = "a chunk has passed through {!r}, which cannot be undone"
                self.spans[place].require(is_zstd, "container.other", message, ", ".join(place.transforms))
                ends.append(ends[-1])
                for block in inflating(self.spans[place], "zstd", "distributed.zstd"):
                    ends[-1] += len(block)
                    yield block

        stored_size = sum(len(self.file(name)) for name in {place.file for place in places})
        whole = self.context.collect(within(self.context.limits, stored_size, blocks()))
        return {
            place: Span(whole.data, start, end).named(f"{place.file}:zstd at {place.offset}")
            for place, start, end in zip(places, ends, ends[1:], strict=False)
        }

"""limits.md, "All the content of a file": measuring a value's content before any of it is read."""

from math import prod
from typing import Any

from ptformat.canonical_form import Node, Writer, content_key, is_given_by_parts, written_by
from ptformat.errors import refuse
from ptformat.limits import DEFAULT_LIMITS, USUAL_INFLATION, Limits
from ptformat.tensors.dtypes import DTYPES
from ptformat.tensors.kinds import DenseTensor, SparseTensor, Tensor

WEIGHT_OF_HOLDING = 8
"""Towards `expanded_bytes`, for each byte of content that a canonical form holds in hex."""
BYTES_OF_A_FLOAT = 128
"""The content that takes about as much memory as one float's node."""


def canonical(value: object, limits: Limits = DEFAULT_LIMITS) -> Any:
    """The whole value as JSON data, with every tensor's content in hex."""
    return within_limits(value, limits)


def within_limits(value: object, limits: Limits, input_size: int | None = None) -> Any:
    """The canonical form, once its size has been held against `input_size` if that is known, or else the storages."""
    written_by(size := ContentSize(limits), value)
    stored = sum(size.stored.values()) if input_size is None else input_size
    if input_size is None:  # The storages may themselves have been inflated.
        limits.enforce("expanded_bytes", size.distinct - stored)
    enforce_expansion(limits, size.distinct, stored, WEIGHT_OF_HOLDING)
    enforce_expansion(limits, size.distinct + size.tied, stored)
    return written_by(Writer(limits), value)


def enforce_expansion(limits: Limits, content: int, stored: int, weight: int = 1) -> None:
    if (excess := weight * (content - USUAL_INFLATION * stored)) > limits.expanded_bytes:
        message = (
            "{} stored bytes give {} bytes of content, so the file passes the limit 'expanded_bytes', which is {}; "
            "raise it to {} if you trust the file"
        )
        refuse("limits.refuse:expanded_bytes", message, stored, content, limits.expanded_bytes, excess)


class ContentSize(Writer):
    """Adds up the content that a writer would make, in bytes, and reads none of it."""

    def __init__(self, limits: Limits) -> None:
        super().__init__(limits)
        self.distinct = self.tied = 0
        self.seen: set[object] = set()
        self.stored: dict[object, int] = {}

    def content(self, tensor: Tensor) -> Node:
        if tensor.has_content and not is_given_by_parts(tensor):
            size = prod(tensor.shape) * DTYPES[tensor.dtype].size
            if (key := content_key(tensor)) in self.seen:
                self.tied += size
            else:
                self.seen.add(key)
                self.distinct += size
                self._note_source(tensor)
        return {}

    def _note_source(self, tensor: Tensor) -> None:
        if isinstance(tensor, DenseTensor):
            self.stored[tensor.storage.fetch] = tensor.storage.nbytes
        elif isinstance(tensor, SparseTensor) and tensor.layout != "sparse_coo":
            matrices = prod(next(iter(tensor.parts.values())).shape[:-1])
            self.budget.spend(matrices - 1)  # Each matrix of a batch is filled in by itself.

    def _members(self, members: Any, depth: int) -> list[Any]:
        """Sorting spells out each member, so that ties save nothing."""
        before = self.tied
        self._items(members, depth)
        self.distinct, self.tied = self.distinct + self.tied - before, before
        return []

    def _floats(self, numbers: Any) -> list[Node]:
        if isinstance(numbers, Tensor):
            self._note_source(numbers)
            self.distinct += BYTES_OF_A_FLOAT * prod(numbers.shape)
        elif isinstance(numbers, list):
            self.distinct += BYTES_OF_A_FLOAT * len(numbers)
        return []

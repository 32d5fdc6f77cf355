"""What a loader has to find in a file of the user's. Nobody froze an expectation, so the reference stands in."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from math import prod

from ptformat import FormatError, Limits, Tensor
from ptformat.canonical_form import Writer, written_by
from ptformat.tensors.kinds import DenseTensor
from ptformat_conformance.drivers.python_worker.contents import numpy_bytes, pieces
from ptformat_conformance.judge.results import Incomparable
from ptformat_conformance.model.corpus import Json
from ptformat_conformance.model.dtypes import DTYPES
from ptformat_conformance.model.expectations import expectation
from ptformat_inspector.conversion.blocks import blocks_of, nbytes
from ptformat_inspector.tolerant_reading import TolerantReading

MOST_STEPS = 5_000_000
# What trainers call the parts of a checkpoint that are not the model.
BOOKKEEPING = re.compile(r"optim|scheduler|rng|random_state|callbacks|loops|scaler|hyper_?param", re.IGNORECASE)


def expected_rows(found: TolerantReading) -> list[Json]:
    """The tensors that a loader must give, whose content is read only when compared. Training state is optional."""
    rows: list[Json] = expectation(written_by(_LazyWriter(found.limits), found.value), MOST_STEPS)["tensors"]
    is_bookkeeping = [len(row["path"]) > 1 and bool(BOOKKEEPING.search(str(row["path"][0]))) for row in rows]
    if all(spare or row.get("optional") for row, spare in zip(rows, is_bookkeeping, strict=True)):
        return rows
    return [row | {"optional": True} if spare else row for row, spare in zip(rows, is_bookkeeping, strict=True)]


def size_of(row: Json) -> int:
    return int(prod(row["shape"]) * DTYPES[row["dtype"]].size)


def root_key_of(rows: list[Json]) -> Json:
    """The field that names the dict with the most weights in it, unless that is the root."""
    sizes: Counter[str | None] = Counter()
    for row in rows:
        place = row["path"][: len(row["path"]) - row.get("inside", 0)]
        if row["reach"] != "everything" and len(place) <= 2 and all(isinstance(step, str) for step in place):
            sizes[place[0] if len(place) == 2 else None] += 0 if row.get("optional") else size_of(row) + 1
    key = max(sizes, key=sizes.__getitem__, default=None)
    return {} if key is None else {"root_key": key}


class _LazyWriter(Writer):
    def content(self, tensor: Tensor) -> Json:
        data = {"pieces": partial(_pieces, tensor, self.limits)} if tensor.has_content else {"data": None}
        return {"dtype": tensor.dtype, "shape": list(tensor.shape)} | data


def _pieces(tensor: Tensor, limits: Limits) -> Iterator[bytes]:
    try:
        if isinstance(tensor, DenseTensor) and nbytes(tensor) <= tensor.storage.nbytes:
            yield from map(bytes, blocks_of(tensor, limits))
        elif prod(tensor.shape) < 1 << 16:  # It may have a rank that NumPy lacks.
            yield tensor.tobytes(limits)
        else:
            yield from map(numpy_bytes, pieces(tensor.numpy(limits)))
    except FormatError as error:
        raise Incomparable(f"the reference cannot read a tensor's content: {error}") from None

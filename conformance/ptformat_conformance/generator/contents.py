"""The content of a modelled tensor, worked out element by element as the specification words it."""

from dataclasses import replace
from itertools import pairwise, product
from typing import Any

import numpy as np

from ptformat_conformance.generator.model import Jagged, Sparse, Tensor
from ptformat_conformance.model.dtypes import DTYPES
from ptformat_conformance.model.elements import layout


def positions(tensor: Tensor) -> list[int]:
    """Where in the storage each element is, in row-major order."""
    found = [tensor.offset]
    for size, stride in zip(tensor.shape, tensor.strides, strict=True):
        found = [start + index * stride for start in found for index in range(size)]
    return found


def dense_content(tensor: Tensor) -> bytes:
    data, size, places = tensor.storage.data, DTYPES[tensor.dtype].size, positions(tensor)
    per_byte = DTYPES[tensor.dtype].values_per_byte
    if places and not 0 <= min(places) <= max(places) < tensor.storage.count * per_byte:
        raise ValueError(f"a tensor of shape {tensor.shape} has elements outside its storage, so it has no content")
    if per_byte > 1:
        bits = 8 // per_byte
        return bytes(data[at // per_byte] >> at % per_byte * bits & (1 << bits) - 1 for at in places)
    elements = [data[at * size : (at + 1) * size] for at in places]
    if tensor.dtype == "bool":
        return bytes(element != b"\0" for element in elements)
    if tensor.conj:
        elements = [element[: size // 2] + _flip_sign(element[size // 2 :]) for element in elements]
    if tensor.neg:
        elements = [_negate(tensor.dtype, element) for element in elements]
    return b"".join(elements)


def _flip_sign(number: bytes) -> bytes:
    return number[:-1] + bytes([number[-1] ^ 0x80])


def _negate(dtype: str, element: bytes) -> bytes:
    size = len(element)
    if DTYPES[dtype].kind == "integer":
        return (-int.from_bytes(element, "little") % (1 << 8 * size)).to_bytes(size, "little")
    if dtype.startswith("complex"):
        return _flip_sign(element[: size // 2]) + _flip_sign(element[size // 2 :])
    return _flip_sign(element)


def swapped(dtype: str, data: bytes) -> bytes:
    """The same elements in the other byte order."""
    size = DTYPES[dtype].word
    return b"".join(data[at : at + size][::-1] for at in range(0, len(data), size))


def _array(tensor: Tensor) -> Any:
    return np.frombuffer(dense_content(tensor), layout(tensor.dtype)).reshape(tensor.shape)


def sparse_content(sparse: Sparse) -> bytes:
    *indices, values = map(_array, sparse.parts)
    dense = np.zeros(sparse.shape, values.dtype)
    if sparse.layout == "sparse_coo":
        for number, value in enumerate(values):
            dense[tuple(indices[0][:, number])] += value
        return dense.tobytes()
    for batch in np.ndindex(indices[0].shape[:-1]):
        compressed, plain = (part[batch] for part in indices)
        blocks = values[batch] if sparse.layout.startswith("sparse_b") else values[batch][:, None, None]
        height, width = blocks.shape[1:3]
        for major, (start, end) in enumerate(pairwise(compressed)):
            for number, down, across in product(range(start, end), range(height), range(width)):
                row, column = (major, plain[number]) if sparse.layout.endswith("r") else (plain[number], major)
                dense[(*batch, row * height + down, column * width + across)] += blocks[number, down, across]
    return dense.tobytes()


def jagged_components(jagged: Jagged) -> list[Tensor]:
    values = jagged.values
    lengths = jagged.lengths or [end - start for start, end in pairwise(jagged.offsets)]
    return [
        replace(values, shape=(length, *values.shape[1:]), offset=values.offset + start * values.strides[0])
        for start, length in zip(jagged.offsets, lengths, strict=False)
    ]

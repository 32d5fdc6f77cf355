"""The bytes of each storage to be written, a chunk at a time, and NumPy arrays seen as tensors."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from ptformat.tensors.dtypes import DTYPES, DType
from ptformat.tensors.kinds import contiguous_strides
from ptformat.tensors.storages import Storage

CHUNK_BYTES = 1 << 22

Array = NDArray[Any]


@dataclass(frozen=True, eq=False)
class Payload:
    dtype: DType
    nbytes: int
    device: str
    chunks: Callable[[], Iterator[memoryview]]


@dataclass(frozen=True)
class Placement:
    """Where in a payload an array's elements lie."""

    payload: Payload
    offset: int
    strides: tuple[int, ...]


def little_endian_chunks(array: Array) -> Iterator[memoryview]:
    """Row-major bytes. No more than one chunk is ever copied."""
    if array.flags.c_contiguous and array.dtype.byteorder != ">":
        yield array.reshape(-1).view(np.uint8).data
    elif array.nbytes <= CHUNK_BYTES:
        copy = array.copy(order="C")
        yield (copy.byteswap(inplace=True) if array.dtype.byteorder == ">" else copy).reshape(-1).view(np.uint8).data
    else:
        rows = CHUNK_BYTES // (array.nbytes // len(array))
        for start in range(0, len(array), rows or 1):
            yield from little_endian_chunks(array[start : start + rows] if rows else array[start])


def of_storage(storage: Storage, word: int) -> Payload:
    """`word` is the number of bytes to reverse at a time: 1, unless the storage is big-endian."""
    dtype = DTYPES[storage.dtype]
    nbytes = storage.nbytes - storage.nbytes % max(dtype.size, word)

    def chunks() -> Iterator[memoryview]:
        for block in storage.span().part(0, nbytes, "checkpoint.storage-size", "a storage").blocks(CHUNK_BYTES):
            yield from little_endian_chunks(np.frombuffer(block, f">u{word}"))

    return Payload(dtype, nbytes, storage.device, chunks)


def dtype_of(array: Array) -> DType | None:
    dtype = DTYPES.get(array.dtype.name)
    return None if dtype is None or dtype.array_type else dtype


def alone(array: Array, dtype: DType) -> Placement:
    payload = Payload(dtype, array.nbytes, "cpu", lambda: little_endian_chunks(array))
    return Placement(payload, 0, contiguous_strides(array.shape))


def tied(arrays: list[Array]) -> dict[int, Placement]:
    """One payload for each group of arrays whose memory overlaps, by the `id` of each array."""
    groups: list[list[Array]] = []
    end = 0
    for array in sorted(filter(_is_view_of_elements, arrays), key=lambda array: (_kind(array), _start(array))):
        if groups and _kind(array) == _kind(groups[-1][0]) and _start(array) < end:
            groups[-1].append(array)
            end = max(end, _end(array))
        else:
            groups.append([array])
            end = _end(array)
    return {identity: place for group in groups if len(group) > 1 for identity, place in _place(group)}


def _place(group: list[Array]) -> Iterator[tuple[int, Placement]]:
    first, size = group[0], group[0].itemsize
    count, dtype = (max(map(_end, group)) - _start(first)) // size, dtype_of(first)
    assert dtype
    # As opaque elements, since as_strided does not know every dtype.
    payload = alone(as_strided(first.view(f"V{size}"), (count,), (size,)).view(first.dtype), dtype).payload
    for array in group:
        strides = tuple(stride // size for stride in array.strides)
        yield id(array), Placement(payload, (_start(array) - _start(first)) // size, strides)


def _is_view_of_elements(array: Array) -> bool:
    """torch has no negative strides, and none that split an element."""
    return array.size > 0 and all(stride >= 0 and stride % array.itemsize == 0 for stride in array.strides)


def _kind(array: Array) -> tuple[str, str, int]:
    return array.dtype.name, array.dtype.byteorder, _start(array) % array.itemsize


def _start(array: Array) -> int:
    return int(array.ctypes.data)


def _end(array: Array) -> int:
    last = sum((size - 1) * stride for size, stride in zip(array.shape, array.strides, strict=True))
    return _start(array) + last + array.itemsize

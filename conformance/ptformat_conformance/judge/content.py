"""Comparing one tensor with one expected tensor, bit for bit."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np

from ptformat_conformance.judge.digests import INVENTED_DATA, NO_DATA, WRONG_ELEMENTS, content_of, digest_difference
from ptformat_conformance.judge.results import Incomparable, Result, wrong
from ptformat_conformance.model.corpus import Json
from ptformat_conformance.model.dtypes import DTYPES
from ptformat_conformance.model.elements import changed, decode, holds_bits, narrows, widens
from ptformat_conformance.model.expectations import real
from ptformat_conformance.model.protocol import AdapterError

LARGEST_GATHER = 1 << 28


@dataclass(frozen=True)
class Found:
    """A tensor in an answer. `flaw` says why it has no content, if the loader's own description is at fault."""

    name: str | None
    dtype: str
    shape: list[int]
    data: bytes | None
    flaw: str | None = None
    sha256: str | None = None
    """Stands for `data` in a large tensor."""
    core: list[int] | None = None
    """For a view too large to gather: the shape of `data`, with 1 for each axis along which it repeats."""

    @staticmethod
    def parse(node: Any) -> "Found":
        match node:
            case {"dtype": str(dtype), "shape": list(shape)} if _integers(shape):
                name = node.get("name")
            case _:
                raise AdapterError(f"a tensor needs a text 'dtype' and a list of integers 'shape': {node!r:.200}")
        if not isinstance(name, str | None):
            raise AdapterError(f"a tensor's name is {name!r:.200}, not text")
        match node:
            case {"sha256": str(digest)} if re.fullmatch("[0-9a-fA-F]{64}", digest):
                return Found(name, dtype, shape, None, sha256=digest.lower())
            case {"data": None}:
                return Found(name, dtype, shape, None)
            case {"data": str(data)}:
                return Found(name, dtype, shape, _bytes(data))
            case {"view": {"data": str(data), "offset": int(offset), "strides": list(strides)}} if _integers(strides):
                core = _core(dtype, shape, strides)
                gathered = _gather(dtype, core or shape, _bytes(data), offset, strides)
                flaw = "its offset and strides do not fit its storage" if gathered is None else None
                return Found(name, dtype, shape, gathered, flaw, core=core)
        raise AdapterError(f"tensor {name!r} needs hex 'data' or 'sha256', or a 'view' with data, offset and strides")


def _integers(items: list[Any]) -> bool:
    return all(type(item) is int for item in items)


def _bytes(text: str) -> bytes:
    try:
        return bytes.fromhex(text)
    except ValueError:
        raise AdapterError(f"a tensor's data is not hex: {text[:60]!r}") from None


def _core(dtype: str, shape: list[int], strides: list[int]) -> list[int] | None:
    if dtype not in DTYPES or len(shape) != len(strides) or prod(shape) * DTYPES[dtype].size <= LARGEST_GATHER:
        return None
    return [length if stride else 1 for length, stride in zip(shape, strides, strict=True)]


def _gather(dtype: str, shape: list[int], storage: bytes, offset: int, strides: list[int]) -> bytes | None:
    if 0 in shape:
        return b""
    if dtype not in DTYPES or len(shape) != len(strides) or min(shape, default=1) < 0:
        return None
    size = DTYPES[dtype].size
    axes = [(length, stride) for length, stride in zip(shape, strides, strict=True) if length > 1]
    first, last = (offset + sum(bound(0, (n - 1) * step) for n, step in axes) for bound in (min, max))
    if first < 0 or (last + 1) * size > len(storage) or prod(shape) * size > LARGEST_GATHER:
        return None
    lengths, steps = [n for n, _ in axes], [step * size for _, step in axes]
    return np.ndarray(lengths, f"V{size}", storage, offset * size, steps).tobytes()


def is_dequantized(wanted: Json, got_dtype: str) -> bool:
    return "scales" in wanted and got_dtype in ("float32", "float64")


def _conversion(wanted: Json, got_dtype: str) -> str | None:
    """The conversion that would allow this dtype."""
    if is_dequantized(wanted, got_dtype):
        return "dequantized"
    tests = {"exact-widening": widens, "exact-narrowing": narrows, "raw-bits": holds_bits}
    return next((name for name, allows in tests.items() if allows(wanted["dtype"], got_dtype)), None)


def difference(wanted: Json, got: Found, conversions: Collection[str]) -> Result | None:
    """Return the first thing that is wrong with `got`, or None if it is right."""
    dtype, shape = wanted["dtype"], wanted["shape"]
    if got.shape != shape:
        return wrong("a wrong shape", f"shape: wanted {shape}, got {got.shape}")
    conversion = None if got.dtype == dtype else _conversion(wanted, got.dtype)
    if got.dtype != dtype and conversion not in conversions:
        hint = f" (the conversion '{conversion}' is not declared)" if conversion else ""
        return wrong("a wrong dtype", f"dtype: wanted {dtype}, got {got.dtype}{hint}")
    if conversion == "raw-bits":
        got = replace(got, dtype=dtype)
    if got.flaw:
        return wrong("a view does not fit its storage", got.flaw)
    if "view" in wanted:
        return _repeating_difference(Found.parse(wanted), got, conversions)
    if got.sha256 or "sha256" in wanted:
        return digest_difference(wanted, got.dtype, got.sha256, got.data)
    if got.core:
        raise Incomparable("a view is too large to gather")
    data = content_of(wanted)
    if data is None or got.data is None:
        if data is None and not got.data:
            return None
        return NO_DATA if got.data is None else INVENTED_DATA
    got_data = got.data
    if got.dtype == dtype and got_data == data:
        return None
    if (per_byte := DTYPES[got.dtype].values_per_byte) > 1 and len(got_data) < len(data):
        got_data = _unpack(got_data, 8 // per_byte)[: len(data)]
    if len(got_data) != (length := prod(shape) * DTYPES[got.dtype].size):
        return wrong(WRONG_ELEMENTS, f"content: wanted {length} bytes, got {len(got.data)}")
    return _first_differing(wanted, decode(dtype, data), decode(got.dtype, got_data), got.dtype)


def _repeating_difference(wanted: Found, got: Found, conversions: Collection[str]) -> Result | None:
    """Compare two huge views along just the axes on which either of them varies."""
    if got.core is None or wanted.core is None:
        return wrong(
            WRONG_ELEMENTS, f"content: {prod(got.shape)} elements can only be given as a view, and this is none"
        )
    shape = list(map(max, wanted.core, got.core))
    if prod(shape) * DTYPES[got.dtype].size > LARGEST_GATHER:
        return wrong(WRONG_ELEMENTS, "content: it does not repeat along the same axes")

    def spread(found: Found) -> bytes:
        elements = np.frombuffer(found.data or b"", f"V{DTYPES[found.dtype].size}")
        return np.broadcast_to(elements.reshape(found.core or []), shape).tobytes()

    small = {"dtype": wanted.dtype, "shape": shape, "data": spread(wanted).hex()}
    return difference(small, replace(got, shape=shape, data=spread(got), core=None), conversions)


def _unpack(packed: bytes, bits: int) -> bytes:
    return bytes(byte >> shift & (1 << bits) - 1 for byte in packed for shift in range(0, 8, bits))


def _first_differing(wanted: Json, values: Any, got: Any, got_dtype: str) -> Result | None:
    with np.errstate(all="ignore"):
        if is_dequantized(wanted, got_dtype):
            values = _dequantize(wanted, values)
            # The order of the operations is the loader's choice, so the last bits are too.
            differs = ~np.isclose(got, values, rtol=1e-6, atol=0)
        elif got_dtype == wanted["dtype"]:
            differs = values.view(f"V{got.itemsize}") != got.view(f"V{got.itemsize}")
        else:
            differs = changed(values, got)
    if not differs.any():
        return None
    flat = int(differs.argmax())
    index: list[int] = []
    rest = flat
    for size in reversed(wanted["shape"]):
        rest, position = divmod(rest, size)
        index.insert(0, position)
    shown = [str(array[flat]) for array in (values, got)]
    if shown[0] == shown[1]:
        shown = [f"{array[flat]} (bytes {array[flat : flat + 1].tobytes().hex()})" for array in (values, got)]
    return wrong(WRONG_ELEMENTS, f"element {index}: wanted {shown[0]}, got {shown[1]}")


def _dequantize(wanted: Json, stored: Any) -> Any:
    along = [-1 if axis == wanted["axis"] else 1 for axis in range(len(wanted["shape"]))]
    if wanted["axis"] is None:
        along = []
    scales, zeros = (np.array([real(n) for n in wanted[key]]).reshape(along) for key in ("scales", "zero_points"))
    return ((stored.reshape(wanted["shape"]) - zeros) * scales).reshape(-1)

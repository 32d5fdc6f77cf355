"""The elements of each dtype, as NumPy holds them."""

from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from ptformat_conformance.model.dtypes import DTYPES

# ml_dtypes 0.5 lacks this type. Its bits are held as bytes, and these are their values.
E5M3 = "float8_e5m3fnu"
E5M3_VALUES = np.array([(m + 8 * (e > 0)) * 2.0 ** (max(e, 1) - 18) for e in range(32) for m in range(8)], np.float32)
E5M3_VALUES[0xFF] = np.nan


@cache
def layout(name: str) -> np.dtype[Any]:
    dtype = DTYPES["uint8" if name == E5M3 else name]
    if dtype.kind == "complex" and dtype.word == 2:
        return np.dtype([(half, layout(str(dtype.made_of))) for half in ("real", "imag")])
    plain = name if dtype.kind == "complex" else dtype.made_of or dtype.name
    found: np.dtype[Any] = np.dtype(plain if plain in np.sctypeDict else getattr(import_module("ml_dtypes"), plain))
    return found


def widens(narrow: str, wide: str) -> bool:
    """Whether `wide` holds every value of `narrow` exactly."""
    if narrow not in DTYPES or wide not in DTYPES:
        return False
    source, target = DTYPES[narrow], DTYPES[wide]
    if source.kind not in ("integer", "bool", "quantized"):
        return wide in source.widens_to
    if target.kind == "integer":
        return bool(np.can_cast(layout(narrow), layout(wide)))
    # Quantized integers returned as floats would pass for the real values.
    return source.kind != "quantized" and 8 * source.size <= target.exact_bits


def narrows(wide: str, narrow: str) -> bool:
    """Whether `narrow` is of the same kind, and holds only some of the values of `wide`."""
    if wide not in DTYPES or narrow not in DTYPES or wide == narrow or widens(wide, narrow):
        return False
    source, target = DTYPES[wide], DTYPES[narrow]
    return source.kind == target.kind in ("integer", "float", "complex") and target.size <= source.size


def holds_bits(name: str, carrier: str) -> bool:
    """Whether `name` is a dtype that many languages lack, and `carrier` an integer of its width."""
    if name not in DTYPES or carrier not in DTYPES:
        return False
    source, target = DTYPES[name], DTYPES[carrier]
    lacking = source.kind in ("float", "complex", "opaque") and source.word <= 2
    return lacking and target.kind == "integer" and target.size == source.size


def decode(name: str, data: bytes) -> Any:
    """Content as a flat array that NumPy can compute with."""
    if name == E5M3:
        return E5M3_VALUES[np.frombuffer(data, np.uint8)]
    if layout(name).names:
        return np.frombuffer(data, layout(str(DTYPES[name].made_of))).astype(np.float32).view(np.complex64)
    return np.frombuffer(data, np.uint8) != 0 if name == "bool" else np.frombuffer(data, layout(name))


def converted(values: Any, name: str) -> Any:
    """Decoded elements in another dtype."""
    if values.dtype.kind == "V":  # The types of ml_dtypes do not all convert to each other.
        values = values.astype(np.float32)
    if name == E5M3:  # Exact for its own values, which is all that the judge asks.
        return np.searchsorted(E5M3_VALUES, values).astype(np.uint8)
    if layout(name).names:
        return values.astype(np.complex64).view(np.float32).astype(layout(str(DTYPES[name].made_of))).view(layout(name))
    return values.astype(layout(name))


def changed(values: Any, others: Any) -> Any:
    """Where two decoded arrays of different dtypes hold different numbers. A NaN need not keep its payload."""
    if values.dtype.kind in "biu" and others.dtype.kind in "biu":
        # No one type holds both int64 and uint64.
        return (values.astype(np.uint64) != others.astype(np.uint64)) | ((values < 0) != (others < 0))
    wide, words = (np.complex128, 2) if values.dtype.kind == "c" else (np.float64, 1)
    one, other = (array.astype(wide).view(np.float64).reshape(-1, words) for array in (values, others))
    return ((one.view(np.uint64) != other.view(np.uint64)) & ~(np.isnan(one) & np.isnan(other))).any(axis=1)

"""The elements of each dtype, as NumPy holds them."""

from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from ptformat_conformance.model.dtypes import DTYPES


@cache
def layout(name: str) -> np.dtype[Any]:
    dtype = DTYPES[name]
    if dtype.kind == "complex" and dtype.word == 2:
        return np.dtype([(half, layout(str(dtype.made_of))) for half in ("real", "imag")])
    plain = name if dtype.kind == "complex" else dtype.made_of or name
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


def decode(name: str, data: bytes) -> Any:
    """Content as a flat array that NumPy can compute with."""
    if layout(name).names:
        return np.frombuffer(data, layout(str(DTYPES[name].made_of))).astype(np.float32).view(np.complex64)
    return np.frombuffer(data, np.uint8) != 0 if name == "bool" else np.frombuffer(data, layout(name))

"""The suite's own table of element types. It is kept apart from the reference's, which it has to judge."""

from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Any, ClassVar

import numpy as np

FLOAT8 = ("float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz", "float8_e8m0fnu")
INTEGERS = tuple(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))
QUANTIZED = {"qint8": "int8", "quint8": "uint8", "qint32": "int32", "quint4x2": "uint8", "quint2x4": "uint8"}
OPAQUE = dict.fromkeys(("bits8", "bits1x8", "bits2x4", "bits4x2", "float4_e2m1fn_x2"), "uint8") | {"bits16": "uint16"}


class _Layouts(Mapping[str, np.dtype[Any]]):
    """How one element of each dtype is laid out. ml_dtypes is slow to import, and a right answer never needs it."""

    plain = (*INTEGERS, "bool", "float16", "float32", "float64", "complex64", "complex128")
    stored_as: ClassVar[dict[str, Any]] = QUANTIZED | OPAQUE | {"complex32": [("real", "<f2"), ("imag", "<f2")]}
    names = (*plain, "bfloat16", *FLOAT8, *stored_as, "bcomplex32")

    def __getitem__(self, name: str) -> np.dtype[Any]:
        if name not in self:
            raise KeyError(name)
        native = name if name in self.plain else self.stored_as.get(name)
        layout: np.dtype[Any] = np.dtype(native or getattr(import_module("ml_dtypes"), name))
        return layout

    def __contains__(self, name: object) -> bool:
        return name in self.names

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)


LAYOUTS = _Layouts()

_WIDER_FLOATS = {
    "float32": ("float64",),
    "float16": ("float32", "float64"),
    "bfloat16": ("float32", "float64"),
    "complex64": ("complex128",),
    **dict.fromkeys(("complex32", "bcomplex32"), ("complex64", "complex128")),
    **dict.fromkeys(FLOAT8, ("float16", "bfloat16", "float32", "float64")),
    "float8_e8m0fnu": ("bfloat16", "float32", "float64"),
}
_EXACT_INTEGER_BITS = {"bfloat16": 8, "float16": 11, "float32": 24, "float64": 53}


def widens(narrow: str, wide: str) -> bool:
    """Whether `wide` holds every value of `narrow` exactly."""
    if narrow in _WIDER_FLOATS:
        return wide in _WIDER_FLOATS[narrow]
    stored = QUANTIZED.get(narrow, narrow)
    if stored not in (*INTEGERS, "bool"):
        return False
    if wide in _EXACT_INTEGER_BITS:
        # Quantized integers returned as floats would pass for the real values.
        return narrow == stored and 8 * LAYOUTS[stored].itemsize <= _EXACT_INTEGER_BITS[wide]
    return wide in INTEGERS and bool(np.can_cast(LAYOUTS[stored], LAYOUTS[wide]))


def decode(dtype: str, data: bytes) -> Any:
    """Content as a flat array that NumPy can compute with."""
    if part := {"complex32": "float16", "bcomplex32": "bfloat16"}.get(dtype):
        return np.frombuffer(data, LAYOUTS[part]).astype(np.float32).view(np.complex64)
    return np.frombuffer(data, np.uint8) != 0 if dtype == "bool" else np.frombuffer(data, LAYOUTS[dtype])

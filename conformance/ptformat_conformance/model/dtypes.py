"""All that the suite knows of each dtype. It is kept apart from the reference's table, which it has to judge."""

from __future__ import annotations  # The Python worker imports this, on Python 3.9 too.

from dataclasses import dataclass


@dataclass(frozen=True)
class DType:
    name: str
    size: int
    kind: str
    """One of float, complex, integer, bool, quantized and opaque."""
    storage_class: str | None = None
    """Without `Storage`. torch writes a dtype that has none on an untyped storage."""
    export_code: int | None = None
    safetensors: str | None = None
    made_of: str | None = None
    """The dtype of each half of a complex number, or the integer that a quantized or opaque element is stored as."""
    widens_to: tuple[str, ...] = ()
    """For a float or a complex number: the dtypes that hold each of its values."""
    exact_bits: int = 0
    """For a float: every integer of so many bits is one of its values."""
    values_per_byte: int = 1

    @property
    def word(self) -> int:
        """The number of bytes that a change of byte order reverses."""
        return self.size // 2 if self.kind == "complex" else self.size


_FROM_16_BITS = ("float16", "bfloat16", "float32", "float64")
DTYPES = {
    dtype.name: dtype
    for dtype in (
        DType("float32", 4, "float", "Float", 7, "F32", widens_to=("float64",), exact_bits=24),
        DType("float64", 8, "float", "Double", 8, "F64", exact_bits=53),
        DType("float16", 2, "float", "Half", 6, "F16", widens_to=("float32", "float64"), exact_bits=11),
        DType("int64", 8, "integer", "Long", 5, "I64"),
        DType("int32", 4, "integer", "Int", 4, "I32"),
        DType("int16", 2, "integer", "Short", 3, "I16"),
        DType("int8", 1, "integer", "Char", 2, "I8"),
        DType("uint8", 1, "integer", "Byte", 1, "U8"),
        DType("bool", 1, "bool", "Bool", 12, "BOOL"),
        DType("bfloat16", 2, "float", "BFloat16", 13, "BF16", widens_to=("float32", "float64"), exact_bits=8),
        DType("uint16", 2, "integer", None, 28, "U16"),
        DType("uint32", 4, "integer", None, 34, "U32"),
        DType("uint64", 8, "integer", None, 35, "U64"),
        DType("complex64", 8, "complex", "ComplexFloat", 10, "C64", made_of="float32", widens_to=("complex128",)),
        DType("complex128", 16, "complex", "ComplexDouble", 11, made_of="float64"),
        DType("float8_e4m3fn", 1, "float", None, 29, "F8_E4M3", widens_to=_FROM_16_BITS),
        DType("float8_e4m3fnuz", 1, "float", None, 31, "F8_E4M3FNUZ", widens_to=_FROM_16_BITS),
        DType("float8_e5m2", 1, "float", None, 30, "F8_E5M2", widens_to=_FROM_16_BITS),
        DType("float8_e5m2fnuz", 1, "float", None, 32, "F8_E5M2FNUZ", widens_to=_FROM_16_BITS),
        DType("float8_e8m0fnu", 1, "float", None, 33, "F8_E8M0", widens_to=("bfloat16", "float32", "float64")),
        DType("qint8", 1, "quantized", "QInt8", made_of="int8"),
        DType("quint8", 1, "quantized", "QUInt8", made_of="uint8"),
        DType("qint32", 4, "quantized", "QInt32", made_of="int32"),
        DType("quint4x2", 1, "quantized", "QUInt4x2", made_of="uint8", values_per_byte=2),
        DType("quint2x4", 1, "quantized", "QUInt2x4", made_of="uint8", values_per_byte=4),
        DType("bits8", 1, "opaque", made_of="uint8"),
        DType("bits1x8", 1, "opaque", made_of="uint8"),
        DType("bits2x4", 1, "opaque", made_of="uint8"),
        DType("bits4x2", 1, "opaque", made_of="uint8"),
        DType("float4_e2m1fn_x2", 1, "opaque", safetensors="F4", made_of="uint8"),
        DType("bits16", 2, "opaque", made_of="uint16"),
        DType("complex32", 4, "complex", None, 9, made_of="float16", widens_to=("complex64", "complex128")),
        DType("bcomplex32", 4, "complex", made_of="bfloat16", widens_to=("complex64", "complex128")),
    )
}
EARLY_DTYPES = tuple(DTYPES)[:8]
COMMON_DTYPES = tuple(DTYPES)[:10]
QUANTIZED = tuple(name for name, dtype in DTYPES.items() if dtype.kind == "quantized")
STORAGE_CLASSES = {name: dtype.storage_class for name, dtype in DTYPES.items() if dtype.storage_class}
EXPORT_CODES = {name: code for code, name in sorted((d.export_code, n) for n, d in DTYPES.items() if d.export_code)}

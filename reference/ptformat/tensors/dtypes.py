"""dtypes.md: every element type that a file can hold."""

from dataclasses import dataclass


@dataclass(eq=False, repr=False)
class DType:
    """There is one instance for each name."""

    name: str
    size: int
    """Bytes in one stored element."""
    kind: str
    """One of float, complex, signed, unsigned, bool, quantized and opaque."""
    storage_class: str | None = None
    """The class that Python's writer names. Without one, it writes an untyped storage."""
    array_type: str | None = None
    """NumPy's or ml_dtypes' name for the type, where that is not `name`."""
    values_per_byte: int = 1
    export_code: int | None = None
    """Its number in an exported program."""

    @property
    def word(self) -> int:
        """The number of bytes that a change of byte order reverses."""
        return self.size // 2 if self.kind == "complex" else self.size

    def count_in(self, nbytes: int) -> int:
        return nbytes // self.size * self.values_per_byte


DTYPES = {  # Rule dtype.classic
    dtype.name: dtype
    for dtype in (
        DType("float64", 8, "float", "DoubleStorage", export_code=8),
        DType("float32", 4, "float", "FloatStorage", export_code=7),
        DType("float16", 2, "float", "HalfStorage", export_code=6),
        DType("bfloat16", 2, "float", "BFloat16Storage", export_code=13),
        DType("int64", 8, "signed", "LongStorage", export_code=5),
        DType("int32", 4, "signed", "IntStorage", export_code=4),
        DType("int16", 2, "signed", "ShortStorage", export_code=3),
        DType("int8", 1, "signed", "CharStorage", export_code=2),
        DType("uint8", 1, "unsigned", "ByteStorage", export_code=1),
        DType("bool", 1, "bool", "BoolStorage", export_code=12),
        DType("complex128", 16, "complex", "ComplexDoubleStorage", export_code=11),
        DType("complex64", 8, "complex", "ComplexFloatStorage", export_code=10),
        DType("qint8", 1, "quantized", "QInt8Storage", "int8"),
        DType("quint8", 1, "quantized", "QUInt8Storage", "uint8"),
        DType("qint32", 4, "quantized", "QInt32Storage", "int32"),
        DType("quint4x2", 1, "quantized", "QUInt4x2Storage", "uint8", values_per_byte=2),
        DType("quint2x4", 1, "quantized", "QUInt2x4Storage", "uint8", values_per_byte=4),
        DType("uint16", 2, "unsigned", export_code=28),
        DType("uint32", 4, "unsigned", export_code=34),
        DType("uint64", 8, "unsigned", export_code=35),
        DType("complex32", 4, "complex", export_code=9),
        DType("bcomplex32", 4, "complex"),
        DType("float8_e4m3fn", 1, "float", export_code=29),
        DType("float8_e4m3fnuz", 1, "float", export_code=31),
        DType("float8_e5m2", 1, "float", export_code=30),
        DType("float8_e5m2fnuz", 1, "float", export_code=32),
        DType("float8_e8m0fnu", 1, "float", export_code=33),
        DType("float8_e5m3fnu", 1, "float"),
        DType("float4_e2m1fn_x2", 1, "opaque", array_type="uint8"),
        DType("bits8", 1, "opaque", array_type="uint8"),
        DType("bits1x8", 1, "opaque", array_type="uint8"),
        DType("bits2x4", 1, "opaque", array_type="uint8"),
        DType("bits4x2", 1, "opaque", array_type="uint8"),
        DType("bits16", 2, "opaque", array_type="uint16"),
    )
}


def _class_name(dtype: DType) -> str:  # Rule torchscript.cpp-tensors
    """The C++ writer makes up a class for each dtype that has none: UInt16Storage, Float8_e5m2Storage."""
    irregular = {"complex32": "ComplexHalf", "bcomplex32": "BComplex32"}
    return dtype.storage_class or irregular.get(dtype.name, dtype.name.capitalize().replace("Uint", "UInt")) + "Storage"


STORAGE_CLASSES = {_class_name(dtype): dtype for dtype in DTYPES.values()} | {"UntypedStorage": DTYPES["uint8"]}

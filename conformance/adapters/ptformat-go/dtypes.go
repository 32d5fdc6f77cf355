package main

type dtypeKind int

const (
	kindInteger dtypeKind = iota
	kindFloat
	kindComplex
	kindBool
	kindQuantized
	kindPacked // quantized, with several values in a byte
	kindOpaque // copied as it is, and never negated
)

type dtype struct {
	name  string
	size  int64
	class string
	kind  dtypeKind
}

var dtypes = []*dtype{
	{"float64", 8, "DoubleStorage", kindFloat},
	{"float32", 4, "FloatStorage", kindFloat},
	{"float16", 2, "HalfStorage", kindFloat},
	{"bfloat16", 2, "BFloat16Storage", kindFloat},
	{"int64", 8, "LongStorage", kindInteger},
	{"int32", 4, "IntStorage", kindInteger},
	{"int16", 2, "ShortStorage", kindInteger},
	{"int8", 1, "CharStorage", kindInteger},
	{"uint8", 1, "ByteStorage", kindInteger},
	{"bool", 1, "BoolStorage", kindBool},
	{"complex128", 16, "ComplexDoubleStorage", kindComplex},
	{"complex64", 8, "ComplexFloatStorage", kindComplex},

	{"qint8", 1, "QInt8Storage", kindQuantized},
	{"quint8", 1, "QUInt8Storage", kindQuantized},
	{"qint32", 4, "QInt32Storage", kindQuantized},
	{"quint4x2", 1, "QUInt4x2Storage", kindPacked},
	{"quint2x4", 1, "QUInt2x4Storage", kindPacked},

	{"uint16", 2, "UInt16Storage", kindInteger},
	{"uint32", 4, "UInt32Storage", kindInteger},
	{"uint64", 8, "UInt64Storage", kindInteger},
	{"complex32", 4, "ComplexHalfStorage", kindComplex},
	{"bcomplex32", 4, "BComplex32Storage", kindComplex},
	{"float8_e4m3fn", 1, "Float8_e4m3fnStorage", kindOpaque},
	{"float8_e4m3fnuz", 1, "Float8_e4m3fnuzStorage", kindOpaque},
	{"float8_e5m2", 1, "Float8_e5m2Storage", kindOpaque},
	{"float8_e5m2fnuz", 1, "Float8_e5m2fnuzStorage", kindOpaque},
	{"float8_e8m0fnu", 1, "Float8_e8m0fnuStorage", kindOpaque},
	{"float8_e5m3fnu", 1, "Float8_e5m3fnuStorage", kindOpaque},
	{"float4_e2m1fn_x2", 1, "Float4_e2m1fn_x2Storage", kindOpaque},
	{"bits8", 1, "Bits8Storage", kindOpaque},
	{"bits1x8", 1, "Bits1x8Storage", kindOpaque},
	{"bits2x4", 1, "Bits2x4Storage", kindOpaque},
	{"bits4x2", 1, "Bits4x2Storage", kindOpaque},
	{"bits16", 2, "Bits16Storage", kindOpaque},
}

func dtypeOfClass(class string) *dtype {
	if class == "UntypedStorage" {
		class = "ByteStorage"
	}
	for _, d := range dtypes {
		if d.class == class {
			return d
		}
	}
	return nil
}

func dtypeOfGlobal(v value) *dtype {
	for _, d := range dtypes {
		if v == (global{"torch", d.name}) {
			return d
		}
	}
	return nil
}

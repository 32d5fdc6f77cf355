package main

import (
	"bytes"
	"encoding/binary"
	"strconv"
)

// A Storage is little-endian. Tensors that point to one are tied.
type Storage struct {
	Dtype string
	Data  []byte
}

type Tensor struct {
	Storage                 *Storage
	Offset                  int64
	Shape, Strides          []int64
	Parameter, RequiresGrad bool
	// A quantized tensor has one of each, or with an Axis one for each channel.
	Scales     []float64
	ZeroPoints []int64
	Axis       *int64
}

// Any other dtype lies on an untyped storage.
var storageClasses = map[string]struct {
	name string
	size int
}{
	"float64": {"Double", 8}, "float32": {"Float", 4}, "float16": {"Half", 2}, "bfloat16": {"BFloat16", 2},
	"int64": {"Long", 8}, "int32": {"Int", 4}, "int16": {"Short", 2}, "int8": {"Char", 1}, "uint8": {"Byte", 1},
	"bool": {"Bool", 1}, "complex64": {"ComplexFloat", 8}, "complex128": {"ComplexDouble", 16},
	"qint8": {"QInt8", 1}, "quint8": {"QUInt8", 1}, "qint32": {"QInt32", 4},
}

var noHooks = call{global{"collections", "OrderedDict"}, nil}

func RowMajor(shape []int64) []int64 {
	strides, span := make([]int64, len(shape)), int64(1)
	for axis := len(shape) - 1; axis >= 0; axis-- {
		strides[axis], span = span, span*max(shape[axis], 1)
	}
	return strides
}

func tuple(numbers []int64) (items Tuple) {
	for _, number := range numbers {
		items = append(items, number)
	}
	return items
}

func rebuild(name string, args ...any) call {
	return call{global{"torch._utils", "_rebuild_" + name}, args}
}

// id always gives the location cpu, as writer.location advises.
func (p *pickler) id(storage *Storage) persistentID {
	if _, known := p.keys[storage]; !known {
		p.keys[storage], p.storages = len(p.storages), append(p.storages, storage)
	}
	class, count := global{"torch.storage", "UntypedStorage"}, len(storage.Data)
	if typed, has := storageClasses[storage.Dtype]; has {
		class, count = global{"torch", typed.name + "Storage"}, count/typed.size
	}
	return persistentID{"storage", class, strconv.Itoa(p.keys[storage]), "cpu", int64(count)}
}

func (p *pickler) rebuilding(t Tensor) call {
	if t.Parameter {
		data := t
		data.Parameter, data.RequiresGrad = false, false
		return rebuild("parameter", data, t.RequiresGrad, noHooks)
	}
	view := Tuple{p.id(t.Storage), t.Offset, tuple(t.Shape), tuple(t.Strides)}
	if t.Scales != nil {
		return rebuild("qtensor", append(view, quantization(t), false, noHooks)...)
	}
	if _, typed := storageClasses[t.Storage.Dtype]; typed {
		return rebuild("tensor_v2", append(view, t.RequiresGrad, noHooks)...)
	}
	return rebuild("tensor_v3", append(view, t.RequiresGrad, noHooks, global{"torch", t.Storage.Dtype})...)
}

func quantization(t Tensor) Tuple {
	if t.Axis == nil {
		return Tuple{global{"torch", "per_tensor_affine"}, t.Scales[0], t.ZeroPoints[0]}
	}
	table := func(dtype string, numbers any) Tensor {
		var data bytes.Buffer
		binary.Write(&data, binary.LittleEndian, numbers)
		return Tensor{Storage: &Storage{dtype, data.Bytes()}, Shape: []int64{int64(len(t.Scales))}, Strides: []int64{1}}
	}
	return Tuple{global{"torch", "per_channel_affine"}, table("float64", t.Scales), table("int64", t.ZeroPoints), *t.Axis}
}

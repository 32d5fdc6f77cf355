package main

import (
	"fmt"
	"sort"
	"strconv"
)

// A Tensor is a view of a storage. Offset and Strides count elements.
// Save trusts that it is one that torch could hold, with its view in bounds.
type Tensor struct {
	Dtype          string
	Shape, Strides []int64
	Offset         int64
	StorageID      int    // Tensors with the same one are tied.
	Storage        []byte // The whole storage, little-endian.
	Parameter      bool
	RequiresGrad   bool
}

// A storageClass is a class in the module torch, and the bytes of one element.
type storageClass struct {
	name        string
	elementSize int
}

var storageClasses = map[string]storageClass{
	"float64": {"DoubleStorage", 8}, "float32": {"FloatStorage", 4},
	"float16": {"HalfStorage", 2}, "bfloat16": {"BFloat16Storage", 2},
	"int64": {"LongStorage", 8}, "int32": {"IntStorage", 4},
	"int16": {"ShortStorage", 2}, "int8": {"CharStorage", 1},
	"uint8": {"ByteStorage", 1}, "bool": {"BoolStorage", 1},
	"complex128": {"ComplexDoubleStorage", 16}, "complex64": {"ComplexFloatStorage", 8},
}

// These have no storage class: the storage is bytes, and the call names the dtype.
var untypedDtypes = map[string]bool{
	"uint16": true, "uint32": true, "uint64": true, "complex32": true, "bcomplex32": true,
	"float8_e4m3fn": true, "float8_e4m3fnuz": true, "float8_e5m2": true, "float8_e5m2fnuz": true,
	"float8_e8m0fnu": true, "float8_e5m3fnu": true, "float4_e2m1fn_x2": true,
	"bits8": true, "bits1x8": true, "bits2x4": true, "bits4x2": true, "bits16": true,
}

func dtypeNames() (names []string) {
	for name := range storageClasses {
		names = append(names, name)
	}
	for name := range untypedDtypes {
		names = append(names, name)
	}
	sort.Strings(names)
	return names
}

var noHooks = call{function: global{"collections", "OrderedDict"}}

// rebuildCall gives the call with which torch makes the tensor again.
func (t Tensor) rebuildCall(storages *storageTable) (call, error) {
	id, err := storages.mention(t)
	if err != nil {
		return call{}, err
	}
	// A parameter's flag belongs in the outer call.
	requiresGrad := t.RequiresGrad && !t.Parameter
	arguments := Tuple{id, t.Offset, tupleOf(t.Shape), tupleOf(t.Strides), requiresGrad, noHooks}
	rebuild := call{global{"torch._utils", "_rebuild_tensor_v2"}, arguments}
	if untypedDtypes[t.Dtype] {
		if requiresGrad {
			return call{}, fmt.Errorf("torch cannot load a %s tensor that requires a gradient, unless it is a parameter", t.Dtype)
		}
		rebuild = call{global{"torch._utils", "_rebuild_tensor_v3"}, append(arguments, global{"torch", t.Dtype})}
	}
	if t.Parameter {
		rebuild = call{global{"torch._utils", "_rebuild_parameter"}, Tuple{rebuild, t.RequiresGrad, noHooks}}
	}
	return rebuild, nil
}

func tupleOf(integers []int64) (tuple Tuple) {
	for _, integer := range integers {
		tuple = append(tuple, integer)
	}
	return tuple
}

// A storageTable keeps each storage once, so that tied tensors stay tied.
type storageTable struct {
	firstUsers []Tensor    // The first tensor on each storage, by key.
	keys       map[int]int // By StorageID.
}

// mention gives the id by which the pickle names a tensor's storage.
func (s *storageTable) mention(t Tensor) (persistentID, error) {
	class, count := global{"torch.storage", "UntypedStorage"}, len(t.Storage)
	if typed, ok := storageClasses[t.Dtype]; ok {
		class, count = global{"torch", typed.name}, count/typed.elementSize
	} else if !untypedDtypes[t.Dtype] {
		return nil, fmt.Errorf("cannot save a tensor of dtype %q", t.Dtype)
	}
	key, seen := s.keys[t.StorageID]
	if !seen {
		key = len(s.firstUsers)
		s.keys[t.StorageID] = key
		s.firstUsers = append(s.firstUsers, t)
	}
	// A storage has one dtype in the file. Only bytes can be viewed as several.
	first := s.firstUsers[key]
	if count > 0 && first.Dtype != t.Dtype && !(first.viewsBytes() && t.viewsBytes()) {
		return nil, fmt.Errorf("cannot tie tensors of dtypes %s and %s", t.Dtype, first.Dtype)
	}
	// A file that names a GPU would not load on a machine without one.
	return persistentID{"storage", class, strconv.Itoa(key), "cpu", int64(count)}, nil
}

func (t Tensor) viewsBytes() bool {
	return t.Dtype == "uint8" || untypedDtypes[t.Dtype]
}

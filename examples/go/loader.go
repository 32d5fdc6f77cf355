// A small loader on top of gopickle. It stands in for yours: the adapter and the test need only Tensor and Load.
package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"reflect"
	"strings"

	"github.com/nlpodyssey/gopickle/pickle"
	"github.com/nlpodyssey/gopickle/pytorch"
	"github.com/nlpodyssey/gopickle/types"
)

// Tensor holds its elements in row-major order, little-endian.
type Tensor struct {
	Name, Dtype string
	Shape       []int
	Data        []byte
}

var dtypes = map[string]string{
	"DoubleStorage": "float64", "FloatStorage": "float32", "LongStorage": "int64", "IntStorage": "int32",
	"ShortStorage": "int16", "CharStorage": "int8", "ByteStorage": "uint8", "BoolStorage": "bool",
}

// A global is a name that gopickle does not know. A parameter becomes its tensor, and any other call an instance.
type global string

func (name global) Call(args ...any) (any, error) {
	if name == "torch._utils._rebuild_parameter" && len(args) > 0 {
		return args[0], nil
	}
	if strings.Contains(string(name), "._rebuild_") {
		return nil, fmt.Errorf("%s is not supported", name)
	}
	return instance{}, nil
}

func (global) PyNew(...any) (any, error) { return instance{}, nil }

// An instance takes its state, and keeps none of it.
type instance struct{}

func (instance) PySetState(any) error { return nil }

// Load finds the tensors in a file's nested dicts.
func Load(path string) ([]Tensor, error) {
	root, err := pytorch.LoadWithUnpickler(path, func(file io.Reader) pickle.Unpickler {
		unpickler := pickle.NewUnpickler(file)
		unpickler.FindClass = func(module, name string) (any, error) { return global(module + "." + name), nil }
		return unpickler
	})
	if err != nil {
		return nil, err
	}
	return collect(root, "")
}

func collect(value any, prefix string) (found []Tensor, err error) {
	var entries types.Dict
	switch value := value.(type) {
	case *types.Dict:
		entries = *value
	case *types.OrderedDict:
		for element := value.List.Front(); element != nil; element = element.Next() {
			entry := element.Value.(*types.OrderedDictEntry)
			entries.Set(entry.Key, entry.Value)
		}
	}
	for _, entry := range entries {
		name := prefix + fmt.Sprint(entry.Key)
		var more []Tensor
		if view, ok := entry.Value.(*pytorch.Tensor); ok {
			more, err = read(name, view)
		} else {
			more, err = collect(entry.Value, name+".")
		}
		if err != nil {
			return nil, err
		}
		found = append(found, more...)
	}
	return found, nil
}

func read(name string, view *pytorch.Tensor) ([]Tensor, error) {
	storage := reflect.ValueOf(view.Source).Elem()
	dtype, ok := dtypes[storage.Type().Name()]
	if !ok {
		return nil, fmt.Errorf("%s is not supported", storage.Type().Name())
	}
	var data bytes.Buffer
	var gather func(axis, position int)
	gather = func(axis, position int) {
		if axis == len(view.Size) {
			binary.Write(&data, binary.LittleEndian, storage.FieldByName("Data").Index(position).Interface())
			return
		}
		for index := 0; index < view.Size[axis]; index++ {
			gather(axis+1, position+index*view.Stride[axis])
		}
	}
	gather(0, view.StorageOffset)
	return []Tensor{{name, dtype, view.Size, data.Bytes()}}, nil
}

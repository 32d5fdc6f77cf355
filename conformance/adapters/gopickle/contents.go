package main

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"io"
	"reflect"

	"github.com/nlpodyssey/gopickle/pytorch"
)

type contents struct {
	hashAbove int
	storages  map[any][]byte
}

// row hands over the storage's Data slice, whose element type Go names as torch does.
func (c contents) row(name string, tensor *pytorch.Tensor) object {
	elements := reflect.ValueOf(tensor.Source).Elem().FieldByName("Data")
	if c.storages[tensor.Source] == nil {
		var data bytes.Buffer
		if err := binary.Write(&data, binary.LittleEndian, elements.Interface()); err != nil {
			panic(err)
		}
		c.storages[tensor.Source] = data.Bytes()
	}
	storage, size := c.storages[tensor.Source], int(elements.Type().Elem().Size())
	row := object{"name": name, "dtype": elements.Type().Elem().Name(), "shape": tensor.Size}
	if len(storage) > c.hashAbove {
		var content bytes.Buffer
		if digest := sha256.New(); count(tensor.Size)*size > c.hashAbove {
			if gather(digest, storage, size, tensor.StorageOffset, tensor.Size, tensor.Stride) {
				row["sha256"] = hex.EncodeToString(digest.Sum(nil))
				return row
			}
		} else if gather(&content, storage, size, tensor.StorageOffset, tensor.Size, tensor.Stride) {
			row["data"] = hex.EncodeToString(content.Bytes())
			return row
		}
		storage = nil // The view does not fit it, as the runner then says.
	}
	row["view"] = object{"data": hex.EncodeToString(storage), "offset": tensor.StorageOffset, "strides": tensor.Stride}
	return row
}

func count(shape []int) int {
	if len(shape) == 0 {
		return 1
	}
	return shape[0] * count(shape[1:])
}

// gather writes a view's elements in row-major order, and says whether they all lie in the storage.
func gather(out io.Writer, storage []byte, size, offset int, shape, strides []int) bool {
	if count(shape) == 0 {
		return true
	}
	if len(shape) != len(strides) {
		return false
	}
	if len(shape) == 0 || len(shape) == 1 && strides[0] == 1 {
		start, end := offset*size, (offset+count(shape))*size
		if start < 0 || end < start || end > len(storage) {
			return false
		}
		out.Write(storage[start:end])
		return true
	}
	for index := 0; index < shape[0]; index++ {
		if !gather(out, storage, size, offset+index*strides[0], shape[1:], strides[1:]) {
			return false
		}
	}
	return true
}

package main

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"os"
	"strconv"
)

// A node that is a JSON object. Which fields it has depends on its type.
type node struct {
	Type, Hex, Dtype, Data, File string
	Items                        []json.RawMessage
	Entries                      [][2]json.RawMessage
	Shape                        []int64
	Storage                      int
	Parameter                    bool
	RequiresGrad                 bool `json:"requires_grad"`
	Scales                       []node
	ZeroPoints                   []node `json:"zero_points"`
	Axis                         *int64
	View                         *struct {
		Data    string
		Offset  int64
		Strides []int64
	}
}

// parse turns the value of a request into the types of pickle.go.
func parse(raw json.RawMessage, storages map[int]*Storage) (any, error) {
	if number, isNumber := new(big.Int).SetString(string(raw), 10); isNumber {
		return number, nil
	}
	if raw[0] != '{' {
		var plain any
		err := json.Unmarshal(raw, &plain)
		return plain, err
	}
	var n node
	if err := json.Unmarshal(raw, &n); err != nil {
		return nil, err
	}
	for _, entry := range n.Entries {
		n.Items = append(n.Items, entry[:]...)
	}
	items := make([]any, len(n.Items))
	for at, item := range n.Items {
		var err error
		if items[at], err = parse(item, storages); err != nil {
			return nil, err
		}
	}
	switch n.Type {
	case "dict":
		return Dict(items), nil
	case "list":
		return List(items), nil
	case "tuple":
		return Tuple(items), nil
	case "bytes":
		return hex.DecodeString(n.Hex)
	case "float":
		return n.float(), nil
	case "int":
		number, _ := new(big.Int).SetString(n.Hex, 16)
		return number, nil
	case "tensor":
		return n.tensor(storages)
	}
	return nil, fmt.Errorf("unknown type %q", n.Type)
}

func (n node) float() float64 {
	bits, _ := strconv.ParseUint(n.Hex, 16, 64)
	return math.Float64frombits(bits)
}

func (n node) tensor(storages map[int]*Storage) (Tensor, error) {
	tensor := Tensor{Shape: n.Shape, Strides: RowMajor(n.Shape), Parameter: n.Parameter, RequiresGrad: n.RequiresGrad}
	if n.View != nil {
		n.Data, tensor.Offset, tensor.Strides = n.View.Data, n.View.Offset, n.View.Strides
	}
	for at := range n.Scales {
		tensor.Scales = append(tensor.Scales, n.Scales[at].float())
		tensor.ZeroPoints = append(tensor.ZeroPoints, int64(n.ZeroPoints[at].float()))
	}
	data, err := hex.DecodeString(n.Data)
	if n.File != "" {
		data, err = os.ReadFile(n.File)
	}
	if storages[n.Storage] == nil {
		storages[n.Storage] = &Storage{n.Dtype, data}
	}
	tensor.Storage, tensor.Axis = storages[n.Storage], n.Axis
	return tensor, err
}

// Command go-writer writes PyTorch zip checkpoints, and answers ptformat's
// adapter protocol for writers: one JSON object a line, on stdin and stdout.
package main

import (
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"math"
	"math/big"
	"os"
)

type request struct {
	Op    string
	ID    int64
	Path  string
	Value json.RawMessage
}

type reply map[string]any

var declaration = reply{
	"protocol": 1,
	"subject":  "writer",
	"name":     "go-writer",
	"version":  "1",
	"language": "Go",
	"profiles": []string{"flat", "dtypes", "views", "tied", "nested", "values", "parameters", "devices"},
	"dtypes":   dtypeNames(),
}

func main() {
	// A Decoder, unlike a Scanner, takes lines that are megabytes long.
	requests, replies := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for {
		var next request
		if err := requests.Decode(&next); err == io.EOF {
			return
		} else if err != nil {
			log.Fatalf("reading a request: %v", err)
		}
		if err := replies.Encode(answer(next)); err != nil {
			log.Fatalf("writing a reply: %v", err)
		}
	}
}

func answer(r request) reply {
	switch r.Op {
	case "hello":
		return declaration
	case "save":
		value, err := decodeValue(r.Value)
		if err != nil {
			// The writer never saw the value, so this is no refusal.
			return reply{"id": r.ID, "fault": err.Error()}
		}
		if err := Save(value, r.Path); err != nil {
			return reply{"id": r.ID, "refused": err.Error()}
		}
		return reply{"id": r.ID, "saved": true}
	}
	return reply{"id": r.ID, "fault": fmt.Sprintf("unknown operation %q", r.Op)}
}

// node has the fields of every kind of JSON object in a request's value.
type node struct {
	Type    string
	Hex     string
	Items   []json.RawMessage
	Entries [][2]json.RawMessage

	Dtype        string
	Shape        []int64
	Storage      int
	Data         *string
	View         *view
	Parameter    bool
	RequiresGrad bool `json:"requires_grad"`
}

type view struct {
	Data    string
	Offset  int64
	Strides []int64
}

// decodeValue turns the protocol's JSON into a value that Save takes.
func decodeValue(raw json.RawMessage) (any, error) {
	if len(raw) == 0 || raw[0] != '{' {
		return decodeLiteral(raw)
	}
	var n node
	if err := json.Unmarshal(raw, &n); err != nil {
		return nil, err
	}
	switch n.Type {
	case "int":
		if integer, ok := new(big.Int).SetString(n.Hex, 16); ok {
			return integer, nil
		}
		return nil, fmt.Errorf("%q is not an integer in hex", n.Hex)
	case "float":
		bits, err := hex.DecodeString(n.Hex)
		if err != nil || len(bits) != 8 {
			return nil, fmt.Errorf("%q is not a float's 8 bytes in hex", n.Hex)
		}
		return math.Float64frombits(binary.BigEndian.Uint64(bits)), nil
	case "bytes":
		return hex.DecodeString(n.Hex)
	case "list":
		items, err := decodeItems(n.Items)
		return List(items), err
	case "tuple":
		items, err := decodeItems(n.Items)
		return Tuple(items), err
	case "dict":
		return decodeDict(n.Entries)
	case "tensor":
		return decodeTensor(n)
	}
	return nil, fmt.Errorf("unknown type of value %q", n.Type)
}

func decodeLiteral(raw json.RawMessage) (any, error) {
	var literal any
	err := json.Unmarshal(raw, &literal)
	if number, ok := literal.(float64); ok {
		// A bare number is an integer below 2^53, so nothing was rounded.
		return int64(number), nil
	}
	return literal, err
}

func decodeItems(raws []json.RawMessage) (items []any, err error) {
	items = make([]any, len(raws))
	for i, raw := range raws {
		if items[i], err = decodeValue(raw); err != nil {
			return nil, err
		}
	}
	return items, nil
}

func decodeDict(entries [][2]json.RawMessage) (Dict, error) {
	var dict Dict
	for _, entry := range entries {
		pair, err := decodeItems(entry[:])
		if err != nil {
			return nil, err
		}
		dict = append(dict, Entry{Key: pair[0], Value: pair[1]})
	}
	return dict, nil
}

// decodeTensor passes over the device, since Save puts everything on the CPU.
func decodeTensor(n node) (Tensor, error) {
	if n.View == nil {
		if n.Data == nil {
			return Tensor{}, fmt.Errorf("a %s tensor has neither data nor a view", n.Dtype)
		}
		n.View = &view{Data: *n.Data, Strides: rowMajorStrides(n.Shape)}
	}
	data, err := hex.DecodeString(n.View.Data)
	return Tensor{
		Dtype: n.Dtype, Shape: n.Shape, Strides: n.View.Strides, Offset: n.View.Offset,
		StorageID: n.Storage, Storage: data,
		Parameter: n.Parameter, RequiresGrad: n.RequiresGrad,
	}, err
}

func rowMajorStrides(shape []int64) []int64 {
	strides := make([]int64, len(shape))
	stride := int64(1)
	for axis := len(shape) - 1; axis >= 0; axis-- {
		strides[axis] = stride
		if shape[axis] > 0 { // torch counts a size of 0 as 1.
			stride *= shape[axis]
		}
	}
	return strides
}

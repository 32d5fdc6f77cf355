// Gives the replies in the table REPLIES, by the path of the input.
package main

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"os"
)

type Tensor struct {
	Name, Dtype string
	Shape       []int
	Hex         string `json:"data"`
	Data        []byte `json:"-"`
}

var table map[string]struct {
	Tensors          []Tensor
	Refused, Crashed string
	Runs             bool
}

func init() {
	text, _ := os.ReadFile(os.Getenv("REPLIES"))
	if err := json.Unmarshal(text, &table); err != nil {
		panic(err)
	}
}

func Load(path string) ([]Tensor, error) {
	reply := table[path]
	if reply.Runs {
		os.WriteFile(os.Getenv("PTFORMAT_MARK"), nil, 0o600)
	}
	if reply.Crashed != "" {
		panic(reply.Crashed)
	} else if reply.Refused != "" {
		return nil, errors.New(reply.Refused)
	}
	for i := range reply.Tensors {
		reply.Tensors[i].Data, _ = hex.DecodeString(reply.Tensors[i].Hex)
	}
	return reply.Tensors, nil
}

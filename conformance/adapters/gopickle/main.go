// gopickle reads the zip and legacy containers into a tree. A tensor in it is a storage, an offset and strides.
package main

import (
	"encoding/json"
	"fmt"
	"os"
	"runtime/debug"
	"strings"

	"github.com/nlpodyssey/gopickle/pytorch"
	"github.com/nlpodyssey/gopickle/types"
)

type object = map[string]any

func children(value any) (entries []types.DictEntry) {
	var items []any
	switch value := value.(type) {
	case *types.Dict:
		return *value
	case *types.OrderedDict:
		for element := value.List.Front(); element != nil; element = element.Next() {
			entry := element.Value.(*types.OrderedDictEntry)
			entries = append(entries, types.DictEntry{Key: entry.Key, Value: entry.Value})
		}
	case *types.List:
		items = *value
	case *types.Tuple:
		items = *value
	case *types.GenericObject:
		items = value.ConstructorArgs
	}
	for index, item := range items {
		entries = append(entries, types.DictEntry{Key: index, Value: item})
	}
	return entries
}

type walk struct {
	contents
	rows    []object
	entered map[any]bool
	cycles  int
	barren  map[any]bool // Without this, heavy sharing would take exponential time.
}

func (w *walk) visit(value any, path []string) {
	if tensor, ok := value.(*pytorch.Tensor); ok {
		w.rows = append(w.rows, w.row(strings.Join(path, "."), tensor))
	}
	entries := children(value)
	if len(entries) == 0 || w.barren[value] {
		return
	}
	if w.entered[value] {
		w.cycles++
		return
	}
	before := len(w.rows) + w.cycles
	w.entered[value] = true
	for _, entry := range entries {
		step := "?"
		switch entry.Key.(type) {
		case string, int:
			step = fmt.Sprint(entry.Key)
		}
		w.visit(entry.Value, append(path, step))
	}
	delete(w.entered, value)
	w.barren[value] = before == len(w.rows)+w.cycles
}

// describe is ours, so a panic in it is no crash of the loader.
func describe(value any, hashAbove int) (reply object) {
	defer func() {
		if cause := recover(); cause != nil {
			reply = object{"fault": fmt.Sprint(cause), "loaded": true}
		}
	}()
	found := walk{contents{hashAbove, map[any][]byte{}}, []object{}, map[any]bool{}, 0, map[any]bool{}}
	found.visit(value, nil)
	return object{"tensors": found.rows}
}

func main() {
	requests, replies := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	requests.Decode(&object{})
	build, _ := debug.ReadBuildInfo()
	replies.Encode(object{
		"protocol": 1, "name": "gopickle", "version": strings.TrimPrefix(build.Deps[0].Version, "v"), "language": "Go",
		"profiles":    []string{"core", "ecosystem", "published", "legacy", "zip", "tensors", "pickle", "safety"},
		"conversions": []string{"exact-widening"}, // It holds float16 and bfloat16 as float32.
	})
	// A panic ends the process, which the runner counts as a crash.
	for {
		request := struct {
			ID        int
			Path      string
			HashAbove int `json:"hash_above"`
		}{HashAbove: 16 << 20}
		if requests.Decode(&request) != nil {
			return
		}
		var reply object
		if value, err := pytorch.Load(request.Path); err != nil {
			reply = object{"refused": err.Error()}
		} else {
			reply = describe(value, request.HashAbove)
		}
		reply["id"] = request.ID
		replies.Encode(reply)
	}
}

// The adapter: it answers 'hello' and 'save'. Save, in archive.go, stands for your writer.
package main

import (
	"encoding/json"
	"os"
)

type request struct {
	Op    string
	ID    int
	Path  string
	Value json.RawMessage
}

func answer(asked request) map[string]any {
	if asked.Op == "hello" {
		return map[string]any{
			"protocol": 1, "subject": "writer", "name": "go-writer", "version": "1", "language": "Go",
			"profiles": []string{
				"flat", "dtypes", "views", "tied", "nested", "values", "parameters", "devices", "quantized",
			},
		}
	}
	value, err := parse(asked.Value, map[int]*Storage{})
	if err != nil {
		return map[string]any{"id": asked.ID, "fault": err.Error()}
	}
	if err := Save(value, asked.Path); err != nil {
		return map[string]any{"id": asked.ID, "refused": err.Error()}
	}
	return map[string]any{"id": asked.ID, "saved": true}
}

func main() {
	// Not a bufio.Scanner, which stops at a line of 64 KB.
	requests, replies := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for {
		var asked request
		if requests.Decode(&asked) != nil || replies.Encode(answer(asked)) != nil {
			return
		}
	}
}

// Command ptformat-go lists the tensors of PyTorch checkpoints, as a JSON-lines
// adapter. It follows the specification alone and shares no code with the
// reference, so that it tests whether the specification is enough.
//
// It reads zip checkpoints and legacy files with dense and unpacked quantized
// tensors, and refuses the other containers and kinds of tensor. An error begins
// with the id of the rule that the file breaks.
package main

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"os"
)

type request struct {
	Op   string `json:"op"`
	ID   int64  `json:"id"`
	Path string `json:"path"`

	HashAbove int `json:"hash_above"`
}

type reply map[string]any

var declaration = reply{
	"protocol":    1,
	"name":        "ptformat-go",
	"version":     "0.1.0",
	"language":    "Go",
	"level":       "tensors",
	"reach":       "everything",
	"conversions": []string{},
	"profiles":    []string{"core", "ecosystem", "published", "legacy", "zip", "pickle", "objects"},
}

func main() {
	if err := serve(os.Stdin, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "ptformat-go:", err)
		os.Exit(1)
	}
}

func serve(in io.Reader, out io.Writer) error {
	requests, replies := json.NewDecoder(in), json.NewEncoder(out)
	for {
		req := request{HashAbove: 16 << 20}
		if err := requests.Decode(&req); err == io.EOF {
			return nil
		} else if err != nil {
			return fmt.Errorf("reading a request: %w", err)
		}
		if err := replies.Encode(answer(req)); err != nil {
			return fmt.Errorf("writing a reply: %w", err)
		}
	}
}

func answer(req request) reply {
	switch req.Op {
	case "hello":
		return declaration
	case "load":
		tensors, err := loadPath(req.Path, req.HashAbove)
		if err != nil {
			return reply{"id": req.ID, "refused": err.Error()}
		}
		return reply{"id": req.ID, "tensors": tensors}
	}
	return reply{"id": req.ID, "fault": fmt.Sprintf("unknown op %q", req.Op)}
}

func loadPath(path string, hashAbove int) ([]reply, error) {
	file, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	rows, err := load(file)
	if err != nil {
		return nil, err
	}
	tensors := make([]reply, len(rows))
	for i, r := range rows {
		tensors[i] = reply{
			"name":  jsonText(r.name),
			"dtype": r.tensor.dtype.name,
			"shape": r.tensor.shape,
		}
		if content := r.tensor.content(); len(content) > hashAbove {
			tensors[i]["sha256"] = fmt.Sprintf("%x", sha256.Sum256(content))
		} else {
			tensors[i]["data"] = hex.EncodeToString(content)
		}
	}
	return tensors, nil
}

// jsonText keeps lone surrogates, which encoding/json would replace.
func jsonText(text string) json.RawMessage {
	out := []byte{'"'}
	for _, r := range codePoints(text) {
		if r < ' ' || r == '"' || r == '\\' || isSurrogate(r) {
			out = fmt.Appendf(out, `\u%04x`, r)
		} else {
			out = appendCodePoint(out, r)
		}
	}
	return append(out, '"')
}

package main

import (
	"math"
	"regexp"
	"slices"
	"strconv"
)

var dillBuiltins = []value{"bytes", "bytearray", "set", "frozenset", "complex", "object", "list", "dict"}

// standardType gives nil if the name or the arguments fit no standard type.
func (m *machine) standardType(name string, args []value) (value, error) {
	switch name {
	case "collections.OrderedDict":
		if entries, ok := pairsArgument(args); ok {
			d := &dict{attributes: &dict{}}
			return d, m.keys.put(d, entries...)
		}
	case "builtins.set", "builtins.frozenset":
		if items, ok := sequenceArgument(args); ok {
			s := &set{frozen: name == "builtins.frozenset"}
			return s, m.keys.add(s, items)
		}
	case "_codecs.encode":
		if b, ok := bytesArgument(args); ok && len(args) == 2 {
			return b, nil
		}
	case "builtins.bytes":
		if b, ok := bytesArgument(args); ok {
			return b, nil
		}
	case "builtins.bytearray":
		if b, ok := bytesArgument(args); ok {
			return &byteArray{b}, nil
		}
	case "builtins.complex":
		if len(args) == 2 && is[float64](args[0]) && is[float64](args[1]) {
			return complex(args[0].(float64), args[1].(float64)), nil
		}
	case "torch.Size":
		if items, ok := sequenceArgument(args); ok && len(args) == 1 && !slices.ContainsFunc(items, isNoSize) {
			return &tuple{items: slices.Clone(items), isSize: true}, nil
		}
	case "dill._dill._load_type", "dill.dill._load_type":
		if len(args) == 1 && slices.Contains(dillBuiltins, args[0]) {
			return global{"builtins", args[0].(string)}, nil
		}
	case "torch.device":
		if d, ok := deviceArgument(args); ok {
			return d, nil
		}
	}
	return nil, nil
}

func isNoSize(v value) bool { return !is[int64](v) || v == int64(math.MinInt64) }

// sequenceArgument takes no argument as an empty sequence.
func sequenceArgument(args []value) ([]value, bool) {
	if len(args) != 1 {
		return nil, len(args) == 0
	}
	return asSequence(args[0])
}

func pairsArgument(args []value) ([]pair, bool) {
	items, ok := sequenceArgument(args)
	entries := make([]pair, len(items))
	for i, item := range items {
		both, _ := asSequence(item)
		if len(both) != 2 {
			return nil, false
		}
		entries[i] = pair{both[0], both[1]}
	}
	return entries, ok
}

func bytesArgument(args []value) (byteString, bool) {
	switch {
	case len(args) == 0:
		return "", true
	case len(args) == 1:
		b, ok := args[0].(byteString)
		return b, ok
	case len(args) == 2 && is[string](args[0]) && (args[1] == "latin1" || args[1] == "latin-1"):
		var out []byte
		for _, r := range args[0].(string) {
			if r > 0xFF {
				return "", false
			}
			out = append(out, byte(r))
		}
		return byteString(out), true
	}
	return "", false
}

var deviceSyntax = regexp.MustCompile(`^(\w+)(?::([0-9]{1,9}))?$`)

func deviceArgument(args []value) (device, bool) {
	if len(args) == 0 || len(args) > 2 || !is[string](args[0]) {
		return device{}, false
	}
	m := deviceSyntax.FindStringSubmatch(args[0].(string))
	if m == nil {
		return device{}, false
	}
	kind, digits := m[1], m[2]
	switch {
	case len(args) == 2:
		index, ok := asCount(args[1])
		return device{kind, index}, ok && digits == ""
	case digits != "":
		index, err := strconv.ParseUint(digits, 10, 63)
		return device{kind, int64(index)}, err == nil
	}
	return device{kind, -1}, true
}

package main

import (
	"errors"
	"fmt"
	"strings"
)

var (
	errBuffer    = errors.New("pickle.buffer: an out-of-band buffer is not in the file")
	errExtension = errors.New("pickle.extension: an extension code has no meaning in the file")
	errTarget    = errors.New("pickle.items: the target cannot hold these items")
)

type parser func(arg []byte) (value, error)

func literal(parse parser) transition {
	return func(m *machine, arg []byte, _ []value) error { return m.push(parse(arg)) }
}

func constant(v value) transition {
	return func(m *machine, _ []byte, _ []value) error { return m.push(v, nil) }
}

func refuse(err error) transition {
	return func(*machine, []byte, []value) error { return err }
}

// onTop makes a transition that works on a value which stays on the stack.
func onTop(f func(m *machine, top value, taken []value) error) transition {
	return func(m *machine, _ []byte, taken []value) error {
		top, err := m.top()
		if err != nil {
			return err
		}
		return f(m, top, taken)
	}
}

func checkProtocol(_ *machine, arg []byte, _ []value) error {
	if arg[0] > 5 {
		return fmt.Errorf("pickle.protocol: unknown protocol %d", arg[0])
	}
	return nil
}

func checkFrame(m *machine, arg []byte, _ []value) error {
	if unsigned(arg) > uint64(len(m.input)) {
		return errors.New("pickle.frame: a frame runs past the end")
	}
	return nil
}

func readonlyBuffer(m *machine, _ []byte, taken []value) error {
	switch v := taken[0].(type) {
	case byteString:
		return m.push(v, nil)
	case *byteArray:
		return m.push(v.data, nil)
	}
	return errors.New("pickle.buffer: the value is neither bytes nor a bytearray")
}

func openMark(m *machine, _ []byte, _ []value) error {
	m.marks = append(m.marks, len(m.stack))
	return nil
}

func pop(m *machine, _ []byte, _ []value) error {
	n := 1
	if len(m.marks) > 0 && m.floor() == len(m.stack) {
		n = toMark
	}
	_, err := m.take(n)
	return err
}

func discard(*machine, []byte, []value) error { return nil }

func duplicate(m *machine, top value, _ []value) error { return m.push(top, nil) }

func memoIndex(parse parser, arg []byte) (int64, error) {
	v, err := parse(arg)
	i, ok := asCount(v)
	if err == nil && !ok {
		err = errors.New("pickle.memo: an index is negative or too large")
	}
	return i, err
}

func memoPut(parse parser) transition {
	return func(m *machine, arg []byte, _ []value) error {
		i, err := memoIndex(parse, arg)
		if err == nil {
			m.memo[i], err = m.top()
		}
		return err
	}
}

func memoize(m *machine, top value, _ []value) error {
	m.memo[int64(len(m.memo))] = top
	return nil
}

func memoGet(parse parser) transition {
	return func(m *machine, arg []byte, _ []value) error {
		i, err := memoIndex(parse, arg)
		v, ok := m.memo[i]
		if err == nil && !ok {
			err = fmt.Errorf("pickle.memo: nothing was stored at index %d", i)
		}
		return m.push(v, err)
	}
}

func makeTuple(m *machine, _ []byte, items []value) error { return m.push(&tuple{items: items}, nil) }

func makeList(m *machine, _ []byte, items []value) error { return m.push(&list{items}, nil) }

func makeSet(m *machine, _ []byte, _ []value) error { return m.push(&set{}, nil) }

func makeFrozenset(m *machine, _ []byte, items []value) error {
	s := &set{frozen: true}
	return m.push(s, m.keys.add(s, items))
}

func makeDict(m *machine, _ []byte, items []value) error {
	d := &dict{}
	return m.push(d, setItems(m, d, items))
}

func appendItems(_ *machine, target value, items []value) error {
	switch t := target.(type) {
	case *list:
		t.items = append(t.items, items...)
	case *record:
		t.items = append(t.items, items...)
	default:
		return errTarget
	}
	return nil
}

func addItems(m *machine, target value, items []value) error {
	if s, ok := target.(*set); ok && !s.frozen {
		return m.keys.add(s, items)
	}
	if is[*record](target) {
		return appendItems(m, target, items)
	}
	return errTarget
}

func setItems(m *machine, target value, items []value) error {
	if r, ok := target.(*record); ok {
		target = &r.entries
	}
	d, ok := target.(*dict)
	if !ok {
		return errTarget
	}
	if len(items)%2 != 0 {
		return errors.New("pickle.items: a key has no value")
	}
	for ; len(items) > 0; items = items[2:] {
		if err := m.keys.put(d, pair{items[0], items[1]}); err != nil {
			return err
		}
	}
	return nil
}

var python2Builtins = map[string]string{"xrange": "range", "unicode": "str", "long": "int"}

func python3Global(module, name string) global {
	switch module {
	case "__builtin__":
		module = "builtins"
		if renamed, ok := python2Builtins[name]; ok {
			name = renamed
		}
	case "copy_reg":
		module = "copyreg"
	}
	return global{module, name}
}

func parseGlobal(arg []byte) (value, error) {
	if !isText(string(arg)) {
		return nil, errors.New("pickle.global: a name is not UTF-8")
	}
	module, name, _ := strings.Cut(string(arg), "\n")
	if strings.HasSuffix(module, "\r") {
		return nil, errors.New("pickle.global: a module ends in a carriage return; the line ends were converted")
	}
	return python3Global(module, name), nil
}

func stackGlobal(m *machine, _ []byte, taken []value) error {
	if !is[string](taken[0]) || !is[string](taken[1]) {
		return errors.New("pickle.global: a module or a name is not text")
	}
	return m.push(python3Global(taken[0].(string), taken[1].(string)), nil)
}

func reduce(m *machine, _ []byte, taken []value) error {
	return m.push(m.call(taken[0], taken[1]))
}

func newobj(m *machine, _ []byte, taken []value) error {
	return m.push(m.instantiate(taken[0], taken[1], &dict{}))
}

func newobjEx(m *machine, _ []byte, taken []value) error {
	return m.push(m.instantiate(taken[0], taken[1], taken[2]))
}

func obj(m *machine, _ []byte, taken []value) error {
	switch len(taken) {
	case 0:
		return errStack
	case 1:
		return m.push(m.instantiate(taken[0], &tuple{}, &dict{}))
	}
	return m.push(m.call(taken[0], &tuple{items: taken[1:]}))
}

func inst(m *machine, arg []byte, taken []value) error {
	class, err := parseGlobal(arg)
	if err != nil {
		return err
	}
	return obj(m, nil, append([]value{class}, taken...))
}

func binpersid(m *machine, _ []byte, taken []value) error {
	if m.persistent == nil {
		return errors.New("pickle.persistent-id: this pickle can have no persistent id")
	}
	if err := m.chargeFor(taken[0]); err != nil {
		return err
	}
	return m.push(m.persistent(taken[0]))
}

func persid(m *machine, arg []byte, _ []value) error {
	id, err := parseText(arg)
	if err != nil {
		return err
	}
	return binpersid(m, nil, []value{id})
}

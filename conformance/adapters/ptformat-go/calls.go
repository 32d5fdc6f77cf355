package main

import (
	"errors"
	"fmt"
	"slices"
)

// Nothing that a file names is run: a few names have a fixed meaning, and every
// other call becomes a record.

// chargeFor pays for looking at v and its items, which the memo can offer again and again.
func (m *machine) chargeFor(v value) error {
	cost := length(v)
	items, _ := asSequence(v)
	for _, item := range items {
		cost += length(item)
	}
	return m.limits.charge(cost)
}

func (m *machine) callArguments(f, args value) ([]value, error) {
	items, ok := asTuple(args)
	if !ok || !is[global](f) && !is[*record](f) {
		return nil, errors.New("pickle.call: a call needs a global or a record, and a tuple")
	}
	if err := m.chargeFor(f); err != nil {
		return nil, err
	}
	return items, m.chargeFor(args)
}

// known gives the value of a reconstructor or a standard type, or nil if none fits.
func (m *machine) known(f value, args []value) (value, error) {
	g, ok := f.(global)
	if !ok {
		return nil, nil
	}
	if v, err := m.reconstruct(g.fullName(), args); v != nil || err != nil {
		return v, err
	}
	return m.standardType(g.fullName(), args)
}

func (m *machine) call(f, argTuple value) (value, error) {
	args, err := m.callArguments(f, argTuple)
	if err != nil {
		return nil, err
	}
	if v, err := m.known(f, args); v != nil || err != nil {
		return v, err
	}
	if v, err := m.spelledNew(f, args); v != nil || err != nil {
		return v, err
	}
	return &record{callable: f, args: args}, nil
}

// instantiate is the specification's new.
func (m *machine) instantiate(f, argTuple, kwargs value) (value, error) {
	args, err := m.callArguments(f, argTuple)
	if err != nil {
		return nil, err
	}
	d, ok := kwargs.(*dict)
	if !ok || slices.ContainsFunc(d.entries, func(e pair) bool { return !is[string](e.key) }) {
		return nil, errors.New("pickle.call: keyword arguments are not a dict with text keys")
	}
	g, _ := f.(global)
	switch known, same := newIsCall(g.fullName(), args); {
	case !known:
		return &record{callable: f, args: args, kwargs: slices.Clone(d.entries)}, m.chargeFor(d)
	case same && len(d.entries) == 0:
		return m.call(f, argTuple)
	}
	return nil, fmt.Errorf("value.new: new of %.80q is not the same as its call", g.fullName())
}

// newIsCall tells whether a name has a fixed meaning, and if so whether new keeps it.
func newIsCall(name string, args []value) (known, same bool) {
	switch name {
	case "builtins.bytes", "builtins.frozenset", "builtins.complex", "torch.Size", "torch.device":
		return true, true
	case "collections.OrderedDict", "builtins.set", "builtins.bytearray":
		return true, len(args) == 0
	case "_codecs.encode", "dill._dill._load_type", "dill.dill._load_type":
		return true, false
	}
	if earlyClass.MatchString(name) || otherClass.MatchString(name) {
		return true, true // the call refuses them
	}
	return reconstructor.MatchString(name), false
}

// spelledNew reads the calls that stand for NEWOBJ in early protocols, or gives nil.
func (m *machine) spelledNew(f value, args []value) (value, error) {
	if r, ok := f.(*record); ok && len(args) == 0 {
		return m.partialNew(r)
	}
	if len(args) == 0 || !is[global](args[0]) {
		return nil, nil
	}
	if f == (global{"copyreg", "__newobj__"}) {
		return m.instantiate(args[0], &tuple{items: args[1:]}, &dict{})
	}
	if f != (global{"copyreg", "_reconstructor"}) || len(args) != 3 {
		return nil, nil
	}
	base, _ := args[1].(global)
	if base.module != "builtins" {
		return nil, nil
	}
	r, content := &record{callable: args[0]}, args[2]
	switch {
	case base.name == "object" && content == nil:
	case base.name == "list" && is[*list](content):
		r.items = slices.Clone(content.(*list).items)
	case base.name == "dict" && is[*dict](content):
		return r, m.keys.put(&r.entries, content.(*dict).entries...)
	case base.name == "object" || base.name == "list" || base.name == "dict":
		return nil, nil
	default:
		r.args = args[2:]
	}
	return r, nil
}

func (m *machine) partialNew(p *record) (value, error) {
	state, ok := p.state.(*tuple)
	if p.callable != (global{"functools", "partial"}) || !ok || len(state.items) != 4 {
		return nil, nil
	}
	args, ok := state.items[1].(*tuple)
	if !ok || len(args.items) == 0 || !is[global](args.items[0]) || !isNewMethod(state.items[0]) || state.items[3] != nil {
		return nil, nil
	}
	return m.instantiate(args.items[0], &tuple{items: args.items[1:]}, state.items[2])
}

func isNewMethod(v value) bool {
	if r, ok := v.(*record); ok {
		return r.callable == global{"builtins", "getattr"} && len(r.args) == 2 && r.args[1] == "__new__"
	}
	return v == global{"builtins", "object.__new__"}
}

func build(m *machine, target value, taken []value) error {
	state := taken[0]
	update, isDict := state.(*dict)
	switch t := target.(type) {
	case *record:
		old, ok := t.state.(*dict)
		if !ok || !isDict || old.isOrdered() || update.isOrdered() {
			t.state = state
			return nil
		}
		merged := &dict{} // the old state may be shared, so it stays as it is
		t.state = merged
		return m.keys.put(merged, slices.Concat(old.entries, update.entries)...)
	case *dict:
		if t.isOrdered() && isDict {
			return m.keys.put(t.attributes, update.entries...)
		}
	case *tensor:
		if t.dtype.kind != kindQuantized {
			return m.buildTensor(t, state)
		}
	}
	if state == nil {
		return nil
	}
	return errors.New("pickle.build: the value cannot take this state")
}

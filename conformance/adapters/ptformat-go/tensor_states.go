package main

import (
	"errors"
	"fmt"
	"slices"
)

// setState refuses the attributes that would change the tensor itself in torch.
func (m *machine) setState(t *tensor, state value) error {
	parts, _ := asTuple(state)
	if len(parts) != 2 {
		parts = []value{state}
	}
	for _, part := range parts {
		d, ok := part.(*dict)
		if !ok {
			continue
		}
		for _, e := range d.entries {
			switch e.key {
			case "data", "real", "imag", "__class__", "__dict__":
				if e.key != "data" || !t.isSameView(e.value) {
					return fmt.Errorf("tensor.state: the state sets %s", e.key)
				}
			}
		}
	}
	t.state = state
	return m.chargeFor(state)
}

func (t *tensor) isSameView(v value) bool {
	u, ok := v.(*tensor)
	return ok && t.storage == u.storage && t.dtype == u.dtype && t.offset == u.offset &&
		slices.Equal(t.shape, u.shape) && slices.Equal(t.strides, u.strides) && t.conj == u.conj && t.neg == u.neg
}

// buildTensor changes t in place, since the memo may already hold it.
func (m *machine) buildTensor(t *tensor, state value) error {
	if err := m.chargeFor(state); err != nil {
		return err
	}
	switch items, _ := asTuple(state); len(items) {
	case 3: // only sets requires_grad, which a listing leaves out
		if is[bool](items[0]) {
			return nil
		}
	case 4:
		u, err := rebuildEarly(items)
		if err != nil {
			return err
		}
		if u.dtype == t.dtype {
			t.storage, t.offset, t.shape, t.strides = u.storage, u.offset, u.shape, u.strides
			return nil
		}
	case 5:
		if u, ok := items[0].(*tensor); ok && u.dtype.kind != kindQuantized && is[bool](items[3]) {
			*t = *u
			return nil
		}
	}
	return errors.New("tensor.arguments: BUILD gives a tensor a state of no known form")
}

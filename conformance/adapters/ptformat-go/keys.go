package main

import (
	"encoding/binary"
	"errors"
	"math"
	"math/big"
	"slices"
)

// Two keys have the same keyID exactly when they are equal. No id is 0.
type keyID int

// Comparable stand-ins for the values that Go would compare by address.
type (
	bigKey       string
	tupleKey     string
	frozensetKey string
)

type keyTable struct {
	ids    map[any]keyID
	limits *limits
}

var errKey = errors.New("pickle.key: a key is or holds a list, dict, set or bytearray")

func (t *keyTable) intern(form any) keyID {
	id, ok := t.ids[form]
	if !ok { // always so for a NaN, which equals nothing
		id = keyID(len(t.ids) + 1)
		t.ids[form] = id
	}
	return id
}

func (t *keyTable) id(v value, depth int) (keyID, error) {
	switch v := v.(type) {
	case *list, *dict, *byteArray:
		return 0, errKey
	case *tuple:
		return t.tupleID(v, depth)
	case *set:
		return t.setID(v)
	case storage: // the mentions of an empty one can differ in dtype
		return t.intern(storage{key: v.key}), t.limits.charge(len(v.key))
	case *big.Int:
		return t.intern(bigKey(v.Text(16))), t.limits.charge(v.BitLen() / 8)
	}
	return t.intern(simplestNumber(v)), t.limits.charge(length(v))
}

func (t *keyTable) tupleID(v *tuple, depth int) (keyID, error) {
	if v.key != 0 {
		return v.key, nil
	}
	if depth > maxNesting {
		return 0, errNesting
	}
	ids := make([]keyID, len(v.items))
	for i, item := range v.items {
		var err error
		if ids[i], err = t.id(item, depth+1); err != nil {
			return 0, err
		}
	}
	v.key = t.intern(tupleKey(joinIDs(ids)))
	return v.key, nil
}

func (t *keyTable) setID(v *set) (keyID, error) {
	if !v.frozen {
		return 0, errKey
	}
	if v.key == 0 {
		var ids []keyID
		for id := range v.members {
			ids = append(ids, id)
		}
		slices.Sort(ids)
		v.key = t.intern(frozensetKey(joinIDs(ids)))
	}
	return v.key, nil
}

func joinIDs(ids []keyID) (out []byte) {
	for _, id := range ids {
		out = binary.AppendUvarint(out, uint64(id))
	}
	return out
}

// simplestNumber gives True, 1, 1.0 and 1+0j one form, and leaves the rest alone.
func simplestNumber(v value) any {
	switch v := v.(type) {
	case bool:
		if v {
			return int64(1)
		}
		return int64(0)
	case complex128:
		if imag(v) == 0 {
			return simplestNumber(real(v))
		}
	case float64:
		if v == math.Trunc(v) && !math.IsInf(v, 0) {
			n, _ := big.NewFloat(v).Int(nil)
			if n.IsInt64() {
				return n.Int64()
			}
			return bigKey(n.Text(16))
		}
	}
	return v
}

// put sets entries in turn. An equal key keeps its place and takes the new value.
func (t *keyTable) put(d *dict, entries ...pair) error {
	if d.index == nil {
		d.index = map[keyID]int{}
	}
	for _, e := range entries {
		id, err := t.id(e.key, 0)
		if err != nil {
			return err
		}
		if i, ok := d.index[id]; ok {
			d.entries[i].value = e.value
		} else {
			d.index[id] = len(d.entries)
			d.entries = append(d.entries, e)
		}
	}
	return t.limits.charge(len(entries))
}

func (t *keyTable) add(s *set, members []value) error {
	if s.members == nil {
		s.members = map[keyID]bool{}
	}
	for _, member := range members {
		id, err := t.id(member, 0)
		if err != nil {
			return err
		}
		s.members[id] = true
	}
	return nil
}

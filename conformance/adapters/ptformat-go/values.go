package main

// A value is nil, a bool, an int64, a *big.Int that no int64 holds, a float64,
// a complex128, a string, a storage, a *tensor, or one of the types below.
// Strings are UTF-8 that may hold surrogates. Every value is comparable with ==.
type value = any

type (
	byteString string
	byteArray  struct{ data byteString }
	list       struct{ items []value }
	global     struct{ module, name string }

	device struct {
		kind  string
		index int64 // -1 for none
	}

	// A tuple is also a torch.Size.
	tuple struct {
		items  []value
		isSize bool
		key    keyID // cached, since a key can share one tuple many times
	}

	// A set keeps only the ids of its members: a listing never searches it.
	set struct {
		members map[keyID]bool
		frozen  bool
		key     keyID
	}

	pair struct{ key, value value }

	dict struct {
		entries    []pair
		index      map[keyID]int
		attributes *dict // not nil in an ordered dict
	}

	// A record is a call that was asked for and not made.
	record struct {
		callable value
		args     []value
		kwargs   []pair
		state    value
		items    []value
		entries  dict
	}
)

func (g global) fullName() string { return g.module + "." + g.name }

func (d *dict) isOrdered() bool { return d.attributes != nil }

func is[T any](v value) bool {
	_, ok := v.(T)
	return ok
}

func asCount(v value) (int64, bool) {
	n, ok := v.(int64)
	return n, ok && n >= 0
}

// asTuple does not take a size.
func asTuple(v value) ([]value, bool) {
	if t, ok := v.(*tuple); ok && !t.isSize {
		return t.items, true
	}
	return nil, false
}

func asSequence(v value) ([]value, bool) {
	switch v := v.(type) {
	case *list:
		return v.items, true
	case *tuple:
		return v.items, true
	}
	return nil, false
}

// asIntegers never returns a nil slice with true, so a scalar's shape is [] in JSON.
func asIntegers(v value) ([]int64, bool) {
	items, ok := asSequence(v)
	out := make([]int64, len(items))
	for i := 0; ok && i < len(items); i++ {
		out[i], ok = items[i].(int64)
	}
	return out, ok
}

// length is what it costs to copy or hash v, without going into its items.
func length(v value) int {
	switch v := v.(type) {
	case string:
		return len(v)
	case byteString:
		return len(v)
	case global:
		return len(v.module) + len(v.name)
	case device:
		return len(v.kind)
	case *dict:
		return len(v.entries)
	case *tensor:
		return len(v.shape)
	}
	items, _ := asSequence(v)
	return len(items)
}

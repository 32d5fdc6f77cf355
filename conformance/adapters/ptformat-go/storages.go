package main

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
)

// A block is the bytes behind one key. Its container fills it after the pickle has run.
type block struct {
	key       string
	dtype     *dtype
	count     int64
	data      []byte
	bigEndian bool
}

func (b *block) size() int64 { return times(b.count, b.dtype.size) }

// A storage is a whole block, or a legacy view of a part of it.
// It is comparable, so that mentions of one key are equal.
type storage struct {
	key         string
	block       *block
	dtype       *dtype
	start, size int64 // in bytes
}

type storageTable struct {
	blocks map[string]*block
	order  []*block
	views  map[string]storage
	uses   map[string]keyUse
}

// A keyUse is what all mentions of one key in a legacy file have to agree on.
type keyUse struct{ isView, isText bool }

func newStorageTable() *storageTable {
	return &storageTable{blocks: map[string]*block{}, views: map[string]storage{}, uses: map[string]keyUse{}}
}

var errStorageID = errors.New("storage.id: a persistent id is not ('storage', class, key, location, count)")

func (t *storageTable) checkpointID(id value) (value, error) {
	items := idItems(id)
	if len(items) == 6 && items[5] == nil {
		items = items[:5]
	}
	return t.mention(items)
}

func (t *storageTable) legacyID(id value) (value, error) {
	items := idItems(id)
	if len(items) == 4 && items[0] == "module" && isClass(items[1]) {
		return items[1], nil
	}
	var view value
	if len(items) == 6 {
		items, view = items[:5], items[5]
	}
	root, err := t.mention(items)
	if err == nil {
		err = t.use(root.key, keyUse{isText: is[string](items[2])})
	}
	if err != nil || view == nil {
		return root, err
	}
	return t.view(root, view)
}

func (t *storageTable) use(key string, u keyUse) error {
	if earlier, ok := t.uses[key]; ok && earlier != u {
		return fmt.Errorf("legacy.one-key: %.80q is both a root and a view, or both a count and text", key)
	}
	t.uses[key] = u
	return nil
}

var printedID = regexp.MustCompile(`^\('storage', <class '([^']+)\.([^.']+)'>, '([^']*)', '([^']*)', ([0-9]+)(?:, None)?\)$`)

// idItems gives the items of a tuple or of its printed form, and otherwise none.
func idItems(id value) []value {
	switch id := id.(type) {
	case *tuple:
		return id.items
	case string:
		if m := printedID.FindStringSubmatch(id); m != nil {
			if count, err := strconv.ParseInt(m[5], 10, 64); err == nil {
				return []value{"storage", global{m[1], m[2]}, m[3], m[4], count}
			}
		}
	}
	return nil
}

func storageKey(v value) (string, bool) {
	if n, ok := asCount(v); ok {
		return strconv.FormatInt(n, 10), true
	}
	key, ok := v.(string)
	return key, ok
}

func (t *storageTable) mention(items []value) (storage, error) {
	if len(items) != 5 || items[0] != "storage" {
		return storage{}, errStorageID
	}
	class, isGlobal := items[1].(global)
	key, isKey := storageKey(items[2])
	count, isCount := asCount(items[4])
	if !isGlobal || !isKey || !is[string](items[3]) || !isCount {
		return storage{}, errStorageID
	}
	dt := dtypeOfClass(class.name)
	if dt == nil {
		return storage{}, fmt.Errorf("storage.class: unknown class %.80q", class.name)
	}
	b := t.blocks[key]
	if b == nil {
		b = &block{key: key, dtype: dt, count: count}
		t.blocks[key] = b
		t.order = append(t.order, b)
	}
	if count != b.count || count > 0 && dt != b.dtype {
		return storage{}, fmt.Errorf("storage.consistent: storage %.80q has two sizes or dtypes", key)
	}
	return storage{key, b, dt, 0, b.size()}, nil
}

func (t *storageTable) view(root storage, v value) (value, error) {
	errMalformed := errors.New("storage.id: a view is not (key, offset, length)")
	parts, _ := asTuple(v)
	if len(parts) != 3 {
		return nil, errMalformed
	}
	key, isKey := storageKey(parts[0])
	offset, isOffset := asCount(parts[1])
	length, isLength := asCount(parts[2])
	if !isKey || !isOffset || !isLength {
		return nil, errMalformed
	}
	if length > root.block.count-offset {
		return nil, fmt.Errorf("storage.view: view %.80q runs past its storage", key)
	}
	s := storage{key, root.block, root.dtype, times(offset, root.dtype.size), times(length, root.dtype.size)}
	if earlier, ok := t.views[key]; ok && earlier != s {
		return nil, fmt.Errorf("storage.consistent: view %.80q has two definitions", key)
	}
	t.views[key] = s
	return s, t.use(key, keyUse{isView: true, isText: is[string](parts[0])})
}

package main

import (
	"errors"
	"fmt"
	"math/big"
)

const (
	legacyMagic   = "1950a86a20f9469cfc6c"
	legacyVersion = int64(1001)
)

// isLegacy runs the first pickle, because its bytes depend on the protocol.
func isLegacy(file []byte) bool {
	v, _, err := unpickle(file[:min(len(file), 64)], nil, newLimits(0))
	n, ok := v.(*big.Int)
	return err == nil && ok && n.Text(16) == legacyMagic
}

func readLegacy(file []byte, lim *limits) (value, error) {
	const version, object, keys = 1, 3, 4 // positions among the five pickles
	storages := newStorageTable()
	var parts [5]value
	for i := range parts {
		var ids persistentFunc
		if i == object {
			ids = storages.legacyID
		}
		var err error
		if parts[i], file, err = unpickle(file, ids, lim); err != nil {
			return nil, err
		}
		if i == version && parts[i] != legacyVersion {
			return nil, errors.New("legacy.version: the second pickle is not 1001")
		}
	}
	blocks, err := listedBlocks(parts[keys], storages)
	if err != nil {
		return nil, err
	}
	return parts[object], fillBlocks(blocks, file)
}

func listedBlocks(keys value, storages *storageTable) ([]*block, error) {
	l, ok := keys.(*list)
	if !ok {
		return nil, errors.New("legacy.keys: the fifth pickle is not a list")
	}
	var blocks []*block
	listed := map[*block]bool{}
	for i, item := range l.items {
		key, ok := storageKey(item)
		b := storages.blocks[key]
		if !ok || b == nil || listed[b] {
			return nil, fmt.Errorf("legacy.keys: item %d of the key list is repeated or names no storage", i)
		}
		if err := storages.use(key, keyUse{isText: is[string](item)}); err != nil {
			return nil, err
		}
		listed[b] = true
		blocks = append(blocks, b)
	}
	if len(blocks) != len(storages.blocks) {
		return nil, errors.New("legacy.keys: the key list leaves out a storage")
	}
	return blocks, nil
}

func fillBlocks(blocks []*block, rest []byte) error {
	for _, b := range blocks {
		data, ok := span(rest, 8, uint64(b.size()))
		if !ok {
			return fmt.Errorf("legacy.data: the file ends before storage %.80q does", b.key)
		}
		if count := int64(unsigned(rest[:8])); count != b.count {
			return fmt.Errorf("legacy.count: storage %.80q has %d elements, and its id says %d", b.key, count, b.count)
		}
		b.data, rest = data, rest[8+len(data):]
	}
	return nil
}

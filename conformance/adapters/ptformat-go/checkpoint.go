package main

import (
	"errors"
	"fmt"
	"strings"
)

func readCheckpoint(file []byte, lim *limits) (value, error) {
	a, err := openArchive(file, lim)
	if err != nil {
		return nil, err
	}
	isPackage := a.has(".data/extern_modules") && !(a.has("data.pkl") && a.has("version"))
	if isPackage || a.hasExactly("constants.pkl") {
		return nil, errors.New("container.unknown: packages and TorchScript archives are not supported")
	}
	if !a.has("data.pkl") {
		return nil, errors.New("checkpoint.pickle: the archive has no record data.pkl")
	}
	bigEndian, err := isBigEndian(a)
	if err != nil {
		return nil, err
	}
	pickle, err := a.read("data.pkl")
	if err != nil {
		return nil, err
	}
	storages := newStorageTable()
	root, _, err := unpickle(pickle, storages.checkpointID, lim)
	if err != nil {
		return nil, err
	}
	for _, b := range storages.order {
		b.bigEndian = bigEndian
		if err := fillFromRecord(b, a); err != nil {
			return nil, err
		}
	}
	return root, nil
}

func isBigEndian(a *archive) (bool, error) {
	if !a.has("byteorder") {
		return false, nil
	}
	text, err := a.read("byteorder")
	if err != nil {
		return false, err
	}
	order := strings.TrimSpace(string(text))
	if order != "little" && order != "big" {
		return false, fmt.Errorf("checkpoint.byteorder: unknown order %.80q", order)
	}
	return order == "big", nil
}

func fillFromRecord(b *block, a *archive) error {
	name := "data/" + b.key
	if !a.has(name) {
		name = "tensors/" + b.key // release 1.4
	}
	if !a.has(name) {
		return fmt.Errorf("checkpoint.storage-record: storage %.80q has no record", b.key)
	}
	data, err := a.read(name)
	if err != nil {
		return err
	}
	if int64(len(data)) < b.size() {
		return fmt.Errorf("checkpoint.storage-size: storage %.80q needs %d bytes and has %d", b.key, b.size(), len(data))
	}
	b.data = data[:b.size()]
	return nil
}

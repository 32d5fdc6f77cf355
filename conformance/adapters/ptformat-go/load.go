package main

import (
	"bytes"
	"errors"
	"strconv"
)

// load lists the tensors of a file. The content of every row can be read.
func load(file []byte) ([]row, error) {
	lim := newLimits(len(file))
	var root value
	var err error
	switch {
	case bytes.HasPrefix(file, []byte(localHeaderSignature)):
		root, err = readCheckpoint(file, lim)
	case !isLegacy(file):
		err = errors.New("container.unknown: neither a zip archive nor a legacy file")
	case hasTarHeader(file):
		err = errors.New("container.ambiguous: a legacy file is also a tar archive")
	default:
		root, err = readLegacy(file, lim)
	}
	if err != nil {
		return nil, err
	}
	return listTensors(root, lim)
}

// hasTarHeader goes by the checksum alone, since a header need not have a magic.
func hasTarHeader(file []byte) bool {
	if len(file) < 512 {
		return false
	}
	var sum uint64
	for i, c := range file[:512] {
		if 148 <= i && i < 156 {
			c = ' '
		}
		sum += uint64(c)
	}
	digits, _, _ := bytes.Cut(file[148:156], []byte{0})
	stated, err := strconv.ParseUint(string(bytes.TrimSpace(digits)), 8, 64)
	return err == nil && stated == sum
}

package main

import (
	"bytes"
	"compress/flate"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"strings"
)

const (
	localHeaderSignature = "PK\x03\x04"

	encryptedFlags  = 1<<0 | 1<<6 | 1<<13
	patchFlag       = 1 << 5
	folderAttribute = 1 << 4
)

// An archive gives the records of a zip file. archive/zip would not do: it
// reads descriptors, and accepts files that the specification refuses.
type archive struct {
	members []byte // the file up to the central directory
	records map[string][]entry
	limits  *limits
}

func openArchive(file []byte, lim *limits) (*archive, error) {
	dir, err := findDirectory(file)
	if err != nil {
		return nil, err
	}
	entries, err := readEntries(file[dir.offset:][:dir.size], dir.count)
	if err != nil {
		return nil, err
	}
	a := &archive{file[:dir.offset], map[string][]entry{}, lim}
	folder := folderOf(entries)
	for _, e := range entries {
		if name, ok := strings.CutPrefix(e.name, folder); ok && !strings.HasSuffix(e.name, "/") {
			key := lowerASCII(name)
			e.name = name
			a.records[key] = append(a.records[key], e)
		}
	}
	return a, nil
}

func folderOf(entries []entry) string {
	// macOS adds this folder, but a checkpoint can be named so too.
	const mac = "__MACOSX/"
	macCounts := slices.ContainsFunc(entries, func(e entry) bool {
		name, ok := strings.CutPrefix(e.name, mac)
		return ok && lowerASCII(name) == "data.pkl"
	})
	for _, e := range entries {
		if macCounts || !strings.HasPrefix(e.name, mac) {
			return e.name[:strings.IndexByte(e.name, '/')+1]
		}
	}
	return ""
}

func lowerASCII(s string) string {
	b := []byte(s)
	for i, c := range b {
		if 'A' <= c && c <= 'Z' {
			b[i] += 'a' - 'A'
		}
	}
	return string(b)
}

func (a *archive) has(name string) bool { return len(a.records[lowerASCII(name)]) > 0 }

// hasExactly does not ignore case.
func (a *archive) hasExactly(name string) bool {
	return slices.ContainsFunc(a.records[lowerASCII(name)], func(e entry) bool { return e.name == name })
}

func (a *archive) read(name string) ([]byte, error) {
	if strings.Contains(name, "\x00") {
		return nil, fmt.Errorf("zip.nul: the name of the record %.80q has a NUL", name)
	}
	found := a.records[lowerASCII(name)]
	if len(found) != 1 {
		return nil, fmt.Errorf("zip.duplicate: %d members for the record %.80q", len(found), name)
	}
	data, err := a.extract(found[0])
	if err != nil {
		return nil, fmt.Errorf("%w (record %.80q)", err, name)
	}
	return data, nil
}

func (a *archive) extract(e entry) ([]byte, error) {
	header, ok := span(a.members, e.headerOffset, 30)
	if !ok || string(header[:4]) != localHeaderSignature {
		return nil, errors.New("zip.local-header: no local header where the directory says")
	}
	start := e.headerOffset + 30 + unsigned(header[26:28]) + unsigned(header[28:30])
	data, ok := span(a.members, start, e.storedSize)
	switch {
	case !ok:
		return nil, errors.New("zip.extent: the data runs into the central directory")
	case e.attributes&folderAttribute != 0:
		return nil, errors.New("zip.attributes: the member is marked as a folder")
	case e.flags&(encryptedFlags|patchFlag) != 0:
		return nil, errors.New("zip.method: the member is encrypted or is a patch")
	case e.method == 8:
		var err error
		if data, err = a.inflate(data, e.size); err != nil {
			return nil, err
		}
	case e.method != 0:
		return nil, fmt.Errorf("zip.method: unknown compression method %d", e.method)
	case e.size != e.storedSize:
		return nil, errors.New("zip.extent: a stored member has two different sizes")
	}
	if e.crc != 0 && e.crc != crc32.ChecksumIEEE(data) {
		return nil, errors.New("zip.crc: wrong checksum")
	}
	return data, nil
}

func (a *archive) inflate(data []byte, size uint64) ([]byte, error) {
	if err := a.limits.inflated.spend(int64(size)); err != nil {
		return nil, err
	}
	// One byte more than declared shows a stream that is too long.
	out, err := io.ReadAll(io.LimitReader(flate.NewReader(bytes.NewReader(data)), int64(size)+1))
	if err != nil {
		return nil, fmt.Errorf("zip.deflate: %w", err)
	}
	if uint64(len(out)) != size {
		return nil, fmt.Errorf("zip.deflate: the data does not inflate to %d bytes", size)
	}
	a.limits.allowContent(len(out))
	return out, nil
}

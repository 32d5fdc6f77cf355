package main

import (
	"errors"
	"math"
)

const (
	entrySignature   = "PK\x01\x02"
	endSignature     = "PK\x05\x06"
	end64Signature   = "PK\x06\x06"
	locatorSignature = "PK\x06\x07"
)

type directory struct{ count, size, offset uint64 }

type entry struct {
	name                           string
	flags, method, attributes      uint64
	crc                            uint32
	size, storedSize, headerOffset uint64
}

var errDirectory = errors.New("zip.directory: the central directory is damaged or misplaced")

func hasSignature(file []byte, at uint64, signature string) bool {
	b, ok := span(file, at, 4)
	return ok && string(b) == signature
}

// findDirectory returns a directory that lies within the file.
func findDirectory(file []byte) (directory, error) {
	failure := errors.New("zip.end-record: no end record; the file may be cut short")
	for at := len(file) - 22; at >= max(0, len(file)-65557); at-- {
		if !hasSignature(file, uint64(at), endSignature) {
			continue
		}
		dir, end, err := readEndRecords(file, uint64(at))
		if err != nil {
			return directory{}, err
		}
		if dir.offset <= end && dir.size == end-dir.offset {
			return dir, nil
		}
		failure = errDirectory
		if hasSignature(file, dir.offset, entrySignature) {
			break // two archives joined, not a signature in a comment
		}
	}
	return directory{}, failure
}

// readEndRecords also returns the offset at which the directory has to end.
func readEndRecords(file []byte, at uint64) (directory, uint64, error) {
	if at < 20 || !hasSignature(file, at-20, locatorSignature) {
		r := file[at:]
		return directory{unsigned(r[10:12]), unsigned(r[12:16]), unsigned(r[16:20])}, at, nil
	}
	locator := at - 20
	start := unsigned(file[locator+8 : locator+16])
	r, ok := span(file[:locator], start, 56)
	if !ok || string(r[:4]) != end64Signature || unsigned(r[4:12]) != locator-start-12 {
		return directory{}, 0, errors.New("zip.zip64: no zip64 end record where the locator says")
	}
	return directory{unsigned(r[32:40]), unsigned(r[40:48]), unsigned(r[48:56])}, start, nil
}

func readEntries(dir []byte, count uint64) ([]entry, error) {
	var entries []entry
	for len(dir) >= 46 && hasSignature(dir, 0, entrySignature) {
		n, x, c := unsigned(dir[28:30]), unsigned(dir[30:32]), unsigned(dir[32:34])
		tail, ok := span(dir, 46, n+x+c)
		if !ok {
			return nil, errDirectory
		}
		e := entry{
			name:         string(tail[:n]),
			flags:        unsigned(dir[8:10]),
			method:       unsigned(dir[10:12]),
			crc:          uint32(unsigned(dir[16:20])),
			storedSize:   unsigned(dir[20:24]),
			size:         unsigned(dir[24:28]),
			attributes:   unsigned(dir[38:42]),
			headerOffset: unsigned(dir[42:46]),
		}
		if err := e.widen(zip64Field(tail[n : n+x])); err != nil {
			return nil, err
		}
		entries = append(entries, e)
		dir = dir[46+len(tail):]
	}
	if len(dir) != 0 || uint64(len(entries)) != count {
		return nil, errDirectory
	}
	return entries, nil
}

func zip64Field(extra []byte) []byte {
	for len(extra) >= 4 {
		body, ok := span(extra, 4, unsigned(extra[2:4]))
		if !ok || unsigned(extra[:2]) == 1 {
			return body
		}
		extra = extra[4+len(body):]
	}
	return nil
}

// widen replaces the numbers that did not fit in 32 bits.
func (e *entry) widen(field []byte) error {
	for _, n := range []*uint64{&e.size, &e.storedSize, &e.headerOffset} {
		if *n != math.MaxUint32 {
			continue
		}
		if len(field) < 8 {
			return errors.New("zip.zip64: an entry lacks the extra field that it calls for")
		}
		*n, field = unsigned(field[:8]), field[8:]
	}
	return nil
}

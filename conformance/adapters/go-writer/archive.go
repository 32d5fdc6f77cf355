package main

import (
	"archive/zip"
	"bytes"
	"fmt"
	"hash/crc32"
	"os"
)

const (
	storageAlignment = 64
	localHeaderSize  = 30 // Without the name and the extra field.
	extraHeaderSize  = 4  // The extra field's id and length.
)

type record struct {
	name string
	data []byte
}

// Save writes a checkpoint to path. A value is nil, a bool, int64, *big.Int,
// float64, string, []byte or Tensor, or a List, Tuple or Dict of values.
func Save(value any, path string) error {
	p := pickler{storages: storageTable{keys: map[int]int{}}}
	if err := p.writePickle(value); err != nil {
		return err
	}
	records := []record{{"data.pkl", p.Bytes()}, {"byteorder", []byte("little")}, {"version", []byte("3\n")}}
	for key, tensor := range p.storages.firstUsers {
		records = append(records, record{fmt.Sprintf("data/%d", key), tensor.Storage})
	}
	// The archive is made in memory, so a refusal leaves an older file as it was.
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	for _, r := range records {
		if err := writeRecord(archive, r, file.Len()); err != nil {
			return fmt.Errorf("writing %s: %w", r.name, err)
		}
	}
	if err := archive.Close(); err != nil {
		return err
	}
	return os.WriteFile(path, file.Bytes(), 0o666)
}

// writeRecord adds a member, whose local header will begin at offset.
func writeRecord(archive *zip.Writer, r record, offset int) error {
	name := "archive/" + r.name
	dataOffset := offset + localHeaderSize + len(name) + extraHeaderSize
	padding := (storageAlignment - dataOffset%storageAlignment) % storageAlignment
	header := &zip.FileHeader{
		Name:               name,
		Method:             zip.Store, // With mmap=True, torch does not decompress.
		CRC32:              crc32.ChecksumIEEE(r.data),
		CompressedSize64:   uint64(len(r.data)),
		UncompressedSize64: uint64(len(r.data)),
		Extra:              append([]byte{'F', 'B', byte(padding), 0}, make([]byte, padding)...),
	}
	// Unlike CreateHeader, CreateRaw adds no trailer that would move the next member.
	member, err := archive.CreateRaw(header)
	if err != nil {
		return err
	}
	header.Extra = nil // The padding belongs in the local header only.
	if _, err := member.Write(r.data); err != nil {
		return err
	}
	return archive.Flush() // So that the file's length is the next offset.
}

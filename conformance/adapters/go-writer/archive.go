package main

import (
	"archive/zip"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"strconv"
)

const localHeaderBytes, alignment = 30, 64

// Save writes a checkpoint, as spec/writers.md lays it down.
func Save(value any, path string) error {
	p := pickler{keys: map[*Storage]int{}}
	p.between("\x80\x02", []any{value}, ".")
	if p.err != nil {
		return p.err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	archive := zip.NewWriter(file)
	err = errors.Join(add(archive, file, "data.pkl", p.out), add(archive, file, "version", []byte("3\n")))
	for key, storage := range p.storages {
		err = errors.Join(err, add(archive, file, "data/"+strconv.Itoa(key), storage.Data))
	}
	return errors.Join(err, archive.Close(), file.Close())
}

// add stores a record, behind an extra field that aligns it.
func add(archive *zip.Writer, file io.Seeker, record string, data []byte) error {
	if err := archive.Flush(); err != nil {
		return err
	}
	start, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	name, size := "archive/"+record, uint64(len(data))
	padding := -(int(start) + localHeaderBytes + len(name) + 4) & (alignment - 1)
	extra := append(binary.LittleEndian.AppendUint16([]byte("FB"), uint16(padding)), make([]byte, padding)...)
	header := zip.FileHeader{
		Name: name, Method: zip.Store, Extra: extra, ReaderVersion: 20,
		CRC32: crc32.ChecksumIEEE(data), CompressedSize64: size, UncompressedSize64: size,
	}
	member, err := archive.CreateRaw(&header)
	if err == nil {
		_, err = member.Write(data)
	}
	return err
}

"""Records on their own, with no pickles or tensors: readers and writers of the zip and flat containers."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from ptformat.containers import flat
from ptformat.containers.zip import ZipArchive
from ptformat.files.quick import QuickZipOutput
from ptformat.files.sources import Source, Target, span_of, spooled
from ptformat.files.targets import opened
from ptformat.writing.streams import write_all
from ptformat.writing.zip import ZipOutput

__all__ = ["FlatReader", "FlatWriter", "ZipReader", "ZipWriter", "write_flat", "write_zip"]


class ZipReader:
    def __init__(self, source: Source, *, ignore_crc: bool = False) -> None:
        self._archive = ZipArchive(span_of(source), ignore_crc=ignore_crc, collect=spooled)

    def names(self) -> list[str]:
        """Below the archive's folder, in the order of its directory."""
        return self._archive.names()

    def read(self, name: str) -> memoryview:
        return self._archive.record(name).view()


class ZipWriter:
    """Made by `write_zip`."""

    def __init__(self, output: ZipOutput) -> None:
        self._output = output

    def write(self, name: str, data: bytes | memoryview) -> None:
        view = _as_bytes(data)
        self._output.add(name, len(view), [view])


@contextmanager
def write_zip(target: Target) -> Iterator[ZipWriter]:
    """The file appears when the `with` block ends without an error."""
    with opened(target) as file:
        output = QuickZipOutput(file)
        yield ZipWriter(output)
        output.finish()


class FlatReader:
    def __init__(self, source: Source) -> None:
        self._flat = flat.Flat(span_of(source))

    def keys(self) -> list[int]:
        return self._flat.record_keys()

    def read(self, key: int) -> memoryview:
        return self._flat.record(key).view()

    def last(self) -> bytes | None:
        """The entry point, which holds the index. None if there are no records."""
        return self._flat.load()


class FlatWriter:
    """Made by `write_flat`."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._last_key = self._next_key = flat.BLOCK

    def write(self, data: bytes | memoryview) -> int:
        """Add a record, and return its key."""
        view = _as_bytes(data)
        padding = flat.BLOCK - len(view) % flat.BLOCK
        for part in (_block(flat.RECORD_TAG, len(view)), view, flat.PAD * padding):
            write_all(self._file, part)
        self._last_key, self._next_key = self._next_key, self._next_key + flat.BLOCK + len(view) + padding
        return self._last_key


@contextmanager
def write_flat(target: Target) -> Iterator[FlatWriter]:
    """The file appears when the `with` block ends without an error."""
    with opened(target) as file:
        write_all(file, _block(int.from_bytes(flat.MAGIC, "little"), 1))
        writer = FlatWriter(file)
        yield writer
        write_all(file, _block(flat.FOOTER_TAG, writer._last_key))


def _block(tag: int, number: int) -> bytes:
    return flat.FIELDS.pack(tag, number).ljust(flat.BLOCK, flat.PAD)


def _as_bytes(data: bytes | memoryview) -> memoryview:
    view = memoryview(data)
    return view.cast("B") if view.nbytes else memoryview(b"")

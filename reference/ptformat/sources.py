"""From what a caller names to the bytes of a file, mapped and not read."""

import errno
import io
import mmap
import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import IO, BinaryIO

from ptformat.errors import require
from ptformat.mapped_files import mapping_of
from ptformat.spans import Span
from ptformat.unmapped import Unmapped

Source = str | os.PathLike[str] | bytes | bytearray | memoryview | BinaryIO
Target = str | os.PathLike[str] | BinaryIO


# Up to this size, bytes are kept in memory: each mapping holds a file descriptor.
SMALL = 1 << 20
# Mappings leave so many descriptors to the rest of the program.
SPARE_DESCRIPTORS = 64


def span_of(source: Source | Span) -> Span:
    """It outlives a file object that it was made from."""
    if isinstance(source, Span):
        return source
    if isinstance(source, bytes | bytearray | memoryview):
        return Span.of(bytes(source))
    if isinstance(source, str | os.PathLike):
        with open(source, "rb") as file:
            is_large = os.fstat(file.fileno()).st_size > SMALL
            return _reopened(os.path.abspath(source)) if is_large and _is_scarce(file.fileno()) else span_of(file)
    if isinstance(source, io.TextIOBase) or not hasattr(source, "read"):
        raise TypeError(f"a source is a path, bytes, or a file opened in binary mode, not {type(source).__name__}")
    if type(source) is io.BytesIO:
        return Span.of(source.read())  # From its start, that copies nothing.
    if isinstance(source, io.BufferedReader | io.BufferedRandom | io.FileIO):
        with suppress(OSError, ValueError):  # A pipe cannot be mapped.
            if source.tell() == 0 and os.fstat(source.fileno()).st_size > SMALL:
                return Span.of(mapping_of(source.fileno()))
    return spooled(iter(lambda: source.read(SMALL), b""))


def left_in_place(source: Source) -> Source | Span:
    """A file object that can seek is read only where its bytes are asked for, so it has to stay open."""
    if isinstance(source, str | os.PathLike | bytes | bytearray | memoryview | io.TextIOBase):
        return source
    if not (hasattr(source, "seekable") and source.seekable()):
        return source
    file, origin = source, source.tell()
    file.seek(0, os.SEEK_END)
    return Span.of(Unmapped(max(0, file.tell() - origin), lambda at, length: _read_at(file, origin + at, length)))


def _read_at(file: BinaryIO, at: int, length: int) -> bytes:
    file.seek(at)
    pieces = []
    while length and (piece := file.read(length)):
        pieces.append(piece)
        length -= len(piece)
    if length:
        raise OSError(errno.EIO, "the file has become shorter since it was loaded")
    return b"".join(pieces)


def _is_scarce(descriptor: int) -> bool:
    """A mapping would take the lowest descriptor that is free, as a copy does. Windows has no such limit."""
    os.close(copy := os.dup(descriptor))
    return hasattr(os, "sysconf") and 0 < os.sysconf("SC_OPEN_MAX") <= copy + SPARE_DESCRIPTORS


def _reopened(path: str) -> Span:
    """It holds no descriptor: a checkpoint can have more shards than a process may open."""
    first = os.stat(path)

    def read_at(at: int, length: int) -> bytes:
        with open(path, "rb") as file:
            now = os.fstat(file.fileno())
            if (now.st_ino, now.st_mtime_ns) != (first.st_ino, first.st_mtime_ns):
                raise OSError(errno.ESTALE, "the file has changed since it was loaded", path)
            return _read_at(file, at, length)

    return Span.of(Unmapped(first.st_size, read_at))


def spooled(blocks: Iterator[bytes]) -> Span:
    """A stream, in a nameless temporary file if it is long, so that memory does not grow with it."""
    start = bytearray()
    for block in blocks:
        start += block
        if len(start) > 16 * SMALL:
            return _in_a_temporary_file(chain([start], blocks))
    return Span.of(bytes(start))


def _in_a_temporary_file(blocks: Iterator[bytes | bytearray]) -> Span:
    import tempfile  # Here, since it would slow the start of every command.

    with tempfile.TemporaryFile(buffering=0) as file:
        if _is_scarce(file.fileno()):
            return Span.of(b"".join(blocks))
        for block in blocks:
            try:
                write_all(file, block)
            except OSError as error:
                cause = f"{error.strerror} in this temporary folder; TMPDIR can name another"
                raise OSError(error.errno, cause, tempfile.gettempdir()) from None
        return Span.of(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def write_all(file: IO[bytes], data: bytes | bytearray | memoryview) -> None:
    """An unbuffered file may take only a part of what it is given."""
    rest = memoryview(data)
    while len(rest):
        written: int | None = file.write(rest)
        rest = rest[len(rest) if written is None else written :]


def sibling(folder: str | None, name: str) -> str:
    """The path of the file that another file names. The name cannot lead out of `folder`.

    Links are followed: they are the user's, and Hugging Face's cache is made of them.
    """
    is_plain = name.isprintable() and "\\" not in name and ":" not in name
    leads_outside = name.startswith("/") or ".." in name.split("/")
    require(is_plain, "bundle.path", "{!r} is not a plain file name", name)
    require(not leads_outside, "bundle.path", "the file name {!r} leads outside its folder", name)
    require(folder, "bundle.missing", "{!r} is needed too, so this file must be given by its path", name)
    path, message = os.path.join(str(folder), name), "the file {!r} is needed, and is not in the same folder"
    require(os.path.isfile(path), "bundle.missing", message + ": download it too", name)
    return path

"""From what a caller names to the bytes of a file. They are those that it had when it was opened, or an error."""

import errno
import io
import os
import stat
import weakref
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import BinaryIO, cast

from ptformat.files.file_bytes import FileBytes
from ptformat.files.open_files import hold, read_into
from ptformat.spans import Span
from ptformat.writing.streams import write_all

Source = str | os.PathLike[str] | bytes | bytearray | memoryview | BinaryIO
Target = str | os.PathLike[str] | BinaryIO

# Up to this size, a file is read at once, so that it needs no descriptor.
SMALL = 1 << 20
# So many descriptors are left to the rest of the program.
SPARE_DESCRIPTORS = 64
CHANGED = "the file has changed since it was opened: load it again when it is whole, or load a copy"


def span_of(source: Source | Span, lazy: bool = False) -> Span:
    """The source's bytes. They stay valid after a file object is closed, unless `lazy` is true."""
    if isinstance(source, Span):
        return source
    if isinstance(source, bytes | bytearray | memoryview):
        return Span.of(bytes(source))
    if isinstance(source, str | os.PathLike):
        with open(source, "rb") as file:
            return _of_file(file, os.path.abspath(source))
    if isinstance(source, io.TextIOBase) or not hasattr(source, "read"):
        raise TypeError(f"a source is a path, bytes, or a file opened in binary mode, not {type(source).__name__}")
    if type(source) is io.BytesIO:
        return Span.of(source.read())  # From its start, that copies nothing.
    raw = source.raw if isinstance(source, io.BufferedReader | io.BufferedRandom) else source
    if type(raw) is io.FileIO:
        return _of_file(source, None)
    return _of_seekable(source) if lazy and is_seekable(source) else _of_stream(source)


def is_seekable(source: object) -> bool:
    return hasattr(source, "seekable") and bool(source.seekable())


def _of_file(file: BinaryIO, path: str | None) -> Span:
    file.flush()
    status = os.fstat(file.fileno())
    if not stat.S_ISREG(status.st_mode):
        return _of_stream(file)
    if status.st_size <= SMALL:
        data = file.read()
        _require_unchanged(file.fileno(), status, path)
        return Span.of(data)
    if path and _is_scarce(file.fileno()):
        return reopened(path, status)
    start, descriptor = min(file.tell(), status.st_size), hold(file.fileno())
    held = FileBytes(status.st_size - start, partial(_fill, descriptor, status, path), start)
    weakref.finalize(held, os.close, descriptor).atexit = False  # A tensor may be read by a handler at exit.
    return Span.of(held)


def reopened(path: str, status: os.stat_result) -> Span:
    """A file that is opened for each read: a checkpoint can have more files than a process may open."""

    def fill(buffer: memoryview, offset: int) -> None:
        with open(path, "rb", buffering=0) as file:
            _fill(file.fileno(), status, path, buffer, offset)

    return Span.of(FileBytes(status.st_size, fill))


def _fill(descriptor: int, status: os.stat_result, path: str | None, buffer: memoryview, offset: int) -> None:
    while len(buffer) and (count := read_into(descriptor, buffer[: 1 << 30], offset)):  # macOS reads under 2 GiB.
        buffer, offset = buffer[count:], offset + count
    if len(buffer):
        raise OSError(errno.ESTALE, CHANGED, path)
    _require_unchanged(descriptor, status, path)  # Afterwards, so that a write during the read is seen too.


def _require_unchanged(descriptor: int, then: os.stat_result, path: str | None) -> None:
    now = os.fstat(descriptor)
    if (now.st_ino, now.st_size, now.st_mtime_ns) != (then.st_ino, then.st_size, then.st_mtime_ns):
        raise OSError(errno.ESTALE, CHANGED, path)


def _is_scarce(descriptor: int) -> bool:
    """Whether few descriptors are left. A copy takes the lowest that is free. Windows has no such limit."""
    os.close(copy := os.dup(descriptor))
    return hasattr(os, "sysconf") and 0 < os.sysconf("SC_OPEN_MAX") <= copy + SPARE_DESCRIPTORS


def _of_seekable(file: BinaryIO) -> Span:
    def fill(buffer: memoryview, offset: int) -> None:
        position = file.tell()  # It is the caller's, who may load another save from there.
        file.seek(offset)
        while len(buffer) and (piece := file.read(min(len(buffer), 16 * SMALL))):
            buffer[: len(piece)], buffer = piece, buffer[len(piece) :]
        file.seek(position)
        if len(buffer):
            raise OSError(errno.ESTALE, CHANGED)

    start = file.tell()
    file.seek(0, os.SEEK_END)
    return Span.of(FileBytes(max(0, file.tell() - start), fill, start))


def _of_stream(file: BinaryIO) -> Span:
    return spooled(iter(lambda: file.read(SMALL), b""))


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
        file.seek(0)
        return _of_file(cast(BinaryIO, file), None)

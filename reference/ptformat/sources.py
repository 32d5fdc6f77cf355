"""From what a caller names to the bytes of a file, mapped and not read."""

import io
import mmap
import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import BinaryIO

from ptformat.errors import require
from ptformat.spans import Span

Source = str | os.PathLike[str] | bytes | bytearray | memoryview | BinaryIO
Target = str | os.PathLike[str] | BinaryIO


# Up to this size, bytes are kept in memory: each mapping holds a file descriptor.
SMALL = 1 << 20


def span_of(source: Source | Span) -> Span:
    if isinstance(source, Span):
        return source
    if isinstance(source, bytes | bytearray | memoryview):
        return Span.of(bytes(source))
    if isinstance(source, str | os.PathLike):
        with open(source, "rb") as file:
            return span_of(file)
    if isinstance(source, io.TextIOBase) or not hasattr(source, "read"):
        raise TypeError(f"a source is a path, bytes, or a file opened in binary mode, not {type(source).__name__}")
    if isinstance(source, io.BufferedReader | io.BufferedRandom | io.FileIO):
        with suppress(OSError, ValueError):  # A pipe cannot be mapped.
            if source.tell() == 0 and os.fstat(source.fileno()).st_size > SMALL:
                return Span.of(mmap.mmap(source.fileno(), 0, access=mmap.ACCESS_READ))
    return spooled(iter(lambda: source.read(SMALL), b""))


def spooled(blocks: Iterator[bytes]) -> Span:
    """A stream, in a nameless temporary file if it is long, so that memory does not grow with it."""
    start = bytearray()
    for block in blocks:
        start += block
        if len(start) > 16 * SMALL:
            import tempfile  # Here, since it would slow the start of every command.

            with tempfile.TemporaryFile() as file:
                file.writelines(chain([start], blocks))
                file.flush()
                return Span.of(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    return Span.of(bytes(start))


def sibling(folder: str | None, name: str) -> Span:
    """The file that another file names. The name cannot lead out of `folder`.

    Links are followed: they are the user's, and Hugging Face's cache is made of them.
    """
    is_plain = name.isprintable() and "\\" not in name and ":" not in name
    leads_outside = name.startswith("/") or ".." in name.split("/")
    require(is_plain, "bundle.path", "{!r} is not a plain file name", name)
    require(not leads_outside, "bundle.path", "the file name {!r} leads outside its folder", name)
    require(folder, "bundle.missing", "{!r} is needed too, so this file must be given by its path", name)
    path, message = os.path.join(str(folder), name), "the file {!r} is needed, and is not in the same folder"
    require(os.path.isfile(path), "bundle.missing", message + ": download it too", name)
    return span_of(path).named(name)

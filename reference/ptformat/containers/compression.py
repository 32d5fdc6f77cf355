"""containers.md, "Compressed files": a stream around a whole file, or around a chunk of a distributed checkpoint."""

import sys
import zlib
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Any, NamedTuple

from ptformat.sources import spooled
from ptformat.spans import Span


class Method(NamedTuple):
    magic: bytes
    module: str
    """It is imported on first use, because a Python can lack it."""
    error: str | None = None
    """The module's own exception."""
    remedy: str = "unpack the file first"


ZSTD_MODULE = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
METHODS = {
    "gzip": Method(rb"\x1f\x8b\x08", "gzip"),
    "xz": Method(rb"\xfd7zXZ\0", "lzma", "LZMAError"),
    "bzip2": Method(rb"BZh[1-9]1AY&SY", "bz2"),
    "zstd": Method(rb"\x28\xb5\x2f\xfd", ZSTD_MODULE, "ZstdError", "run `pip install backports.zstd`"),
}


def decompressed(span: Span, method: str, rule: str, allow: Callable[[int], None]) -> Span:
    """A damaged stream breaks `rule`. `allow` is told the length so far, and refuses if that is too much."""
    module, own_error = _module(span, method), METHODS[method].error

    def blocks() -> Iterator[bytes]:
        damage = (OSError, EOFError, MemoryError, getattr(module, own_error) if own_error else zlib.error)
        try:
            with module.open(span.file()) as stream:
                while block := stream.read(1 << 20):
                    allow(stream.tell())
                    yield block
        except damage as error:
            span.refuse(rule, "the {} stream is damaged: {}", method, error)

    return spooled(blocks())


def _module(span: Span, method: str) -> Any:
    _, module, _, remedy = METHODS[method]
    try:
        return import_module(module)
    except ImportError:
        span.refuse("container.other:library", "this is {}, which needs the module {}: {}", method, module, remedy)

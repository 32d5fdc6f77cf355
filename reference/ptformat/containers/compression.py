"""containers.md, "Compressed files": a stream around a whole file, or around a chunk of a distributed checkpoint."""

import sys
import zlib
from collections.abc import Iterator
from importlib import import_module
from typing import Any, NamedTuple

from ptformat.limits import Limits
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


def inflating(span: Span, method: str, rule: str) -> Iterator[bytes]:
    """Inflate block by block, so that the caller can stop at its limit. A damaged stream breaks `rule`."""
    module, own_error = _module(span, method), METHODS[method].error
    damage = (OSError, EOFError, MemoryError, getattr(module, own_error) if own_error else zlib.error)
    span.verify()
    try:
        with module.open(span.file()) as stream:
            yield from iter(lambda: stream.read(1 << 20), b"")
    except damage as error:
        if isinstance(error, OSError) and error.errno:  # The file could not be read, which is no fault of the stream.
            raise
        span.refuse(rule, "the {} stream is damaged: {}", method, error)


def within(limits: Limits, stored_size: int, blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Pass on `blocks`, which were inflated from `stored_size` bytes, up to the limit."""
    total = 0
    for block in blocks:
        total += len(block)
        limits.enforce_inflation(total, stored_size)
        yield block


def _module(span: Span, method: str) -> Any:
    _, module, _, remedy = METHODS[method]
    try:
        return import_module(module)
    except ImportError:
        span.refuse("container.other:library", "this is {}, which needs the module {}: {}", method, module, remedy)

"""nemo.md: the gzip wrapper of older NeMo archives."""

import gzip
import zlib
from collections.abc import Iterator

from ptformat.limits import Limits
from ptformat.sources import spooled
from ptformat.spans import Span


def gunzip(span: Span, limits: Limits) -> Span:
    def blocks() -> Iterator[bytes]:
        with gzip.GzipFile(fileobj=span.file()) as stream:
            while block := stream.read(1 << 20):
                limits.enforce_inflation(stream.tell(), len(span))
                yield block

    try:
        return spooled(blocks())
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        span.refuse("nemo.gzip", "the gzip stream is damaged: {}", error)

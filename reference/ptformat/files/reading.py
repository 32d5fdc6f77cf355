"""From a source to its value."""

import os
from typing import Any, BinaryIO, cast

from ptformat.containers.base import Container, Context
from ptformat.files.opening import opened
from ptformat.files.quick import QuickContext, collector_paused
from ptformat.files.sources import Source, is_seekable, span_of
from ptformat.limits import DEFAULT_LIMITS, Limits
from ptformat.spans import Span


def load(
    source: Source,
    *,
    resource: str | None = None,
    limits: Limits = DEFAULT_LIMITS,
    lazy: bool = False,
    ignore_crc: bool = False,
) -> Any:
    """Read a file, given as a path, as bytes or as a binary file object.

    The result is made of ordinary Python values, tensors and inert objects. A tensor's data stays in the file
    until it is asked for. `resource` picks one of the parts that `resources` lists. With `lazy`, a file object that
    can seek is not copied, and has to stay open for as long as tensors are read. With `ignore_crc`, damaged records
    are read as they are.
    """
    context = QuickContext(limits, ignore_crc)
    if isinstance(source, str | os.PathLike):
        return read(source, context, resource)[1]
    file = cast(BinaryIO, source)
    start = file.tell() if is_seekable(file) else None
    span = span_of(source, lazy)
    container, value = read(span, context, resource)
    if start is not None:  # As torch does, leave the file where the next save would begin.
        rest = container.rest
        file.seek(start + len(span) - (len(rest) if rest and rest.data is span.data else 0))
    return value


@collector_paused()
def read(source: Source | Span, context: Context, resource: str | None) -> tuple[Container, Any]:
    """With a plain `Context`, this is the plain reader."""
    with opened(source, context, resource) as container:
        return container, container.load() if resource is None else container.load_resource(resource)


def resources(source: Source, *, limits: Limits = DEFAULT_LIMITS, lazy: bool = False) -> list[str]:
    """The names of the parts that `load` can read one at a time. A plain checkpoint has none."""
    given = source if isinstance(source, str | os.PathLike) else span_of(source, lazy)
    with opened(given, QuickContext(limits)) as file:
        return file.resources()

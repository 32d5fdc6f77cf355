"""From a source to its value."""

from typing import Any

from ptformat.containers.base import Container, Context
from ptformat.limits import DEFAULT_LIMITS, Limits
from ptformat.recovery.opening import opened
from ptformat.sources import Source, left_in_place
from ptformat.spans import Span


def load(source: Source, *, resource: str | None = None, limits: Limits = DEFAULT_LIMITS, lazy: bool = False) -> Any:
    """Read a file, given as a path, as bytes or as a binary file object.

    The result is made of ordinary Python values, tensors and inert objects. A tensor's data stays in the file
    until it is asked for. `resource` picks one of the parts that `resources` lists. With `lazy`, a file object that
    can seek is not copied, and has to stay open for as long as tensors are read.
    """
    return read(left_in_place(source) if lazy else source, Context(limits), resource)[1]


def read(source: Source | Span, context: Context, resource: str | None) -> tuple[Container, Any]:
    with opened(source, context, resource) as container:
        return container, container.load() if resource is None else container.load_resource(resource)


def resources(source: Source, *, limits: Limits = DEFAULT_LIMITS, lazy: bool = False) -> list[str]:
    """The names of the parts that `load` can read one at a time. A plain checkpoint has none."""
    with opened(left_in_place(source) if lazy else source, Context(limits)) as container:
        return container.resources()

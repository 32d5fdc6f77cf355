"""A lazy loader can still refuse while its tensors are read. An exception in our own code is no such refusal."""

from collections.abc import Iterator
from contextlib import contextmanager


class RaisedByLoader(Exception):
    """What the loader raised is its cause."""


@contextmanager
def calling_the_loader() -> Iterator[None]:
    try:
        yield
    except RaisedByLoader:
        raise
    except BaseException as error:  # A Rust panic arrives as a BaseException, as does sys.exit().
        raise RaisedByLoader from error

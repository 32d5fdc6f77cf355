"""Python's search for garbage, which would be a third of the work on a file of many tensors."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def kept_to_the_end() -> Iterator[None]:
    """For work whose objects are needed until the command ends. They are never searched, not even at exit."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()

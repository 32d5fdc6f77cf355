"""Python's search for garbage, which would be a third of the work on a file of many tensors."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def kept_to_the_end() -> Iterator[None]:
    """Never search the objects that are made meanwhile, not even at exit. They are needed until the command ends."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()

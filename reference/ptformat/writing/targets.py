"""Where output goes. A path is replaced in one step, and only once the new file is whole."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from ptformat.sources import Target


@contextmanager
def opened(target: Target) -> Iterator[BinaryIO]:
    if not isinstance(target, str | os.PathLike):
        yield target
        return
    if os.path.exists(target) and not os.path.isfile(target):  # A pipe or a device cannot be replaced.
        with open(target, "wb") as file:
            yield file
        return
    # Tensors loaded from the old file keep their mapping of it, so it is safe to save over it.
    path = os.path.realpath(target)
    temporary = os.path.join(os.path.dirname(path), f".ptformat-{os.urandom(8).hex()}.tmp")
    try:
        with open(temporary, "xb") as file:
            if os.path.exists(path):
                shutil.copymode(path, temporary)
            yield file
        os.replace(temporary, path)
    except OSError as error:
        if error.filename == temporary:
            raise type(error)(error.errno, error.strerror, os.fspath(target)) from None
        raise
    finally:
        if os.path.exists(temporary):
            os.unlink(temporary)


def write_all(file: BinaryIO, data: bytes | memoryview) -> None:
    """An unbuffered file may take only a part of what it is given."""
    rest = memoryview(data)
    while len(rest):
        written: int | None = file.write(rest)
        rest = rest[len(rest) if written is None else written :]

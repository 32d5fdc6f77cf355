"""Where output goes. A path is replaced in one step, and only once the new file is whole."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from ptformat.files.open_files import replace
from ptformat.files.signals import unwinding_on_signals
from ptformat.files.sources import Target


@contextmanager
def opened(target: Target) -> Iterator[BinaryIO]:
    if not isinstance(target, str | os.PathLike):
        yield target
        return
    path = os.path.realpath(target)
    folder, name = os.path.split(path)
    # A kill leaves it behind, so it is named to be found. The system limits the length of a name.
    temporary = os.path.join(folder, f"{name.lstrip('.')[:50]}.{os.urandom(4).hex()}.tmp")
    is_replaceable = os.path.isfile(target) or not os.path.exists(target)  # A pipe or a device is not.
    if os.path.isfile(path) and not (os.access(path, os.W_OK) and os.stat(path).st_mode & 0o222):
        raise PermissionError(errno.EACCES, "the file is read-only, so it is not replaced", os.fspath(target))
    try:
        with _replacing(path, temporary) if is_replaceable else open(target, "wb") as file:
            yield file
    except OSError as error:
        if error.errno and error.filename in (None, temporary):
            raise type(error)(error.errno, error.strerror, os.fspath(target)) from None
        raise


@contextmanager
def _replacing(path: str, temporary: str) -> Iterator[BinaryIO]:
    """Tensors loaded from the old file hold it open, so it is safe to save over it."""
    with unwinding_on_signals():
        try:
            with open(temporary, "xb") as file:
                if os.path.exists(path):
                    shutil.copymode(path, temporary)
                yield file
            replace(temporary, path)
        finally:
            if os.path.exists(temporary):
                os.unlink(temporary)

"""Writing a file so that a failure leaves the old one whole, and never over one that has to be kept."""

import errno
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


def require_replaceable(output: Path, inputs: Iterable[Path] = ()) -> None:
    """Raises OSError for a read-only file, and for an input under any name. A folder stands for all that is in it."""
    if not os.path.isfile(output):
        return
    places = [place.stat() for place in (output, *output.resolve().parents)]
    for given in inputs:
        with suppress(FileNotFoundError, NotADirectoryError):
            if any(os.path.samestat(given.stat(), place) for place in places):
                raise OSError(errno.EINVAL, "it is an input of this command, so give another name", str(output))
    # The mode too, since root has access to anything.
    if not (os.access(output, os.W_OK) and places[0].st_mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH)):
        raise OSError(errno.EACCES, "it is read-only", str(output))


@contextmanager
def blaming(place: Path | str) -> Iterator[None]:
    """Have an error name `place`, and not a temporary file that would mean nothing to a user."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(place)) from None


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a file that replaces `path` once it is whole, and make its folder. An error in writing names `path`."""
    from ptformat.files.targets import opened  # Late, so that drawing a file loads none of the reference.

    with blaming(path):
        path.resolve().parent.mkdir(parents=True, exist_ok=True)
    with opened(path) as file:
        yield file


def write_atomically(path: Path, content: str | bytes) -> None:
    with replacing(path) as file:
        file.write(content.encode("utf-8", "backslashreplace") if isinstance(content, str) else content)

"""Writing a file so that a failure leaves the old one whole."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def blaming(place: Path | str) -> Iterator[None]:
    """For work on temporary names, which would mean nothing to a user."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(place)) from None


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """The folder is made if need be. An error in writing names `path`."""
    from ptformat.writing.targets import opened  # Late, so that drawing a file loads none of the reference.

    with blaming(path):
        path.resolve().parent.mkdir(parents=True, exist_ok=True)
    with opened(path) as file:
        yield file


def write_atomically(path: Path, content: str | bytes) -> None:
    with replacing(path) as file:
        file.write(content.encode("utf-8", "backslashreplace") if isinstance(content, str) else content)

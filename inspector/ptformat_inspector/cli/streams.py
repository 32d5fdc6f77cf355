"""The standard streams, which can be closed, full, or a pipe whose reader has left."""

import errno
import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, BinaryIO, TextIO

# What a write to a pipe with no reader gives.
READER_LEFT = (errno.EPIPE, errno.EINVAL) if sys.platform == "win32" else (errno.EPIPE,)


class _Output:
    """A stream that drops its output once its reader has left, so that the command's exit status is still true."""

    def __init__(self, stream: TextIO, name: str) -> None:
        self.stream, self.name = stream, name

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)

    def write(self, text: str) -> int:
        self._attempt(lambda: self.stream.write(text))
        return len(text)

    def flush(self) -> None:
        self._attempt(self.stream.flush)

    def _attempt(self, output: Callable[[], object]) -> None:
        try:
            output()
        except OSError as error:
            # From now on it goes nowhere, or Python would fail again as it flushes at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.stream.fileno())
            if error.errno not in READER_LEFT and self.name != "standard error":
                raise OSError(error.errno, error.strerror, self.name) from None


@contextmanager
def guarded_output() -> Iterator[None]:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    stdout: Any = sys.stdout and _Output(sys.stdout, "standard output")
    stderr: Any = _Output(sys.stderr or io.StringIO(), "standard error")
    with redirect_stdout(stdout), redirect_stderr(stderr):
        yield


def require_open(stream: TextIO | None, name: str) -> None:
    if stream is None:
        raise OSError(errno.EBADF, "it is closed", name)


def standard_input() -> BinaryIO:
    require_open(sys.stdin, "standard input")
    return sys.stdin.buffer

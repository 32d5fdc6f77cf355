"""Temporary folders: who is at fault when one cannot be written, and removing one that a loader has been at."""

import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

ADVICE = "TMPDIR names another temporary folder"


class CannotWrite(OSError):
    """A place that the whole run needs. Neither the loader nor a case is at fault, so there is no score."""

    def __str__(self) -> str:
        return f"cannot write {self.filename}: {self.strerror}"


@contextmanager
def writing_temporary_files() -> Iterator[None]:
    """An error names the folder that the user can do something about, and none of our passing names in it."""
    try:
        yield
    except CannotWrite:
        raise
    except OSError as error:
        place = tempfile.tempdir or "a temporary folder"  # gettempdir() may be what failed.
        raise CannotWrite(error.errno, f"{error.strerror} ({ADVICE})", place) from None


@contextmanager
def temporary_folder() -> Iterator[Path]:
    with writing_temporary_files():
        folder = Path(tempfile.mkdtemp(prefix="ptformat-"))
    try:
        yield folder
    finally:
        remove(folder)


def remove(path: Path) -> None:
    """Whatever is there, whatever its mode, following no link. On Windows a file that is still open stays."""
    with suppress(OSError):
        path.unlink(missing_ok=True)
        return
    shutil.rmtree(path, ignore_errors=True)
    if os.path.lexists(path):
        _unlock(path)
        shutil.rmtree(path, ignore_errors=True)


def _unlock(path: Path) -> None:
    with suppress(OSError):
        status = path.lstat()
        if stat.S_ISLNK(status.st_mode) or getattr(status, "st_reparse_tag", False):
            return
        if stat.S_ISDIR(status.st_mode):
            path.chmod(0o700)
            for child in path.iterdir():
                _unlock(child)
        elif os.name == "nt":  # Only there does a file's own mode keep it from being removed.
            path.chmod(0o600)
            path.unlink()

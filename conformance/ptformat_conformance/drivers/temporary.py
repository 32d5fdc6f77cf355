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
    """A place that the whole run needs cannot be written. Neither loader nor case is at fault, so there is no score."""

    def __str__(self) -> str:
        return f"cannot write {self.filename}: {self.strerror}"


@contextmanager
def writing_temporary_files() -> Iterator[None]:
    """Turn an OSError into a CannotWrite that names the system's temporary folder, which the user can change."""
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
        folder = tempfile.TemporaryDirectory(prefix="ptformat-", ignore_cleanup_errors=True)
    with folder as name:
        yield Path(name)


def remove(path: Path) -> None:
    """Remove a file, link or folder, whatever its mode, following no link. On Windows an open file stays."""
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

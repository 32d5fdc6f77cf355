"""The folder in which a loader finds its input. Nothing in it gives away the case or its expectation."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ptformat_conformance import fixtures
from ptformat_conformance.model.corpus import Case

LARGEST_COPY = 1 << 26


class Scratch:
    def __init__(self) -> None:
        self.root = Path(tempfile.mkdtemp(prefix="ptformat-")).resolve()
        self.count = 0
        self.environment = {fixtures.MARK_VARIABLE: str(self.root / "mark")}

    def take_mark(self) -> bool:
        """Whether `fixtures.leave_mark` has been run since the last call."""
        try:
            os.unlink(self.environment[fixtures.MARK_VARIABLE])
        except FileNotFoundError:
            return False
        return True

    @contextmanager
    def staged(self, case: Case) -> Iterator[Path]:
        """A copy of the input. The path is new each time, in case the loader caches by path."""
        self.count += 1
        source = case.path
        entry = copy = self.root / f"model-{self.count}{source.suffix}"
        if source.is_dir():
            shutil.copytree(source, copy, copy_function=_copy_or_link)
            entry = copy / case.entry.relative_to(source)
        else:
            _copy_or_link(source, copy)
        try:
            yield entry
        finally:
            _remove(copy)

    def close(self) -> None:
        _remove(self.root)


def _copy_or_link(source: str | Path, target: str | Path) -> None:
    """Only a file made for this run is large, so a loader that writes through the link spoils nothing frozen."""
    if os.path.getsize(source) > LARGEST_COPY:
        with suppress(OSError):
            return os.link(source, target)
    shutil.copyfile(source, target)


def _remove(path: Path) -> None:
    """On Windows a file that the loader still has mapped stays until the run ends."""
    try:
        path.unlink()
    except OSError:
        shutil.rmtree(path, ignore_errors=True)

"""The folder in which a loader finds its input. Nothing in it gives away the case or its expectation."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ptformat_conformance import fixtures
from ptformat_conformance.model.containers import CONTAINERS
from ptformat_conformance.model.corpus import USER_FILES, Case
from ptformat_conformance.model.protocol import AdapterError

LARGEST_COPY = 1 << 26


class Scratch:
    def __init__(self) -> None:
        self.root = Path(tempfile.mkdtemp(prefix="ptformat-")).resolve()
        self.count = 0
        self.mark = self.root / "mark"
        self.python_path = self.root / "python"
        """With this on its path, any Python can import the fixtures, and so show that it would run a file's code."""
        # With no __init__.py, this package gives way to the real one, wherever that is installed.
        lent = self.python_path.joinpath(*fixtures.__name__.split(".")).with_suffix(".py")
        lent.parent.mkdir(parents=True)
        shutil.copyfile(fixtures.__file__, lent)

    def take_mark(self) -> bool:
        """Whether `fixtures.leave_mark` has been run since the last call."""
        try:
            os.unlink(self.mark)
        except FileNotFoundError:
            return False
        return True

    @contextmanager
    def staged(self, case: Case, file_name: str = "") -> Iterator[Path]:
        """A copy of the input. The path is new each time, in case the loader caches by path."""
        self.count += 1
        source, place = case.path, self.root / f"model-{self.count}"
        if source.is_dir():
            entry = case.entry.relative_to(source)
            members = case.members or [path.relative_to(source) for path in source.rglob("*") if path.is_file()]
            copies = {source / member: place / member for member in members}
            container = CONTAINERS.get(case.data.get("container", ""))
            if file_name and case.entry in copies and not (container and container.entry):
                copies[case.entry] = (place / entry).with_name(file_name)
            given = copies.get(case.entry, place / entry)
        else:
            name = file_name or (source.name if case.data.get("profile") == USER_FILES else "")
            place = place if name else place.with_suffix(source.suffix)
            copies = {source: (given := place / name)}
        try:
            linked = {path: _stamp(path) for path, copy in copies.items() if _copy_or_link(path, copy, self.root)}
            yield given
            for path in (path for path, before in linked.items() if _stamp(path) != before):
                raise AdapterError(f"{path} changed while the loader had a link to it: check that it is whole")
        finally:
            _remove(place)

    def close(self) -> None:
        _remove(self.root)


def _copy_or_link(source: Path, target: Path, root: Path) -> bool:
    """Whether it is a link. No frozen file is large, so a loader that writes to its input spoils none."""
    if target.parent != root:
        target.parent.mkdir(parents=True, exist_ok=True)
    if source.stat().st_size <= LARGEST_COPY:
        shutil.copyfile(source, target)
        return False
    try:
        target.hardlink_to(source.resolve())
    except OSError:  # It lies on another disk, or is somebody else's.
        target.symlink_to(source.resolve())
    return True


def _stamp(path: Path) -> tuple[int, int]:
    return path.stat().st_size, path.stat().st_mtime_ns


def _remove(path: Path) -> None:
    """On Windows a file that the loader still has mapped stays until the run ends."""
    try:
        path.unlink()
    except OSError:
        shutil.rmtree(path, ignore_errors=True)

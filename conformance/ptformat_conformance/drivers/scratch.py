"""The folders in which a loader finds its input. Nothing in them gives away the case or its expectation.

A loader may do anything to them. Each request has a folder of its own, and the rest is put back when it is disturbed.
"""

import atexit
import errno
import os
import re
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ptformat_conformance import fixtures
from ptformat_conformance.drivers.temporary import remove, writing_temporary_files
from ptformat_conformance.model.containers import CONTAINERS
from ptformat_conformance.model.corpus import USER_FILES, Case
from ptformat_conformance.model.protocol import AdapterError

LARGEST_COPY = 1 << 26
# A loader that fills this much, and twice its input, has itself to blame.
FAIR_ROOM = 1 << 26
NO_SPACE = re.compile(r"no space left|not enough space|\bENOSPC\b", re.IGNORECASE)


class Scratch:
    def __init__(self) -> None:
        with writing_temporary_files():
            self.root = Path(tempfile.mkdtemp(prefix="ptformat-")).resolve()
        atexit.register(self.close)  # A signal may come before anything else owns it.
        self.count = self._input_bytes = 0
        self.mark = self.root / "mark"
        self.python_path = self.root / "python"
        """With this on its path, any Python can import the fixtures, and so show that it would run a file's code."""
        # With no __init__.py, this package gives way to the real one, wherever that is installed.
        self._lent = self.python_path.joinpath(*fixtures.__name__.split(".")).with_suffix(".py")
        try:
            self._furnish()
        except BaseException:
            self.close()
            raise

    @property
    def input_folder(self) -> Path:
        return self.root / f"model-{self.count}"  # A published message loses the number of such a name.

    @property
    def output_folder(self) -> Path:
        return self.root / f"output-{self.count}"

    @writing_temporary_files()
    def _furnish(self) -> None:
        self._lent.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(fixtures.__file__, self._lent)
        self._furnished = self._state()

    def _state(self) -> object:
        with suppress(OSError):
            return self.root.lstat().st_mode, self._lent.lstat().st_mode, _stamp(self._lent)
        return None

    @property
    def disturbed(self) -> bool:
        """Whether the mark, or the means of leaving it, may have been lost."""
        return self._state() != self._furnished

    def _restore(self) -> None:
        if self.disturbed:
            remove(self.root)
            with writing_temporary_files():
                # The name is no secret now, so it must be made anew; but on Windows an open file may have kept it.
                self.root.mkdir(0o700, parents=True, exist_ok=os.name == "nt")
            self._furnish()

    def take_mark(self) -> bool:
        """Whether `fixtures.leave_mark` has been run since the last call."""
        if found := os.path.lexists(self.mark):
            remove(self.mark)
        return found

    @writing_temporary_files()
    def new_output_folder(self) -> Path:
        """It lasts as long as the staged input."""
        remove(self.output_folder)
        self.output_folder.mkdir()
        return self.output_folder

    @contextmanager
    def staged(self, case: Case, file_name: str = "") -> Iterator[Path]:
        """A copy of the input. The path is new each time, in case the loader caches by path."""
        self._restore()
        self.count += 1
        folders = self.input_folder, self.output_folder
        given, copies = _places(case, self.input_folder / f"model-{self.count}", file_name)
        linked: dict[Path, tuple[object, int]] = {}
        try:
            self._input_bytes = 0
            for source, copy in copies.items():
                status = _readable(source)
                self._input_bytes += status.st_size
                if _copy_or_link(source, copy, status.st_size):
                    linked[source] = _stamp(source), stat.S_IMODE(status.st_mode)
            yield given
            for path in (path for path, (before, _) in linked.items() if _stamp(path) != before):
                raise AdapterError(f"{path} changed while the loader had a link to it: check that it is whole")
        finally:
            self._restore()  # First, so that nothing is removed through a link that took the root's place.
            for folder in folders:
                remove(folder)
            for path, (_, mode) in linked.items():  # A link shares its mode with the user's own file.
                with suppress(OSError):
                    if stat.S_IMODE(path.stat().st_mode) != mode:
                        path.chmod(mode)

    def spelled_as_root(self, text: str) -> str:
        """A loader may quote a path with its backslashes doubled, or turned into slashes."""
        folders = self.input_folder, self.root
        spellings = [form for path in folders for form in (str(path), str(path).replace("\\", "\\\\"), path.as_posix())]
        # One pass: what is left of the input's path begins like its folder's.
        return re.sub("|".join(map(re.escape, spellings)), lambda _: str(self.root), text)

    def ran_out(self, last_words: str) -> bool:
        """Whether a loader that has just failed met a full disk."""
        return bool(NO_SPACE.search(last_words)) or self._free_bytes() == 0

    @writing_temporary_files()
    def require_fair_room(self) -> None:
        if self._free_bytes() < FAIR_ROOM + 2 * self._input_bytes:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def _free_bytes(self) -> float:
        with suppress(OSError):
            return shutil.disk_usage(self.root).free
        return float("inf")

    def close(self) -> None:
        remove(self.root)
        atexit.unregister(self.close)


def _places(case: Case, place: Path, file_name: str) -> tuple[Path, dict[Path, Path]]:
    """The path that the loader is given, and where each file of the input goes."""
    source = case.path
    if not source.is_dir():
        name = file_name or (source.name if case.data.get("profile") == USER_FILES else "")
        given = place / name if name else place.with_suffix(source.suffix)
        return given, {source: given}
    entry = case.entry.relative_to(source)
    members = case.members or [path.relative_to(source) for path in source.rglob("*") if path.is_file()]
    copies = {source / member: place / member for member in members}
    container = CONTAINERS.get(case.data.get("container", ""))
    if file_name and case.entry in copies and not (container and container.entry):
        copies[case.entry] = (place / entry).with_name(file_name)
    return copies.get(case.entry, place / entry), copies


def _readable(source: Path) -> os.stat_result:
    """So that what fails afterwards is the temporary folder."""
    try:
        with source.open("rb") as file:
            return os.fstat(file.fileno())
    except OSError as error:
        raise AdapterError(f"cannot read {source}: {error.strerror}") from None


@writing_temporary_files()
def _copy_or_link(source: Path, target: Path, size: int) -> bool:
    """Whether it is a link. No frozen file is large, so a loader that writes to its input spoils none."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if size > LARGEST_COPY:
        # A hard link fails across disks and for another's file, and a symbolic one for most users of Windows.
        for link in (target.hardlink_to, target.symlink_to):
            with suppress(OSError):
                link(source.resolve())
                return True
    shutil.copyfile(source, target)
    return False


def _stamp(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = path.stat()
        return status.st_size, status.st_mtime_ns
    return None

"""The folders in which a loader finds its input. Nothing in them gives away the case or its expectation.

A loader may do anything to them. Each request has a folder of its own, and the rest is put back when it is disturbed.
"""

import atexit
import errno
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ptformat.errors import printable
from ptformat_conformance import fixtures
from ptformat_conformance.drivers.temporary import remove, writing_temporary_files
from ptformat_conformance.model.containers import CONTAINERS
from ptformat_conformance.model.corpus import USER_FILES, Case
from ptformat_conformance.model.protocol import AdapterError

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
            return self.root.lstat().st_mode, self._lent.lstat().st_mode, stamp(self._lent)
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
        """Whether a canary, such as `fixtures.leave_mark`, has been run since the last call."""
        if found := os.path.lexists(self.mark):
            remove(self.mark)
        return found

    @writing_temporary_files()
    def new_output_folder(self) -> Path:
        """Make an empty folder for a converter's output. It is removed with the staged input."""
        remove(self.output_folder)
        self.output_folder.mkdir()
        return self.output_folder

    @contextmanager
    def staged(self, case: Case, file_name: str = "") -> Iterator[Path]:
        """Yield the path of a copy of the input. It is new each time, in case the loader caches by path."""
        self._restore()
        self.count += 1
        folders = self.input_folder, self.output_folder
        given, copies = _places(case, self.input_folder / f"model-{self.count}", file_name)
        try:
            self._input_bytes = sum(map(_readable_size, copies))
            if case.data.get("profile") == USER_FILES:
                self._require_room_for_copy(case)
            is_disposable = case.data.get("profile") == "scale" and self.root.parent in case.path.resolve().parents
            for source, copy in copies.items():
                _copy(source, copy, is_disposable)
            _require_unchanged(case)
            yield given
            _require_unchanged(case)
        finally:
            self._restore()  # First, so that nothing is removed through a link that took the root's place.
            for folder in folders:
                remove(folder)

    @writing_temporary_files()
    def _require_room_for_copy(self, case: Case) -> None:
        if (free := self._free_bytes()) < self._input_bytes:
            sizes = f"it takes {self._input_bytes:,} bytes, and {free:,} are free"
            raise OSError(errno.ENOSPC, printable(f"there is no room for the loader's copy of {case.entry}: {sizes}"))

    def spelled_as_root(self, text: str) -> str:
        """Replace the input's folder with the root in a message, also if its backslashes are doubled or turned."""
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


def input_files(case: Case) -> list[Path]:
    source = case.path
    if not source.is_dir():
        return [source]
    if case.members:
        return [source / member for member in case.members]
    # rglob does not enter a linked folder, which the reference does, one level down.
    return sorted(path for path in {*source.rglob("*"), *source.glob("*/*")} if path.is_file())


def _places(case: Case, place: Path, file_name: str) -> tuple[Path, dict[Path, Path]]:
    """The path that the loader is given, and where each file of the input goes."""
    source = case.path
    if not source.is_dir():
        name = file_name or (source.name if case.data.get("profile") == USER_FILES else "")
        given = place / name if name else place.with_suffix(source.suffix)
        return given, {source: given}
    entry = case.entry.relative_to(source)
    copies = {file: place / file.relative_to(source) for file in input_files(case)}
    container = CONTAINERS.get(case.data.get("container", ""))
    if file_name and case.entry in copies and not (container and container.entry):
        copies[case.entry] = (place / entry).with_name(file_name)
    return copies.get(case.entry, place / entry), copies


def _readable_size(source: Path) -> int:
    """Return an input's size. It opens the file, so that a later error in copying is the temporary folder's."""
    try:
        with source.open("rb") as file:
            return os.fstat(file.fileno()).st_size
    except OSError as error:
        raise AdapterError(printable(f"cannot read {source}: {error.strerror}")) from None


@writing_temporary_files()
def _copy(source: Path, target: Path, is_disposable: bool) -> None:
    """Copy a file, or link one that was made for a run of `scale`, whose copy would fill gigabytes of holes."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if is_disposable:
        with suppress(OSError):  # Not every file system has links.
            target.hardlink_to(source)
            return
    shutil.copyfile(source, target)


def _require_unchanged(case: Case) -> None:
    """Raise AdapterError if a user's file has changed since it was checked, which its `stamps` show."""
    for path, before in case.data["input"].get("stamps", {}).items():
        if stamp(path) != before:
            raise AdapterError(printable(f"{path} changed during the run: try again when nothing is writing to it"))


def stamp(path: Path) -> tuple[int, int, int] | None:
    with suppress(OSError):
        status = path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns
    return None

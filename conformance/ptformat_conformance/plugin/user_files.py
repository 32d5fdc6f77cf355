"""`--files`: each of the user's own checkpoints as a case."""

import glob
import os
import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from urllib.parse import quote

from ptformat.errors import FormatError, printable
from ptformat_conformance.diagnosis.stand_in import expected_rows, root_key_of, size_of
from ptformat_conformance.drivers.code_trial import doubt_about_loader
from ptformat_conformance.drivers.driver import Driver
from ptformat_conformance.drivers.scratch import input_files, stamp
from ptformat_conformance.model.corpus import USER_FILES, Case, Json
from ptformat_conformance.model.expectations import TooManyPaths
from ptformat_conformance.model.protocol import AdapterError
from ptformat_conformance.model.selection import BadSelection
from ptformat_inspector.plain_data import doubt_about_file
from ptformat_inspector.tolerant_reading import TolerantReading, read_tolerantly

# Bytes of content that one answer spells out. Within them, a failure can name the element.
SPELLED_OUT = 1 << 24
# These would end an id, or make it a glob, in a known-failures file or on pytest's command line.
UNFIT_FOR_AN_ID = re.compile(r"[\s#%:*?\[\]]")


class UserFile(Case):
    @property
    def expect(self) -> Json:
        if self.verdict != "load":
            return {"tensors": []}
        try:
            return {"tensors": _rows(self.entry, tuple(self.data["input"]["stamps"].values()))}
        except (FormatError, OSError) as error:
            raise AdapterError(printable(f"{self.entry} changed during the run: {error}")) from None

    @property
    def size(self) -> int:
        return int(self.data["input"].get("bytes", 0))


def user_files(patterns: Sequence[str], folder: Path) -> list[UserFile]:
    names: dict[str, None] = {}
    for given in patterns:
        pattern = os.path.expanduser(given)
        is_literal = bool(pattern) and os.path.exists(folder / pattern)
        found = [pattern] if is_literal else sorted(glob.glob(pattern, root_dir=folder, recursive=True))
        if not found:
            raise BadSelection(f"--files={given} matches no file")
        names |= dict.fromkeys(map(os.path.normpath, found))
    return [_case(name, Path(os.path.abspath(folder / name))) for name in names]


def withhold_from_unsafe_loader(cases: Sequence[Case], loader: Driver) -> None:
    """If the loader may run what a file names, each file that is not known to be plain data goes unjudged."""
    doubtful = [case for case in cases if case.data.get("doubt")]
    if doubtful and (reason := doubt_about_loader(loader, (case.entry.name for case in doubtful))):
        for case in doubtful:
            case.data.update(verdict="either", unjudged=f"withheld, since {case.data['doubt']}", withheld=reason)


def _in_an_id(character: str) -> str:
    is_fit = character.isprintable() and not UNFIT_FOR_AN_ID.match(character)
    return character if is_fit else quote(os.fsencode(character))


def _case(name: str, path: Path) -> UserFile:
    spelled = "".join(map(_in_an_id, Path(name).as_posix().lstrip("/")))
    before_reading = {path: stamp(path)} if path.is_file() else {}
    data: Json = {"id": f"{USER_FILES}/{spelled}", "profile": USER_FILES, "rules": [], "tags": [], "since": 1}
    data |= {"description": "A file of yours. The expected answer comes from ptformat's reference reader."}
    try:
        found = _read(path)
        rows = expected_rows(found)
    except (FormatError, OSError, TooManyPaths, RecursionError) as error:
        return _unjudged(data, path, f"the reference cannot read it: {getattr(error, 'strerror', None) or error}")
    if all(row.get("optional") for row in rows):
        return _unjudged(data, path, "it holds no tensor that a loader must return")
    given: Json = {"path": path.name, "bytes": sum(map(size_of, rows))}
    if given["bytes"] > SPELLED_OUT:
        given["hash_above"] = SPELLED_OUT // len(rows) + 1
    is_part = found.kind in ("shards", "distributed") or found.wrapper == "folder" or path.name == ".metadata"
    if path.is_file() and found.container and is_part:
        members = [path.name, *found.container.resources()] if found.kind == "shards" else []
        given |= {"path": path.parent.name, "entry": path.name, "members": members}
        path = path.parent
    data |= {"verdict": "load", "container": found.kind, "input": given, "doubt": doubt_about_file(found)}
    case = UserFile(data | root_key_of(rows), path.parent)
    given["stamps"] = {file: stamp(file) for file in input_files(case)} | before_reading
    return case


def _unjudged(data: Json, path: Path, reason: str) -> UserFile:
    """As an either case that is skipped, it is no part of the score."""
    return UserFile(data | {"verdict": "either", "unjudged": reason, "input": {"path": path.name}}, path.parent)


def _read(path: Path) -> TolerantReading:
    if not (path.is_file() or path.is_dir()):
        raise OSError("it is neither a file nor a folder")  # A pipe would wait for ever, and be read only once.
    found = read_tolerantly(path)
    if found.faults:
        raise found.faults[0]
    return found


@lru_cache(maxsize=1)
def _rows(path: Path, stamps: object) -> list[Json]:
    """Read a file's expected tensors. One is cached, since it stays open; `stamps` tells it from an earlier one."""
    return expected_rows(_read(path))

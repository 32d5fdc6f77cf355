"""`--files`: each of the user's own checkpoints as a case."""

import glob
import os
import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from urllib.parse import quote

from ptformat.errors import FormatError
from ptformat_conformance.diagnosis.stand_in import expected_rows, root_key_of, size_of
from ptformat_conformance.diagnosis.survey import Survey, survey
from ptformat_conformance.model.corpus import USER_FILES, Case, Json
from ptformat_conformance.model.expectations import TooManyPaths
from ptformat_conformance.model.selection import BadSelection

# Bytes of content that one answer spells out. Within them, a failure can name the element.
SPELLED_OUT = 1 << 24
# These would end an id, or make it a glob, in a known-failures file or on pytest's command line.
UNFIT_FOR_AN_ID = re.compile(r"[\s#%:*?\[\]\x00-\x1f\x7f-\x9f\ud800-\udfff]")


class UserFile(Case):
    @property
    def expect(self) -> Json:
        return {"tensors": _rows(self.entry) if self.verdict == "load" else []}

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


def _case(name: str, path: Path) -> UserFile:
    spelled = UNFIT_FOR_AN_ID.sub(lambda match: quote(os.fsencode(match[0])), Path(name).as_posix().lstrip("/"))
    data: Json = {"id": f"{USER_FILES}/{spelled}", "profile": USER_FILES, "rules": [], "tags": [], "since": 1}
    data |= {"description": "A file of yours. What is wanted is what ptformat's reference reader finds in it."}
    try:
        found = _read(path)
        rows = expected_rows(found)
    except (FormatError, OSError, TooManyPaths, RecursionError) as error:
        # As an either case that is skipped, it is no part of the score.
        unjudged = f"the reference cannot read it: {getattr(error, 'strerror', None) or error}"
        return UserFile(data | {"verdict": "either", "unjudged": unjudged, "input": {"path": path.name}}, path.parent)
    given: Json = {"path": path.name, "bytes": sum(map(size_of, rows))}
    if given["bytes"] > SPELLED_OUT:
        given["hash_above"] = SPELLED_OUT // len(rows) + 1
    if path.is_file() and found.container and found.kind in ("shards", "distributed"):
        members = [path.name, *found.container.resources()] if found.kind == "shards" else []
        given |= {"path": path.parent.name, "entry": path.name, "members": members}
        path = path.parent
    return UserFile(
        data | root_key_of(rows) | {"verdict": "load", "container": found.kind, "input": given}, path.parent
    )


def _read(path: Path) -> Survey:
    if not (path.is_file() or path.is_dir()):
        raise OSError("it is neither a file nor a folder")  # A pipe would wait for ever, and be read only once.
    found = survey(path)
    if found.faults:
        raise found.faults[0]
    return found


@lru_cache(maxsize=1)
def _rows(path: Path) -> list[Json]:
    """Of one file at a time, since each keeps a mapping open."""
    return expected_rows(_read(path))

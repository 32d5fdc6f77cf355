"""The files of a folder on disk."""

import os
from collections.abc import Iterator
from contextlib import suppress

from ptformat.containers.folders import Folder, require_plain_name
from ptformat.errors import require
from ptformat.files.sources import span_of
from ptformat.limits import Budget
from ptformat.spans import Span


def folder_on_disk(folder: str | None, budget: Budget) -> Folder:
    """It lists its own files and those one level down, which is as deep as any layout goes.

    Links are followed: they are the user's, and Hugging Face's cache is made of them.
    """
    spans: dict[object, Span] = {}

    def open_file(name: str) -> Span:
        require_plain_name(name)
        require(folder, "bundle.missing", "{!r} is needed too, so this file must be given by its path", name)
        path, message = os.path.join(str(folder), name), "the file {!r} is needed, and is not in the same folder"
        require(os.path.isfile(path), "bundle.missing", message + ": download it too", name)
        status = os.stat(path)
        # A file is opened once, under however many names: a file system can ignore case.
        if (identity := (status.st_dev, status.st_ino or path)) not in spans:
            spans[identity] = span_of(path)
            budget.allow_for(status.st_size)
        return spans[identity].named(name)

    return Folder(lambda: sorted(_files_in(folder, 1)) if folder else (), open_file)


def _files_in(path: str, levels: int) -> Iterator[str]:
    with os.scandir(path) as entries:
        for entry in entries:
            with suppress(OSError):  # What cannot be looked into is no part of the checkpoint.
                if entry.is_file():
                    yield entry.name
                elif levels and entry.is_dir():
                    yield from (f"{entry.name}/{name}" for name in _files_in(entry.path, levels - 1))

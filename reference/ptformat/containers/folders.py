"""shards.md, "Files that name other files": the files of one checkpoint, on disk or as the members of an archive."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property

from ptformat.errors import require
from ptformat.limits import Budget
from ptformat.sources import sibling, span_of
from ptformat.spans import Span


class Folder:
    """Names have `/` between their parts."""

    def __init__(self, list_names: Callable[[], Iterable[str]], open_file: Callable[[str], Span]) -> None:
        self.list_names, self.open_file = list_names, open_file
        self.opened: set[str] = set()

    @staticmethod
    def on_disk(path: str | None, budget: Budget) -> "Folder":
        """It lists its own files and those one level down, which is as deep as any layout goes."""
        spans: dict[object, Span] = {}

        def open_file(name: str) -> Span:
            """Once, under however many names: a file system can ignore case."""
            status = os.stat(file := sibling(path, name))
            if (identity := (status.st_dev, status.st_ino or file)) not in spans:
                spans[identity] = span_of(file)
                budget.allow_for(status.st_size)
            return spans[identity].named(name)

        return Folder(lambda: sorted(_files_in(path, 1)) if path else (), open_file)

    @staticmethod
    def in_archive(names: Iterable[str], open_member: Callable[[str], Span]) -> "Folder":
        members = dict.fromkeys(names)

        def open_file(name: str) -> Span:
            require(name in members, "bundle.missing", "the file {!r} is needed, and is not in the archive", name)
            return open_member(name)

        return Folder(members.keys, open_file)

    @cached_property
    def names(self) -> dict[str, None]:
        return dict.fromkeys(self.list_names())

    def file(self, name: str) -> Span:
        self.opened.add(name)
        return self.open_file(name)

    def below(self, prefix: str) -> "Folder":
        return Folder(
            lambda: (name.removeprefix(prefix) for name in self.names if name.startswith(prefix)),
            lambda name: self.file(prefix + name),
        )


def _files_in(path: str, levels: int) -> Iterator[str]:
    with os.scandir(path) as entries:
        for entry in entries:
            with suppress(OSError):  # What cannot be looked into is no part of the checkpoint.
                if entry.is_file():
                    yield entry.name
                elif levels and entry.is_dir():
                    yield from (f"{entry.name}/{name}" for name in _files_in(entry.path, levels - 1))

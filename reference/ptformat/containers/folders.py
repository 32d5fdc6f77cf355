"""shards.md, "Files that name other files": the files of one checkpoint, on disk or as the members of an archive."""

from collections.abc import Callable, Iterable
from functools import cached_property

from ptformat.errors import require
from ptformat.spans import Span


class Folder:
    """Names have `/` between their parts."""

    def __init__(self, list_names: Callable[[], Iterable[str]], open_file: Callable[[str], Span]) -> None:
        self.list_names, self.open_file = list_names, open_file
        self.opened: set[str] = set()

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


def require_plain_name(name: str) -> None:
    """A file's name for another file cannot lead out of their folder."""
    is_plain = name.isprintable() and "\\" not in name and ":" not in name
    leads_outside = name.startswith("/") or ".." in name.split("/")
    require(is_plain, "bundle.path", "{!r} is not a plain file name", name)
    require(not leads_outside, "bundle.path", "the file name {!r} leads outside its folder", name)

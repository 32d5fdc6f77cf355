"""Checkpoints as people have them: unzipped, zipped again, or inside an archive or a folder of other files."""

import os
from collections.abc import Callable, Iterable
from typing import Any

from ptformat.containers.archive import STORED, Archive, Member
from ptformat.containers.base import Container
from ptformat.containers.detection import BY_RECORDS
from ptformat.errors import brief, require
from ptformat.limits import Limits
from ptformat.sources import span_of
from ptformat.spans import Span

CHECKPOINT_SUFFIXES = (".pt", ".pth", ".ckpt", ".bin", ".ptl", ".pt2", ".nemo", ".pth.tar")


class FolderArchive(Archive):
    """An archive that has been unzipped. Only the files found below `folder` can be opened."""

    def __init__(self, folder: str, limits: Limits) -> None:
        self.folder, members = os.path.abspath(folder), []
        for parent, _, files in os.walk(folder):
            for path in filter(os.path.isfile, [os.path.join(parent, file) for file in sorted(files)]):
                name, size = os.path.relpath(path, folder).replace(os.sep, "/"), os.path.getsize(path)
                members.append(Member(name, 0, STORED, 0, size, size, 0))
            limits.enforce("members", len(members))
        super().__init__(members, limits)
        self.enter("")

    def open(self, member: Member) -> Span:
        whole = span_of(os.path.join(self.folder, member.name)).named(member.name[len(self.prefix) :])
        return whole.part(0, member.size, "checkpoint.storage-size", "the file")


def is_unzipped(folder: str) -> bool:
    """Looks no deeper than unzipping goes, so that a home folder is not searched."""
    return any(
        os.path.isfile(os.path.join(folder, above, name)) for above in ("", *os.listdir(folder)) for name in BY_RECORDS
    )


def enter_real_folder(archive: Archive) -> bool:
    """Zipping again can add a folder, drop one, or write backslashes. Find the one that holds the records."""
    archive.members = [member._replace(name=member.name.replace("\\", "/")) for member in archive.members]
    names = (member.name for member in archive.members if not _is_litter(member.name))
    folders = {name.removesuffix(mark) for name in names for mark in BY_RECORDS if f"/{name}".endswith(f"/{mark}")}
    outermost = min(folders, key=len, default=None)
    if outermost is None or not all(folder.startswith(outermost) for folder in folders):
        return False
    archive.enter(outermost)
    return True


def checkpoints_among(names: Iterable[str]) -> list[str]:
    return [name for name in names if name.lower().endswith(CHECKPOINT_SUFFIXES) and not _is_litter(name)]


def _is_litter(name: str) -> bool:
    return name.startswith("__MACOSX/") or name.rpartition("/")[2].startswith("._")


class Holder(Container):
    """An ordinary archive or folder with checkpoints among its files."""

    name = "holder"

    def __init__(self, names: list[str], load_file: Callable[[str], Any]) -> None:
        self.names, self.load_file = names, load_file

    def load(self) -> Any:
        some = ", ".join(map(brief, self.names[:5])) + ", ..." * (len(self.names) > 5)
        message = "this is no checkpoint, but holds {} ({}): pick one as the resource"
        require(len(self.names) == 1, "container.unknown", message, len(self.names), some)
        return self.load_file(self.names[0])

    def resources(self) -> list[str]:
        return self.names

    def load_resource(self, resource: str) -> Any:
        self.require_resource(resource in self.names, resource)
        return self.load_file(resource)

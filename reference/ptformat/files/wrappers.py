"""Checkpoints as people have them: unzipped, or zipped again."""

import os

from ptformat.containers.archive import STORED, Archive, Member
from ptformat.containers.detection import BY_RECORDS
from ptformat.files.sources import reopened
from ptformat.limits import Limits
from ptformat.spans import Span


class FolderArchive(Archive):
    """An archive that has been unzipped. Only the files found below `folder` can be opened."""

    def __init__(self, folder: str, limits: Limits) -> None:
        self.files: dict[str, Span] = {}
        for parent, _, files in os.walk(folder):
            for path in filter(os.path.isfile, [os.path.join(parent, file) for file in sorted(files)]):
                name = os.path.relpath(path, folder).replace(os.sep, "/")
                self.files[name] = reopened(os.path.abspath(path), os.stat(path))
            limits.enforce("members", len(self.files))
        members = [Member(name, 0, STORED, 0, len(file), len(file), 0) for name, file in self.files.items()]
        super().__init__(members, limits)
        self.enter("")

    def open(self, member: Member) -> Span:
        return self.files[member.name].named(member.name[len(self.prefix) :])


def is_unzipped(folder: str) -> bool:
    """Looks no deeper than unzipping goes, so that a home folder is not searched."""
    return any(
        os.path.isfile(os.path.join(folder, above, name)) for above in ("", *os.listdir(folder)) for name in BY_RECORDS
    )


def enter_real_folder(archive: Archive) -> bool:
    """Zipping again can add a folder, drop one, or write backslashes. Find the one that holds the records."""
    archive.members = [member._replace(name=member.name.replace("\\", "/")) for member in archive.members]
    names = (member.name for member in archive.members if not is_litter(member.name))
    folders = {name.removesuffix(mark) for name in names for mark in BY_RECORDS if f"/{name}".endswith(f"/{mark}")}
    outermost = min(folders, key=len, default=None)
    if outermost is None or not all(folder.startswith(outermost) for folder in folders):
        return False
    archive.enter(outermost)
    return True


def is_litter(name: str) -> bool:
    return name.startswith("__MACOSX/") or name.rpartition("/")[2].startswith("._")

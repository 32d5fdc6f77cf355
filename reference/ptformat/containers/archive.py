"""zip.md, "Names": records below one folder, which is all that the containers built on a zip need."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

from ptformat.errors import require
from ptformat.limits import Limits
from ptformat.spans import Span

STORED, DEFLATED = 0, 8
MACOS = "__MACOSX/"


class Member(NamedTuple):
    name: str
    flags: int
    method: int
    crc: int
    stored_size: int
    size: int
    header_offset: int
    attributes: int = 0


class Archive(ABC):
    def __init__(self, members: list[Member], limits: Limits) -> None:
        self.members, self.limits = members, limits
        self.needed: set[str] = set()
        """The full names of the members that have been looked up."""
        names = [member.name for member in members]
        is_litter = not any(name.startswith(MACOS) and fold(name[len(MACOS) :]) == b"data.pkl" for name in names)
        first = next((name for name in names if not (is_litter and name.startswith(MACOS))), "")  # Rule zip.prefix
        self.enter(first[: first.find("/") + 1])

    def enter(self, prefix: str, key: Callable[[str], bytes] | None = None) -> None:
        """From now on, records are named from below the folder `prefix`. Names with one `key` are the same name."""
        self.prefix, self.key = prefix, key or fold
        self.by_name: dict[bytes, Member] = {}
        self.duplicates: set[bytes] = set()
        for member in self.members:
            if member.name.startswith(prefix) and not member.name.endswith("/"):
                name = self.key(member.name[len(prefix) :])
                if self.by_name.setdefault(name, member) is not member:
                    self.duplicates.add(name)

    def names(self) -> list[str]:
        return [member.name[len(self.prefix) :] for member in self.by_name.values()]

    def __contains__(self, name: str) -> bool:
        return self.key(name) in self.by_name

    def member(self, name: str, rule: str = "container.resource") -> Member:  # Rule zip.lookup
        """Find a record without touching its bytes. If there is none, the file breaks `rule`."""
        folded = self.key(name)
        self.require("\0" not in name, "zip.nul", "the name {!r} has a NUL, at which torch would end it", name)
        self.require(folded in self.by_name, rule, "the archive has no record {!r}", name)
        once = folded not in self.duplicates
        self.require(once, "zip.duplicate", "the archive has more than one record named {!r}", name)
        self.check(self.by_name[folded], name)
        self.needed.add(self.by_name[folded].name)
        return self.by_name[folded]

    def record(self, name: str, rule: str = "container.resource") -> Span:
        return self.open(self.member(name, rule))

    def require(self, condition: object, rule: str, message: str, *values: object) -> None:
        require(condition, rule, message, *values)

    def check(self, member: Member, name: str) -> None:  # noqa: B027 - a folder has nothing to check.
        """Refuse a member that the directory alone shows to be unreadable."""

    @abstractmethod
    def open(self, member: Member) -> Span: ...


def fold(name: str) -> bytes:
    """Only ASCII case is ignored."""
    return name.encode("utf-8", "surrogatepass").lower()

"""The two kinds of derived thing: the quick are recomputed and compared, and the slow have a stamp.

`make test` insists on the quick ones. A slow one may stay stale until a release.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from derived.digests import digest
from ptformat_conformance.model.corpus import Json, read_json
from ptformat_inspector.atomic_write import write_atomically
from ptformat_inspector.json_text import readable_json


class CannotDerive(Exception):
    pass


@dataclass(frozen=True)
class Recomputed:
    speed = "quick"

    name: str
    path: Path
    text: Callable[[], str]

    def is_current(self) -> bool:
        return self.path.exists() and self.path.read_text("utf-8") == self.text()

    def remake(self) -> None:
        write_atomically(self.path, self.text())


@dataclass(frozen=True)
class Stamps:
    path: Path

    def read(self) -> dict[str, Json]:
        if not self.path.exists():
            return {}
        try:
            return dict(read_json(self.path))
        except ValueError:
            raise CannotDerive(f"{self.path.name} is not JSON: after a merge, take either side") from None

    def put(self, name: str, stamp: Json) -> None:
        stamps = dict(sorted((self.read() | {name: stamp}).items()))
        write_atomically(self.path, readable_json(stamps) + "\n")

    def figures(self, name: str) -> Json:
        if name not in (stamps := self.read()):
            raise CannotDerive(f"it needs the figures of {name}, which has not been made")
        return dict(stamps[name]["figures"])


@dataclass(frozen=True)
class Stamped:
    speed = "slow"

    name: str
    stamps: Stamps
    sources: Callable[[], object]
    """Whatever can bear on it."""
    make: Callable[[], Json | None]
    """Any figures that it returns are kept in the stamp, so that the pages can be checked without another run."""
    product: Callable[[], object] = lambda: None
    """What it leaves in other files, which could be put back or lost while the stamp stays."""

    def is_current(self) -> bool:
        stamp = self.stamps.read().get(self.name, {})
        return stamp.get("sources") == digest(self.sources()) and stamp.get("product") == digest(self.product())

    def remake(self) -> None:
        sources = digest(self.sources())  # First, so that an edit during the run leaves it stale.
        figures = self.make()
        stamp = {"sources": sources, "product": digest(self.product())}
        self.stamps.put(self.name, stamp | ({"figures": figures} if figures else {}))


Thing = Recomputed | Stamped

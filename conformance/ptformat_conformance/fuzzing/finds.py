"""A shrunk failure, and what counts as the same failure again. This only groups failures: it decides no outcome."""

import hashlib
from dataclasses import dataclass, field

from ptformat_conformance.generator.files import File, demand
from ptformat_conformance.judge.results import Result
from ptformat_conformance.model.messages import pattern

VALUE = "value"
"""In place of a container, for what is drawn for a writer."""


def digest(file: File) -> str:
    return hashlib.sha256(repr((file.content, file.resource)).encode()).hexdigest()[:10]


@dataclass
class Find:
    file: File
    result: Result
    variants: list[File] = field(default_factory=list)
    """Other shrunk files that seem to show the same bug."""
    excuse: str | None = None
    """Why it is passed over, if it is."""

    @property
    def name(self) -> str:
        return f"{self.result.outcome}-{digest(self.file)}"

    def explains(self, file: File) -> bool:
        return any(_has_the_features(file, shrunk) for shrunk in (self.file, *self.variants))

    def resembles(self, other: "Find") -> bool:
        """Whether two shrunk files fail in the same words, and have something unusual in common."""
        if self.file.twin or other.file.twin:
            return False
        if pattern(self.result.detail) != pattern(other.result.detail):
            return False
        plain = set(self.file.tags) <= {"tensor"} and self.file.container == other.file.container
        shared = set(self.file.tags) & set(other.file.tags)
        if self.file.container == VALUE:
            return plain or bool(shared - {"tensor"})
        return plain or any(tag.startswith("edge:") or demand(tag)[0] != "core" for tag in shared)


def _has_the_features(file: File, shrunk: File) -> bool:
    if shrunk.twin:
        return shrunk.tags[0] in file.tags  # The fault.
    # What fails in a checkpoint is likely to fail in any container.
    return shrunk.container in (file.container, "checkpoint") and set(shrunk.tags) <= set(file.tags)

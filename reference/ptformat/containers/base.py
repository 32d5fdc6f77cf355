"""What every container has in common, and the context that it is read in."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar

from ptformat.containers.storage_records import ArchiveStorages
from ptformat.containers.zip import ZipArchive
from ptformat.errors import require
from ptformat.limits import Budget, Limits
from ptformat.pickle.calls import Persistent, Reconstructors, no_persistent_ids
from ptformat.pickle.costs import MeteredCalls
from ptformat.pickle.machine import Machine, Operations
from ptformat.spans import Span, in_memory


class Context:
    """One reading of a file. Every archive and every pickle passes through here, so a subclass can watch them."""

    # The plain code. `files.quick` has a subclass that names quicker subclasses of these.
    machine_class: ClassVar = Machine
    calls_class: ClassVar = MeteredCalls
    storages_class: ClassVar = ArchiveStorages

    def __init__(self, limits: Limits, ignore_crc: bool = False) -> None:
        self.limits, self.budget, self.ignore_crc = limits, Budget(limits), ignore_crc

    def collect(self, blocks: Iterator[bytes]) -> Span:
        """Keep inflated data."""
        return in_memory(blocks)

    def open_zip(self, span: Span) -> ZipArchive:
        archive = ZipArchive(span, self.limits, self.ignore_crc, self.collect)
        self.budget.spend(len(archive.directory) // 8)  # A file can name one archive again and again.
        return archive

    def run_pickle(self, span: Span, operations: Operations, container: "Container", part: str) -> tuple[Any, Span]:
        """`part` is the name that the chapter of `container` gives this pickle."""
        return self.machine_class(span, operations).run()

    def warn(self, code: str, message: str, *values: object) -> None:
        """The value lacks something that the input has, or is not as one would expect. `values` are as in `require`."""


class Container(ABC):
    """An opened file. Nothing but its directory has been read."""

    name: ClassVar[str]
    context: Context
    rest: Span | None = None
    """Once a legacy file or a bare pickle is loaded: what follows it, which may be another save."""

    @abstractmethod
    def load(self) -> Any:
        """The value that the file as a whole stands for."""

    def resources(self) -> list[str]:
        """The parts that can be loaded one at a time."""
        return []

    def load_resource(self, resource: str) -> Any:
        self.require_resource(False, resource)

    def require_resource(self, present: object, resource: str) -> None:
        require(present, "container.resource", "this {} file has no resource {!r}", self.name, resource)

    def unpickle(
        self,
        part: str,
        span: Span,
        persistent: Persistent = no_persistent_ids,
        own: Reconstructors | None = None,
        binary_text: bool = False,
    ) -> tuple[Any, Span]:
        """The value of the pickle at the start of `span`, and what follows it."""
        operations = self.context.calls_class(self.context.budget, persistent, own)
        operations.binary_text = binary_text
        return self.context.run_pickle(span, operations, self, part)

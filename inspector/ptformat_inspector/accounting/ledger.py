"""One reading of a file, with a note of all that it touched. It costs little more than `ptformat.load`."""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

from ptformat.inspection import (
    Container,
    Context,
    Limits,
    Operations,
    Row,
    Span,
    Storage,
    ZipArchive,
    filled,
    listing,
    read,
)


class Run(NamedTuple):
    """A pickle that was run to its end."""

    container: Container
    part: str
    span: Span
    value: object
    rest: Span
    storages: dict[Storage, object]
    """Each with the persistent id that first named it."""


class Remark(NamedTuple):
    """A container's warning, apart from its text."""

    code: str
    values: tuple[object, ...]


class Ledger(Context):
    def __init__(self, limits: Limits, ignore_crc: bool = False) -> None:
        super().__init__(limits, ignore_crc)
        self.path: str | None = None
        self.resource: str | None = None
        self.container: Container | None = None
        self.value: Any = None
        self.rows: list[Row] = []
        self.archives: list[ZipArchive] = []
        self.runs: list[Run] = []
        self.warnings: dict[str, Remark] = {}
        """By their text."""
        self.outermost = self
        """The reading of the file that was given, if this is of something that `--unlisted` picked from it."""

    def warn(self, code: str, message: str, *values: object) -> None:
        """A container says that its value lacks something."""
        self.warnings[filled(message, *values)] = Remark(code, values)

    def listing(self, value: object) -> list[Row]:
        return listing(value, self.limits)

    def open_zip(self, span: Span) -> ZipArchive:
        self.archives.append(super().open_zip(span))
        return self.archives[-1]

    def run_pickle(self, span: Span, operations: Operations, container: Container, part: str) -> tuple[Any, Span]:
        storages: dict[Storage, object] = {}
        vars(operations)["persistent"] = _noting(operations.persistent, storages)
        value, rest = self.run_machine(span, operations, container, part)
        self.runs.append(Run(container, part, span, value, rest, storages))
        return value, rest

    def run_machine(self, span: Span, operations: Operations, container: Container, part: str) -> tuple[Any, Span]:
        return super().run_pickle(span, operations, container, part)

    def containers(self) -> list[Container]:
        """The file's own, and those inside it."""
        return list(dict.fromkeys(filter(None, [self.container, *(run.container for run in self.runs)])))

    def values_by_file(self) -> dict[str, Any]:
        """The value of each checkpoint that was read as a whole, by its name in the input, or by the input's name."""
        container, own = self.container, os.path.basename(self.path or "")
        if container is None or container.name not in ("holder", "nemo", "shards"):
            return {own: self.value}
        if self.resource is not None:
            return {self.resource: self.value}
        if container.name == "shards":
            return {}
        if container.name == "nemo":
            ranks = (name for name in container.resources() if name.endswith("/model_weights.ckpt"))
            return {name: self.value.get(name.rpartition("/")[0]) for name in ranks if isinstance(self.value, dict)}
        names = [weights] if (weights := getattr(container, "weights", None)) else container.resources()
        return {names[0]: self.value} if len(names) == 1 else dict(self.value or {})

    def input_size(self) -> int:
        return self.outermost.budget.stored_bytes

    def files_named(self) -> list[str]:
        """Where the files that this one names would lie, such as an index's shards. Some are records, and no files."""
        if self.path is None:
            return []
        folder = self.path if os.path.isdir(self.path) else os.path.dirname(self.path)
        names = {run.span.record.partition(":")[0] for run in self.runs if run.span.record}
        return [os.path.join(folder, name) for name in names]


def _noting(resolve: Callable[[object], object], storages: dict[Storage, object]) -> Callable[[object], object]:
    def noting(identifier: object) -> object:
        result = resolve(identifier)
        if isinstance(result, Storage):
            storages.setdefault(result, identifier)
        return result

    return noting


def ledger_of(source: Any, resource: str | None, limits: Limits, ignore_crc: bool) -> Ledger:
    """`source` is whatever `ptformat.load` takes, or a span. There are no rows yet: not every value can be listed."""
    ledger = Ledger(limits, ignore_crc)
    ledger.path, ledger.resource = os.fspath(source) if isinstance(source, str | os.PathLike) else None, resource
    ledger.container, ledger.value = read(source, ledger, resource)
    return ledger


def ledger_of_value(value: object, limits: Limits, ignore_crc: bool) -> Ledger:
    ledger = Ledger(limits, ignore_crc)
    ledger.value = value
    return ledger

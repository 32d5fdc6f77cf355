"""The record of one reading of a file. It costs little more than `ptformat.load`."""

import os
from typing import Any, NamedTuple

from ptformat import Limits, Row
from ptformat.containers.base import Container
from ptformat.containers.zip import ZipArchive
from ptformat.errors import filled
from ptformat.files.observing import ObservedContext
from ptformat.files.opening import opened
from ptformat.files.quick import collector_paused
from ptformat.spans import Span
from ptformat_inspector.pickles import Pickle


class Remark(NamedTuple):
    """A container's warning, apart from its text."""

    code: str
    values: tuple[object, ...]


class Reading:
    """One file, noted down as an `Observer`. Without a call of `read`, it stands for `value` alone."""

    def __init__(self, limits: Limits, ignore_crc: bool = False, value: object = None) -> None:
        self.limits, self.context = limits, ObservedContext(limits, ignore_crc, self)
        self.path: str | None = None
        self.resource: str | None = None
        self.container: Container | None = None
        self.value: Any = value
        self.rows: list[Row] = []
        """Empty until the value is listed, which not every value can be."""
        self.archives: list[ZipArchive] = []
        self.pickles: list[Pickle] = []
        self.warnings: dict[str, Remark] = {}
        """By their text."""
        self.outermost = self
        """The reading of the file that was given, if this is of something that `--unlisted` picked from it."""

    @collector_paused()
    def read(self, source: Any, resource: str | None = None) -> "Reading":
        """Read whatever `ptformat.load` takes, or a span."""
        self.path, self.resource = os.fspath(source) if isinstance(source, str | os.PathLike) else None, resource
        with opened(source, self.context, resource) as container:
            self.container = container
            self.value = container.load() if resource is None else container.load_resource(resource)
        return self

    def on_archive(self, archive: ZipArchive) -> None:
        self.archives.append(archive)

    def on_warning(self, code: str, message: str, values: tuple[object, ...]) -> None:
        self.warnings[filled(message, *values)] = Remark(code, values)

    def on_pickle(self, span: Span, container: Container, part: str) -> Pickle:
        self.pickles.append(self.new_pickle(span, container, part))
        return self.pickles[-1]

    def new_pickle(self, span: Span, container: Container, part: str) -> Pickle:
        # A storage in a bare pickle, or a chunk of an exported program, is never put to torch.load.
        is_legacy = container.name == "legacy" and part == "object" and self.kind != "pickle"
        is_checkpoint = container.name == "checkpoint" and self.kind in ("checkpoint", "shards", "nemo", "holder")
        return Pickle(span, container, part, container.name if is_legacy or is_checkpoint else "", detailed=False)

    @property
    def kind(self) -> str:
        return self.container.name if self.container else "unknown"

    def containers(self) -> list[Container]:
        """The file's own container, and those inside it."""
        return list(dict.fromkeys(filter(None, [self.container, *(pickle.container for pickle in self.pickles)])))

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
        return self.outermost.context.budget.stored_bytes

    def files_named(self) -> list[str]:
        """Where the files that this one names would lie, such as an index's shards. Some are records, and no files."""
        if self.path is None:
            return []
        folder = self.path if os.path.isdir(self.path) else os.path.dirname(self.path)
        names = {pickle.span.record.partition(":")[0] for pickle in self.pickles if pickle.span.record}
        return [os.path.join(folder, name) for name in names]

"""One reading of a file by the reference, watched: its archives, its pickles, and every fault that is met.

The reference stops at the first fault. Here a call that fails gives a placeholder, and the pickle goes on.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ptformat.containers.base import Container
from ptformat.containers.detection import opened
from ptformat.containers.legacy import MAGIC
from ptformat.containers.zip import ZipArchive
from ptformat.errors import FormatError
from ptformat.limits import DEFAULT_LIMITS, Limits
from ptformat.naming import Row, listing
from ptformat.observation import OBSERVER, Observer
from ptformat.pickle import machine
from ptformat.pickle.machine import OPCODE_NAMES, STEPS, Machine, Meaning, Step
from ptformat.recovery.wrappers import FolderArchive
from ptformat.sources import span_of
from ptformat.spans import Span
from ptformat.tensors.kinds import Tensor
from ptformat.tensors.storages import Storage, StorageId, parse_storage_id
from ptformat.values import Global, Record

MOST_FAULTS = 10_000
# Their parts stand alone, so a fault in one need not hide those in the others.
MADE_OF_PARTS = ("shards", "package", "nemo")
PLACEHOLDER = Global("ptformat", "placeholder")

Tracer = Callable[[dict[int, Step]], dict[int, Step]]
"""Is given the machine's steps before each pickle, and may wrap them."""


class Mention(NamedTuple):
    """A storage's persistent id, as the file spells it and as it is understood."""

    spelling: Any
    parsed: StorageId
    storage: Storage
    offset: int


class Call(NamedTuple):
    target: object
    args: Any
    result: object
    offset: int


@dataclass
class Pickle:
    """What one pickle holds. Offsets are those of an instruction, from the start of the record."""

    span: Span
    archive: ZipArchive | None
    """The archive that was opened last. An unzipped checkpoint has none."""
    role: str
    """'checkpoint' or 'legacy' for the pickle that holds the value of such a file; otherwise empty."""
    protocol: int | None = None
    value: Any = None
    rest: Span | None = None
    """What follows its STOP, if that was reached."""
    opcodes: dict[str, int] = field(default_factory=dict)
    globals: dict[Global, int] = field(default_factory=dict)
    mentions: list[Mention] = field(default_factory=list)
    other_ids: list[int] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    builds: list[Call] = field(default_factory=list)
    binary_strings: list[int] = field(default_factory=list)
    """Python 2 strings that are not UTF-8."""

    def tensors(self) -> Iterator[tuple[Tensor, int]]:
        return ((call.result, call.offset) for call in self.calls if isinstance(call.result, Tensor))


@dataclass
class Survey:
    limits: Limits
    span: Span | None
    """The bytes as they were given. A folder has none."""
    tracer: Tracer
    container: Container | None = None
    value: Any = None
    rows: list[Row] = field(default_factory=list)
    faults: list[FormatError] = field(default_factory=list)
    archives: list[ZipArchive] = field(default_factory=list)
    pickles: list[Pickle] = field(default_factory=list)

    @property
    def kind(self) -> str:
        return self.container.name if self.container else "unknown"

    @property
    def wrapper(self) -> str | None:
        """What the reference took off, though torch would not."""
        if isinstance(getattr(self.container, "archive", None), FolderArchive):
            return "folder"
        gzipped = self.span is not None and self.span.head(2) == b"\x1f\x8b"
        return "gzip" if gzipped and self.kind not in ("unknown", "nemo") else None

    @contextmanager
    def noting_faults(self) -> Iterator[None]:
        try:
            yield
        except FormatError as fault:
            self.faults.append(fault)

    def opened(self, archive: ZipArchive) -> None:
        self.archives.append(archive)

    def unpickle(self, span: Span, meaning: Meaning) -> tuple[Any, Span]:
        archive = self.archives[-1] if self.archives else None
        pickle = Pickle(span, archive, self._role(span, archive))
        self.pickles.append(pickle)
        watcher = _Watcher(meaning, pickle, self.faults)
        pickle.value, pickle.rest = machine.run(span, watcher, self.tracer(watcher.steps()))
        return pickle.value, pickle.rest

    def _role(self, span: Span, archive: ZipArchive | None) -> str:
        if len(self.pickles) >= 3 and type(first := self.pickles[-3].value) is int and first == MAGIC:
            return "legacy" if self.kind != "pickle" else ""
        in_checkpoint = self.kind in ("checkpoint", "shards", "nemo", "holder") and "constants.pkl" not in (
            archive or ()
        )
        return "checkpoint" if in_checkpoint and (span.record or "").lower().endswith("data.pkl") else ""


def survey(source: Any, resource: str | None = None, limits: Limits = DEFAULT_LIMITS, tracer: Tracer = dict) -> Survey:
    """`source` is whatever `ptformat.load` takes. No storage is read, but for the tables of a nested tensor."""
    is_path = isinstance(source, str | os.PathLike)
    if not is_path or not (os.path.isfile(source) or os.path.isdir(source)):
        source, is_path = span_of(source).tobytes(), False  # A pipe can be read only once.
    found = Survey(limits, None if is_path and os.path.isdir(source) else span_of(source), tracer)
    with observed_by(found):
        with found.noting_faults(), opened(source, limits) as container:
            found.container = container
            found.value = container.load() if resource is None else container.load_resource(resource)
            found.rows = listing(found.value, limits)
        if found.container and found.kind in MADE_OF_PARTS and found.faults and resource is None:
            _read_each_part(found, found.container)
    if any(fault.rule.startswith("storage.") for fault in found.faults):
        # A storage whose id is broken looks unused.
        found.faults = [fault for fault in found.faults if fault.rule != "legacy.keys"]
    return found


def _read_each_part(found: Survey, container: Container) -> None:
    for part in container.resources():
        with found.noting_faults():
            container.load_resource(part)


@contextmanager
def observed_by(observer: Observer) -> Iterator[None]:
    token = OBSERVER.set(observer)
    try:
        yield
    finally:
        OBSERVER.reset(token)


class _Watcher:
    """A `Meaning` that takes notes on another, and survives its faults."""

    def __init__(self, meaning: Meaning, pickle: Pickle, faults: list[FormatError]) -> None:
        self.meaning, self.pickle, self.faults = meaning, pickle, faults
        self.budget = meaning.budget
        self.offset = 0
        self.has_placeholders = False

    def steps(self) -> dict[int, Step]:
        return {code: self._watched(OPCODE_NAMES[code], step) for code, step in STEPS.items()}

    def _watched(self, name: str, step: Step) -> Step:
        pickle, origin = self.pickle, self.pickle.span.origin + 1
        is_python2_string = name in ("STRING", "BINSTRING", "SHORT_BINSTRING")

        def watched(machine: Machine) -> None:
            self.offset = machine.position - origin
            if name not in pickle.opcodes:
                pickle.opcodes[name] = self.offset
            if name == "PROTO" and machine.position < machine.end:
                pickle.protocol = machine.data[machine.position]
                self._surviving(step, machine)
                return
            step(machine)
            if is_python2_string and isinstance(machine.stack[-1], bytes):
                pickle.binary_strings.append(self.offset)

        return watched

    def _surviving(self, action: Callable[..., object], *operands: object) -> object:
        try:
            return action(*operands)
        except FormatError as fault:
            if fault.rule == "limits.refuse" or len(self.faults) >= MOST_FAULTS:
                raise
            if not (self.has_placeholders and _holds_placeholder(operands)):
                own = FormatError(fault.rule, fault.message, self.pickle.span.record, self.offset)
                self.faults.append(own if fault.offset is None else fault)
            self.has_placeholders = True
            return Record(PLACEHOLDER)

    def name(self, module: str, name: str) -> Global:
        named = self.meaning.name(module, name)
        self.pickle.globals.setdefault(named, self.offset)
        return named

    def call(self, target: object, args: object) -> object:
        result = self._surviving(self.meaning.call, target, args)
        self.pickle.calls.append(Call(target, args, result, self.offset))
        return result

    def new(self, target: object, args: object, kwargs: object) -> object:
        result = self._surviving(self.meaning.new, target, args, kwargs)
        self.pickle.calls.append(Call(target, args, result, self.offset))
        return result

    def build(self, target: object, state: object) -> None:
        self._surviving(self.meaning.build, target, state)
        self.pickle.builds.append(Call(target, state, target, self.offset))

    def persistent(self, identifier: object) -> object:
        result = self._surviving(self.meaning.persistent, identifier)
        if isinstance(result, Storage):
            with suppress(FormatError):  # The tar container has ids of another form.
                self.pickle.mentions.append(Mention(identifier, parse_storage_id(identifier), result, self.offset))
        elif not _holds_placeholder(result):
            self.pickle.other_ids.append(self.offset)
        return result


def _holds_placeholder(value: object, depth: int = 4) -> bool:
    """Whether a fault only follows from an earlier one. No reconstructor looks deeper or wider than this."""
    if isinstance(value, tuple | dict) and depth and len(value) <= 10:
        items = dict.values(value) if isinstance(value, dict) else value
        return any(_holds_placeholder(item, depth - 1) for item in items)
    return isinstance(value, Record) and value.callable is PLACEHOLDER

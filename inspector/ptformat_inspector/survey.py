"""One reading of a file by the reference, watched: its archives, its pickles, and every fault that is met.

The reference stops at the first fault. Here a call that fails gives a placeholder, and the pickle goes on.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ptformat.inspection import (
    COMPRESSION_METHODS,
    DEFAULT_LIMITS,
    OPCODE_NAMES,
    Container,
    FolderArchive,
    FormatError,
    Global,
    Limits,
    Machine,
    Operations,
    Record,
    Span,
    Storage,
    StorageId,
    Tensor,
    ZipArchive,
    first_row,
    listing,
    opened,
    parse_storage_id,
    span_of,
)
from ptformat_inspector.accounting import joined_saves, xla
from ptformat_inspector.accounting.account import Account, account_of
from ptformat_inspector.accounting.ledger import Ledger

MOST_FAULTS = 10_000
PYTHON2_STRINGS = {"STRING", "BINSTRING", "SHORT_BINSTRING"}
PLACEHOLDER = Global("ptformat", "placeholder")

Tracer = Callable[["Pickle", Machine], None]
"""Is told of each instruction, once the machine has run it."""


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


@dataclass(eq=False)
class Pickle:
    """What one pickle holds. Offsets are those of an instruction, from the start of the record."""

    span: Span
    container: Container
    part: str
    role: str
    """'checkpoint' or 'legacy' for the pickle that holds the value of such a file; otherwise empty."""
    protocol: int | None = None
    value: Any = None
    opcodes: dict[str, int] = field(default_factory=dict)
    globals: dict[Global, int] = field(default_factory=dict)
    mentions: list[Mention] = field(default_factory=list)
    other_ids: list[int] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    builds: list[Call] = field(default_factory=list)
    binary_strings: list[int] = field(default_factory=list)
    """Python 2 strings that are not UTF-8."""

    @property
    def archive(self) -> ZipArchive | None:
        """An unzipped checkpoint has none."""
        archive = getattr(self.container, "archive", None)
        return archive if isinstance(archive, ZipArchive) else None

    def tensors(self) -> Iterator[tuple[Tensor, int]]:
        return ((call.result, call.offset) for call in self.calls if isinstance(call.result, Tensor))


@dataclass
class Survey(Ledger):
    limits: Limits
    span: Span | None
    """The bytes as they were given. A folder has none."""
    tracer: Tracer | None
    account: Account | None = None
    """A broken file has none."""
    faults: list[FormatError] = field(default_factory=list)
    pickles: list[Pickle] = field(default_factory=list)

    def __post_init__(self) -> None:
        super().__init__(self.limits, ignore_crc=True)  # Checking compares them, and goes on past a wrong one.

    @property
    def kind(self) -> str:
        return self.container.name if self.container else "unknown"

    @property
    def wrapper(self) -> str | None:
        """What the reference took off, though torch would not."""
        if isinstance(getattr(self.container, "archive", None), FolderArchive):
            return "folder"
        method = None if self.span is None else first_row(self.span).name
        return method if method in COMPRESSION_METHODS and self.kind not in ("unknown", "nemo") else None

    @contextmanager
    def noting_faults(self) -> Iterator[None]:
        try:
            yield
        except FormatError as fault:
            self.faults.append(fault)

    def run_machine(self, span: Span, operations: Operations, container: Container, part: str) -> tuple[Any, Span]:
        self.pickles.append(pickle := Pickle(span, container, part, self._role(container, part)))
        pickle.value, rest = _WatchedMachine(self, pickle, operations).run()
        return pickle.value, rest

    def _role(self, container: Container, part: str) -> str:
        """A chunk of an exported program, or a storage in a bare pickle, is never put to torch.load."""
        if container.name == "legacy":
            return "legacy" if part == "object" and self.kind != "pickle" else ""
        for_torch_load = self.kind in ("checkpoint", "shards", "nemo", "holder")
        return "checkpoint" if container.name == "checkpoint" and for_torch_load else ""


def survey(
    source: Any, resource: str | None = None, limits: Limits = DEFAULT_LIMITS, tracer: Tracer | None = None
) -> Survey:
    """`source` is whatever `ptformat.load` takes. No storage is read, but for the tables of a nested tensor."""
    is_path = isinstance(source, str | os.PathLike)
    if not is_path or not (os.path.isfile(source) or os.path.isdir(source)):
        source, is_path = span_of(source), False  # A pipe can be read only once.
    found = Survey(limits, None if is_path and os.path.isdir(source) else span_of(source), tracer)
    found.path, found.resource = os.fspath(source) if is_path else None, resource
    with found.noting_faults(), opened(source, found, resource) as container:
        found.container = container
        found.value = container.load() if resource is None else container.load_resource(resource)
        found.rows = listing(found.value, limits)
    if found.faults and found.span is not None:
        found.faults[0] = joined_saves.named_in(found.faults[0], found.span, limits)
    if not found.faults and not tracer:
        with suppress(FormatError):  # Now, since checking will look up every record.
            found.account = Account(found)
            if any(xla.is_reference(value) for value, _ in found.account.visits):
                found.account = account_of(source, resource, limits, ignore_crc=True)
    if found.container and found.kind in ("package", "shards", "nemo") and found.faults and resource is None:
        for part in found.container.resources():
            with found.noting_faults():
                found.container.load_resource(part)
    if any(fault.rule.startswith("storage.") for fault in found.faults):
        # A storage whose id is broken looks unused.
        found.faults = [fault for fault in found.faults if fault.rule != "legacy.keys"]
    return found


class _WatchedMachine(Machine):
    def __init__(self, survey: Survey, pickle: Pickle, operations: Operations) -> None:
        self.pickle, self.tracer = pickle, survey.tracer
        self.watcher = _Watcher(operations, pickle, survey.faults, self)
        self.shortcuts = bytearray(256)
        super().__init__(pickle.span, self.watcher)

    def transition(self, opcode: int) -> None:
        name, pickle = OPCODE_NAMES[opcode], self.pickle
        if name not in pickle.opcodes:
            pickle.opcodes[name] = self.watcher.offset
            self.shortcuts[opcode] = 0 if self.tracer else opcode
        if name == "PROTO" and self.position < self.end:
            pickle.protocol = self.data[self.position]
            self.watcher.surviving(super().transition, opcode)
        else:
            super().transition(opcode)
        if name in PYTHON2_STRINGS and isinstance(self.top(), bytes):
            pickle.binary_strings.append(self.watcher.offset)
        if self.tracer:
            self.tracer(pickle, self)


class _Watcher:
    """Operations that take notes on others, and survive their faults."""

    def __init__(self, operations: Operations, pickle: Pickle, faults: list[FormatError], machine: Machine) -> None:
        self.operations, self.pickle, self.faults, self.machine = operations, pickle, faults, machine
        self.budget, self.binary_text = operations.budget, operations.binary_text
        self.has_placeholders = False

    @property
    def offset(self) -> int:
        return self.machine.instruction - self.pickle.span.origin

    def surviving(self, action: Callable[..., object], *operands: object) -> object:
        try:
            return action(*operands)
        except FormatError as fault:
            if fault.rule == "limits.refuse" or len(self.faults) >= MOST_FAULTS:
                raise
            if not (self.has_placeholders and _holds_placeholder(operands)):
                own = FormatError(fault.code, fault.message, self.pickle.span.record, self.offset)
                self.faults.append(own if fault.offset is None else fault)
            self.has_placeholders = True
            return Record(PLACEHOLDER)

    def name(self, module: str, name: str) -> Global:
        named = self.operations.name(module, name)
        self.pickle.globals.setdefault(named, self.offset)
        return named

    def call(self, target: object, args: object) -> object:
        result = self.surviving(self.operations.call, target, args)
        self.pickle.calls.append(Call(target, args, result, self.offset))
        return result

    def new(self, target: object, args: object, kwargs: object) -> object:
        result = self.surviving(self.operations.new, target, args, kwargs)
        self.pickle.calls.append(Call(target, args, result, self.offset))
        return result

    def build(self, target: object, state: object) -> None:
        self.surviving(self.operations.build, target, state)
        self.pickle.builds.append(Call(target, state, target, self.offset))

    def persistent(self, identifier: object) -> object:
        result = self.surviving(self.operations.persistent, identifier)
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

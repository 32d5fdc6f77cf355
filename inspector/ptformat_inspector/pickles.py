"""What one pickle did as the reference ran it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from ptformat import FormatError, Global, Record, Storage, Tensor
from ptformat.containers.base import Container
from ptformat.containers.zip import ZipArchive
from ptformat.pickle.machine import Machine
from ptformat.spans import Span
from ptformat.tensors.kinds import NestedTensor
from ptformat.tensors.storages import StorageId, parse_storage_id

MOST_FAULTS = 10_000
PYTHON2_STRINGS = {"STRING", "BINSTRING", "SHORT_BINSTRING"}
DYNAMIC_INDICES, DYNAMIC_RANGE = "_dynamo_dynamic_indices", "_dynamo_dynamic_range"
PLACEHOLDER = Global("ptformat", "placeholder")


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
    """One pickle, noted down as a `PickleObserver`. An offset is that of an instruction in its record."""

    span: Span
    container: Container
    part: str
    role: str
    """'checkpoint' or 'legacy' for the pickle that holds the value of such a file; otherwise empty."""
    detailed: bool
    """Whether it notes the fields from `faults` on. An operation that fails then gives a placeholder."""
    value: Any = None
    rest: Span | None = None
    """What follows it. None if it was not run to its end."""
    ids: list[tuple[Any, object, int]] = field(default_factory=list)
    """Each persistent id, with what it stands for and its offset."""
    faults: list[FormatError] = field(default_factory=list)
    """Those of the whole file."""
    trace: list[tuple[bytes, object]] | None = None
    """If asked for: the bytes of each instruction, and the value that it left on top of the stack."""
    protocol: int | None = None
    opcodes: dict[str, int] = field(default_factory=dict)
    globals: dict[Global, int] = field(default_factory=dict)
    calls: list[Call] = field(default_factory=list)
    builds: list[Call] = field(default_factory=list)
    binary_strings: list[int] = field(default_factory=list)
    """Python 2 strings that are not UTF-8."""
    has_placeholders: bool = False

    @property
    def archive(self) -> ZipArchive | None:
        """The zip that it is a record of. An unzipped checkpoint has none."""
        archive = getattr(self.container, "archive", None)
        return archive if isinstance(archive, ZipArchive) else None

    @cached_property
    def storages(self) -> dict[Storage, object]:
        """Each storage that it names, with one of its persistent ids."""
        return {result: identifier for identifier, result, _ in self.ids if isinstance(result, Storage)}

    @cached_property
    def mentions(self) -> list[Mention]:
        found = []
        for identifier, result, offset in self.ids:
            if isinstance(result, Storage):
                with suppress(FormatError):  # The tar container has ids of another form.
                    found.append(Mention(identifier, parse_storage_id(identifier), result, offset))
        return found

    @cached_property
    def other_ids(self) -> list[int]:
        """The offsets of the persistent ids that stand for no storage."""
        return [at for _, result, at in self.ids if not isinstance(result, Storage) and not _holds_placeholder(result)]

    @cached_property
    def device_uses(self) -> list[tuple[int, str, bool]]:
        """The first use of each device: its offset, and whether a storage is located there or a tensor moved there."""
        seen, uses = {"cpu", "meta"}, []
        for mention in self.mentions:
            if (location := mention.storage.device) not in seen:  # Only a storage's first mention counts.
                seen.add(location)
                uses.append((mention.offset, location, True))
        for tensor, offset in self.tensors():
            if str(tensor.device) not in seen and not str(tensor.device).startswith("cpu:"):
                seen.add(str(tensor.device))
                uses.append((offset, str(tensor.device), False))
        return uses

    @cached_property
    def unranged_marks(self) -> list[int]:
        """The offsets of the jagged tensors whose cached lengths are marked as dynamic, with no range."""
        found = []
        for call in self.calls if any(name.name == "_rebuild_njt" for name in self.globals) else ():
            match call.result:
                case NestedTensor(arguments={"_metadata_cache": dict(cache)}):
                    states = (each.state for each in cache.values() if isinstance(each, Tensor))
                    marks = (state for state in states if isinstance(state, dict) and DYNAMIC_INDICES in state)
                    found += [call.offset for state in marks if DYNAMIC_RANGE not in state]
        return found

    def tensors(self) -> Iterator[tuple[Tensor, int]]:
        return ((call.result, call.offset) for call in self.calls if isinstance(call.result, Tensor))

    def before(self, opcode: str, machine: Machine, offset: int) -> bool:
        self.opcodes.setdefault(opcode, offset)
        return self.trace is not None or opcode in PYTHON2_STRINGS

    def after(self, opcode: str, machine: Machine, offset: int) -> None:
        if opcode == "PROTO":
            self.protocol = machine.data[machine.position - 1]
        elif opcode in PYTHON2_STRINGS and isinstance(machine.top(), bytes):
            self.binary_strings.append(offset)
        if self.trace is not None:
            spelling = machine.data[machine.instruction : machine.position]
            self.trace.append((spelling, machine.stack[-1] if machine.stack else None))

    def on_operation(self, name: str, operands: tuple[Any, ...], result: Any, offset: int) -> None:
        if name == "persistent":
            self.ids.append((operands[0], result, offset))
        elif name == "name":
            self.globals.setdefault(result, offset)
        elif name == "build":
            self.builds.append(Call(operands[0], operands[1], operands[0], offset))
        else:
            self.calls.append(Call(operands[0], operands[1], result, offset))

    def on_fault(self, fault: FormatError, operands: tuple[Any, ...], offset: int) -> object:
        if not self.detailed or fault.rule == "limits.refuse" or len(self.faults) >= MOST_FAULTS:
            raise fault
        if not (self.has_placeholders and _holds_placeholder(operands)):
            placed = FormatError(fault.code, fault.message, self.span.record, offset)
            self.faults.append(placed if fault.offset is None else fault)
        self.has_placeholders = True
        return Record(PLACEHOLDER)

    def on_end(self, value: object, rest: Span) -> None:
        self.value, self.rest = value, rest


def _holds_placeholder(value: object, depth: int = 4) -> bool:
    """Whether a fault only follows from an earlier one. No reconstructor looks deeper or wider than this."""
    if isinstance(value, tuple | dict) and depth and len(value) <= 10:
        items = dict.values(value) if isinstance(value, dict) else value
        return any(_holds_placeholder(item, depth - 1) for item in items)
    return isinstance(value, Record) and value.callable is PLACEHOLDER

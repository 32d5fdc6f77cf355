"""The hook through which another package watches a reading: give `ObservedContext` an `Observer`.

Unlike `ptformat` itself, this may change with any release. An offset counts from the start of the pickle's record.
"""

from collections.abc import Callable
from typing import Any, Protocol

from ptformat.containers.base import Container
from ptformat.containers.zip import ZipArchive
from ptformat.errors import FormatError
from ptformat.files.quick import QuickContext, QuickMachine
from ptformat.limits import Limits
from ptformat.pickle.machine import OPCODE_NAMES, Machine, Operations
from ptformat.spans import Span


class PickleObserver(Protocol):
    detailed: bool
    """If not, it is told of no instruction, and of no operation but `persistent`. That costs almost no time."""

    def before(self, opcode: str, machine: Machine, offset: int) -> bool:
        """An instruction is about to run. After False, others with this opcode may run unobserved."""

    def after(self, opcode: str, machine: Machine, offset: int) -> None: ...

    def on_operation(self, name: str, operands: tuple[Any, ...], result: Any, offset: int) -> None:
        """The method of `Operations` with this name has returned."""

    def on_fault(self, fault: FormatError, operands: tuple[Any, ...], offset: int) -> object:
        """An operation failed, or the protocol is unknown. Raise the fault, or return a result to go on with."""

    def on_end(self, value: object, rest: Span) -> None: ...


class Observer(Protocol):
    def on_archive(self, archive: ZipArchive) -> None: ...

    def on_warning(self, code: str, message: str, values: tuple[object, ...]) -> None: ...

    def on_pickle(self, span: Span, container: Container, part: str) -> PickleObserver:
        """A pickle is about to run. Others can run before it ends."""


class ObservedContext(QuickContext):
    def __init__(self, limits: Limits, ignore_crc: bool, observer: Observer) -> None:
        super().__init__(limits, ignore_crc)
        self.observer = observer

    def open_zip(self, span: Span) -> ZipArchive:
        archive = super().open_zip(span)
        self.observer.on_archive(archive)
        return archive

    def run_pickle(self, span: Span, operations: Operations, container: Container, part: str) -> tuple[Any, Span]:
        observer = self.observer.on_pickle(span, container, part)
        value, rest = _ObservedOperations(span, operations, observer).run()
        observer.on_end(value, rest)
        return value, rest

    def warn(self, code: str, message: str, *values: object) -> None:
        self.observer.on_warning(code, message, values)


class _ObservedOperations:
    def __init__(self, span: Span, operations: Operations, observer: PickleObserver) -> None:
        self.observer, self.budget, self.binary_text = observer, operations.budget, operations.binary_text
        self.name = self._observed("name", operations.name)
        self.call = self._observed("call", operations.call)
        self.new = self._observed("new", operations.new)
        self.build = self._observed("build", operations.build)
        self.persistent = self._observed("persistent", operations.persistent)
        self.machine = _ObservedMachine(span, self, observer) if observer.detailed else QuickMachine(span, self)

    def run(self) -> tuple[Any, Span]:
        try:
            return self.machine.run()
        finally:
            del self.machine  # The two refer to each other, which would keep the memo alive.

    def _observed(self, name: str, operation: Callable[..., Any]) -> Callable[..., Any]:
        def observed(*operands: Any) -> Any:
            offset = self.machine.instruction - self.machine.span.origin
            try:
                result = operation(*operands)
            except FormatError as fault:
                result = self.observer.on_fault(fault, operands, offset)
            self.observer.on_operation(name, operands, result, offset)
            return result

        return observed if self.observer.detailed or name == "persistent" else operation


class _ObservedMachine(QuickMachine):
    def __init__(self, span: Span, operations: Operations, observer: PickleObserver) -> None:
        super().__init__(span, operations)
        self.observer, self.shortcuts = observer, bytearray(256)

    def transition(self, opcode: int) -> None:
        name, offset = OPCODE_NAMES[opcode], self.instruction - self.span.origin
        if not self.observer.before(name, self, offset):
            self.shortcuts[opcode] = opcode
        try:
            super().transition(opcode)
        except FormatError as fault:
            if fault.rule != "pickle.protocol":  # Any other leaves the stack in no state to go on from.
                raise
            self.observer.on_fault(fault, (), offset)
        self.observer.after(name, self, offset)

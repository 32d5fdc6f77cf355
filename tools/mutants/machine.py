"""Python's own unpickler, made inert, and the means to rewrite its opcodes."""

import io
import pickle
import struct
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, ClassVar, cast

from mutants import meanings
from mutants.switches import bug
from mutants.views import View
from ptformat import Global, Record

Memo = dict[float, Any]
"""The indexes are integers, unless a bug keeps two tables in one."""
Persistent = Callable[[Any], Any]
Usual = Callable[[], None]
Rewrite = Callable[["Machine", Usual], None]


class Machine(pickle._Unpickler):
    dispatch: ClassVar[dict[int, Callable[[Any], None]]] = dict(pickle._Unpickler.dispatch)
    # Python's unpickler sets these in `load`, but its type stubs leave them out.
    stack: list[Any]
    metastack: list[list[Any]]
    append: Callable[[Any], None]
    read: Callable[[int], bytes]
    readline: Callable[[], bytes]

    def __init__(self, stream: io.BytesIO, persistent: Persistent | None = None, memo: Memo | None = None) -> None:
        super().__init__(stream, encoding="bytes")
        self.stream, self.persistent = stream, persistent
        self.announced: int | None = None
        self.frame_end: int | None = None
        self.memo = {} if memo is None else memo
        # What a bug may carry over from one value to the next.
        self.globals: dict[str, Global] = {}
        self.texts: dict[tuple[int, str], str] = {}
        self.instances: dict[Global | Record, Record] = {}
        self.flags: dict[str, bool] = {}
        self.puts, self.memoized = 0, -1
        self.memo_array: list[None] = []

    def persistent_load(self, identifier: Any) -> Any:
        return (self.persistent or super().persistent_load)(identifier)

    def find_class(self, module: str, name: str) -> Global:
        if module.endswith("\r"):
            if not bug("opcodes: strips a carriage return from a global's lines"):
                raise ValueError("converted line ends")
            module, name = module[:-1], name.removesuffix("\r")
        found = meanings.named(module, name)
        if found.module != module and (self.announced or 0) > 2 and bug("calls: renames only up to protocol 2"):
            found = Global(module, name)
        first = self.globals.setdefault(name, found)
        return first if first != found and bug("calls: caches globals by name without the module") else found

    def call(self, target: Any, args: Any) -> Any:
        value = meanings.called(target, args)
        if type(value) is Record and not args:
            first = self.instances.setdefault(target, value)
            if first is not value and bug("calls: makes one object for each class that takes no arguments"):
                return first
        if type(value) is View:
            if self.flags and not value.flags and bug("flags: stay set for the tensors that follow"):
                value.flags = self.flags
            self.flags = value.flags
        return value

    def pop_mark(self) -> list[Any]:
        if not self.metastack and bug("opcodes: takes the bottom of the stack for a missing mark"):
            self.metastack.append([])
        items: list[Any] = cast(Any, super()).pop_mark()
        return items

    def _instantiate(self, target: Any, args: Iterable[Any]) -> None:
        self.append(self.call(target, tuple(args)))

    def _decode_string(self, data: bytes) -> str | bytes:
        if not data.isascii() and bug("text: reads Python 2 strings as Latin-1"):
            return data.decode("latin1")
        if bug("text: keeps Python 2 strings as bytes"):
            return data
        try:
            return data.decode()
        except UnicodeDecodeError:
            return data.decode(errors="replace") if bug("text: forces binary Python 2 strings into text") else data

    def number(self, layout: str) -> int:
        return int(struct.unpack(layout, self.read(struct.calcsize(layout)))[0])


def around(*names: str) -> Callable[[Rewrite], None]:
    """Replace opcodes by a function that also gets the usual step, to run or not."""

    def register(function: Rewrite) -> None:
        def step(usual: Callable[[Machine], None], m: Machine) -> None:
            function(m, lambda: usual(m))

        for name in names:
            code = getattr(pickle, name)[0]
            Machine.dispatch[code] = partial(step, Machine.dispatch[code])

    return register


def after(*names: str) -> Callable[[Callable[[Any], object]], None]:
    """Pass the value that opcodes leave on the stack through a function."""

    def register(function: Callable[[Any], object]) -> None:
        @around(*names)
        def step(m: Machine, usual: Usual) -> None:
            usual()
            m.stack[-1] = function(m.stack[-1])

    return register

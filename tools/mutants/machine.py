"""Python's own unpickler, made inert, and the means to rewrite its opcodes."""

import pickle
import struct

from mutants import meanings
from mutants.switches import bug
from mutants.views import View
from ptformat import Global, Record


class Machine(pickle._Unpickler):
    dispatch = dict(pickle._Unpickler.dispatch)  # noqa: RUF012

    def __init__(self, stream, persistent=None, memo=None):
        super().__init__(stream, encoding="bytes")
        self.stream, self.announced, self.frame_end = stream, None, None
        self.memo = {} if memo is None else memo
        # What a bug may carry over from one value to the next.
        self.globals, self.texts, self.instances, self.flags = {}, {}, {}, {}
        if persistent:
            self.persistent_load = persistent

    def find_class(self, module, name):
        if module.endswith("\r"):
            if not bug("opcodes: strips a carriage return from a global's lines"):
                raise ValueError("converted line ends")
            module, name = module[:-1], name.removesuffix("\r")
        found = meanings.named(module, name)
        if found.module != module and (self.announced or 0) > 2 and bug("calls: renames only up to protocol 2"):
            found = Global(module, name)
        first = self.globals.setdefault(name, found)
        return first if first != found and bug("calls: caches globals by name without the module") else found

    def call(self, target, args):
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

    def pop_mark(self):
        if not self.metastack and bug("opcodes: takes the bottom of the stack for a missing mark"):
            self.metastack.append([])
        return super().pop_mark()

    def _instantiate(self, target, args):
        self.append(self.call(target, tuple(args)))

    def _decode_string(self, data):
        if not data.isascii() and bug("text: reads Python 2 strings as Latin-1"):
            return data.decode("latin1")
        if bug("text: keeps Python 2 strings as bytes"):
            return data
        try:
            return data.decode()
        except UnicodeDecodeError:
            return data.decode(errors="replace") if bug("text: forces binary Python 2 strings into text") else data

    def number(self, layout):
        return struct.unpack(layout, self.read(struct.calcsize(layout)))[0]


def around(*names):
    """Replace opcodes by a function that also gets the usual step, to run or not."""

    def register(function):
        for name in names:
            code = getattr(pickle, name)[0]
            usual = Machine.dispatch[code]
            Machine.dispatch[code] = lambda m, usual=usual: function(m, lambda: usual(m))

    return register


def after(*names):
    """Pass the value that opcodes leave on the stack through a function."""

    def register(function):
        @around(*names)
        def step(m, usual):
            usual()
            m.stack[-1] = function(m.stack[-1])

    return register

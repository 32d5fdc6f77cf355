"""Speed, and no meaning: subclasses of the plain code, which `load` and `save` choose.

A shortcut takes only what is common and regular, and leaves the rest to the plain code, so only that reports a fault.
The tests read the corpus with the plain reader and with this one, and hold the two to the same results.
"""

import gc
import itertools
import struct
import zlib
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from ptformat.containers.archive import STORED, fold
from ptformat.containers.base import Context
from ptformat.containers.storage_records import ArchiveStorages
from ptformat.containers.zip import FOLDER_ATTRIBUTE, LOCAL, UNREADABLE, ZipArchive
from ptformat.files.file_bytes import FileBytes
from ptformat.files.sources import spooled
from ptformat.pickle.costs import MeteredCalls
from ptformat.pickle.machine import DOUBLE, Machine
from ptformat.spans import Span
from ptformat.tensors.dtypes import STORAGE_CLASSES
from ptformat.tensors.kinds import DenseTensor
from ptformat.tensors.storages import Storage
from ptformat.values import Global
from ptformat.writing.zip import ZipOutput

UINT32, INT32 = struct.Struct("<I").unpack_from, struct.Struct("<i").unpack_from


class QuickMachine(Machine):
    shortcuts = bytearray(range(256))
    """Each opcode at its own index. A subclass that has to see an opcode puts a zero there."""

    def next_opcode(self) -> int:
        """First run the commonest opcodes, in one loop, up to any other."""
        whole, at = self.data, self.position
        if at >= self.end or not isinstance(whole, (bytes, FileBytes)):
            return super().next_opcode()
        first, data = (0, whole) if isinstance(whole, bytes) else whole.block_with(at, at + 1)
        at -= first
        if not self.shortcuts[code := data[at]]:
            self.instruction, self.position = self.position, self.position + 1
            return code
        stack, memo, count = self.stack, self.memo, 0
        call, persistent, shortcuts = self.operations.call, self.operations.persistent, self.shortcuts
        last = min(self.end - first - 5, len(data) - 5, at + self.budget.instructions_left)
        try:
            for count in itertools.count():  # noqa: B007 - it is read after the loop.
                if at >= last:
                    break
                code = shortcuts[data[at]]
                if code == 0x72:  # LONG_BINPUT
                    memo[UINT32(data, at + 1)[0]] = stack[-1]
                    at += 5
                elif code == 0x4B:  # BININT1
                    stack.append(data[at + 1])
                    at += 2
                elif code == 0x68:  # BINGET
                    stack.append(memo[data[at + 1]])
                    at += 2
                elif code == 0x28:  # MARK
                    self.marked.append(stack)
                    stack = []
                    at += 1
                elif code == 0x74:  # TUPLE
                    items, stack = tuple(stack), self.marked.pop()
                    stack.append(items)
                    at += 1
                elif code == 0x58 and (end := at + 5 + UINT32(data, at + 1)[0]) < last:  # BINUNICODE
                    stack.append(data[at + 5 : end].decode())
                    at = end
                elif code == 0x52:  # REDUCE
                    self.instruction = first + at
                    stack[-2] = call(stack[-2], stack[-1])
                    del stack[-1]
                    at += 1
                elif code == 0x51:  # BINPERSID
                    self.instruction = first + at
                    stack[-1] = persistent(stack[-1])
                    at += 1
                elif code == 0x86:  # TUPLE2
                    stack[-1] = stack.pop(-2), stack[-1]
                    at += 1
                elif code == 0x85:  # TUPLE1
                    stack[-1] = (stack[-1],)
                    at += 1
                elif code == 0x89 or code == 0x29:  # NEWFALSE, EMPTY_TUPLE
                    stack.append(False if code == 0x89 else ())
                    at += 1
                elif code == 0x4D:  # BININT2
                    stack.append(data[at + 1] | data[at + 2] << 8)
                    at += 3
                elif code == 0x5D:  # EMPTY_LIST
                    stack.append([])
                    at += 1
                elif code == 0x61 and type(stack[-2]) is list:  # APPEND
                    stack[-2].append(stack.pop())
                    at += 1
                elif code == 0x71:  # BINPUT
                    memo[data[at + 1]] = stack[-1]
                    at += 2
                elif code == 0x6A:  # LONG_BINGET
                    stack.append(memo[UINT32(data, at + 1)[0]])
                    at += 5
                elif code == 0x4A:  # BININT
                    stack.append(INT32(data, at + 1)[0])
                    at += 5
                elif code == 0x47 and at + 9 < last:  # BINFLOAT
                    stack.append(DOUBLE.unpack_from(data, at + 1)[0])
                    at += 9
                else:
                    break
        except (LookupError, UnicodeDecodeError):
            pass  # The stack has not changed, and the machine will meet the same opcode.
        self.position, self.stack = first + at, stack
        self.budget.instructions_left -= count
        return super().next_opcode()


class QuickCalls(MeteredCalls):
    def call(self, f: Any, args: Any) -> object:
        """Nearly every call in a large file makes a plain tensor, or the empty dict of its hooks."""
        if type(f) is Global and type(args) is tuple:
            if not args and f.full_name == "collections.OrderedDict":
                return OrderedDict()
            if len(args) == 6 and f.full_name == "torch._utils._rebuild_tensor_v2" and _is_regular(*args):
                storage, offset, size, stride, _, _ = args
                self.budget.spend(6 + 2 * len(size))
                return DenseTensor(storage.dtype, size, stride, storage=storage, offset=offset)
        return super().call(f, args)


def _is_regular(storage: Any, offset: Any, size: Any, stride: Any, requires_grad: Any, hooks: Any) -> bool:
    if type(storage) is not Storage or storage.retypes or requires_grad is not False or type(hooks) is not OrderedDict:
        return False
    if hooks or type(size) is not tuple or type(stride) is not tuple or not len(size) == len(stride) <= 64:
        return False
    for number in (offset, *size, *stride):
        if type(number) is not int or not 0 <= number < 0x8000_0000_0000_0000:
            return False
    return True


class QuickStorages(ArchiveStorages):
    def resolve(self, identifier: Any) -> Storage:
        """Nearly every id is the first mention of a storage, whose record is stored in a sound zip."""
        archive, known = self.archive, self.table.by_key
        if type(identifier) is not tuple or len(identifier) != 5 or type(archive) is not ZipArchive:
            return super().resolve(identifier)
        tag, cls, key, location, count = identifier
        if tag == "storage" and type(cls) is Global and type(key) is type(location) is str and type(count) is int:
            dtype, member = STORAGE_CLASSES.get(cls.name), archive.by_name.get(fold(self.record_name(key)))
            is_odd = not member or member.flags & UNREADABLE or member.attributes & FOLDER_ATTRIBUTE or "\0" in key
            if dtype and member and member.method == STORED and not (is_odd or archive.duplicates or key in known):
                room = archive.body.end - archive.body.start - LOCAL.size - member.header_offset
                if 0 <= (nbytes := count * dtype.size) <= member.size == member.stored_size <= room:
                    archive.needed.add(member.name)
                    known[key] = Storage(dtype.name, nbytes, location, partial(archive.open, member), self.byteorder)
                    return known[key]
        return super().resolve(identifier)


class QuickContext(Context):
    machine_class, calls_class, storages_class = QuickMachine, QuickCalls, QuickStorages

    def collect(self, blocks: Iterator[bytes]) -> Span:
        return spooled(blocks)


class QuickZipOutput(ZipOutput):
    def write_summed(self, chunk: bytes | memoryview, crc: int) -> int:
        """Summing takes as long as writing, so a second core does it."""
        if len(chunk) < 1 << 20:
            return super().write_summed(chunk, crc)
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(1) as pool:
            summed = pool.submit(zlib.crc32, chunk, crc)
            self._write(chunk)
            return summed.result()


@contextmanager
def collector_paused() -> Iterator[None]:
    """Stop Python's search for garbage. Reading drops almost no object, and the search would be a third of it."""
    if not gc.isenabled():  # Whoever stopped it, another thread perhaps, will start it again.
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        if gc.get_count()[0] > 100_000 and not gc.get_freeze_count():
            gc.freeze()  # With the next line, this makes them all old, or the first search would walk every one.
            gc.unfreeze()
        gc.enable()

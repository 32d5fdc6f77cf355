"""The pickle layer of the loader: Python's own unpickler, made inert, with a few opcodes rewritten."""

import io
import itertools
import math
import pickle
import struct
from collections import OrderedDict

from mutants import meanings
from mutants.switches import bug, require
from ptformat import Record


class Machine(pickle._Unpickler):
    dispatch = dict(pickle._Unpickler.dispatch)  # noqa: RUF012

    def __init__(self, stream, persistent=None):
        super().__init__(stream, encoding="bytes")
        if persistent:
            self.persistent_load = persistent

    def find_class(self, module, name):
        return meanings.named(module, name)

    def call(self, target, args):
        return meanings.called(target, args)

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


def unpickle(data, persistent=None):
    if data[-1:] != b"." and bug("opcodes: takes the end of the data for STOP"):
        data += b"."
    if data[-1:] != b"." and b"." in data:
        require(not bug("opcodes: wants STOP to be the last byte"), "bytes after STOP")
    return Machine(io.BytesIO(data), persistent).load()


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


def unknown(m):
    require(bug("opcodes: skips bytes that are no opcode"), "unknown opcode")


Machine.dispatch |= {code: unknown for code in range(256) if code not in Machine.dispatch}


@around("PROTO")
def protocol(m, usual):
    version = m.read(1)[0]
    require(version <= 5, "unknown protocol", unless="opcodes: accepts any protocol")
    require(version == 2 or not bug("opcodes: knows only protocol 2"), "unknown protocol")


@around("FRAME")
def frame(m, usual):
    length = m.number("<Q")
    require(not hasattr(m, "framed") or not bug("opcodes: expects a single frame"), "second frame")
    stream = m.framed = m._file_read.__self__
    fits = length <= len(stream.getbuffer()) - stream.tell()
    require(fits, "long frame", unless="opcodes: ignores the length of a frame")


@around("STOP")
def stop(m, usual):
    if len(m.stack) > 1 and bug("opcodes: returns the bottom of the stack"):
        del m.stack[1:]
    usual()


@around("POP")
def pop(m, usual):
    if m.stack or not bug("opcodes: cannot POP a mark"):
        usual()


@around("POP_MARK")
def pop_mark(m, usual):
    items = m.pop_mark()
    m.stack += items if bug("opcodes: POP_MARK drops only the mark") else []


@around("DUP")
def duplicate(m, usual):
    top = m.stack[-1]
    m.append(top.copy() if isinstance(top, list | dict) and bug("opcodes: DUP copies") else top)


@around("EXT1", "EXT2", "EXT4", "NEXT_BUFFER")
def outside_the_file(m, usual):
    try:
        usual()
    except (ValueError, pickle.UnpicklingError):
        require(bug("opcodes: puts None for what is not in the file"), "not in the file")
        m.append(None)


@after("READONLY_BUFFER")
def read_only(value):
    return bytes(value)


@after("BININT1")
def one_byte(value):
    return value - 256 if value > 127 and bug("numbers: BININT1 is signed") else value


@after("BININT2")
def two_bytes(value):
    return value - 65536 if value > 32767 and bug("numbers: BININT2 is signed") else value


@after("BININT")
def four_bytes(value):
    return value + 2**32 if value < 0 and bug("numbers: BININT is unsigned") else value


@after("INT")
def decimal(value):
    if type(value) is bool:
        return int(value) if bug("numbers: INT 00 and 01 are not booleans") else value
    if value in (0, 1) and bug("numbers: INT 0 and 1 are booleans"):
        return bool(value)
    return (value + 2**31) % 2**32 - 2**31 if abs(value) >= 2**31 and bug("numbers: INT has 32 bits") else value


@around("LONG")
def decimal_long(m, usual):
    line = m.readline()[:-1]
    require(line.endswith(b"L") or not bug("numbers: LONG needs its L"), "no suffix")
    m.append(int(line.removesuffix(b"L")))


def long_of(data):
    require(data or not bug("numbers: cannot read an integer of no bytes"), "no bytes")
    if len(data) > 8 and bug("numbers: keeps 64 bits of a long integer"):
        data = data[:8]
    value = int.from_bytes(data, "little", signed=True)
    if value < 0 and bug("numbers: long integers are unsigned"):
        return int.from_bytes(data, "little")
    return int(float(value)) if 2**53 < abs(value) < 2**999 and bug("numbers: integers are doubles") else value


@around("LONG1")
def long1(m, usual):
    length = m.number("B")
    require(length < 128 or not bug("numbers: the length of LONG1 is signed"), "negative length")
    m.append(long_of(m.read(length)))


@around("LONG4")
def long4(m, usual):
    length = m.number("<i")
    require(length >= 0, "negative length", unless="numbers: a negative length is taken for zero")
    m.append(long_of(m.read(max(length, 0))))


@after("BINFLOAT")
def double(value):
    if bug("numbers: BINFLOAT is little-endian"):
        return struct.unpack("<d", struct.pack(">d", value))[0]
    if abs(value) < 1e38 and bug("numbers: floats are single precision"):
        return struct.unpack("f", struct.pack("f", value))[0]
    if value == 0 and bug("numbers: loses the sign of zero"):
        return 0.0
    return int(value) if value.is_integer() and bug("numbers: whole floats become integers") else value


@after("FLOAT")
def decimal_float(value):
    return 0.0 if not math.isfinite(value) and bug("numbers: FLOAT reads inf and nan as zero") else value


@around("BINUNICODE", "SHORT_BINUNICODE", "BINUNICODE8")
def utf8(m, usual):
    try:
        usual()
    except UnicodeDecodeError as error:
        require(bug("text: replaces bytes that are not UTF-8"), "not UTF-8")
        m.append(error.object.decode(errors="replace"))
    text = m.stack[-1]
    if "\0" in text and bug("text: stops at NUL"):
        m.stack[-1] = text.partition("\0")[0]
    if text.startswith("\ufeff") and bug("text: strips a byte order mark"):
        m.stack[-1] = text[1:]
    if not text.isascii() and bug("text: reads UTF-8 as Latin-1"):
        m.stack[-1] = text.encode("utf-8", "surrogatepass").decode("latin1")
    if max(text, default="") > "\uffff" and bug("text: keeps 16 bits of a character"):
        m.stack[-1] = "".join(chr(ord(character) & 0xFFFF) for character in text)
    if len(text) > 255 and bug("text: has a buffer of 255 characters"):
        m.stack[-1] = text[:255]


@around("UNICODE")
def escaped(m, usual):
    line = m.readline()[:-1]
    if bug("text: UNICODE is not unescaped"):
        return m.append(line.decode("latin1"))
    if bug("text: UNICODE takes every backslash escape"):
        return m.append(line.replace(b"\\n", b"\n").replace(b"\\\\", b"\\").decode("raw-unicode-escape"))
    if line != line.strip() and bug("text: trims lines"):
        line = line.strip()
    m.append(line.decode("raw-unicode-escape"))


@around("STRING")
def quoted(m, usual):
    if bug("text: STRING is not unescaped"):
        return m.append(m.readline()[1:-2].decode("latin1"))
    usual()


@after("SHORT_BINBYTES", "BINBYTES", "BINBYTES8")
def raw(value):
    return value.decode("latin1") if bug("text: bytes become text") else value


@after("BYTEARRAY8")
def mutable(value):
    return bytes(value) if bug("text: a bytearray becomes bytes") else value


def store(m, index):
    if index in m.memo and bug("memo: keeps the first value stored at an index"):
        return
    if index != len(m.memo) and bug("memo: appends, whatever the index"):
        index = len(m.memo)
    if index > 1 << 28 and bug("safety: the memo is an array as long as its highest index"):
        m.table = [None] * (1 << 29)
    if index > 65535 and bug("memo: keeps 16 bits of an index when storing"):
        index &= 65535
    m.memo[index] = m.stack[-1]
    m.puts = getattr(m, "puts", 0) + 1


def recall(m, index):
    if index not in m.memo:
        require(bug("memo: gives None for an index never stored"), "no such entry")
    value = m.memo.get(index)
    if type(value) in (list, dict, set) and bug("memo: gives a copy"):
        value = value.copy()
    if type(value) is list and bug("memo: gives a list as it was when stored"):
        value = []
    m.append(value)


def wide_index(m):
    index = m.number("<I")
    return index & 255 if index > 255 and bug("memo: keeps 8 bits of a long index") else index


def next_index(m):
    if m.memo and max(m.memo) + 1 != len(m.memo) and bug("memo: MEMOIZE follows the highest index"):
        return max(m.memo) + 1
    puts, m.memoized = getattr(m, "puts", 0), getattr(m, "memoized", -1) + 1
    if m.memoized != len(m.memo) and bug("memo: MEMOIZE has a counter of its own"):
        return m.memoized
    return puts if puts != len(m.memo) and bug("memo: MEMOIZE counts an overwritten entry twice") else len(m.memo)


def short_index(m):
    index = m.number("B")
    return index - 256 if index > 127 and bug("memo: BINGET is signed") else index


around("PUT")(lambda m, usual: store(m, int(m.readline())))
around("BINPUT")(lambda m, usual: store(m, m.number("B")))
around("LONG_BINPUT")(lambda m, usual: store(m, wide_index(m)))
around("MEMOIZE")(lambda m, usual: store(m, next_index(m)))
around("GET")(lambda m, usual: recall(m, int(m.readline())))
around("BINGET")(lambda m, usual: recall(m, short_index(m)))
around("LONG_BINGET")(lambda m, usual: recall(m, wide_index(m)))


@after("TUPLE3")
def triple(value):
    return value[::-1] if bug("containers: TUPLE3 is reversed") else value


@after("LIST")
def whole_list(value):
    return [] if value and bug("containers: LIST is always empty") else value


@after("DICT")
def whole_dict(value):
    return {} if value and bug("containers: DICT is always empty") else value


@after("FROZENSET")
def frozen(value):
    return set(value) if bug("containers: a frozenset becomes a set") else value


def extend(items, target):
    target = target.items if isinstance(target, Record) else target
    require(isinstance(target, list), "not a list", unless="containers: drops items that have no list")
    if target and len(items) > 1 and bug("containers: a second APPENDS replaces the first"):
        target.clear()
    if isinstance(target, list):
        target += items


def is_small(key):
    parts = [key]
    for part in itertools.islice(parts, 1000):
        parts += part if isinstance(part, tuple) else ()
    return len(parts) < 1000


def update(flat, target):
    target = target.entries if isinstance(target, Record) else target
    require(isinstance(target, dict), "not a dict")
    require(len(flat) % 2 == 0, "odd", unless="containers: drops a key that has no value")
    if target and len(flat) > 2 and bug("containers: a second SETITEMS replaces the first"):
        target.clear()
    for key, value in zip(flat[::2], flat[1::2], strict=False):
        require(is_small(key), "key too large")
        if type(key) is not str and bug("containers: drops entries whose key is not text"):
            continue
        if type(key) is int and bug("containers: integer keys become text"):
            key = str(key)
        if key in target and bug("containers: the first of two equal keys wins"):
            continue
        if key in target and bug("containers: a repeated key moves to the end"):
            del target[key]
        target[key] = value


@around("ADDITEMS")
def add_items(m, usual):
    if m.metastack[-1][-1] and bug("containers: a second ADDITEMS replaces the first"):
        m.metastack[-1][-1].clear()
    usual()


around("APPEND")(lambda m, usual: extend([m.stack.pop()], m.stack[-1]))
around("APPENDS")(lambda m, usual: extend(m.pop_mark(), m.stack[-1]))
around("SETITEM")(lambda m, usual: update([m.stack.pop(-2), m.stack.pop()], m.stack[-1]))
around("SETITEMS")(lambda m, usual: update(m.pop_mark(), m.stack[-1]))
around("REDUCE", "NEWOBJ")(lambda m, usual: m.append(m.call(m.stack.pop(-2), m.stack.pop())))


@around("NEWOBJ_EX")
def with_keywords(m, usual):
    kwargs, args, target = m.stack.pop(), m.stack.pop(), m.stack.pop()
    m.append(Record(target, args, {} if bug("calls: drops keyword arguments") else dict(**kwargs)))


@around("BUILD")
def build(m, usual):
    state, target = m.stack.pop(), m.stack[-1]
    if isinstance(target, OrderedDict):
        if set(state) != {"_metadata"} and bug("calls: BUILD adds to an OrderedDict's entries"):
            return target.update(state)
        return vars(target).update(state)
    require(isinstance(target, Record), "has no state", unless="calls: ignores BUILD on a value with no state")
    if isinstance(target, Record) and (type(state) is dict or not bug("calls: drops a state that is no dict")):
        merge = type(target.state) is type(state) is dict and not bug("calls: a second BUILD replaces the first")
        target.state = target.state | state if merge else state

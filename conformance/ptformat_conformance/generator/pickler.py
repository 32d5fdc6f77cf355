"""A modelled value as a pickle. Left to itself it spells things as CPython does; a style makes it depart from that."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from ptformat_conformance.generator import literals
from ptformat_conformance.generator.canonical import in_order
from ptformat_conformance.generator.encoding import USUAL, Encoding, Style
from ptformat_conformance.generator.linking import Memo, link
from ptformat_conformance.generator.model import Call, Global, Persistent, Raw, Size, holds_itself
from ptformat_conformance.generator.reductions import reduction
from ptformat_inspector.encoders.assembler import op

Identify = Callable[[Any], Any]
"""Given a storage, a tensor or a global, what a container writes in its place. None if nothing."""

PYTHON2_MODULES = {"builtins": "__builtin__", "copyreg": "copy_reg"}
PYTHON2_BUILTINS = {"range": "xrange", "str": "unicode", "int": "long"}
BATCH = 1000


def pickle_bytes(value: Any, encoding: Encoding | None = None) -> bytes:
    """One pickle of a value that needs no container."""
    return dumps(value, Style(encoding))


def dumps(value: Any, style: Style, identify: Identify = lambda value: None, usual_protocol: int = 2) -> bytes:
    # In a package, only PROTO tells a pickle from a binary resource.
    protocol = style.take("protocol", str(usual_protocol), unless=("0", "1") if style.container == "package" else ())
    pickler = _Pickler(style, identify, int(protocol))
    pickler.save(value)
    return link(pickler.program, pickler.protocol, style)


def _builtin(name: str, *args: Any) -> Call:
    return Call(Global("builtins", name), args)


class _Pickler:
    def __init__(self, style: Style, identify: Identify, protocol: int) -> None:
        self.style, self.identify, self.protocol = style, identify, protocol
        self.program: list[bytes | Memo] = []
        self.stored: dict[Hashable, Any] = {}
        """The values are kept, so that no address is used twice."""

    def emit(self, name: str, operand: Any = None) -> None:
        self.program.append(op(name, operand))

    def store(self, key: Hashable, value: Any) -> None:
        self.stored[key] = value
        self.program.append(Memo(key, store=True))

    def save(self, value: Any) -> None:
        self._save(value)
        match self.style.take("stack"):
            case "POP":
                self.program += [op("BININT1", 99), op("POP")]
            case "DUP":
                self.program += [op("DUP"), op("POP")]
            case "POP_MARK":
                self.program += [op("MARK"), op("NONE"), op("EMPTY_LIST"), op("POP_MARK")]
            case "memo":
                detour = "detour", len(self.program)
                self.program += [Memo(detour, store=True), op("POP"), Memo(detour, store=False)]

    def _save(self, value: Any) -> None:
        # Equal texts are one object, as they are in a program that names its keys.
        key = value if isinstance(value, str | Global) else id(value)
        if value is None:
            self.emit("NONE")
        elif isinstance(value, bool):
            self.program.append(literals.boolean(value, self.protocol, self.style))
        elif isinstance(value, int):
            self.program.append(literals.integer(value, self.protocol, self.style))
        elif isinstance(value, float):
            self.program.append(literals.real(value, self.protocol, self.style))
        elif key in self.stored:
            self.program.append(Memo(key, store=False))
        else:
            self._object(value, key)

    def _object(self, value: Any, key: Hashable) -> None:
        match value:
            case str():
                self.program.append(literals.text(value, self.protocol, self.style))
                self.store(key, value)
            case tuple() if not isinstance(value, Size):
                self._tuple(value)
            case list():
                self._list(value)
            case OrderedDict():
                self._ordered_dict(value)
            case dict():
                self._dict(value)
            case bytes() | bytearray():
                self._binary(value)
            case set() | frozenset():
                self._set(value)
            case Call():
                self._call(value, value)
            case Raw():
                for operand in value.operands:  # A style's detour would not work on a mark.
                    self._save(operand) if isinstance(operand, Raw) else self.save(operand)
                self.program.append(value.code)
            case Persistent(id=str(line)) if not self.protocol:
                self.emit("PERSID", line)
            case Persistent():
                self.save(value.id)
                self.emit("BINPERSID")
            case _:
                self._other(value)

    def _other(self, value: Any) -> None:
        stand_in = self.identify(value)
        if isinstance(stand_in, Persistent):
            self._save(stand_in)
        elif isinstance(value, Global):
            self._global(value)
        else:
            self._call(stand_in or reduction(value, self.style, self.protocol), value)

    def _each(self, values: Sequence[Any]) -> None:
        for value in values:
            self.save(value)

    def _marked(self, values: Sequence[Any], name: str, operand: Any = None) -> None:
        self.emit("MARK")
        self._each(values)
        self.emit(name, operand)

    def _finish(self, value: Any) -> bool:
        """Store a value that was built from its parts. False if one of the parts has built it already."""
        if id(value) in self.stored:
            self.program += [op("POP"), Memo(id(value), store=False)]
            return False
        self.store(id(value), value)
        return True

    def _tuple(self, value: tuple[Any, ...]) -> None:
        short = len(value) <= 3 and self.protocol >= (2 if value else 1)
        if self.style.take("tuples", "TUPLE1" if short else "TUPLE", ["TUPLE1"] if len(value) > 3 else []) == "TUPLE":
            self._marked(value, "TUPLE")
        else:
            self._each(value)
            self.emit(f"TUPLE{len(value)}" if value else "EMPTY_TUPLE")
        if value:
            self._finish(value)

    def _form(self, name: str, value: Any, at_once: str) -> str:
        """Only a container that does not hold itself can be built after its items."""
        form = self.style.wish(name)
        return USUAL if form == at_once and holds_itself(value) else form

    def _begin(self, value: Any, name: str, form: str, parts: Sequence[Any]) -> None:
        if form == name:
            self.style.note(f"{name.lower()}s", form)
            self._marked(parts, name)
        elif self.protocol:
            self.emit(f"EMPTY_{name}")
        else:
            self._marked((), name)
        self.store(id(value), value)

    def _list(self, value: list[Any]) -> None:
        form = self._form("lists", value, "LIST")
        self._begin(value, "LIST", form, value)
        if form != "LIST":
            self._add([(item,) for item in value], "lists", "APPEND", form)

    def _dict(self, value: dict[Any, Any]) -> None:
        form = self._form("dicts", value, "DICT")
        self._begin(value, "DICT", form, [part for pair in value.items() for part in pair])
        pairs = list(value.items())
        if form == "overwritten" and pairs and type(pairs[0][0]) in (str, int):
            self.style.note("dicts", form)
            pairs = [(pairs[0][0], "overwritten"), *pairs[1:], pairs[0]]
        if form != "DICT":
            self._add(pairs, "dicts", "SETITEM", form)

    def _add(self, rows: Sequence[tuple[Any, ...]], choice: str, one: str, form: str = USUAL) -> None:
        """Add items, entries or members, one at a time or in batches."""
        if not rows:
            return
        singly = one != "ADDITEM" and (form == one or not self.protocol or len(rows) == 1)
        if singly and len(rows) > 1 and self.protocol:
            self.style.note(choice, one)
        batches = USUAL if form == one else self.style.take("batches")
        if singly and batches == USUAL:
            for row in rows:
                self._each(row)
                self.emit(one)
            return
        size = int(batches) if batches.isdigit() else len(rows) if batches == "unbounded" else BATCH
        if batches == "empty":
            self._marked((), f"{one}S")
        for start in range(0, len(rows), size):
            self._marked([part for row in rows[start : start + size] for part in row], f"{one}S")

    def _ordered_dict(self, value: OrderedDict[Any, Any]) -> None:
        call = Call(Global("collections", "OrderedDict"), state=vars(value) or None, entries=value)
        if self._form("ordered_dicts", value, "python2") == "python2":
            self.style.note("ordered_dicts", "python2")
            call.args, call.entries = ([list(pair) for pair in value.items()],), {}
        self._call(call, value)

    def _binary(self, value: bytes | bytearray) -> None:
        if isinstance(value, bytes):
            code = literals.binary(value, self.protocol, self.style)
            call = Call(Global("_codecs", "encode"), (value.decode("latin1"), "latin1")) if value else _builtin("bytes")
        else:
            form = self.style.take("bytearrays", "BYTEARRAY8" if self.protocol >= 5 else "call")
            code = op(form, value) if form == "BYTEARRAY8" else None
            args = (value.decode("latin1"), "latin-1") if form == "python2" else (bytes(value),) if value else ()
            call = _builtin("bytearray", *args)
        if code is None:
            self._call(call, value)
        else:
            self.program.append(code)
            self.store(id(value), value)

    def _set(self, value: set[Any] | frozenset[Any]) -> None:
        members = in_order(value)
        if self.style.take("sets", "ADDITEMS" if self.protocol >= 4 else "call") == "call":
            self._call(_builtin(type(value).__name__, members), value)
        elif isinstance(value, frozenset):
            self._marked(members, "FROZENSET")
            self._finish(value)
        else:
            self.emit("EMPTY_SET")
            self.store(id(value), value)
            self._add([(member,) for member in members], "sets", "ADDITEM")

    def _names(self, value: Global) -> tuple[str, str]:
        self.style.names_torch |= value.module.partition(".")[0] == "torch"
        if self.protocol >= 3 or value.module not in PYTHON2_MODULES or self.style.take("names") == "python3":
            return value.module, value.name
        return PYTHON2_MODULES[value.module], PYTHON2_BUILTINS.get(value.name, value.name)

    def _global(self, value: Global) -> None:
        name = self.style.take("globals", "STACK_GLOBAL" if self.protocol >= 4 else "GLOBAL")
        if name == "STACK_GLOBAL":
            self._each(self._names(value))
        self.emit(name, self._names(value))
        self.store(value, value)

    def _call(self, call: Call, value: Any) -> None:
        """`value` is what the call spells, and what the memo knows it as."""
        if call.base and self.style.take("plain_instances") != USUAL:
            empty: Any = {"object": None, "list": [], "dict": {}}[call.base]
            self._invoke(Global("copyreg", "_reconstructor"), (call.callable, Global("builtins", call.base), empty))
        elif call.new or call.kwargs:
            self._instance(call)
        else:
            self._invoke(call.callable, call.args)
        if not self._finish(value):
            return
        self._add([(item,) for item in call.items], "lists", "APPEND")
        self._add(list(call.entries.items()), "dicts", "SETITEM")
        if call.state is not None:
            self.save(call.state)
            self.emit("BUILD")

    def _invoke(self, target: Any, args: tuple[Any, ...]) -> None:
        # With no arguments, OBJ and INST would skip the class's __init__.
        form = self.style.take("calls") if args and isinstance(target, Global) else USUAL
        if form == "OBJ":
            self._marked([target, *args], "OBJ")
        elif form == "INST":
            self._marked(args, "INST", self._names(target))
        else:
            self._each([target, (*args,)])
            self.emit("REDUCE")

    def _instance(self, call: Call) -> None:
        usual = "copyreg" if self.protocol < (4 if call.kwargs else 2) else "NEWOBJ_EX" if call.kwargs else "NEWOBJ"
        form = self.style.take("instances", usual, ["NEWOBJ"] if call.kwargs else [])
        if form != "copyreg":
            self._each([call.callable, (*call.args,), *([dict(call.kwargs)] if form == "NEWOBJ_EX" else [])])
            self.emit(form)
        elif call.kwargs:
            new = _builtin("getattr", call.callable, "__new__")
            state = new, (call.callable, *call.args), dict(call.kwargs), None
            self._invoke(Call(Global("functools", "partial"), (new,), state=state), ())
        else:
            self._invoke(Global("copyreg", "__newobj__"), (call.callable, *call.args))

"""Making a pickle anonymous. Each instruction that carries a value is kept as invented or public, or is replaced."""

from collections.abc import Iterable, Iterator

from ptformat import Global, Record
from ptformat.tensors.kinds import DenseTensor
from ptformat_inspector.reduction import KEEP_NAMES, Unreducible, public
from ptformat_inspector.reduction.aliases import Aliases
from ptformat_inspector.reduction.graph import Node, reachable
from ptformat_inspector.reduction.respelling import literal

MOST_AXES = 64


class Anonymiser:
    """Spells each node without the user's words and numbers, and notes which it has `kept` and `changed`."""

    def __init__(self, nodes: Iterable[Node], aliases: Aliases) -> None:
        self.aliases = aliases
        self.allowed = {part for node in nodes for part in _of_the_format(node)}
        self.kept: list[Node] = []
        self.changed: set[Node] = set()

    def spelling(self, node: Node) -> bytes:
        maker = node.maker
        if maker.invented or len(maker.spelling) == 1:
            return maker.spelling
        old = node.named or node.value
        new = old if node in self.allowed else self._alias(old)
        if new is old or new == old:
            # An alias that happens to equal the original is not said to remain, for that would give it away.
            self.kept += [node] if node in self.allowed or _is_public(old) else []
            return maker.spelling
        self.changed.add(node)
        return literal(node, (new.module, new.name) if isinstance(new, Global) else new).maker.spelling

    def _alias(self, value: object) -> Global | str | bytes | float:
        match value:
            case Global():
                return self.aliases.name(value)
            case str():
                return self.aliases.text(value)
            case bytes() | bytearray():
                return self.aliases.binary(bytes(value))
            case int():
                return self.aliases.integer(value)
            case float():
                return self.aliases.real(value)
        raise Unreducible(f"its pickle has a value that cannot be made anonymous. {KEEP_NAMES}")


def _is_public(value: object) -> bool:
    if isinstance(value, str):
        is_device = public.DEVICE.fullmatch(value) and ":" not in value
        return bool(value in public.WORDS or value in public.LAYOUTS or is_device or public.SCRIPT_TYPE.match(value))
    return str(value) in public.GLOBALS if isinstance(value, Global) else value in public.INTEGERS


def _of_the_format(node: Node) -> Iterator[Node]:
    """The nodes below `node` whose place shows that they describe a tensor, an array or a public global."""
    operands = node.operands
    if node.maker.name == "STACK_GLOBAL" and _is_public(node.value):
        yield from operands
    elif node.maker.name == "REDUCE" and isinstance(node.value, Global) and _is_public(node.value):
        yield from operands[1].operands  # dill asks for a built-in class by its name.
    elif isinstance(node.value, Record) and node.value.name == "numpy.dtype":
        yield from _of_a_dtype(node)
    elif node.maker.name.startswith("TUPLE"):
        match node.value:
            case (Global("torch", scheme), _, _, int(axis)) if scheme.startswith("per_channel") and _is_axis(axis):
                yield operands[3]
            case (2, _, _, DenseTensor(), *_):  # The C++ writer's code for a sparse layout.
                yield operands[0]
            case (Global(), *_, (0,), b"b" | "b"):  # How NumPy begins every array.
                yield from reachable(operands[-1])
            case (_, Record(name="numpy.dtype"), tuple(), "C" | "F" | "K", *order):
                yield operands[3]
                yield from (axis for axis in operands[4].operands if _is_axis(axis.value)) if order else ()
    elif isinstance(node.value, dict):
        pairs = (entry.nodes for entry in node.entries() if len(entry.nodes) == 2)
        yield from (axis for key, axis in pairs if key.value == "_ragged_idx" and _is_axis(axis.value))


def _is_axis(value: object) -> bool:
    return type(value) is int and 0 <= value < MOST_AXES


def _of_a_dtype(node: Node) -> Iterator[Node]:
    """The nodes of a dtype's code and layout in memory, but not the names of its fields, nor its metadata."""
    for code in node.operands[-1].operands[:1] if node.operands else ():
        if isinstance(code.value, str) and public.NUMPY_CODE.fullmatch(code.value):
            yield code
    state = node.children[-1].operands if node.changes else []
    match [part.value for part in state]:
        case [3 | 4, "<" | ">" | "|" | "=", _, _, _, int(), int(), int(), *_]:
            yield from (*state[:2], *state[5:8])
            # The shape of a subarray, and the offset of each field.
            shapes = (length for shape in state[2].operands[1:2] for length in shape.operands)
            offsets = (offset for field in state[4].children for offset in field.operands[1:2])
            yield from (number for number in (*shapes, *offsets) if type(number.value) is int)
            units = (unit for extra in state[8:9] for time in extra.operands[1:2] for unit in time.operands[:1])
            for unit in units:
                name = unit.value.encode("ascii", "replace") if isinstance(unit.value, str) else unit.value
                yield from reachable(unit) if isinstance(name, bytes) and name in public.NUMPY_UNITS else ()

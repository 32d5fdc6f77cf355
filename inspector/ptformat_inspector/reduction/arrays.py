"""Replacing the elements of a pickle's NumPy arrays and scalars, of whatever dtype, and shrinking them to match."""

from collections.abc import Iterator
from math import prod

import numpy as np

from ptformat import Record
from ptformat.tensors.content import array_type
from ptformat.tensors.dtypes import DTYPES, DType
from ptformat.tensors.numpy_values import Array
from ptformat_inspector.reduction import Unreducible
from ptformat_inspector.reduction.geometry import Scale
from ptformat_inspector.reduction.graph import Entry, Node
from ptformat_inspector.reduction.respelling import literal, with_bytes, with_integers, with_operands

# A prime, so that the values do not repeat in step with any axis. They fit every integer dtype.
PERIOD = 113
# Where the shape and the data are in the arguments of a NumPy scalar or buffer, and in the state of an array.
FIELDS = {
    "scalar": (None, (1,)),
    "_frombuffer": (2, (0,)),
    "_reconstruct": (1, (4,)),
    "_create_array": (1, (4,)),
    "_mareconstruct": (1, (4, 5)),  # The second is the mask.
}
MASKED = "numpy.ma.core._mareconstruct"


def invented(dtype: DType, nbytes: int, byteorder: str, first: int) -> bytes:
    """Small values that differ from their neighbours, so that a misplaced one shows."""
    numbers = 1 + (np.arange(PERIOD) + first) % PERIOD
    if dtype.kind == "complex":
        half = "bfloat16" if dtype.name == "bcomplex32" else f"float{8 * dtype.word}"
        period = (numbers / 2).astype(array_type(DTYPES[half]))
    elif dtype.name == "float8_e5m3fnu":  # Not every ml_dtypes has it. It is a float16 without its sign and last bits.
        period = ((numbers / 2).astype(np.float16).view(np.uint16) >> 7).astype(np.uint8)
    elif dtype.kind == "float":
        period = (numbers / 2).astype(array_type(dtype))
    else:
        period = (numbers % 3 == 1 if dtype.kind == "bool" else numbers).astype(f"<u{dtype.size}")
    words = period.view(f"<u{dtype.word}")
    data = (words.byteswap() if byteorder == "big" else words).tobytes()
    return (data * (nbytes // len(data) + 1))[:nbytes]


def is_array(value: object) -> bool:
    return isinstance(value, Record) and (isinstance(value, Array) or value.name == MASKED)


def _fields(node: Node) -> tuple[Node, int | None, tuple[int, ...]] | None:
    """The tuple that has the array's fields, and where its shape and its data are in that."""
    maker, holder = node.value.name.rpartition(".")[2], node.children[-1]
    if maker == "_create_array" and len(holder.operands) > 2:  # dill has the state among the arguments.
        holder = holder.operands[2]
    at_shape, at_data = FIELDS[maker]
    if type(holder.value) is not tuple or len(holder.operands) <= max(at_shape or 0, *at_data):
        return None
    shape = () if at_shape is None else holder.operands[at_shape].value
    is_shape = type(shape) is tuple and len(shape) <= 64 and all(type(n) is int and 0 <= n < 1 << 63 for n in shape)
    return (holder, at_shape, at_data) if is_shape else None


def list_of_objects(node: Node) -> Node | None:
    """The list that an array of objects has for its data."""
    if is_array(node.value) and (fields := _fields(node)):
        holder, at_shape, at_data = fields
        return data if at_shape and type((data := holder.operands[at_data[0]]).value) is list else None
    return None


def surplus_objects(node: Node, scale: Scale) -> list[Entry]:
    """The items that the array has no room for once it is smaller."""
    items, fields = list_of_objects(node), is_array(node.value) and _fields(node)
    if not (items and fields and fields[1]):
        return []
    return items.entries()[prod(scale.shape(fields[0].operands[fields[1]].value)) :]


def edits(node: Node, scale: Scale, first: int) -> Iterator[tuple[Node, Node]]:
    """Each node of the array that changes, with what takes its place."""
    if not (fields := _fields(node)):
        if getattr(node.value, "tensor", None):
            raise Unreducible("a NumPy array in it is not spelled as NumPy does it, so its data cannot be replaced")
        return
    holder, at_shape, at_data = fields
    # In the file's order of axes, which may not be the array's.
    old = holder.operands[at_shape].value if at_shape else ()
    shape, changed = scale.shape(old), {}
    for at in at_data:
        data = holder.operands[at]
        if tensor := getattr(node.value, "tensor", None):
            dtype = DTYPES[tensor.dtype]
            changed[at] = with_bytes(data, invented(dtype, prod(shape) * dtype.size, tensor.storage.byteorder, first))
        elif isinstance(data.value, bytes | bytearray | str):  # Zeros are valid in every other dtype.
            stored = data.value.encode("utf-8", "surrogatepass") if isinstance(data.value, str) else data.value
            changed[at] = with_bytes(data, bytes(len(stored) // max(1, prod(old)) * prod(shape)))
        else:
            kept = data.children[: prod(shape)] if type(data.value) is list else [data]
            yield from _invented_numbers(kept, first)
    if at_shape:
        changed[at_shape] = with_integers(holder.operands[at_shape], shape)
    yield holder, with_operands(holder, changed)


def _invented_numbers(items: list[Node], first: int) -> Iterator[tuple[Node, Node]]:
    """A replacement for each number, also inside a list, as in a ragged array, or a tuple, as in a structured one."""
    pending, seen = items[::-1], set()
    while pending:
        item = pending.pop()
        if item not in seen:
            seen.add(item)
            number = 1 + (first + len(seen)) % PERIOD
            if type(item.value) in (list, tuple, complex):
                pending += reversed(item.children)
            elif type(item.value) in (int, float) and item.is_literal:
                yield item, literal(item, number / 2 if type(item.value) is float else number)

"""Each width and sign of an integer, in each opcode that spells one.

A listing shows how one was read if it is a size of a tensor with no elements: a positive one is in the shape, and a
negative one has to be refused. What no size can hold is left to the values level.
"""

from collections.abc import Iterator
from typing import Any

from ptformat_conformance.generator.model import Raw, Tensor, tensor
from ptformat_inspector.encoders.assembler import op
from recipes.drafts import Draft
from recipes.synthesised.making import encoded, faulty, made, then_control
from recipes.synthesised.rare_arguments import call_of, given
from recipes.synthesised.spellings import NO_MEMO, bare

INTEGER = "pickle.integer"
NO_ELEMENTS = tensor((0,)).storage
WIDEST_SIZE = 7
"""In bytes. NumPy refuses a wider one, even in an empty array."""


def filling(width: int, top: int) -> int:
    """The number whose bytes count up from 1 and end in `top`, without a sign."""
    return int.from_bytes(bytes([*range(1, width), top]), "little")


def positive(widest: int) -> list[int]:
    """Of each width, one with its top bit clear, and one with it set, for which LONG1 takes a further byte."""
    return [filling(width, top) for width in range(1, widest + 1) for top in (0x7E, 0x84)]


def negative(widest: int) -> list[int]:
    return [filling(width, 0x84) - 256**width for width in range(1, widest + 1)]


# By opcode: the positive numbers, and the negative ones.
NUMBERS = {
    "BININT1": (positive(1), []),
    "BININT2": (positive(2), []),
    "BININT": (positive(4)[:-1], negative(4)),
    **dict.fromkeys(("LONG1", "LONG4", "INT", "LONG"), (positive(17), negative(17))),
}


def cases() -> Iterator[Draft]:
    for opcode, (above, below) in NUMBERS.items():
        description, program = f"{opcode} of each width and sign.", [(opcode, number) for number in above + below]
        yield bare(f"{opcode.lower()}-widths", description, INTEGER, (*above, *below), "MARK", *program, "TUPLE")
        twin = _sizes(opcode, [number for number in above if number < 256**WIDEST_SIZE])
        yield twin
        for width in range(1, WIDEST_SIZE + 1) if opcode == "LONG1" else [4] * bool(below):
            name = f"pickle/{opcode.lower()}-negative-size-of-{8 * width}-bits"
            description = f"A tensor with no elements has a negative size of {8 * width} bits, in {opcode}."
            content = encoded(then_control(value=_sized(opcode, below[width - 1])), NO_MEMO)
            yield faulty(name, description, f"tensor.negative {INTEGER}", twin.id, content)
    description, number = "LONG1 of four bytes with the top bit set, which is negative.", negative(4)[-1]
    yield bare("long1-four-bytes-negative", description, INTEGER, number, ("LONG1", number))


def _empty(size: int) -> Tensor:
    return Tensor(NO_ELEMENTS, (0, size), (1, 1))


def _sized(opcode: str, size: int) -> Any:
    return given(call_of(_empty(1)), 2, (0, Raw(op(opcode, size))))


def _sizes(opcode: str, numbers: list[int]) -> Draft:
    value = then_control(**{f"size{at}": _empty(number) for at, number in enumerate(numbers)})
    written = then_control(**{f"size{at}": _sized(opcode, number) for at, number in enumerate(numbers)})
    description = f"Tensors with no elements have sizes of each width, in {opcode}."
    identifier, tags = f"pickle/{opcode.lower()}-sizes-of-empty", f"opcode-{opcode.lower()}"
    return made(identifier, description, f"{INTEGER} tensor.content", value, NO_MEMO, written=written, tags=tags)

"""The last steps of writing a pickle: giving out memo indexes, and cutting frames."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from ptformat_conformance.generator.encoding import USUAL, Style
from ptformat_inspector.encoders.assembler import op

FRAME_TARGET = 64 * 1024
LARGE_MEMO = 300
FIRST_INDEX = {"from-1": 1, "from-250": 250, "from-65530": 65530, "large": LARGE_MEMO}


class Memo(NamedTuple):
    """Store the top of the stack under `key`, or fetch what is there."""

    key: Hashable
    store: bool


def link(program: list[bytes | Memo], protocol: int, style: Style) -> bytes:
    instructions = [*_with_indexes(program, protocol, style), op("STOP")]
    return (op("PROTO", protocol) if protocol >= 2 else b"") + b"".join(_framed(instructions, protocol, style))


def _with_indexes(program: list[bytes | Memo], protocol: int, style: Style) -> Iterator[bytes]:
    last_fetch = {step.key: at for at, step in enumerate(program) if isinstance(step, Memo) and not step.store}
    stores = sum(isinstance(step, Memo) and step.store for step in program)
    layout = style.take("memo") if stores else USUAL
    indexes: dict[Hashable, int] = {}
    filled: set[int] = set()
    free: list[int] = []

    def instruction(index: int, store: bool) -> bytes:
        usual = "PUT" if not protocol else "BINPUT" if index < 256 else "LONG_BINPUT"
        next_in_line = store and index == len(filled)
        impossible = ["BINPUT"] if index > 255 else []
        if not next_in_line:
            impossible.append("MEMOIZE")
        name = style.take("memo_opcodes", "MEMOIZE" if protocol >= 4 and next_in_line else usual, impossible)
        filled.add(index)
        return op(name if store else name.replace("PUT", "GET"), index)

    if layout == "large":
        yield from (op("NONE"), *(instruction(index, store=True) for index in range(LARGE_MEMO)), op("POP"))
    for at, step in enumerate(program):
        if isinstance(step, bytes):
            yield step
        elif not step.store:
            yield instruction(indexes[step.key], store=False)
            if last_fetch[step.key] == at:
                free.append(indexes[step.key])
        elif layout != "needed" or step.key in last_fetch:
            count = len(indexes)
            if layout == "reused":
                index = free.pop() if free else len(filled)
                if step.key not in last_fetch:
                    free.append(index)
            else:
                index = {"sparse": count * 37 + 5, "descending": stores - 1 - count}.get(layout, count)
            indexes[step.key] = index + FIRST_INDEX.get(layout, 0)
            yield instruction(indexes[step.key], store=True)


def _framed(instructions: list[bytes], protocol: int, style: Style) -> Iterator[bytes]:
    cut = style.take("frames", "whole" if protocol >= 4 else "none")
    if cut == "none":
        yield from instructions
        return
    frame = bytearray()
    for number, instruction in enumerate(instructions, 1):
        frame += instruction
        ends = len(frame) >= FRAME_TARGET if cut == "whole" else cut == "each" or style.roll("frames", 5) == 0
        if ends or number == len(instructions):
            # CPython leaves the shortest frames without a header. Here some others go without one too.
            bare = len(frame) < 4 if cut == "whole" else cut == "some" and style.roll("frames", 4) == 0
            yield (op("FRAME", 0) if cut == "empty" else b"") + (b"" if bare else op("FRAME", len(frame))) + frame
            frame.clear()

"""The account of what a smaller file still has of the original."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from ptformat import Global, Storage
from ptformat.tensors.storages import PRINTED_ID
from ptformat_inspector.reduction.graph import Node
from ptformat_inspector.reduction.words import CUT_TO


class Remains(NamedTuple):
    texts: list[str]
    """Bytes are given as their text in Latin-1."""
    globals: list[str]
    numbers: list[float]


def held_by(nodes: Iterable[Node]) -> Remains:
    values = [value for node in nodes for value in _carried(node)]
    texts = (v if isinstance(v, str) else v.decode("latin1") for v in values if isinstance(v, str | bytes | bytearray))
    names = (str(value) for value in values if isinstance(value, Global))
    # By their spelling, since 1 equals 1.0, and a NaN does not equal itself.
    numbers = {_spelling(v): v for v in values if isinstance(v, int | float) and type(v) is not bool}
    return Remains([*dict.fromkeys(filter(None, texts))], [*dict.fromkeys(names)], [*numbers.values()])


def shared(old: Remains, new: Remains) -> Remains:
    texts = {*old.texts, *(text[:CUT_TO] for text in old.texts)}
    names, numbers = set(old.globals), set(map(_spelling, old.numbers))
    return Remains(
        [text for text in new.texts if text in texts],
        [name for name in new.globals if name in names],
        [number for number in new.numbers if _spelling(number) in numbers],
    )


def _carried(node: Node) -> list[object]:
    """The values that a node's own instruction spells. A storage's may hold its device and its class."""
    if isinstance(node.value, Storage):
        spelled = node.operands[0].value if node.operands else node.maker.spelling[1:-1].decode()
        printed = isinstance(spelled, str) and re.fullmatch(PRINTED_ID, spelled)
        return [node.value.device, Global(printed[1], printed[2])] if printed else [node.value.device]
    if node.named or len(node.maker.spelling) > 1 or isinstance(node.value, Global):
        return [node.named or node.value]
    return []


def _spelling(number: float) -> str:
    return hex(number) if isinstance(number, int) else repr(number)

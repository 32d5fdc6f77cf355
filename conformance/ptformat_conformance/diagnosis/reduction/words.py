"""The text, bytes and class names of a pickle: cut short where they are long, and on request replaced."""

import sys
from collections.abc import Iterator

from ptformat.inspection import MODULE_TABLES, Global, Storage
from ptformat_conformance.diagnosis.features import KNOWN_PACKAGES
from ptformat_conformance.diagnosis.reduction.graph import Node, reachable
from ptformat_conformance.diagnosis.reduction.respelling import literal, with_bytes, with_operands

LONGEST = 200
CUT_TO = 40
PICKLERS = ("dill", "cloudpickle")
# Words that a loader acts on, or that every module has.
VOCABULARY = {
    *("storage", "module", "latin1", "latin-1", "__new__", "state_dict", "_metadata", "version", "training"),
    *("conj", "neg", "values", "offsets", "lengths", "requires_grad", "_ragged_idx", "_metadata_cache"),
    *("_non_persistent_buffers_set", "_backward_hooks", "_forward_hooks", "_forward_pre_hooks", *MODULE_TABLES),
}


class Aliases:
    """Neutral names. Equal words get equal names, and dots, numbers and non-ASCII letters stay where they were."""

    def __init__(self) -> None:
        self.given: dict[str, str] = {}

    def __call__(self, text: str) -> str:
        parts = text.split(".") if len(text) <= LONGEST else [text]
        return ".".join(map(self._word, parts))

    def _word(self, word: str) -> str:
        if not word or (word.isascii() and word.isdigit() and len(word) <= 3):
            return word
        return self.given.setdefault(word, f"{'n' if word.isascii() else 'ñ'}{len(self.given) + 1}")


def reworded(nodes: list[Node], fixed: set[Node], aliases: Aliases | None) -> dict[Node, Node]:
    """`fixed` are the parts of tensors and arrays, whose lengths matter."""
    meaningful = VOCABULARY | {text for node in nodes for text in _meaningful(node)}
    replaced = {}
    for node in nodes:
        value = node.value
        if isinstance(value, Global) and aliases and not is_public(value):
            replaced[node] = _renamed(node, aliases(value.module), aliases(value.name))
        elif isinstance(value, str) and node.is_literal and value not in meaningful:
            if aliases or (len(value) > LONGEST and node not in fixed):
                replaced[node] = literal(node, aliases(value) if aliases else value[:CUT_TO])
        elif isinstance(value, bytes | bytearray) and len(value) > (1 if aliases else LONGEST):
            filler = bytes(len(value)) if node in fixed else b"%0*d" % (min(len(value), CUT_TO), len(replaced))
            replaced[node] = with_bytes(node, filler)
    return replaced


def is_public(name: Global) -> bool:
    package = name.module.partition(".")[0]
    return package in (*KNOWN_PACKAGES, *PICKLERS) or (package in sys.stdlib_module_names and package != "__main__")


def _renamed(node: Node, module: str, name: str) -> Node:
    if node.is_literal:
        return literal(node, (module, name))
    return with_operands(node, {at: literal(node.operands[at], text) for at, text in enumerate((module, name))})


def _meaningful(node: Node) -> Iterator[str]:
    """Text that names a device, a layout, a dtype or a public global."""
    target = node.operands[0].value if node.maker.name in ("REDUCE", "NEWOBJ") else None
    if isinstance(node.value, Storage):
        yield node.value.device
    elif isinstance(target, Global) and target.name == "_load_type":  # dill's name for a built-in class.
        yield from (argument for argument in node.operands[1].value if isinstance(argument, str))
    elif isinstance(node.value, Global) and is_public(node.value):
        yield from (operand.value for operand in node.operands)
    elif target == Global("numpy", "dtype"):
        yield from (part.value for part in reachable(node) if isinstance(part.value, str) and len(part.value) <= 4)
    elif isinstance(target, Global) and target.module.partition(".")[0] in ("torch", "numpy"):
        yield from (argument for argument in node.operands[1].value if isinstance(argument, str) and len(argument) < 32)

"""Where names are kept: long text is cut short, and long bytes are replaced."""

from ptformat_inspector.reduction.graph import Node
from ptformat_inspector.reduction.respelling import literal, with_bytes

LONGEST = 200
CUT_TO = 40


def shortened(nodes: list[Node], fixed: set[Node]) -> dict[Node, Node]:
    """A replacement for each long value. `fixed` are the parts of tensors and arrays, whose lengths matter."""
    replaced = {}
    for node in nodes:
        value = node.value
        if isinstance(value, str) and node.is_literal and len(value) > LONGEST and node not in fixed:
            replaced[node] = literal(node, value[:CUT_TO])
        elif isinstance(value, bytes | bytearray) and len(value) > LONGEST:
            filler = bytes(len(value)) if node in fixed else b"%0*d" % (CUT_TO, len(replaced))
            replaced[node] = with_bytes(node, filler)
    return replaced

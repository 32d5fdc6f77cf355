"""Which objects of a smaller file may no longer load. Their own code rebuilds them, and only running it would tell."""

from collections import defaultdict
from collections.abc import Collection

from ptformat import Global, Record, Tensor
from ptformat_inspector.reduction import arrays
from ptformat_inspector.reduction.graph import Entry, Node
from ptformat_inspector.torch_releases import EVER_ALLOWED


def changed_objects(nodes: list[Node], dropped: Collection[Entry], replaced: Collection[Node]) -> list[str]:
    """The callables that are renamed, or that get, at any depth, less or other than they wrote."""
    parents: defaultdict[Node, list[Node]] = defaultdict(list)
    changed = [node for node in nodes if node in replaced or any(entry in dropped for entry in node.entries())]
    for node in nodes:
        for child in node.children:
            parents[child].append(node)
    affected = set(changed)
    for node in changed:
        changed += [parent for parent in dict.fromkeys(parents[node]) if parent not in affected]
        affected.update(parents[node])
    names = (_own_code(node.value, node in replaced) for node in nodes if node in affected)
    return list(dict.fromkeys(filter(None, names)))


def _own_code(value: object, is_replaced: bool) -> str | None:
    if isinstance(value, Global):
        return str(value) if is_replaced else None
    if isinstance(value, Tensor) and value.subclass:
        name = value.subclass.name if isinstance(value.subclass, Record) else str(value.subclass)
    elif isinstance(value, Record) and not arrays.is_array(value):
        name = value.name
    else:
        return None
    # torch's own layers only take their attributes back, but for the recurrent ones, which look their weights up.
    is_plain_layer = name.startswith("torch.nn.modules.") and not name.startswith("torch.nn.modules.rnn.")
    return None if is_plain_layer or name in EVER_ALLOWED else name

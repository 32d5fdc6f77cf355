"""Making a failing draw simpler, by editing its recorded decisions."""

from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

from ptformat_conformance.generator.drawing.sources import Decisions

Path = tuple[str | int, ...]
Edit = tuple[Path, Any]
"""A place in the decisions, and what to put there. None takes it out."""


def shrink(decisions: Decisions, still_fails: Callable[[Decisions], Decisions | None]) -> Decisions:
    """Simplify while the failure stays. `still_fails` replays, and then returns the decisions that it used, or None."""
    improved, seen = True, [decisions]
    while improved:
        improved, edits, position = False, list(_edits(decisions)), 0
        while position < len(edits):
            used = still_fails(_edited(decisions, *edits[position]))
            if used is None or used in seen:  # A replay puts back what a list of fixed length lacks.
                position += 1
            else:  # What came before this position has just been tried, so go on from here.
                improved, decisions, edits = True, used, list(_edits(used))
                seen.append(used)
    return decisions


def _places(decisions: Any) -> Iterator[Edit]:
    """Yield each place with what is there, the outermost first, so that the boldest edits are tried first."""
    pending: deque[Edit] = deque([((), decisions)])
    while pending:
        path, node = pending.popleft()
        inside = node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()
        for step, inner in inside:
            yield (*path, step), inner
            pending.append(((*path, step), inner))


def _edits(decisions: Decisions) -> Iterator[Edit]:
    """Each takes a decision out, or makes a number smaller."""
    for path, node in _places(decisions):
        yield path, None
        if type(node) is int:
            yield from ((path, smaller) for smaller in sorted({1, node // 2, node - 1}) if 0 < smaller < node)
        elif path[-1] == "value":  # Something inside a value takes its place.
            yield from ((path, inner) for below, inner in _places(node) if below[-1] == "value")
        if path == ("root", "any-root"):  # A lone value becomes the only entry of a dict.
            yield ("root",), {"entries": [{"value": decisions["root"].get("value", {})}]}


def _edited(node: Any, path: Path, replacement: Any) -> Any:
    copy = node.copy()
    if len(path) > 1:
        copy[path[0]] = _edited(node[path[0]], path[1:], replacement)
    elif replacement is None:
        del copy[path[0]]
    else:
        copy[path[0]] = replacement
    return copy

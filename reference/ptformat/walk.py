"""naming.md: the listing, which follows every path from a value to a tensor."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator

from ptformat.errors import brief
from ptformat.limits import DEFAULT_LIMITS, Budget, Limits
from ptformat.naming import Child, Path, PlainAttribute, Row, State, children, is_module, row_of
from ptformat.tensors.kinds import DenseTensor, NestedTensor, Tensor
from ptformat.tensors.numpy_values import Array
from ptformat.tensors.storages import Storage
from ptformat.tensors.unknown import UnknownCalls, refuse_call
from ptformat.values import Record, attributes

WALKED = (dict, list, tuple, Record, Tensor, Storage)
USUAL_ROW_SIZE = 64
"""In steps, axes and runs of eight characters. What a row has beyond this counts towards `repeats`."""


def refuse_unknown(path: Path, call: Record) -> None:
    name = ".".join(str(step)[:80] for step in path)
    refuse_call("tensor.unknown", f"the tensor {brief(name)}", call.name)


def listing(
    value: object, limits: Limits = DEFAULT_LIMITS, *, on_unknown: Callable[[Path, Record], object] = refuse_unknown
) -> list[Row]:
    """Every tensor in `value`, under every name that it has, in the order of the file.

    A tensor that only an unknown reconstructor can make gives no row: `on_unknown` is given its path and the call.
    """
    graph, rows = Graph(value, Budget(limits)), list[Row]()
    most_rows = graph.usual_rows() + limits.extra_rows
    for path, found in graph.walk():
        if row := row_of(path, found):
            rows.append(row)
        elif id(found) in graph.unknown:
            on_unknown(path, graph.unknown[id(found)])
        if len(rows) > most_rows:
            limits.refuse("repeats")
        characters = sum([len(step) for step in path if isinstance(step, str)])
        size = len(path) + characters // 8 + (len(row.tensor.shape) if row else 0)
        if size > USUAL_ROW_SIZE:
            graph.budget.spend(size - USUAL_ROW_SIZE)
    return rows


def identity(value: object) -> int:
    """Objects that share a state share one `State`."""
    return -id(value.state) if type(value) is State else id(value)


class Graph:
    """The values that lead to a tensor, and the steps between them. Lists that hold none are then never walked."""

    def __init__(self, root: object, budget: Budget) -> None:
        self.root, self.budget = root, budget
        self.ends: set[int] = set()
        """Tensors, storages, arrays and the calls of unknown reconstructors."""
        self.unknown: dict[int, Record] = {}
        self.modules: set[int] = set()
        self.children = self._only_to_ends(self._all_children())

    def _all_children(self) -> dict[int, list[Child]]:
        found: dict[int, list[Child]] = {}
        limits, unknown_calls, pending = self.budget.limits, UnknownCalls(), deque([(self.root, 0)])
        while pending:
            value, depth = pending.popleft()
            if type(value) is DenseTensor and value.state is None:  # Nearly all are such, and hold nothing.
                self.ends.add(id(value))
            elif isinstance(value, Record) and unknown_calls.includes(value):
                self.ends.add(id(value))
                self.unknown[id(value)] = value
            elif (key := identity(value)) not in found:
                limits.enforce("nesting", depth)
                if isinstance(value, Tensor | Storage | Array):
                    self.ends.add(key)
                if isinstance(value, NestedTensor):
                    self.budget.spend(value.shape[0])
                if isinstance(value, State) and is_module(attributes(value.state)):
                    self.modules.add(key)
                found[key] = [child for child in children(value, limits) if isinstance(child[1], WALKED)]
                pending += [(child, depth + len(steps)) for steps, child in found[key]]
        return found

    def _only_to_ends(self, every: dict[int, list[Child]]) -> dict[int, list[Child]]:
        parents: defaultdict[int, list[int]] = defaultdict(list)
        useful = set(self.ends)
        for parent, found in every.items():
            for key in (identity(child) for _, child in found):
                if key in self.ends:
                    useful.add(parent)
                else:
                    parents[key].append(parent)
        spreading = list(useful & parents.keys())
        for key in spreading:
            spreading += set(parents[key]) - useful
            useful.update(parents[key])
        return {key: [c for c in found if identity(c[1]) in useful] for key, found in every.items() if key in useful}

    def usual_rows(self) -> int:
        mentions = [id(child) for found in self.children.values() for _, child in found if id(child) in self.ends]
        return 1 + len(mentions) + 3 * len(set(mentions))

    def fewest_plain_attributes(self) -> dict[int, int]:  # Rule name.detours
        """For each module, the fewest that any path to it has."""
        fewest: dict[int, int] = {}
        pending = deque([(identity(self.root), 0)] if self.modules else [])
        while pending:
            key, count = pending.popleft()
            if key in self.children and key not in fewest:
                fewest[key] = count
                for steps, child in self.children[key]:
                    if isinstance(steps, PlainAttribute):
                        pending.append((identity(child), count + 1))
                    else:
                        pending.appendleft((identity(child), count))
        return {key: fewest[key] for key in self.modules & fewest.keys()}

    def walk(self) -> Iterator[tuple[Path, object]]:  # Rule name.tied
        """Each end, by every path to it that enters no value twice."""
        fewest, seen, path = self.fewest_plain_attributes(), set[int](), list[str | int]()
        # For each value that is being walked: its path's length and plain attributes, and its children still to come.
        entered: dict[int, tuple[int, int, Iterator[Child]]] = {0: (0, 0, iter([((), self.root)]))}
        while entered:
            depth, plain_attributes, rest = next(reversed(entered.values()))
            for steps, child in rest:
                if (key := identity(child)) in seen:
                    self.budget.spend(1)
                seen.add(key)
                if key in entered:
                    continue
                path[depth:] = steps
                if key in self.ends:
                    yield tuple(path), child
                count = plain_attributes + isinstance(steps, PlainAttribute)
                if key in self.children and count <= fewest.get(key, count):
                    self.budget.limits.enforce("nesting", depth)
                    entered[key] = len(path), count, iter(self.children[key])
                    break
            else:
                entered.popitem()

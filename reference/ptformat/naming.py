"""naming.md: which tensors a value holds, and what each is called."""

from collections import OrderedDict, defaultdict, deque
from collections.abc import Iterator
from typing import Any, NamedTuple

from ptformat.limits import DEFAULT_LIMITS, Budget, Limits
from ptformat.tensors.kinds import DenseTensor, NestedTensor, Tensor, WrapperTensor, whole_storage
from ptformat.tensors.numpy_values import Array
from ptformat.tensors.storages import Storage
from ptformat.values import Record, attributes

Path = tuple[str | int, ...]
Child = tuple[Path, object]

MODULE_TABLES = ("_parameters", "_buffers", "_modules")
LONG_STEP = 1000
WALKED = (dict, list, tuple, Record, Tensor, Storage)


class Row(NamedTuple):
    """One line of a listing. Names can collide; paths seldom do."""

    path: Path
    tensor: Tensor
    kind: str

    @property
    def name(self) -> str:
        return ".".join(map(str, self.path))


class _State(NamedTuple):
    """An object's state, as one stop on the walk however many objects share it."""

    state: object


def listing(value: object, limits: Limits = DEFAULT_LIMITS) -> list[Row]:
    """Every tensor in `value`, under every name that it has, in the order of the file."""
    budget = Budget(limits)
    branches = _Branches(budget).of(value)
    rows: list[Row] = []
    seen: set[int] = set()
    path: list[str | int] = []
    # For each value that is being walked: the length of its path, and the children that are still to come.
    entered: dict[int, tuple[int, Iterator[Child]]] = {0: (0, iter([((), value)]))}
    while entered:
        depth, children = next(reversed(entered.values()))
        for steps, child in children:
            identity = id(child)
            if identity in seen:
                budget.spend(1 + depth // 8)
            seen.add(identity)
            if identity in entered:
                continue
            path[depth:] = steps
            if row := _row(path, child):
                rows.append(row)
            if identity in branches:
                limits.enforce("nesting", depth)
                entered[identity] = len(path), iter(branches[identity])
                break
        else:
            entered.popitem()
    # A long key costs the file its length once, but the listing for each tensor below it.
    budget.spend(sum(len(step) // LONG_STEP for row in rows for step in row.path if isinstance(step, str)))
    return rows


def _row(path: list[str | int], value: object) -> Row | None:
    if isinstance(value, Tensor):
        return None if isinstance(value, (NestedTensor, WrapperTensor)) else Row(tuple(path), value, value.kind)
    if isinstance(value, Array) and value.tensor:
        return Row(tuple(path), value.tensor, value.kind)
    if isinstance(value, Storage):
        return Row(tuple(path), whole_storage(value), "storage")
    return None


class _Branches:
    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self.states: dict[int, _State] = {}

    def of(self, root: object) -> dict[int, list[Child]]:
        """The children of each value, less those that lead to no tensor: shared lists then cost nothing."""
        children: dict[int, list[Child]] = {}
        parents: defaultdict[int, set[int]] = defaultdict(set)
        useful: set[int] = set()
        pending = deque([(root, 0)])
        while pending:
            value, depth = pending.popleft()
            if isinstance(value, Tensor | Storage | Array):
                useful.add(id(value))
            if id(value) not in children:
                self.budget.limits.enforce("nesting", depth)
                children[id(value)] = [child for child in self._children(value) if isinstance(child[1], WALKED)]
                for steps, child in children[id(value)]:
                    if type(child) is DenseTensor and child.state is None:  # Nothing lies below it.
                        useful |= {id(child), id(value)}
                    else:
                        parents[id(child)].add(id(value))
                        pending.append((child, depth + len(steps)))
        spreading = list(useful & parents.keys())
        for identity in spreading:
            spreading += parents[identity] - useful
            useful |= parents[identity]
        return {i: [c for c in found if id(c[1]) in useful] for i, found in children.items() if i in useful}

    def _children(self, value: object) -> Iterator[Child]:
        if isinstance(value, _State):
            yield from _state(value.state)
        elif isinstance(value, NestedTensor):
            self.budget.spend(value.shape[0])
            yield from _indexed(value.components(self.budget.limits))
        elif isinstance(value, dict):
            yield from _keyed(value)
            if isinstance(value, OrderedDict):
                yield from _keyed(vars(value))
        elif isinstance(value, list | tuple):
            yield from _indexed(value)
        elif isinstance(value, Record):
            # A call's only argument stands for the object, as the dict does in Counter({...}).
            only = len(value.args) == 1 and isinstance(value.args[0], dict | list | tuple)
            yield (), value.args[0] if only else value.args
            yield from _keyed(value.kwargs)
            yield (), self.states.setdefault(id(value.state), _State(value.state))
            yield from _indexed(value.items)
            yield from _keyed(value.entries)
        elif isinstance(value, Tensor):
            yield (), self.states.setdefault(id(value.state), _State(value.state))


def _state(state: object) -> Iterator[Child]:
    named = attributes(state)
    if named is None:
        yield (), state
    elif all(isinstance(dict.get(named, table), dict) for table in MODULE_TABLES):
        yield from ((() if steps[0] in MODULE_TABLES else steps, child) for steps, child in _keyed(named))
    else:
        yield from _keyed(named)


def _indexed(items: list[Any] | tuple[Any, ...]) -> Iterator[Child]:
    return (((index,), item) for index, item in enumerate(items))


def _keyed(entries: dict[Any, Any]) -> Iterator[Child]:
    # Not entries.items(): a file can give an OrderedDict an attribute of that name.
    pairs = type(entries).items(entries)
    return (((_step(key, position),), item) for position, (key, item) in enumerate(pairs))


def _step(key: object, position: int) -> str | int:
    if isinstance(key, str) or (type(key) is int and _is_plain(key)):
        return key
    if isinstance(key, bytes):
        return key.decode("utf-8", "replace")
    plain = all(map(_is_plain, key)) if type(key) is tuple else _is_plain(key)
    return str(key) if plain else f"#{position}"


def _is_plain(key: object) -> bool:
    return isinstance(key, str | float | None) or (isinstance(key, int) and key.bit_length() <= 64)

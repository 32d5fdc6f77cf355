"""naming.md: which tensors a value holds, and what each is called."""

from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from ptformat.errors import brief, refuse
from ptformat.limits import DEFAULT_LIMITS, Budget, Limits
from ptformat.tensors import unknown
from ptformat.tensors.kinds import DenseTensor, NestedTensor, PresumedTensor, Tensor, WrapperTensor, whole_storage
from ptformat.tensors.numpy_values import Array
from ptformat.tensors.storages import Storage
from ptformat.values import Record, attributes

Path = tuple[str | int, ...]
Child = tuple[Path, object]

MODULE_TABLES = ("_parameters", "_buffers", "_modules")
COMPILED_MODULE = "torch._dynamo.eval_frame.OptimizedModule"
# What counts towards the limit on repeats: a row beyond those that the value's own size pays for, and a long row.
NAMES_FOR_EACH_TENSOR, ROW_COST = 3, 16
USUAL_LENGTH, LENGTH_OF_AN_AXIS, LENGTH_FOR_EACH_ITEM = 200, 16, 32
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


class _Detour(tuple[str | int, ...]):
    """The step to an attribute of a module that is none of its three tables."""

    __slots__ = ()


def _refuse_unknown(path: Path, call: Record) -> None:
    name = ".".join(str(step)[:80] for step in path)
    refuse("tensor.unknown", unknown.CANNOT_READ, f"the tensor {brief(name)}", call.name)


def listing(
    value: object, limits: Limits = DEFAULT_LIMITS, *, on_unknown: Callable[[Path, Record], object] = _refuse_unknown
) -> list[Row]:
    """Every tensor in `value`, under every name that it has, in the order of the file.

    A tensor that only an unknown reconstructor can make gives no row: `on_unknown` is given its path and the call.
    """
    budget = Budget(limits)
    graph = _Branches(budget)
    branches = graph.of(value)
    fewest_detours = graph.fewest_detours(value, branches)
    rows: list[Row] = []
    mentions = [id(child) for children in branches.values() for _, child in children if id(child) not in branches]
    usual_rows = len(mentions) + NAMES_FOR_EACH_TENSOR * len(set(mentions))
    seen: set[int] = set()
    path: list[str | int] = []
    # For each value that is being walked: the length of its path, the detours on it, and the children still to come.
    entered: dict[int, tuple[int, int, Iterator[Child]]] = {0: (0, 0, iter([((), value)]))}
    while entered:
        depth, detours, children = next(reversed(entered.values()))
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
                budget.spend(ROW_COST * (len(rows) > usual_rows) + _cost_of_spelling(path, len(row.tensor.shape)))
            elif identity in graph.unknown:
                budget.spend(_cost_of_spelling(path))
                on_unknown(tuple(path), graph.unknown[identity])
            if identity in branches:
                taken = detours + (type(steps) is _Detour)
                if taken <= fewest_detours.get(identity, taken):
                    limits.enforce("nesting", depth)
                    entered[identity] = len(path), taken, iter(branches[identity])
                    break
        else:
            entered.popitem()
    return rows


def _cost_of_spelling(parts: Sequence[object], axes: int = 0) -> int:
    """A long text costs the file its length once, but the listing for each mention in a key and each tensor below."""
    length = len(parts) + sum([len(part) for part in parts if isinstance(part, (str, bytes))])
    return max(0, length + LENGTH_OF_AN_AXIS * axes - USUAL_LENGTH) // LENGTH_FOR_EACH_ITEM


def _row(path: list[str | int], value: object) -> Row | None:
    if isinstance(value, Tensor):
        kind = "presumed" if type(value) is PresumedTensor else value.kind
        return None if isinstance(value, (NestedTensor, WrapperTensor)) else Row(tuple(path), value, kind)
    if isinstance(value, Array) and value.tensor:
        return Row(tuple(path), value.tensor, value.kind)
    if isinstance(value, Storage):
        return Row(tuple(path), whole_storage(value), "storage")
    return None


class _Branches:
    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self.states: dict[int, _State] = {}
        self.modules: set[int] = set()
        """The states that are those of modules."""
        self.unknown: dict[int, Record] = {}
        """The calls of unknown reconstructors."""
        self.views: dict[tuple[int, bool], bool] = {}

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
        useful |= self.unknown.keys()
        spreading = list(useful & parents.keys())
        for identity in spreading:
            spreading += parents[identity] - useful
            useful |= parents[identity]
        return {i: [c for c in found if id(c[1]) in useful] for i, found in children.items() if i in useful}

    def fewest_detours(self, root: object, branches: dict[int, list[Child]]) -> dict[int, int]:
        """For each module, over all the paths to it."""
        fewest: dict[int, int] = {}
        pending = deque([(id(root), 0)] if self.modules else [])
        while pending:
            identity, detours = pending.popleft()
            if identity in branches and identity not in fewest:
                fewest[identity] = detours
                for steps, child in branches[identity]:
                    if type(steps) is _Detour:
                        pending.append((id(child), detours + 1))
                    else:
                        pending.appendleft((id(child), detours))
        return {identity: fewest[identity] for identity in self.modules & fewest.keys()}

    def _children(self, value: object) -> Iterator[Child]:
        if isinstance(value, _State):
            yield from self._attributes(value)
        elif isinstance(value, NestedTensor):
            self.budget.spend(value.shape[0])
            yield from _indexed(value.components(self.budget.limits))
        elif isinstance(value, dict):
            yield from self._keyed(value)
            if isinstance(value, OrderedDict):
                yield from self._keyed(vars(value))
        elif isinstance(value, list | tuple):
            yield from _indexed(value)
        elif isinstance(value, Record) and (value.name.startswith(unknown.RESERVED_PREFIXES) or self._view(value.args)):
            self.unknown[id(value)] = value
        elif isinstance(value, Record):
            yield from self._arguments(value)
            yield from self._keyed(value.kwargs)
            yield (), self._state(value.state)
            yield from _indexed(value.items)
            yield from self._keyed(value.entries)
        elif isinstance(value, Tensor):
            yield (), self._state(value.state)

    def _view(self, items: tuple[Any, ...], outermost: bool = True) -> bool:
        """Whether these arguments, or a tuple among them, hold a view. Many calls can share them."""
        if (id(items), outermost) not in self.views:
            inner = (item for item in items if outermost and type(item) is tuple)
            self.views[id(items), outermost] = unknown.holds_a_view(items) or any(self._view(i, False) for i in inner)
        return self.views[id(items), outermost]

    def _arguments(self, record: Record) -> Iterator[Child]:
        match record.args:
            case (module, _) if record.name == COMPILED_MODULE:
                yield ("_orig_mod",), module
            case (dict(body),) | (dict(body), str()) if _is_module(body):  # As torch.fx pickles one.
                yield (), self._state(body)
            case (dict() | list() | tuple() as only,):  # It stands for the object, as the dict does in Counter({...}).
                yield (), only
            case _:
                yield (), record.args

    def _state(self, state: object) -> _State:
        return self.states.setdefault(id(state), _State(state))

    def _attributes(self, stop: _State) -> Iterator[Child]:
        named = attributes(stop.state)
        if named is None:
            yield (), stop.state
        elif _is_module(named):
            self.modules.add(id(stop))
            yield from (
                (() if steps[0] in MODULE_TABLES else _Detour(steps), child) for steps, child in self._keyed(named)
            )
        else:
            yield from self._keyed(named)

    def _keyed(self, entries: dict[Any, Any]) -> Iterator[Child]:
        # Not entries.items(): a file can give an OrderedDict an attribute of that name.
        pairs = enumerate(type(entries).items(entries))
        return (((self._step(key, position),), item) for position, (key, item) in pairs if isinstance(item, WALKED))

    def _step(self, key: object, position: int) -> str | int:
        if isinstance(key, str) or (type(key) is int and _is_plain(key)):
            return key
        parts = key if type(key) is tuple else (key,)
        self.budget.spend(_cost_of_spelling(parts))
        if isinstance(key, bytes):
            return key.decode("utf-8", "replace")
        return str(key) if all(map(_is_plain, parts)) else f"#{position}"


def _is_module(named: dict[Any, Any]) -> bool:
    return all(isinstance(dict.get(named, table), dict) for table in MODULE_TABLES)


def _indexed(items: list[Any] | tuple[Any, ...]) -> Iterator[Child]:
    return (((index,), item) for index, item in enumerate(items))


def _is_plain(key: object) -> bool:
    return isinstance(key, str | float | None) or (isinstance(key, int) and key.bit_length() <= 64)

"""limits.md: counting the items that calls and states copy, since a pickle can mention one value again and again."""

from typing import Any

from ptformat.limits import Budget, size_of
from ptformat.pickle.calls import Calls, Persistent, Reconstructors, full_name, no_persistent_ids
from ptformat.pickle.standard_types import STANDARD_TYPES
from ptformat.tensors.dense import FROM_TYPE
from ptformat.tensors.kinds import DenseTensor
from ptformat.tensors.numpy_values import ARRAY_MAKERS, Array
from ptformat.tensors.storages import Storage
from ptformat.values import Global, Record

# With the reconstructors, these read their arguments. Any other call only keeps them.
READING_CALLS = {*STANDARD_TYPES, *FROM_TYPE, *ARRAY_MAKERS, "copyreg._reconstructor", "copyreg.__newobj__"}


class MeteredCalls(Calls):
    """Counts what each operation will copy or hash, and then makes it."""

    def __init__(
        self, budget: Budget, persistent: Persistent = no_persistent_ids, own: Reconstructors | None = None
    ) -> None:
        super().__init__(persistent, own)
        self.budget = budget

    def name(self, module: str, name: str) -> Global:
        self.count(module, name)
        return super().name(module, name)

    def call(self, f: Any, args: Any) -> object:
        if type(args) is tuple and (full_name(f) in READING_CALLS or full_name(f) in self.reconstructors):
            self.count(*args)
            for key in keys_made_by(full_name(f), args):
                self.budget.spend_on_key(key)
        elif type(args) is tuple and args and isinstance(args[0], Storage):  # It can be an unknown reconstructor.
            self.count(args)
        elif isinstance(f, Record) and f.name == "functools.partial":
            self.count(f.state)
        return super().call(f, args)

    def new(self, f: Any, args: Any, kwargs: Any) -> object:
        self.count(kwargs)
        return super().new(f, args, kwargs)

    def build(self, target: object, state: Any) -> None:
        if isinstance(target, Array) or (isinstance(target, Record) and type(target.state) is type(state) is dict):
            self.count(target.state, state, target.args)
        elif not isinstance(target, Record | DenseTensor):
            self.count(state)
        super().build(target, state)

    def count(self, *values: object) -> None:
        """Count these values, their items, and the items of what lies in the tuples among them."""
        self.budget.spend(len(values))
        for value in values:
            self.budget.spend(size_of(value) + (sum(map(size_of, value)) if type(value) is tuple else 0))


def keys_made_by(name: str, args: tuple[Any, ...]) -> list[object]:
    match name, args:
        case "builtins.set" | "builtins.frozenset", ([*members],):
            return members
        case "collections.OrderedDict", ([*pairs],):
            return [pair[0] for pair in pairs if isinstance(pair, list | tuple) and pair]
    return []

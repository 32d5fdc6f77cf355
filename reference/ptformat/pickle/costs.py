"""limits.md: counting the items that calls and states copy, since a pickle can mention one value again and again."""

from typing import Any

from ptformat.pickle.calls import Calls, full_name
from ptformat.pickle.standard_types import STANDARD_TYPES
from ptformat.tensors.dense import FROM_TYPE
from ptformat.tensors.kinds import DenseTensor
from ptformat.tensors.numpy_values import ARRAY_MAKERS, Array
from ptformat.tensors.storages import Storage
from ptformat.values import Global, Record

# With the reconstructors, these read their arguments. Any other call only keeps them.
READING_CALLS = {*STANDARD_TYPES, *FROM_TYPE, *ARRAY_MAKERS, "copyreg._reconstructor", "copyreg.__newobj__"}


class MeteredCalls(Calls):
    """Pays for each operation, and then makes it."""

    def name(self, module: str, name: str) -> Global:
        self.pay_for(module, name)
        return super().name(module, name)

    def call(self, f: Any, args: Any) -> object:
        if type(args) is tuple and (full_name(f) in READING_CALLS or full_name(f) in self.reconstructors):
            self.pay_for(*args)
        elif type(args) is tuple and args and isinstance(args[0], Storage):  # It can be an unknown reconstructor.
            self.pay_for(args)
        elif isinstance(f, Record) and f.name == "functools.partial":
            self.pay_for(f.state)
        return super().call(f, args)

    def new(self, f: Any, args: Any, kwargs: Any) -> object:
        self.pay_for(kwargs)
        return super().new(f, args, kwargs)

    def build(self, target: object, state: Any) -> None:
        if isinstance(target, Array) or (isinstance(target, Record) and type(target.state) is type(state) is dict):
            self.pay_for(target.state, state, target.args)
        elif not isinstance(target, Record | DenseTensor):
            self.pay_for(state)
        super().build(target, state)

    def pay_for(self, *values: object) -> None:
        """For reading or copying these values, and what lies in the tuples among them."""
        self.budget.spend(len(values))
        for value in values:
            for part in (value, *(value if type(value) is tuple else ())):
                if isinstance(part, str | bytes | bytearray):
                    self.budget.spend(len(part) >> 3)
                elif isinstance(part, list | tuple | dict):
                    self.budget.spend(len(part))

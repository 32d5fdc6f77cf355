"""values.md: what call, new and build mean. A name that is in no table gives an inert record."""

from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from typing import Any

from ptformat.errors import FormatError, brief
from ptformat.limits import Budget, Limits
from ptformat.observation import OBSERVER
from ptformat.pickle import machine
from ptformat.pickle.standard_types import PYTHON2_BUILTINS, PYTHON2_MODULES, STANDARD_CALLS
from ptformat.spans import Span
from ptformat.tensors import dense, early, special
from ptformat.tensors.kinds import DenseTensor
from ptformat.tensors.numpy_values import ARRAY_MAKERS, Array
from ptformat.values import Global, Record


def untagged(value: object, type_name: object = None) -> object:
    return value


RECONSTRUCTORS: dict[str, Callable[..., object]] = {
    "torch._utils._rebuild_tensor": early.rebuild_tensor,
    "torch._utils._rebuild_tensor_v2": dense.rebuild_tensor_v2,
    "torch._utils._rebuild_tensor_v3": dense.rebuild_tensor_v3,
    "torch._utils._rebuild_parameter": dense.rebuild_parameter,
    "torch._utils._rebuild_parameter_with_state": dense.rebuild_parameter_with_state,
    "torch._utils._rebuild_qtensor": special.rebuild_qtensor,
    "torch._utils._rebuild_sparse_tensor": special.rebuild_sparse_tensor,
    "torch._utils._rebuild_nested_tensor": special.rebuild_nested_tensor,
    "torch.nested._internal.nested_tensor._rebuild_njt": special.rebuild_njt,
    "torch._utils._rebuild_meta_tensor_no_storage": special.rebuild_meta_tensor,
    "torch._utils._rebuild_wrapper_subclass": special.rebuild_wrapper_subclass,
    "torch._utils._rebuild_device_tensor_from_cpu_tensor": special.rebuild_device_tensor,
    "torch._utils._rebuild_device_tensor_from_numpy": special.rebuild_device_tensor,
    "torch._utils._rebuild_xla_tensor": special.rebuild_device_tensor,
    "torch._utils._rebuild_mlc_tensor": special.rebuild_device_tensor,
    "torch.autograd.variable.Variable": early.variable,
    "torch.nn.parameter.Parameter": early.parameter,
    "torch.jit._pickle.build_intlist": untagged,
    "torch.jit._pickle.build_doublelist": untagged,
    "torch.jit._pickle.build_boollist": untagged,
    "torch.jit._pickle.build_tensorlist": untagged,
    "torch.jit._pickle.restore_type_tag": untagged,
}
EARLY_CLASSES: dict[str, Callable[..., object]] = {
    f"{module}.{prefix}{suffix}": partial(make, dtype)
    for module in ("torch", "torch.cuda")
    for prefix, dtype in early.EARLY_DTYPES.items()
    for suffix, make in (
        ("Tensor", early.tensor_of_numbers),
        ("Storage", early.storage_of_numbers),
    )
}
FROM_TYPE = {
    "torch._tensor._rebuild_from_type_v2",
    "torch._tensor._rebuild_from_type",
    "torch.tensor._rebuild_from_type",
}

# The work of these calls does not grow with their arguments. That of the other known ones does.
CHEAP = {"torch._utils._rebuild_tensor_v2", "torch._utils._rebuild_tensor_v3", "torch._utils._rebuild_parameter"}
KNOWN = {*STANDARD_CALLS, *FROM_TYPE, *ARRAY_MAKERS, "copyreg._reconstructor", "copyreg.__newobj__"}
PAID_BY_EACH_BYTE = 4


def no_persistent_ids(identifier: object) -> object:
    raise FormatError("pickle.persistent-id", "a persistent id appears where nothing can give it a value")


class Calls:
    """The meaning of one container's pickles. `extra` adds the functions that only this container knows."""

    def __init__(
        self,
        limits: Limits,
        persistent: Callable[[object], object] = no_persistent_ids,
        extra: dict[str, Callable[..., object]] | None = None,
    ) -> None:
        self.budget = Budget(limits)
        self.persistent = persistent
        self.functions = RECONSTRUCTORS | EARLY_CLASSES | (extra or {})

    def unpickle(self, span: Span) -> tuple[Any, Span]:
        self.budget.spent = -PAID_BY_EACH_BYTE * len(span)
        observer = OBSERVER.get()
        return observer.unpickle(span, self) if observer else machine.run(span, self)

    def name(self, module: str, name: str) -> Global:
        self._pay_for((module, name))
        if module == "__builtin__":
            name = PYTHON2_BUILTINS.get(name, name)
        return Global(PYTHON2_MODULES.get(module, module), name)

    def call(self, target: object, args: object) -> object:
        if type(target) is not Global or type(args) is not tuple:
            return self._irregular_call(target, args)
        name = target.dotted
        if name == "collections.OrderedDict" and not args:  # Every tensor has one, for its hooks.
            return OrderedDict()
        if name in CHEAP:
            return self._reconstruct(name, args)
        if args and (name in self.functions or name in KNOWN):
            self._pay_for(args)
        if name in self.functions:
            return self._reconstruct(name, args)
        if name in STANDARD_CALLS and (value := STANDARD_CALLS[name](args, self.budget)) is not None:
            return value
        if name in FROM_TYPE:
            return self._from_type(args)
        if name in ARRAY_MAKERS:
            array = Array(target, args)
            array.read()
            return array
        return self._spelled_new(name, args) or Record(target, args)

    def new(self, target: object, args: object, kwargs: object) -> object:
        self._pay_for((kwargs,))
        named = isinstance(kwargs, dict) and all(isinstance(key, str) for key in kwargs)
        if not (isinstance(target, Global | Record) and type(args) is tuple and isinstance(kwargs, dict) and named):
            raise FormatError("pickle.call", f"{brief(target)} is made from {brief(args)} and {brief(kwargs)}")
        if not kwargs and (str(target) in STANDARD_CALLS or str(target) in self.functions):
            return self.call(target, args)
        return Record(target, args, dict(kwargs), new=True)

    def build(self, target: object, state: object) -> None:
        if isinstance(target, Record):
            merge = type(target.state) is dict and type(state) is dict
            if merge or isinstance(target, Array):
                self._pay_for((target.state, state, target.args))
            target.state = target.state | state if merge else state
            if isinstance(target, Array):
                target.read()
        elif isinstance(target, DenseTensor):
            early.set_state(target, state)
        elif isinstance(target, OrderedDict) and isinstance(state, dict | None):
            self._pay_for((state,))
            if any(isinstance(name, str) and hasattr(OrderedDict, name) for name in state or ()):
                raise FormatError("pickle.build", "an OrderedDict is given an attribute that hides one of its methods")
            vars(target).update(dict.items(state or {}))
        else:
            raise FormatError("pickle.build", f"{brief(target)} cannot take {brief(state)} as its state")

    def _irregular_call(self, target: object, args: object) -> object:
        if isinstance(target, Record) and type(args) is tuple:
            return self._call_record(target, args)
        if isinstance(target, Global) and is_script_class(target):
            return Record(target, (args,))  # TorchScript calls an enum on its bare value.
        raise FormatError("pickle.call", f"{brief(target)} is called on {brief(args)}")

    def _pay_for(self, values: tuple[Any, ...]) -> None:
        """For reading or copying these values, and what lies in the tuples among them."""
        self.budget.spend(len(values))
        for value in values:
            for part in (value, *(value if type(value) is tuple else ())):
                if isinstance(part, str | bytes | bytearray):
                    self.budget.spend(len(part) >> 3)
                elif isinstance(part, list | tuple | dict):
                    self.budget.spend(len(part))

    def _reconstruct(self, name: str, args: tuple[Any, ...]) -> object:
        try:
            return self.functions[name](*args)
        except TypeError as error:
            if error.__traceback__ and error.__traceback__.tb_next:
                raise  # It came from inside the function, so the fault is ours.
            raise FormatError("tensor.arguments", f"{name} is called with {len(args)} arguments") from None

    def _from_type(self, args: tuple[Any, ...]) -> object:
        match args:
            case Global() as function, subclass, tuple(inner), state if str(function) in self.functions:
                return dense.with_type(self._reconstruct(str(function), inner), subclass, state)
        raise FormatError("tensor.arguments", "a tensor subclass is not given a reconstructor, class and state")

    def _spelled_new(self, name: str, args: tuple[Any, ...]) -> Record | None:
        """Protocols without NEWOBJ spell it with helpers from `copyreg`."""
        match name, args:
            case "copyreg._reconstructor", (Global() as cls, Global("builtins", "object"), None):
                return Record(cls, new=True)
            case "copyreg._reconstructor", (Global() as cls, Global("builtins", "list"), list(items)):
                return Record(cls, items=list(items), new=True)
            case "copyreg._reconstructor", (Global() as cls, Global("builtins", "dict"), dict(entries)):
                return Record(cls, entries=dict(entries), new=True)
            case "copyreg._reconstructor", (Global() as cls, Global("builtins", _), value):
                return Record(cls, (value,), new=True)
            case "copyreg.__newobj__", (Global() as cls, *rest):
                return Record(cls, tuple(rest), new=True)
        return None

    def _call_record(self, target: Record, args: tuple[Any, ...]) -> object:
        """Protocols 2 and 3 spell NEWOBJ_EX as partial(cls.__new__, cls, *args, **kwargs)()."""
        if target.name == "functools.partial":
            self._pay_for((target.state,))
        match target.name, target.state, args:
            case (
                "functools.partial",
                (
                    Record(name="builtins.getattr", args=(_, "__new__")) | Global("builtins", "object.__new__"),
                    (Global() as cls, *rest),
                    dict(kwargs),
                    None,
                ),
                (),
            ):
                return self.new(cls, tuple(rest), kwargs)
        return Record(target, args)


def is_script_class(target: Global) -> bool:
    return target.module == "__torch__" or target.module.startswith("__torch__.")

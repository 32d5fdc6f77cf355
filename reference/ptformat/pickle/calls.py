"""values.md: what call, new and build mean. A name that is in no table gives an inert record."""

import inspect
from collections import OrderedDict
from collections.abc import Callable
from functools import cache
from typing import Any

from ptformat.errors import refuse, require
from ptformat.pickle.standard_types import FILLED_LATER, FIXED_TYPES, STANDARD_TYPES
from ptformat.tensors import dense, early, special, unknown
from ptformat.tensors.kinds import DenseTensor
from ptformat.tensors.numpy_values import ARRAY_MAKERS, Array
from ptformat.values import Global, Record

Persistent = Callable[[object], object]
Reconstructors = dict[str, Callable[..., object]]

PYTHON2_MODULES = {"__builtin__": "builtins", "copy_reg": "copyreg"}
PYTHON2_BUILTINS = {"xrange": "range", "unicode": "str", "long": "int"}
# TorchScript wraps a list or a dict in one of these, to give its type.
# Rule torchscript.tags
TYPE_TAGS: Reconstructors = dict.fromkeys(
    (
        "torch.jit._pickle.build_intlist",
        "torch.jit._pickle.build_doublelist",
        "torch.jit._pickle.build_boollist",
        "torch.jit._pickle.build_tensorlist",
        "torch.jit._pickle.restore_type_tag",
    ),
    lambda value, type_name=None: value,
)
RECONSTRUCTORS = dense.RECONSTRUCTORS | special.RECONSTRUCTORS | early.RECONSTRUCTORS | early.CLASSES | TYPE_TAGS


def no_persistent_ids(identifier: object) -> object:
    """For a pickle that has no storages: a bare one, a header, or the metadata of a distributed checkpoint."""
    refuse("pickle.persistent-id", "a persistent id appears where nothing can give it a value")


class Calls:
    """The operations of one pickle. Its container defines `persistent`, and may add reconstructors of its `own`."""

    def __init__(self, persistent: Persistent = no_persistent_ids, own: Reconstructors | None = None) -> None:
        self.persistent = persistent
        self.binary_text = False
        self.reconstructors = RECONSTRUCTORS | (own or {})
        self.signature = cache(inspect.signature)

    def name(self, module: str, name: str) -> Global:
        if module == "__builtin__":
            name = PYTHON2_BUILTINS.get(name, name)
        return Global(PYTHON2_MODULES.get(module, module), name)

    def call(self, f: Any, args: Any) -> object:
        if is_script_class(f) and type(args) is not tuple:  # Rule torchscript.enum
            args = (args,)  # TorchScript calls an enum on its bare value.
        require(is_call(f, args), "pickle.call", "{!r} is called on {!r}", f, args)
        name = full_name(f)
        if name in self.reconstructors or name in dense.FROM_TYPE:
            return self.reconstruct(name, args)
        early.require_no_other_class(name)
        if name in STANDARD_TYPES and (value := STANDARD_TYPES[name](args)) is not None:
            return value
        if (record := self.other_spelling_of_new(f, args)) is not None:
            return record
        # Rules safety.inert, value.record
        return Array(f, args) if name in ARRAY_MAKERS else unknown.presumed(f, args) or Record(f, args)

    def new(self, f: Any, args: Any, kwargs: Any) -> object:
        has_text_keys = isinstance(kwargs, dict) and all(isinstance(key, str) for key in kwargs)
        require(is_call(f, args) and has_text_keys, "pickle.call", "{!r} is made from {!r} and {!r}", f, args, kwargs)
        name = full_name(f)
        if name in self.reconstructors or name in dense.FROM_TYPE or name in STANDARD_TYPES:
            is_class = name in early.CLASSES or name in early.WRAPPING_CLASSES or name in FIXED_TYPES
            is_class = is_class or inspect.isclass(self.reconstructors.get(name))
            as_call = not kwargs and (is_class or (name in FILLED_LATER and not args))
            require(as_call, "value.new", "{!r} is made from {!r}, which is not the same as calling it", name, args)
            return self.call(f, args)
        early.require_no_other_class(name)
        return Record(f, args, dict(kwargs), new=True)

    def build(self, target: object, state: Any) -> None:
        if isinstance(target, Record):  # Rule torchscript.state
            target.state = target.state | state if type(target.state) is type(state) is dict else state
            if isinstance(target, Array):
                target.find_elements()
        elif isinstance(target, OrderedDict) and isinstance(state, dict | None):  # Rule value.ordered-dict
            hides = any(isinstance(name, str) and hasattr(OrderedDict, name) for name in state or ())
            require(not hides, "pickle.build", "an OrderedDict is given an attribute that hides one of its methods")
            vars(target).update(dict.items(state or {}))
        elif isinstance(target, DenseTensor):
            early.set_state(target, state)
        else:
            refuse("pickle.build", "{!r} cannot take {!r} as its state", target, state)

    def reconstruct(self, name: str, args: tuple[Any, ...]) -> object:
        if name in dense.FROM_TYPE:
            match args:
                case Global() as function, subclass, tuple(inner), state if str(function) in self.reconstructors:
                    return dense.with_type(self.reconstruct(str(function), inner), subclass, state)
                case Global() as function, subclass, tuple(inner), state if str(function) not in dense.FROM_TYPE:
                    tensor = unknown.presumed(function, inner)
                    if tensor is None:
                        unknown.refuse_call("tensor.arguments", "a tensor", str(function))
                    return dense.with_type(tensor, subclass, state)
            refuse("tensor.arguments", "a tensor subclass is not given a reconstructor, class and state")
        try:
            self.signature(self.reconstructors[name]).bind(*args)
        except TypeError:
            refuse("tensor.arguments", "{} is called with {} arguments", name, len(args))
        return self.reconstructors[name](*args)

    def other_spelling_of_new(self, f: Global | Record, args: tuple[Any, ...]) -> object:
        match full_name(f), args:
            case "copyreg._reconstructor", (Global() as cls, Global("builtins", "object") as base, None):
                return Record(cls, new=True, _base=base)
            case "copyreg._reconstructor", (Global() as cls, Global("builtins", "list") as base, list(items)):
                return Record(cls, items=list(items), new=True, _base=base)
            case "copyreg._reconstructor", (Global() as cls, Global("builtins", "dict") as base, dict(entries)):
                return Record(cls, entries=dict(entries), new=True, _base=base)
            case "copyreg._reconstructor", (Global() as cls, Global("builtins", _) as base, value):
                return Record(cls, (value,), new=True, _base=base)
            case "copyreg.__newobj__", (Global() as cls, *rest):
                return self.new(cls, tuple(rest), {})
        match f, args:
            case Record(name="functools.partial", state=(n, (Global() as cls, *rest), dict(kwargs), None)), ():
                match n:
                    case Record(name="builtins.getattr", args=(_, "__new__")) | Global("builtins", "object.__new__"):
                        return self.new(cls, tuple(rest), kwargs)
        return None


def is_call(f: object, args: object) -> bool:  # Rule value.by-value
    return isinstance(f, Global | Record) and type(args) is tuple


def full_name(f: object) -> str:
    return f.full_name if isinstance(f, Global) else ""


def is_script_class(f: object) -> bool:
    return isinstance(f, Global) and (f.module == "__torch__" or f.module.startswith("__torch__."))

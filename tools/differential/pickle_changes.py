"""Structured changes to the pickle of a valid file. The only names are those that `weights_only` allows."""

from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, replace
from random import Random
from typing import Any

from ptformat_conformance.generator import model
from ptformat_conformance.generator.encoding import Style
from ptformat_conformance.generator.model import Call, Global, Persistent, Raw, tensor, tensor_of
from ptformat_conformance.generator.reductions import PARAMETER, rebuild, reduction, storage_class
from ptformat_inspector.encoders.assembler import op

TENSOR, MARK = Global("torch", "Tensor"), Raw(op("MARK"))
FROM_TYPE = Global("torch._tensor", "_rebuild_from_type_v2")
NUMBERS = (0, 1, 2, 3, 5, 6, 7, -1, -2, 255, 2**31, 2**32 + 1, 2**62, 2**63 - 1, 2**63, -(2**63), 2**64)
WORDS = ("", "a", "0", "1", "cpu", "cuda:0", "meta", "latin1", "storage", "torch.strided", "conj", "neg", "0\0x", "é")
CONSTANTS = ("float32", "float64", "int32", "uint8", "bool", "qint8", "complex64", "bits8", "per_tensor_affine")
DTYPES = ("float32", "float32", "float32", "float64", "int32", "uint8", "bool", "complex64", "bfloat16")
# The attributes that can be assigned to, which are few among a tensor's hundreds.
SETTABLE = (
    "data",
    "grad",
    "real",
    "imag",
    "requires_grad",
    "_grad",
    "_backward_hooks",
    "__class__",
    "__dict__",
    "note",
)
OF_JAGGED = ("_values", "_offsets", "_lengths", "_ragged_idx", "_size", "_strides", "_metadata_cache")


@dataclass
class Pickles:
    """Each change gives what the file holds beside a plain tensor."""

    dice: Random
    allowed: list[str]
    attributes: list[str]

    def pick(self, *options: Any) -> Any:
        return self.dice.choice(options)

    def dense(self) -> model.Tensor:
        shape = self.pick((2, 3), (2, 3), (6,), (3,), (), (0,), (1,))
        return tensor(shape, self.pick(*DTYPES), first=self.dice.randrange(1, 60))

    def any_tensor(self) -> model.AnyTensor:
        whole, values = tensor((6,)), tensor((2,), first=9)
        kinds: list[Callable[[], model.AnyTensor]] = [
            *[self.dense] * 4,
            lambda: tensor(parameter=True, requires_grad=True),
            lambda: tensor(parameter=True, state={"note": 1}),
            lambda: tensor(state={"note": 1}),
            lambda: tensor(dtype="complex64", conj=True, neg=self.pick(True, False)),
            lambda: tensor(dtype="uint16"),
            lambda: tensor(through="cpu_tensor"),
            lambda: tensor(dtype="qint8", quantization=model.Quantization((0.5,), (1,))),
            lambda: tensor(dtype="quint8", quantization=model.Quantization((0.5, 2.0), (1, 3), axis=0)),
            lambda: model.Sparse("sparse_coo", (2, 3), (tensor_of([[0, 1], [2, 0]], "int64"), values)),
            lambda: model.Sparse("sparse_csr", (2, 3), (*(tensor_of(i, "int64") for i in ([0, 1, 2], [2, 0])), values)),
            lambda: model.Nested((replace(whole, shape=(2,)), replace(whole, shape=(4,), offset=2))),
            lambda: model.Jagged(tensor((3, 2)), (0, 1, 3)),
            lambda: model.Meta("float32", (2, 3)),
        ]
        return self.dice.choice(kinds)()

    def name(self) -> Global:
        """Most of the names are dtypes and exceptions, so first a module is picked."""
        module = self.dice.choice(sorted({name.rpartition(".")[0] for name in self.allowed}))
        return Global(*self.dice.choice([n for n in self.allowed if n.rpartition(".")[0] == module]).rsplit(".", 1))

    def anything(self, depth: int = 2) -> Any:
        def several() -> list[Any]:
            return [self.anything(depth - 1) for _ in range(self.dice.randrange(4) if depth else 0)]

        def small() -> list[int]:
            return [self.dice.randrange(4) for _ in range(self.dice.randrange(4))]

        makers: list[Callable[[], Any]] = [
            lambda: self.pick(None, True, False, 0.0, 1.0, 2.5, b"ab"),
            lambda: self.pick(*NUMBERS),
            lambda: self.dice.randrange(4),
            lambda: self.pick(*WORDS),
            lambda: Global("torch", self.pick(*CONSTANTS)),
            lambda: self.pick(tuple, list, model.Size)(small()),
            lambda: self.pick(tuple, list)(several()),
            lambda: self.pick(dict, OrderedDict)((self.pick(*WORDS, 0, 1), item) for item in several()),
            lambda: self.pick(model.Device("cpu"), model.Device("meta"), {1}, bytearray(b"a"), [1.5, 2.5], [[1], [2]]),
            lambda: self.dense().storage,
            self.dense,
            self.any_tensor,
            self.name,
        ]
        return self.dice.choice(makers)()

    def altered(self, value: Any) -> Any:
        """One change somewhere inside: a value that is near to it or anything else; one item more, or one fewer."""
        if isinstance(value, model.AnyTensor) and self.dice.random() < 0.4:
            return self.altered(reduction(value, Style()))
        if isinstance(value, model.Storage) and self.dice.random() < 0.7:
            identifier = "storage", storage_class(value.dtype), "0", "cpu", 6
            return Persistent(self.altered(identifier) if self.dice.random() < 0.8 else identifier)
        if isinstance(value, Call):
            return replace(value, args=self._items(value.args))
        if type(value) in (tuple, list, model.Size) and self.dice.random() < 0.8:
            items = self._items(tuple(value))
            return self.pick(type(value), type(value), tuple, list)(items)
        if type(value) is dict and value and self.dice.random() < 0.8:
            key = self.pick(*value)
            return value | {key: self.altered(value[key])}
        if type(value) in (int, bool) and self.dice.random() < 0.7:
            return self.pick(value + 1, value - 1, float(value), bool(value), int(value), str(value), *NUMBERS)
        return self.anything()

    def _items(self, items: tuple[Any, ...]) -> tuple[Any, ...]:
        at, roll = self.dice.randrange(len(items) or 1), self.dice.random()
        if roll < 0.1 or not items:
            return (*items, self.anything())
        return (*items[:at], *[self.altered(items[at])] * (roll > 0.17), *items[at + 1 :])

    def invoked(self, f: Any, args: tuple[Any, ...]) -> Any:
        forms = (
            *[Call(f, args)] * 4,
            *[Call(f, args, new=True)] * 2,
            Raw(op("OBJ"), (MARK, f, *args)),
            Raw(op("NEWOBJ_EX"), (f, args[:-1], {self.pick("data", "a"): item for item in args[-1:]})),
            Call(Global("copyreg", "__newobj__"), (f, *args)),
            Raw(op("REDUCE"), (f, list(args))),
        )
        return self.pick(*forms)

    def state(self) -> Any:
        other = self.dense()
        view = other.storage, 0, other.shape, other.strides
        states = view, view[:3], view[:1], (other,), (other, *view[1:]), (True, False, None), {self.attribute(): other}
        state = self.pick(*states, (other, None, None, False, False), self.anything())
        return self.altered(state) if self.dice.random() < 0.3 else state

    def attribute(self) -> str:
        return self.dice.choice(self.pick(SETTABLE, SETTABLE, OF_JAGGED, *[self.attributes] * 3))  # type: ignore[no-any-return]

    def changed_in_place(self, target: Any) -> Raw:
        pair = self.pick(0, 1, -1, "a", self.anything(0)), self.anything(1)
        items = [self.anything(1) for _ in range(self.dice.randrange(3))]
        # BUILD would change a class or a function for every later file.
        state = {} if isinstance(target, Global) else self.state()
        name, operands = self.pick(
            *[("BUILD", (state,))] * 4,
            ("SETITEM", pair),
            ("SETITEMS", (MARK, *pair[: self.pick(0, 1, 2, 2, 2)])),
            ("APPEND", pair[1:]),
            ("APPENDS", (MARK, *items)),
            ("ADDITEMS", (MARK, *items)),
            ("READONLY_BUFFER", ()),
            ("REDUCE", (tuple(items),)),
            ("BINPERSID", ()),
        )
        return Raw(op(name), (target, *operands))

    # The changes

    def argument(self) -> Any:
        call = reduction(self.any_tensor(), Style())
        return self.altered(self.altered(call)) if self.dice.random() < 0.2 else self.altered(call)

    def early_argument(self) -> Any:
        one = self.dense()
        calls = (
            rebuild("tensor", one.storage, 0, one.shape, one.strides),
            Call(PARAMETER, (one, False)),
            Call(
                Global("torch", self.pick("FloatTensor", "LongTensor", "ByteTensor", "HalfTensor")), ([[1, 2], [3, 4]],)
            ),
            Call(Global("torch", self.pick("FloatStorage", "CharStorage")), ([1, 2],)),
        )
        return self.altered(self.pick(*calls))

    def callable(self) -> Any:
        return self.invoked(self.name(), tuple(self.anything(1) for _ in range(self.pick(0, 1, 1, 1, 2, 3))))

    def spelling_of_call(self) -> Any:
        other = self.dense()
        standard = (
            Call(
                Global("collections", self.pick("OrderedDict", "Counter")), (self.pick([("a", other)], {"a": other}),)
            ),
            Call(Global("builtins", "set"), ([1, 2],)),
            Call(Global("builtins", "bytearray"), (b"ab",)),
            Call(Global("_codecs", "encode"), ("ab", "latin1")),
            Call(Global("torch", "FloatTensor"), ([1.0, 2.0],)),
            Call(PARAMETER, (other,)),
        )
        values = self.any_tensor(), self.any_tensor(), 1 + 2j, model.Size((2, 3)), model.Device("cuda", 1)
        call = self.pick(*standard, *(reduction(value, Style()) for value in values))
        return self.invoked(call.callable, (self.altered(call) if self.dice.random() < 0.3 else call).args)

    def opcode_on_target(self) -> Any:
        return self.changed_in_place(self.pick(self.anything, self.any_tensor, self.spelling_of_call, self.callable)())

    def tensor_attribute(self) -> Any:
        inner = self.pick(self.dense, self.dense, self.any_tensor, lambda: model.Jagged(tensor((3, 2)), (0, 1, 3)))()
        twin = replace(inner, storage=tensor(inner.shape, first=80).storage) if type(inner) is model.Tensor else inner
        named = {self.attribute(): self.pick(twin, inner, self.dense(), PARAMETER, 5, True, None, self.anything())}
        state = self.pick(named, named, (None, named), (named, None), ({"a": 1}, named), [named], OrderedDict(named))
        call = reduction(inner, Style())
        if isinstance(inner, model.Jagged):
            return replace(call, args=(*call.args[:3], state))
        if self.dice.random() < 0.5:
            return rebuild("parameter_with_state", inner, False, OrderedDict(), state)
        return Call(FROM_TYPE, (call.callable, self.pick(TENSOR, TENSOR, PARAMETER, self.name()), call.args, state))

    def change_after_use(self) -> Any:
        """A tensor goes into another, and then one of the two is changed."""
        inner = self.dense()
        indices = tensor_of([[0]], "int64")
        outer = self.pick(
            rebuild("parameter", inner, False, OrderedDict()),
            Call(PARAMETER, (inner, False)),
            rebuild("device_tensor_from_cpu_tensor", inner, Global("torch", inner.dtype), "cpu", False),
            Raw(op("BUILD"), (self.dense(), (inner, None, None, False, False))),
            model.Sparse("sparse_coo", (2, *inner.shape[1:]), (indices, inner)),
            model.Jagged(inner, (0, 1)),
        )
        if self.dice.random() < 0.3 and not isinstance(outer, Raw):
            return [self.changed_in_place(outer), inner]
        return [outer, self.changed_in_place(inner)]


CHANGES = (
    Pickles.argument,
    Pickles.argument,
    Pickles.early_argument,
    Pickles.callable,
    Pickles.spelling_of_call,
    Pickles.opcode_on_target,
    Pickles.tensor_attribute,
    Pickles.change_after_use,
)

"""Each reconstructor with one argument too few, one too many, and each of another type than its signature gives."""

from collections import OrderedDict
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from ptformat_conformance.generator import model
from ptformat_conformance.generator.encoding import Style
from ptformat_conformance.generator.model import Call, Global, tensor, tensor_of
from ptformat_conformance.generator.reductions import PARAMETER, rebuild, reduction
from ptformat_conformance.generator.tables.rows import Row, fixture
from ptformat_inspector.spec_data import facts

SIGNATURES = {function["name"]: function["arguments"] for function in facts("reconstructors")["reconstructors"]}
_NO_TENSOR: dict[str, Callable[[Any], Any]] = {
    "a storage": lambda _: tensor(first=21).storage,
    "a list": lambda _: [1.0],
}
# For a type of argument, what is not of it. The types that have a rule of their own are tried with that rule.
WRONG: dict[str, dict[str, Callable[[Any], Any]]] = {
    "storage": {"a tensor": lambda storage: model.Tensor(storage, (6,), (1,)), "None": lambda _: None},
    "integer": {"a float": float, "a bool": bool, "text": str},
    "axes": {
        "floats": lambda axes: (*axes[:-1], float(axes[-1])),
        "a dict": dict.fromkeys,
        "bools": lambda axes: (*axes[:-1], True),
        "an integer": lambda axes: axes[0],
    },
    "dtype": {
        "a name from NumPy": lambda dtype: Global("numpy", dtype.name),
        "text": lambda dtype: dtype.name,
        "no dtype": lambda _: Global("torch", "per_tensor_affine"),
    },
    "flags": {"a list": lambda _: ["neg"], "text": lambda _: "neg"},
    "tensor": _NO_TENSOR,
    "dense_tensor": _NO_TENSOR,
    "numpy_array": _NO_TENSOR,
    "class": {"text": lambda _: "Tensor", "None": lambda _: None},
    "function": {"text": str, "None": lambda _: None},
    "tuple": {"a list": list},
    "device": {"an integer": lambda _: 0, "None": lambda _: None},
}
DENSE = tensor(first=21)
QUANTIZED = tensor(dtype="qint8", first=21, quantization=model.Quantization((0.5,), (1,)))
COO = model.Sparse("sparse_coo", (2, 3), (tensor_of([[0, 1], [2, 0]], "int64"), tensor((2,), first=21)))
_BUFFER = tensor((6,), first=21)
NESTED = model.Nested((replace(_BUFFER, shape=(2,)), replace(_BUFFER, shape=(4,), offset=2)))
JAGGED = model.Jagged(tensor((3, 2), first=21), (0, 1, 3))
_PAIR = {"left": tensor(first=21), "right": tensor(first=31)}
WRAPPER = model.Meta("float32", (2, 3), subclass=fixture("PairTensor"), state=_PAIR)


class Sample(NamedTuple):
    """A valid call that gives every argument, and its value."""

    value: Any
    call: Call
    profile: str = "tensors"
    around: Callable[[Call], Call] = lambda call: call


def call_of(value: Any, *more: Any) -> Call:
    call = reduction(value, Style())
    return replace(call, args=(*call.args, *more))


def inner_call(value: Any) -> tuple[Call, Callable[[Call], Call]]:
    """The call inside `_rebuild_from_type_v2`, and how to put another in its place."""
    outer = call_of(value)
    function, subclass, args, state = outer.args
    return Call(function, args), lambda call: replace(outer, args=(call.callable, subclass, call.args, state))


def _samples() -> Iterator[Sample]:
    view = DENSE.storage, 0, (2, 3), (3, 1)
    yield Sample(DENSE, call_of(DENSE, None))
    yield Sample(DENSE, rebuild("tensor_v3", *view, False, OrderedDict(), Global("torch", "float32"), None))
    yield Sample(DENSE, rebuild("tensor", *view), "historic")
    parameter = replace(DENSE, parameter=True)
    yield Sample(parameter, Call(PARAMETER, (DENSE, False)), "historic")
    with_state = replace(parameter, state={"note": 1}), replace(DENSE, state={"note": 1})
    special = QUANTIZED, COO, NESTED, model.Meta("float32", (2, 3)), replace(DENSE, through="cpu_tensor")
    yield from (Sample(value, call_of(value)) for value in (parameter, *with_state, *special))
    for value in (WRAPPER, JAGGED):
        call, around = inner_call(value)
        yield Sample(value, call, around=around)
    yield Sample(DENSE, Call(Global("torch.autograd.variable", "Variable"), (DENSE,)), "historic")
    noted, moved = replace(DENSE, state={"note": 1}), replace(DENSE, through="numpy")
    yield Sample(noted, replace(call_of(noted), callable=Global("torch._tensor", "_rebuild_from_type")))
    yield Sample(moved, call_of(moved))


def _rows(sample: Sample) -> Iterator[Row]:
    value, call, profile, around = sample
    name, args = call.callable.name, call.args
    signature = SIGNATURES[f"{call.callable.module}.{name}"]
    row = Row(
        "arguments", name, f"A call of {name} with {{}}.", "tensor.arguments", profile, value=value, valid=around(call)
    )

    def refuses(words: str, cell: tuple[str, str], *changed: Any, **fields: Any) -> Row:
        return row.refuses(words, around(replace(call, args=changed)), cell=cell, **fields)

    counted = "quantized.parameters" if name == "_rebuild_qtensor" else row.rule
    if least := sum("default" not in argument for argument in signature):
        yield refuses("an argument too few", (name, "count"), *args[: least - 1], rule=counted)
    yield refuses("an argument too many", (name, "count"), *args, None, rule=counted)
    for at, argument in enumerate(signature):
        parameter, kind = argument["name"], argument["type"]
        for wrong, make in WRONG.get(kind, {}).items():
            rule = "tensor.dtype" if kind == "dtype" else row.rule
            changed = *args[:at], make(args[at]), *args[at + 1 :]
            yield refuses(f"{wrong} as {parameter}", (name, parameter), *changed, rule=rule)


SAMPLES = tuple(_samples())
ROWS = tuple(row for sample in SAMPLES for row in _rows(sample))

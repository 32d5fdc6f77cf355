"""Each reconstructor with one argument too few, one too many, and each of another type."""

from collections import OrderedDict
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from ptformat_conformance.generator import model
from ptformat_conformance.generator.encoding import Style
from ptformat_conformance.generator.model import Call, Global, tensor, tensor_of
from ptformat_conformance.generator.reductions import PARAMETER, rebuild, reduction
from ptformat_conformance.generator.tables.rows import Row, fixture

# For each type of argument, what is not of it.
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
    "tensor": {"a storage": lambda data: tensor(first=21).storage, "a list": lambda _: [1.0]},
    "class": {"text": lambda _: "Tensor", "None": lambda _: None},
    "function": {"text": str, "None": lambda _: None},
    "tuple": {"a list": list},
    "device": {"an integer": lambda _: 0, "None": lambda _: None},
}
VIEW = "storage:storage offset:integer size:axes stride:axes"
DENSE = tensor(first=21)
QUANTIZED = tensor(dtype="qint8", first=21, quantization=model.Quantization((0.5,), (1,)))
COO = model.Sparse("sparse_coo", (2, 3), (tensor_of([[0, 1], [2, 0]], "int64"), tensor((2,), first=21)))
_BUFFER = tensor((6,), first=21)
NESTED = model.Nested((replace(_BUFFER, shape=(2,)), replace(_BUFFER, shape=(4,), offset=2)))
JAGGED = model.Jagged(tensor((3, 2), first=21), (0, 1, 3))
_PAIR = {"left": tensor(first=21), "right": tensor(first=31)}
WRAPPER = model.Meta("float32", (2, 3), subclass=fixture("PairTensor"), state=_PAIR)


class Signature(NamedTuple):
    """`parameters` gives each one's name and, unless anything will do, its type. Those behind `|` are optional."""

    value: Any
    call: Call
    parameters: str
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


def _signatures() -> Iterator[Signature]:
    view = DENSE.storage, 0, (2, 3), (3, 1)
    yield Signature(DENSE, call_of(DENSE, None), f"{VIEW} requires_grad hooks | metadata:flags")
    v3 = rebuild("tensor_v3", *view, False, OrderedDict(), Global("torch", "float32"), None)
    yield Signature(DENSE, v3, f"{VIEW} requires_grad hooks dtype:dtype | metadata:flags")
    yield Signature(DENSE, rebuild("tensor", *view), VIEW, "historic")
    parameter = replace(DENSE, parameter=True)
    yield Signature(parameter, Call(PARAMETER, (DENSE, False)), "| data:tensor requires_grad", "historic")
    usual = {
        "data:tensor requires_grad hooks": parameter,
        "data:tensor requires_grad hooks state": replace(parameter, state={"note": 1}),
        "function:function class:class args:tuple state": replace(DENSE, state={"note": 1}),
        f"{VIEW} parameters requires_grad hooks": QUANTIZED,
        "layout parts": COO,
        "buffer sizes strides offsets": NESTED,
        "dtype:dtype size:axes stride:axes requires_grad": model.Meta("float32", (2, 3)),
        "data:tensor dtype:dtype device:device requires_grad": replace(DENSE, through="cpu_tensor"),
    }
    yield from (Signature(value, call_of(value), parameters) for parameters, value in usual.items())
    wrapper = "class:class dtype:dtype size:axes stride:axes offset layout device:device requires_grad"
    for value, parameters in ((WRAPPER, wrapper), (JAGGED, "arguments")):
        call, around = inner_call(value)
        yield Signature(value, call, parameters, around=around)


def _rows(signature: Signature) -> Iterator[Row]:
    value, call, parameters, profile, around = signature
    name, args = call.callable.name, call.args
    row = Row(
        "arguments", name, f"A call of {name} with {{}}.", "tensor.arguments", profile, value=value, valid=around(call)
    )

    def refuses(words: str, cell: tuple[str, str], *changed: Any, **fields: Any) -> Row:
        return row.refuses(words, around(replace(call, args=changed)), cell=cell, **fields)

    counted = "quantized.parameters" if name == "_rebuild_qtensor" else row.rule
    if least := len(parameters.partition("|")[0].split()):
        yield refuses("an argument too few", (name, "count"), *args[: least - 1], rule=counted)
    yield refuses("an argument too many", (name, "count"), *args, None, rule=counted)
    for at, parameter in enumerate(parameters.replace("|", "").split()):
        parameter, _, kind = parameter.partition(":")
        for wrong, make in WRONG.get(kind, {}).items():
            rule = "tensor.dtype" if kind == "dtype" else row.rule
            changed = *args[:at], make(args[at]), *args[at + 1 :]
            yield refuses(f"{wrong} as {parameter}", (name, parameter), *changed, rule=rule)


ROWS = tuple(row for signature in _signatures() for row in _rows(signature))

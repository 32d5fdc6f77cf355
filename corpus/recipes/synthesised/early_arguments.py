"""The early tensor classes: their defaults, the range of their numbers, and BUILD on a tensor in the memo."""

from collections.abc import Iterator

from ptformat_conformance.generator.encoding import Encoding
from ptformat_conformance.generator.model import Call, Global, tensor, tensor_of
from recipes.drafts import Draft
from recipes.synthesised.making import encoded, made, then_control

LEGACY = Encoding("legacy")
BYTE_TENSOR = Global("torch", "ByteTensor")


def early(name: str, description: str, rules: str, value: dict[str, object], written: dict[str, object]) -> Draft:
    value, written = then_control(**value), then_control(**written)
    return made(f"historic/early-{name}", description, rules, value, LEGACY, written=written, tags="early")


def cases() -> Iterator[Draft]:
    weight = tensor()
    built = Call(Global("torch", "FloatTensor"), state=(weight.storage, 0, weight.shape, weight.strides))
    yield early(
        "tensor-twice",
        "A FloatTensor goes into the memo while it is empty, and is mentioned again after BUILD.",
        "early.tensor name.tied",
        {"first": weight, "second": weight},
        {"first": built, "second": built},
    )
    yield early(
        "parameter-default",
        "Parameter is called on a tensor alone, and so requires grad.",
        "early.variable",
        {"value": tensor(parameter=True, requires_grad=True)},
        {"value": Call(Global("torch.nn.parameter", "Parameter"), (tensor(),))},
    )
    twin = early(
        "byte-numbers",
        "ByteTensor is called on numbers up to 255.",
        "early.numbers",
        {"value": tensor_of([0, 7, 255], "uint8")},
        {"value": Call(BYTE_TENSOR, ([0, 7, 255],))},
    )
    yield twin
    content = encoded(then_control(value=Call(BYTE_TENSOR, ([0, 7, 256],))), LEGACY)
    description = "ByteTensor is called on the number 256."
    yield twin.broken("historic/early-number-too-large", description, "tensor.arguments early.numbers", content, "")

"""The generator's values for writers: boundaries, and features together, which no case for loaders holds."""

from collections.abc import Iterator
from itertools import permutations
from operator import itemgetter
from typing import Any

from ptformat_conformance.generator.canonical import canonical
from ptformat_conformance.generator.drawing.scalars import WIDTHS
from ptformat_conformance.generator.model import Storage, Tensor, row_major, tensor
from ptformat_conformance.generator.writer_values import as_sent, tensors_in
from ptformat_conformance.model.dtypes import COMMON_DTYPES

Named = tuple[str, str, str, Any]
"""An id, a description, rules, and a value."""

# A case is skipped whole if one of its dtypes is not claimed, so dtypes that come together are kept together.
FAMILIES = {"common": COMMON_DTYPES[:9], "unsigned": ("uint16", "uint32", "uint64"), "complex": ("complex64",)}
TRAINABLE = {"common": ("float16", "float32", "float64"), "float8": ("float8_e4m3fn", "float8_e5m2")}


def layers(count: int) -> dict[str, Tensor]:
    return {f"layers.{number}.weight": tensor((2,), first=2 * number) for number in range(count)}


def generated_values() -> Iterator[Named]:
    """In the form that is sent."""
    for identifier, description, rules, value in (*_flat(), *_views(), *_plain_values()):
        yield identifier, description, rules, as_sent(canonical(value), [identifier.partition("/")[0]])
    for family, dtypes in TRAINABLE.items():
        value = _with({name: tensor((2,), name) for name in dtypes}, parameter=True, requires_grad=True)
        yield f"parameters/{family}-dtypes", "Trainable parameters of several dtypes.", "writer.tensor", value
    described = "A tensor on cpu:0, which a file has to call cpu."
    yield "devices/cpu-with-index", described, "writer.location", _with({"weight": tensor()}, device="cpu:0")
    for name, dtype, fields in (
        ("neg", "float32", {"neg": True}),
        ("conj", "complex64", {"conj": True}),
        ("conj-and-neg", "complex64", {"conj": True, "neg": True}),
        ("neg-parameter", "float32", {"neg": True, "parameter": True}),
    ):
        value = _with({"weight": tensor((2,), dtype)}, **fields)
        yield f"flags/{name}", f"A {dtype} tensor with {' and '.join(fields)} set.", "tensor.flags", value


def _with(tensors: dict[str, Tensor], **fields: object) -> Any:
    value = as_sent(canonical(tensors), ())
    for sent in tensors_in(value):
        sent.update(fields)
    return value


def _flat() -> Iterator[Named]:
    yield "flat/no-tensors", "An empty dict.", "pickle.containers", {}
    yield "flat/1001-tensors", "More tensors than a batch of SETITEMS.", "pickle.memo writer.entries", layers(1001)
    long = {"weight": tensor((70_000,), "int32"), "bias": tensor((200,), "int16")}
    yield "flat/70000-elements", "Sizes that need each width of integer.", "pickle.integer writer.stored", long
    described = "Vectors so long that an element size which is off by one gives another count."
    for profile, dtypes in (("flat", FAMILIES["common"]), ("dtypes", ("complex64", "complex128"))):
        vectors = {name: tensor((100,), name) for name in dtypes}
        yield f"{profile}/100-elements", described, "writer.storage-size", vectors
    zeros = {dtype: Tensor(Storage(dtype, bytes(8)), (2,), (1,)) for dtype in ("float32", "int32")}
    yield "flat/equal-bytes", "Two tensors with the same bytes and other dtypes.", "storage.sharing", zeros
    lengths = {str(length): tensor((length,), "uint8") for length in range(1, 81)}
    rules = "writer.alignment writer.extra-fields"
    yield "flat/every-padding", "Storages after which each amount of padding is needed.", rules, lengths
    late = layers(300) | {f"steps.{number}": tensor((1,), "int64", number) for number in range(2)}
    yield "flat/late-dtype", "A dtype that first comes after 300 tensors, and then comes again.", "pickle.memo", late


def _views() -> Iterator[Named]:
    shape, strides = (2, 3, 4, 5), row_major((2, 3, 4, 5))
    orders = {
        str(order): Tensor(tensor(shape).storage, itemgetter(*order)(shape), itemgetter(*order)(strides))
        for order in permutations(range(4))
    }
    yield "views/every-permutation", "Four axes, in each of their orders.", "tensor.strides", orders
    for family, dtypes in FAMILIES.items():
        slices = {name: Tensor(tensor((9,), name).storage, (3,), (2,), 1) for name in dtypes}
        yield f"views/{family}-dtypes", "A slice with a step, in elements of other sizes.", "tensor.offset", slices


def _plain_values() -> Iterator[Named]:
    edges = [sign * (2**bits + step) for bits in WIDTHS.values() for step in (-1, 0) for sign in (1, -1)]
    edges.append(2**2039 - 1)  # The greatest of LONG1, and so of weights_only.
    for name, numbers in (
        ("to", [number for number in edges if -(2**63) <= number < 2**63]),
        ("beyond", [number for number in edges if not -(2**63) <= number < 2**63]),
    ):
        described = f"Integers on both sides of each power of two at which a width runs out, {name} 64 bits."
        yield f"values/integers-{name}-64-bits", described, "pickle.integer", {"value": numbers}
    alike = [1, 1.0, True, "1", 0, 0.0, -0.0, False, None, [], [], (), {}, {}, [2], [2], (2,)]
    described = "Values that are equal or look alike, which a memo must not take for one."
    yield "values/alike", described, "pickle.memo value.sharing", {"value": alike}
    described = "Text and bytes of the same characters."
    yield "values/text-and-bytes-alike", described, "pickle.memo", {"value": ["abc", b"abc", b"xyz", "xyz"]}

"""What is notable about a value, as tags, and the profile and rule that each tag calls for."""

from collections import Counter, OrderedDict
from collections.abc import Iterator
from math import isfinite, prod
from typing import Any

from ptformat_conformance.generator import model
from ptformat_conformance.generator.contents import positions
from ptformat_conformance.generator.model import AnyTensor, Storage, Tensor
from ptformat_conformance.model.dtypes import COMMON_DTYPES, DTYPES, QUANTIZED, STORAGE_CLASSES

_TABLE = {
    "core": {
        "tensor.content": "tensor several-tensors",
        "tensor.offset": "offset longer-storage",
        "tensor.strides": "strided expanded",
        "tensor.shape": "scalar empty-tensor axis-of-one long-axis",
        "tensor.parameter": "parameter requires-grad",
        "dtype.classic": "dtype",
        "storage.location": "location",
        "storage.sharing": "shared-storage",
        "storage.view": "storage-view",  # Only containers outside `core` can write one.
        "name.tied": "tied",
        "name.path": "root-tensor root-other nested-dict list tuple empty-container",
        "name.keys": "int-key unicode long-text",
        "value.ordered-dict": "ordered-dict attributes",
        "pickle.containers": "long-container",
        "pickle.integer": "bool int negative-int long-int",
        "pickle.float": "float special-float",
        "pickle.opcodes": "none",
        "pickle.text": "text",
        "value.standard": "bytes",
        "value.device": "device size torch-constant",
    },
    "tensors": {
        "tensor.strides": "overlapping unusual-strides",
        "tensor.shape": "high-rank empty-past-storage",
        "tensor.flags": "conj neg",
        "tensor.subclass": "subclass tensor-state",
        "dtype.classic": "complex-dtype",
        "dtype.untyped": "untyped-dtype",
        "dtype.bool": "bool-bytes",
        "dtype.packed": "packed",
        "storage.location": "rare-location",
        "storage.bare": "bare-storage",
        "quantized.content": "quantized per-channel",
        "sparse.content": "sparse",
        "device-tensor.content": "through",
        "nested.content": "nested jagged",
        "meta.content": "meta",
        "wrapper.content": "wrapper",
    },
    "objects": {
        "pickle.integer": "huge-int",
        "pickle.text": "awkward-text surrogate",
        "name.keys": "odd-key",
        "name.module": "module",
        "value.standard": "empty-bytes bytearray set frozenset complex",
        "value.sharing": "shared-object cycle",
        "value.record": "record kwargs global",
        "numpy.values": "numpy-array numpy-scalar",
    },
    "zip": {"checkpoint.storage-key": "chosen-key"},
    "pickle": {"storage.printed-id": "printed-id"},
}
TRAITS = {
    tag: (profile, rule) for profile, rules in _TABLE.items() for rule, tags in rules.items() for tag in tags.split()
}
"""A tag like `dtype:int8` is looked up by what comes before its colon."""


def traits(value: Any) -> set[str]:
    found = {"root-tensor"} if isinstance(value, AnyTensor) else set() if isinstance(value, dict) else {"root-other"}
    mentions: Counter[int] = Counter()
    pending = [value]
    tensors = 0
    while pending:
        inner = pending.pop()
        mentions[id(inner)] += 1
        if mentions[id(inner)] > 1:
            found.update(_repeated(inner))
            continue
        found.update(_own(inner))
        parts = model.children(inner)
        if isinstance(inner, dict):
            found.update(_keys(inner))
            if any(isinstance(part, dict) for part in inner.values()):
                found.add("nested-dict")
            parts = parts[len(inner) :]
        if isinstance(inner, AnyTensor | model.Call) and inner.state is None:
            parts = [part for part in parts if part is not None]
        if isinstance(inner, model.Sparse | model.Nested | model.Jagged):
            # The geometry of the parts follows from the whole, so it is no feature of its own.
            if isinstance(inner, model.Sparse) and any(part.offset for part in inner.parts):
                found.add("offset")
            parts = list({id(own): own for own in (getattr(part, "storage", part) for part in parts)}.values())
        if isinstance(inner, AnyTensor):
            tensors += 1
        elif any(isinstance(part, Storage) for part in parts) or isinstance(value, Storage):
            found.add("bare-storage")
        pending += parts
    return found | ({"several-tensors"} if tensors > 1 else set())


def _repeated(value: Any) -> Iterator[str]:
    if isinstance(value, AnyTensor):
        yield "tied"
    elif isinstance(value, Storage):
        yield "shared-storage"
    elif isinstance(value, list | dict | set | bytearray | model.Call | model.Array):
        yield "cycle" if model.holds_itself(value) else "shared-object"


def _keys(entries: dict[Any, Any]) -> Iterator[str]:
    for key in entries:
        if type(key) is str:
            yield from _text(key)
        else:
            yield "int-key" if type(key) is int else "odd-key"
            yield from (tag for part in (key, *model.descendants(key)) for tag in _own(part) if tag != "int")


def _text(text: str) -> Iterator[str]:
    if any("\ud800" <= character <= "\udfff" for character in text):
        yield "surrogate"
    elif not text.isprintable():
        yield "awkward-text"
    elif not text.isascii():
        yield "unicode"
    if len(text) > 255:
        yield "long-text"


def _own(value: Any) -> Iterator[str]:
    match value:
        case None | bool():
            yield "none" if value is None else "bool"
        case int():
            yield "int" if -(2**31) <= value < 2**31 else "long-int" if value.bit_length() < 2032 else "huge-int"
            if value < 0:
                yield "negative-int"
        case float():
            yield "float" if isfinite(value) else "special-float"
        case str():
            yield from ("text", *_text(value))
        case bytes():
            yield "bytes" if value else "empty-bytes"
        case model.Size() | model.Device() | complex() | bytearray() | set() | frozenset():
            yield type(value).__name__.lower()
        case list() | tuple() | dict():
            yield from _container(value)
        case model.Global():
            yield "torch-constant" if value.module == "torch" and value.name.islower() else "global"
        case model.Call():
            yield "module" if isinstance(value.state, dict) and "_modules" in value.state else "record"
            if value.kwargs:
                yield "kwargs"
        case model.Array():
            yield "numpy-scalar" if value.scalar else "numpy-array"
        case Storage():
            yield from _storage(value)
        case AnyTensor():
            yield from _tensor(value)


def _container(value: list[Any] | tuple[Any, ...] | dict[Any, Any]) -> Iterator[str]:
    if isinstance(value, OrderedDict):
        yield "ordered-dict"
        if vars(value):
            yield "attributes"
    elif not isinstance(value, dict):
        yield type(value).__name__
    if not value or len(value) > 100:
        yield "long-container" if value else "empty-container"


def _dtype(dtype: str) -> Iterator[str]:
    if dtype not in STORAGE_CLASSES:
        yield "untyped-dtype"
    elif dtype not in COMMON_DTYPES and dtype not in QUANTIZED:
        yield "complex-dtype"
    if dtype != "float32":
        yield f"dtype:{dtype}"
    if DTYPES[dtype].values_per_byte > 1:
        yield "packed"


def _storage(storage: Storage) -> Iterator[str]:
    yield from _dtype(storage.dtype)
    if storage.location != "cpu":
        yield "location" if storage.location.startswith(("cuda:", "mps")) else "rare-location"
    if storage.dtype == "bool" and max(storage.data, default=0) > 1:
        yield "bool-bytes"
    if storage.window_on:
        yield "storage-view"
    if storage.key is not None:
        yield "chosen-key"


def _tensor(value: AnyTensor) -> Iterator[str]:
    yield "tensor"
    if value.parameter or value.requires_grad:
        yield "parameter" if value.parameter else "requires-grad"
    if value.subclass:
        yield "subclass"
    if value.state:
        yield "tensor-state"
    match value:
        case Tensor():
            yield from _geometry(value)
            if value.conj:
                yield "conj"
            if value.neg:
                yield "neg"
            if value.through:
                yield f"through:{value.through}"
            if value.quantization:
                yield "quantized"
                if value.quantization.axis is not None:
                    yield "per-channel"
        case model.Sparse():
            yield from ("sparse", value.layout.replace("_", ":"))
            if value.layout != "sparse_coo" and len(value.parts[0].shape) > 1:
                yield "sparse:batched"
        case model.Meta():
            yield from ("wrapper" if value.subclass else "meta", *_dtype(value.dtype))
        case _:
            yield type(value).__name__.lower()


def _geometry(tensor: Tensor) -> Iterator[str]:
    shape, count = tensor.shape, prod(tensor.shape)
    axes = list(zip(shape, tensor.strides, strict=True))
    places = positions(tensor)
    facts = {
        "scalar": not shape,
        "empty-tensor": not count,
        "axis-of-one": 1 in shape,
        "long-axis": max(shape, default=0) > 255,
        "high-rank": len(shape) > 5,
        "offset": tensor.offset > 0,
        "longer-storage": max(places, default=-1) + 1 < tensor.storage.count,
        "empty-past-storage": not count and tensor.offset > tensor.storage.count,
        "strided": places != list(range(tensor.offset, tensor.offset + count)),
        "expanded": any(size > 1 and not stride for size, stride in axes),
        "overlapping": len(set(places)) < prod(size if stride else min(size, 1) for size, stride in axes),
        "unusual-strides": count > 0 and any(size == 1 and stride > tensor.storage.count for size, stride in axes),
    }
    yield from (tag for tag, holds in facts.items() if holds)

"""A modelled value in the canonical form. `expectations.expectation` makes an expectation of that."""

import json
from collections import OrderedDict
from collections.abc import Iterable
from typing import Any

from ptformat_conformance.drivers.python_worker.contents import SPARSE_PARTS
from ptformat_conformance.drivers.python_worker.describe import scalar
from ptformat_conformance.generator import model
from ptformat_conformance.generator.contents import dense_content, jagged_components, sparse_content
from ptformat_conformance.generator.model import AnyTensor, Array, Call, Storage, Tensor
from ptformat_conformance.model.corpus import Json


def canonical(value: Any) -> Any:
    form = _Form()
    root = form.of(value)
    for number, mentions in enumerate(nodes for nodes in form.mentions.values() if len(nodes) > 1):
        for node in mentions:
            node["id"] = number
    return root


def in_order(members: Iterable[Any]) -> list[Any]:
    """A set's members in an order that does not depend on the process's hash seed."""
    return sorted(members, key=lambda member: json.dumps(canonical(member)))


def _content(dtype: str, shape: Iterable[int], data: bytes | None) -> Json:
    return {"dtype": dtype, "shape": list(shape), "data": None if data is None else data.hex()}


def _dense(tensor: Tensor) -> Json:
    return _content(tensor.dtype, tensor.shape, dense_content(tensor))


class _Form:
    def __init__(self) -> None:
        self.mentions: dict[int, list[Json]] = {}
        self.storages: dict[Storage, int] = {}

    def of(self, value: Any) -> Any:
        match value:
            case None | int() | float() | complex() | str() | bytes():
                return scalar(value)
            case model.Global():
                return {"type": "global", "module": value.module, "name": value.name}
            case model.Device():
                return {"type": "device", "name": value.type, "index": value.index}
            case tuple():
                return {"type": "size" if isinstance(value, model.Size) else "tuple", "items": self._all(value)}
            case frozenset():
                return {"type": "frozenset", "items": self._all(in_order(value))}
            case Storage():
                return {"type": "storage"} | _dense(Tensor(value, (value.count,), (1,))) | self._place(value)
        mentions = self.mentions.setdefault(id(value), [])
        node: Json = {"type": "ref"}
        mentions.append(node)
        if len(mentions) == 1:
            node |= self._with_identity(value)
        return node

    def _all(self, values: Iterable[Any]) -> list[Any]:
        return [self.of(value) for value in values]

    def _pairs(self, entries: dict[Any, Any]) -> list[Any]:
        return [self._all(pair) for pair in entries.items()]

    def _place(self, storage: Storage) -> Json:
        return {"device": storage.location, "storage": self.storages.setdefault(storage, len(self.storages))}

    def _with_identity(self, value: Any) -> Json:
        match value:
            case list():
                return {"type": "list", "items": self._all(value)}
            case set():
                return {"type": "set", "items": self._all(in_order(value))}
            case bytearray():
                return {"type": "bytearray", "hex": value.hex()}
            case OrderedDict():
                node = {"type": "ordered_dict", "entries": self._pairs(value)}
                return node | _present(attributes=self._pairs(vars(value)))
            case dict():
                return {"type": "dict", "entries": self._pairs(value)}
            case Array():
                kind = "numpy_scalar" if value.scalar else "numpy_array"
                return {"type": kind} | _content(value.dtype, value.shape, value.data)
            case Call():
                return {"type": "record", "callable": self.of(value.callable)} | _present(
                    args=self._all(value.args),
                    kwargs=self._pairs(value.kwargs),
                    items=self._all(value.items),
                    entries=self._pairs(value.entries),
                    state=self.of(value.state),
                )
            case AnyTensor():
                flags = {"type": "tensor", "requires_grad": value.requires_grad, "parameter": value.parameter}
                tensor = flags | self._tensor(value)
                return tensor | _present(subclass=self.of(value.subclass), state=self.of(value.state or None))
        raise TypeError(f"a {type(value).__name__} has no canonical form")

    def _tensor(self, value: AnyTensor) -> Json:
        match value:
            case Tensor():
                node = {"kind": "dense"} | _dense(value) | self._place(value.storage)
                node |= {"offset": value.offset, "strides": list(value.strides), "conj": value.conj, "neg": value.neg}
                if by := value.quantization:
                    scales, zero_points = (self._all(map(float, numbers)) for numbers in (by.scales, by.zero_points))
                    node |= {"kind": "quantized", "scales": scales, "zero_points": zero_points, "axis": by.axis}
                return node
            case model.Sparse():
                names = (name.lstrip("_") for name in SPARSE_PARTS[value.layout])
                parts = dict(zip(names, map(_dense, value.parts), strict=True))
                node = {"kind": value.layout, "device": value.parts[-1].storage.location, "parts": parts}
                return node | _content(value.parts[-1].dtype, value.shape, sparse_content(value))
            case model.Nested():
                return _components("nested", list(value.components))
            case model.Jagged():
                return _components("jagged", jagged_components(value))
            case model.Meta():
                kind, device = ("wrapper", "cpu") if value.subclass else ("meta", "meta")
                return {"kind": kind, "device": device} | _content(value.dtype, value.shape, None)
        raise TypeError(f"a {type(value).__name__} has no canonical form")


def _components(kind: str, components: list[Tensor]) -> Json:
    node = {"kind": kind, "device": components[0].storage.location, "components": list(map(_dense, components))}
    return node | _content(components[0].dtype, [len(components)], None)


def _present(**parts: Any) -> Json:
    return {name: part for name, part in parts.items() if part is not None and part != []}

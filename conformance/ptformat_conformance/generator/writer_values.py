"""Values as a writer is sent them: the canonical form, cut down to what some profiles hold."""

from collections.abc import Collection, Iterator
from math import prod
from typing import Any

import numpy as np

from ptformat_conformance.generator.model import row_major
from ptformat_conformance.model.corpus import Json
from ptformat_conformance.model.dtypes import COMMON_DTYPES, DTYPES
from ptformat_conformance.model.expectations import DICTS, definitions, type_of

SIGN = 0x80
BETWEEN_ELEMENTS = 1
"""Each byte of a storage that no view reads. It is a bool too, and no zero, which would pass for an empty buffer."""


def as_sent(form: Any, profiles: Collection[str]) -> Any:
    """Without `views` a tensor is made row-major, without `tied` it has a storage of its own, and so on."""
    defined, storages = definitions(form), dict[object, list[tuple[Json, Json]]]()

    def sent(node: Any) -> Any:
        node = defined[node["id"]] if type_of(node) == "ref" else node
        if type_of(node) in DICTS:
            return {"type": "dict", "entries": [[sent(key), sent(item)] for key, item in node["entries"]]}
        if type_of(node) in ("list", "tuple"):
            return {"type": node["type"], "items": [sent(item) for item in node["items"]]}
        if type_of(node) != "tensor":
            return node
        kept = ["type", "dtype", "shape", "data", "scales", "zero_points", "axis"]
        if "parameters" in profiles:
            kept += ["parameter", "requires_grad"]
        if "devices" in profiles:
            kept.append("device")
        tensor = {key: node[key] for key in kept if key in node}
        storage = node["storage"] if "tied" in profiles and node["data"] else object()
        storages.setdefault(storage, []).append((tensor, node))
        return tensor

    value = sent(form)
    for number, sharers in enumerate(storages.values()):
        for tensor, _ in sharers:
            tensor["storage"] = number
        is_whole = not any(_is_view(node) or node["data"] != sharers[0][1]["data"] for _, node in sharers)
        if not is_whole and ("views" in profiles or len(sharers) > 1):
            _as_views(sharers)
    return value


def _is_view(node: Json) -> bool:
    return bool(node["data"]) and (node["offset"], tuple(node["strides"])) != (0, row_major(node["shape"]))


def _as_views(sharers: list[tuple[Json, Json]]) -> None:
    """An expectation has each tensor's content, from which the storage is put together again."""
    size = DTYPES[sharers[0][0]["dtype"]].size
    count = 1 + max(int(positions(node).max()) for _, node in sharers)
    storage = np.full((count, size), BETWEEN_ELEMENTS, np.uint8)
    for tensor, node in sharers:
        storage[positions(node)] = np.frombuffer(bytes.fromhex(tensor.pop("data")), np.uint8).reshape(-1, size)
    for tensor, node in sharers:
        tensor["view"] = {"data": storage.tobytes().hex(), "offset": node["offset"], "strides": node["strides"]}


def positions(tensor: Json) -> Any:
    """Where in its storage each element is, in row-major order."""
    place = tensor.get("view", tensor)
    found = np.full(min(prod(tensor["shape"]), 1), place.get("offset", 0))
    for size, stride in zip(tensor["shape"], place.get("strides", row_major(tensor["shape"])), strict=True):
        found = (found[:, None] + stride * np.arange(size)).reshape(-1)
    return found


def content(tensor: Json) -> bytes:
    """Its elements in row-major order, with its flags applied. Only floats and complex numbers are sent with flags."""
    dtype, stored = DTYPES[tensor["dtype"]], bytes.fromhex(tensor.get("view", tensor)["data"])
    elements = np.frombuffer(stored, np.uint8).reshape(-1, dtype.size)[positions(tensor)]
    if tensor.get("neg"):
        elements[:, dtype.word - 1 :: dtype.word] ^= SIGN
    if tensor.get("conj"):
        elements[:, -1] ^= SIGN
    return bytes(elements.tobytes())


def parts(node: Any) -> Iterator[Any]:
    """The node, and all that is inside it."""
    yield node
    if isinstance(node, dict):
        for inner in [*node.get("items", ()), *(part for entry in node.get("entries", ()) for part in entry)]:
            yield from parts(inner)


def tensors_in(value: Any) -> list[Json]:
    return [node for node in parts(value) if type_of(node) == "tensor"]


def profiles_of(value: Any) -> set[str]:
    """Those that a writer has to claim, beside `flat`, to be sent this value."""
    tensors, nodes = tensors_in(value), list(parts(value))
    pairs = [entry for node in nodes if type_of(node) == "dict" for entry in node["entries"]]
    has = {
        "dtypes": any(tensor["dtype"] not in COMMON_DTYPES and "scales" not in tensor for tensor in tensors),
        "views": any("view" in tensor for tensor in tensors),
        "tied": len({tensor["storage"] for tensor in tensors}) < len(tensors),
        "nested": any(type_of(key) != "text" or type_of(item) == "dict" for key, item in pairs),
        "values": type_of(value) != "dict" or any(type_of(item) not in ("dict", "tensor") for _, item in pairs),
        "parameters": any(tensor.get("parameter") or tensor.get("requires_grad") for tensor in tensors),
        "flags": any(tensor.get("conj") or tensor.get("neg") for tensor in tensors),
        "devices": any(tensor.get("device", "cpu") != "cpu" for tensor in tensors),
        "quantized": any("scales" in tensor for tensor in tensors),
    }
    has["nested"] |= type_of(value) != "dict" and any(type_of(node) == "dict" for node in nodes)
    return {profile for profile, present in has.items() if present}

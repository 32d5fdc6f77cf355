"""From a request to save, through a Python writer, to a reply."""

from __future__ import annotations

import mmap
import struct
from collections.abc import Callable, Iterable
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from ptformat_conformance.drivers.python_worker.answers import failure, summary
from ptformat_conformance.drivers.python_worker.contents import Json
from ptformat_conformance.model.dtypes import ASSUMED_DTYPES, DTYPES

NUMPY_PROFILES = ["flat", "dtypes", "views", "tied", "nested", "values"]


def values_taken(adapter: object) -> Json:
    """What a writer claims unless it says otherwise: all that its tensors can express."""
    declared = {"subject": "writer", "profiles": NUMPY_PROFILES}
    if hasattr(adapter, "ptformat_tensor"):
        return declared
    return declared | {"dtypes": in_numpy(ASSUMED_DTYPES)}


def in_numpy(dtypes: Iterable[str] = DTYPES) -> list[str]:
    """Those that an array can have, with what is installed here."""
    return [name for name in dtypes if _numpy_dtype(name) is not None]


def save(write: Callable[..., Any], adapter: object, request: Json) -> Json:
    try:
        value = _Values(getattr(adapter, "ptformat_tensor", _array)).of(request["value"])
    except Exception as error:
        return {"fault": f"the value could not be made: {summary(error)}"}
    try:
        write(value, request["path"])
    except BaseException as error:
        return failure(error, adapter)
    return {"saved": True}


def _numpy_dtype(name: str) -> Any:
    np = import_module("numpy")
    if name in np.sctypeDict:
        return np.dtype(name)
    is_float = DTYPES[name].kind == "float" and find_spec("ml_dtypes")
    return getattr(import_module("ml_dtypes"), name, None) if is_float else None


def _array(tensor: Json, storage: Any) -> Any:
    dtype, view = _numpy_dtype(tensor["dtype"]), tensor.get("view")
    is_plain = not any(map(tensor.get, ("parameter", "requires_grad", "conj", "neg")))
    if dtype is None or not is_plain or tensor.get("device", "cpu") != "cpu":
        raise TypeError("no NumPy array can stand for this tensor; define ptformat_tensor, or claim less")
    size = DTYPES[tensor["dtype"]].size
    place = {"offset": view["offset"] * size, "strides": [step * size for step in view["strides"]]} if view else {}
    return import_module("numpy").ndarray(tensor["shape"], dtype, storage, **place)


class _Values:
    def __init__(self, make_tensor: Callable[[Json, Any], Any]) -> None:
        self.make_tensor = make_tensor
        self.storages: dict[int, Any] = {}
        self.tensors: dict[str, Any] = {}

    def of(self, node: Any) -> Any:
        if not isinstance(node, dict):
            return node
        kind = node["type"]
        if kind == "dict":
            return {self.of(key): self.of(item) for key, item in node["entries"]}
        if kind in ("list", "tuple"):
            return (list if kind == "list" else tuple)(map(self.of, node["items"]))
        if kind == "tensor":
            return self._tensor(node)
        if kind == "int":
            return int(node["hex"], 16)
        data = bytes.fromhex(node["hex"])
        return struct.unpack(">d", data)[0] if kind == "float" else data

    def _tensor(self, node: Json) -> Any:
        """Tensors that are tied and alike are one object, as a model's tied weights are."""
        if node["storage"] not in self.storages:
            self.storages[node["storage"]] = _storage(node)
        if repr(node) not in self.tensors:
            numbers = {key: [*map(self.of, node[key])] for key in ("scales", "zero_points") if key in node}
            self.tensors[repr(node)] = self.make_tensor(node | numbers, self.storages[node["storage"]])
        return self.tensors[repr(node)]


def _storage(tensor: Json) -> Any:
    if "file" not in tensor:
        return bytearray.fromhex(tensor.get("view", tensor)["data"])
    with open(tensor["file"], "rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)

"""Tensors, arrays and storages as the calls and persistent ids that a pickle holds."""

from collections import OrderedDict
from dataclasses import replace
from typing import Any

import numpy as np

from ptformat.tensors.dtypes import DTYPES, DType
from ptformat.tensors.kinds import DenseTensor, NestedTensor, PresumedTensor, SparseTensor, Tensor, WrapperTensor
from ptformat.tensors.numpy_values import Array
from ptformat.tensors.storages import Storage
from ptformat.values import Global, PackageCall, Record, Size
from ptformat.writing import payloads
from ptformat.writing.payloads import Payload, Placement
from ptformat.writing.pickler import PersistentId


def utils(name: str, *args: object) -> Record:
    return Record(Global("torch._utils", name), args)


class Lowering:
    """Numbers the storages of one file as it meets them. `ties` places the arrays that share memory."""

    def __init__(self, container: str, ties: dict[int, Placement]) -> None:
        self.container, self.places = container, dict(ties)
        self.keys: dict[Payload, int] = {}
        self.arrays: list[Any] = []
        self._of_storage: dict[tuple[Storage, int], Payload] = {}
        self._package_calls: dict[PackageCall, int] = {}

    def __call__(self, value: object) -> object:
        if isinstance(value, Tensor):
            return self._tensor(value)
        if isinstance(value, Storage):
            return self._storage_id(self._payload(value, DTYPES[value.dtype]), untyped=False)
        if isinstance(value, np.ndarray | np.generic) and not isinstance(value, np.ma.MaskedArray):
            return self._array(value)
        if isinstance(value, Array):
            return value
        if isinstance(value, PackageCall):
            if self.container != "package":
                raise TypeError("this inert object needs the importer of a package")
            number = self._package_calls.setdefault(value, len(self._package_calls))
            return PersistentId(("reduce_package", number, value.callable, value.args))
        raise TypeError(f"{type(value).__module__}.{type(value).__qualname__} is not a type that can be written")

    def _payload(self, storage: Storage, dtype: DType) -> Payload:
        word = dtype.word if storage.byteorder == "big" else 1
        if (storage, word) not in self._of_storage:
            self._of_storage[storage, word] = payloads.of_storage(storage, word)
        return self._of_storage[storage, word]

    def _storage_id(self, payload: Payload, untyped: bool) -> PersistentId:
        key = self.keys.setdefault(payload, len(self.keys))
        dtype = payload.dtype if payload.dtype.storage_class else DTYPES["uint8"]
        storage_class = Global("torch", str(dtype.storage_class))
        # torch cannot load an untyped storage from its other containers, but it can view bytes as any dtype.
        if untyped and dtype.name == "uint8" and self.container == "checkpoint":
            storage_class = Global("torch.storage", "UntypedStorage")
        identifier = "storage", storage_class, key if self.container == "package" else str(key), payload.device
        return PersistentId((*identifier, payload.nbytes // dtype.size, *[None] * (self.container == "legacy")))

    def _view(self, place: Placement, dtype: DType, shape: tuple[int, ...], *rest: object) -> Record:
        typed = dtype.storage_class is not None and dtype == place.payload.dtype
        # Fresh tuples, so that tensors with one shape do not count as repeats.
        args = self._storage_id(place.payload, not typed), place.offset, (*shape,), (*place.strides,)
        requires_grad, *metadata = rest
        if typed:
            return utils("_rebuild_tensor_v2", *args, requires_grad, OrderedDict(), *metadata)
        if requires_grad:
            raise TypeError(f"torch cannot load this {dtype.name} tensor with requires_grad, unless it is a parameter")
        return utils("_rebuild_tensor_v3", *args, False, OrderedDict(), Global("torch", dtype.name), *metadata)

    def _array(self, value: Any) -> Record:
        array = np.asarray(value)
        dtype = payloads.dtype_of(array)
        if dtype is None:
            raise TypeError(f"torch has no dtype for NumPy's {array.dtype}")
        if id(value) not in self.places:
            self.places[id(value)] = payloads.alone(array, dtype)
            self.arrays += [value] if isinstance(value, np.ndarray) else []
        return self._view(self.places[id(value)], dtype, array.shape, False)

    def _tensor(self, tensor: Tensor) -> Record:
        if tensor.parameter:
            inner = self._tensor(
                replace(tensor, parameter=False, requires_grad=False, state=tensor.state if tensor.subclass else None)
            )
            if tensor.state is None or tensor.subclass:
                return utils("_rebuild_parameter", inner, _needs_grad(tensor), OrderedDict())
            return utils("_rebuild_parameter_with_state", inner, _needs_grad(tensor), OrderedDict(), tensor.state)
        call = self._plain(tensor)
        if tensor.subclass is None and tensor.state is None:
            return call
        args = call.callable, tensor.subclass or Global("torch", "Tensor"), call.args
        return Record(
            Global("torch._tensor", "_rebuild_from_type_v2"), (*args, {} if tensor.state is None else tensor.state)
        )

    def _plain(self, tensor: Tensor) -> Record:
        match tensor:
            case PresumedTensor():
                return Record(tensor.reconstructor, (*self._dense(tensor).args[:6], *tensor.options))
            case DenseTensor():
                return self._dense(tensor)
            case SparseTensor():
                layout = Record(Global("torch.serialization", "_get_layout"), (f"torch.{tensor.layout}",))
                coalesced = [] if tensor.coalesced is None else [tensor.coalesced]
                return utils("_rebuild_sparse_tensor", layout, (*tensor.parts.values(), Size(tensor.shape), *coalesced))
            case NestedTensor() if self.container == "legacy":
                raise TypeError("torch cannot read a nested tensor from the legacy container")
            case NestedTensor(layout="jagged"):
                return Record(Global("torch.nested._internal.nested_tensor", "_rebuild_njt"), (tensor.arguments,))
            case NestedTensor():
                return utils("_rebuild_nested_tensor", *tensor.parts.values())
            case WrapperTensor():
                return utils("_rebuild_wrapper_subclass", *tensor.arguments)
        dtype = Global("torch", tensor.dtype)
        return utils("_rebuild_meta_tensor_no_storage", dtype, tensor.shape, tensor.strides, _needs_grad(tensor))

    def _dense(self, tensor: DenseTensor) -> Record:
        dtype = DTYPES[tensor.dtype]
        place = Placement(self._payload(tensor.storage, dtype), tensor.offset, tensor.strides)
        flags = {"conj": tensor.conj and dtype.kind == "complex", "neg": tensor.neg}
        metadata = [{flag: True for flag, is_set in flags.items() if is_set}] if any(flags.values()) else []
        call = self._view(place, dtype, tensor.shape, _needs_grad(tensor), *metadata)
        if (quantization := tensor.quantization) is None:
            return call
        scheme, axis = (
            ("per_tensor_affine", []) if quantization.axis is None else ("per_channel_affine", [quantization.axis])
        )
        parameters = Global("torch", scheme), quantization.scale, quantization.zero_point, *axis
        return utils("_rebuild_qtensor", *call.args[:4], parameters, False, OrderedDict())


def _needs_grad(tensor: Tensor) -> bool:
    if tensor.requires_grad and DTYPES[tensor.dtype].kind not in ("float", "complex"):
        raise TypeError(f"torch cannot load a tensor of {tensor.dtype} with requires_grad")
    return tensor.requires_grad

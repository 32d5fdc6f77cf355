"""The calls that spell tensors and the other values that pickle has no opcode for."""

from collections import OrderedDict
from dataclasses import replace
from typing import Any

import numpy as np

from ptformat_conformance.generator import model
from ptformat_conformance.generator.contents import swapped
from ptformat_conformance.generator.encoding import USUAL, Style
from ptformat_conformance.generator.model import AnyTensor, Array, Call, Global, Tensor, tensor_of
from ptformat_conformance.model.dtypes import EARLY_DTYPES, STORAGE_CLASSES
from ptformat_conformance.model.elements import layout

NESTED_MODULE = "torch.nested._internal.nested_tensor"
PARAMETER = Global("torch.nn.parameter", "Parameter")


def rebuild(name: str, *args: Any) -> Call:
    """A call of `torch._utils._rebuild_<name>`."""
    return Call(Global("torch._utils", f"_rebuild_{name}"), args)


def storage_class(dtype: str) -> Global:
    if dtype in STORAGE_CLASSES:
        return Global("torch", f"{STORAGE_CLASSES[dtype]}Storage")
    return Global("torch.storage", "UntypedStorage")


def reduction(value: Any, style: Style, protocol: int = 2) -> Call:
    match value:
        case AnyTensor(parameter=True):
            return _parameter(value, style)
        case AnyTensor():
            return _with_type(value, style)
        case complex():
            return Call(Global("builtins", "complex"), (value.real, value.imag))
        case model.Size():
            return Call(Global("torch", "Size"), ((*value,),))
        case model.Device():
            return Call(Global("torch", "device"), (value.type,) if value.index is None else (value.type, value.index))
        case Array():
            return _numpy(value, style, protocol)
    raise ValueError(f"a {type(value).__name__} cannot be written to the container {style.container!r}")


def _parameter(value: AnyTensor, style: Style) -> Call:
    data = replace(value, parameter=False, requires_grad=False, state=None)
    if value.state:
        return rebuild("parameter_with_state", data, value.requires_grad, OrderedDict(), value.state)
    form = style.take("early_parameters") if is_early(data) else USUAL
    if form == "call" or style.container == "tar":
        return Call(PARAMETER, (data, value.requires_grad))
    if form == "BUILD" and value.requires_grad:
        return Call(PARAMETER, (data,), state=(True, False, None))
    if form != USUAL:
        return Call(PARAMETER, (data, False), state=(data, None, None, value.requires_grad, False))
    return rebuild("parameter", data, value.requires_grad, OrderedDict())


def is_early(value: AnyTensor) -> bool:
    """Whether a release before 0.4 could have held this tensor."""
    if not isinstance(value, Tensor) or value.requires_grad or value.neg or value.subclass or value.state:
        return False
    return value.dtype in EARLY_DTYPES and bool(value.shape)


def _with_type(value: AnyTensor, style: Style) -> Call:
    call = _plain(value, style)
    subclass = Global(NESTED_MODULE, "NestedTensor") if isinstance(value, model.Jagged) else value.subclass
    if not subclass and not value.state:
        return call
    args = call.callable, subclass or Global("torch", "Tensor"), call.args, value.state or {}
    return Call(Global("torch._tensor", "_rebuild_from_type_v2"), args)


def _layout(name: str) -> Call:
    return Call(Global("torch.serialization", "_get_layout"), (f"torch.{name}",))


def _plain(value: AnyTensor, style: Style) -> Call:
    match value:
        case Tensor():
            return _dense(value, style)
        case model.Sparse():
            flag = [value.coalesced] if value.layout == "sparse_coo" and value.coalesced is not None else []
            return rebuild("sparse_tensor", _layout(value.layout), (*value.parts, model.Size(value.shape), *flag))
        case model.Nested(components=parts):
            buffer = Tensor(parts[0].storage, (parts[0].storage.count,), (1,))
            tables = zip(*((part.shape, part.strides, part.offset) for part in parts), strict=True)
            return rebuild("nested_tensor", buffer, *(tensor_of(table, "int64") for table in tables))
        case model.Jagged():
            lengths = None if value.lengths is None else tensor_of(value.lengths, "int64")
            arguments = {"values": value.values, "offsets": tensor_of(value.offsets, "int64"), "lengths": lengths}
            rest = {"_ragged_idx": 1, "_metadata_cache": {}, "requires_grad": value.requires_grad}
            return Call(Global(NESTED_MODULE, "_rebuild_njt"), (arguments | rest,))
        case model.Meta():
            geometry = Global("torch", value.dtype), (*value.shape,), model.row_major(value.shape)
            if not value.subclass:
                return rebuild("meta_tensor_no_storage", *geometry, value.requires_grad)
            place = 0, _layout("strided"), model.Device("cpu")
            return rebuild("wrapper_subclass", value.subclass, *geometry, *place, value.requires_grad)
    raise TypeError(f"a {type(value).__name__} is no kind of tensor")


def _dense(tensor: Tensor, style: Style) -> Call:
    view: tuple[Any, ...] = tensor.storage, tensor.offset, (*tensor.shape,), (*tensor.strides,)
    if tensor.quantization:
        return rebuild("qtensor", *view, _quantizer(tensor.quantization), tensor.requires_grad, OrderedDict())
    if tensor.through:
        return _by_way_of_cpu(tensor)
    match style.take("early_tensors") if is_early(tensor) else USUAL:
        case "v1":
            return rebuild("tensor", *view)
        case "BUILD":
            return Call(Global("torch", f"{STORAGE_CLASSES[tensor.dtype]}Tensor"), state=view)
    flags = {name: True for name in ("conj", "neg") if getattr(tensor, name)}
    untyped = tensor.dtype not in STORAGE_CLASSES
    unreadable = (["metadata"] if flags else []) + (["v3"] if tensor.requires_grad else [])
    form = style.take("tensors", "v3" if untyped else USUAL, unreadable)
    if form == "lists":
        view = *view[:2], list(tensor.shape), list(tensor.strides)
    args: tuple[Any, ...] = *view, tensor.requires_grad, None if form == "no-hooks" else OrderedDict()
    metadata = [flags] if flags or form == "metadata" else []
    if untyped or form == "v3":
        return rebuild("tensor_v3", *args, Global("torch", tensor.dtype), *metadata)
    return rebuild("tensor_v2", *args, *metadata)


def _by_way_of_cpu(tensor: Tensor) -> Call:
    data: Any = replace(tensor, storage=replace(tensor.storage, location="cpu"), through=None)
    if tensor.through == "numpy":
        data = _numpy(Array(tensor.dtype, tensor.shape, tensor.storage.data), Style(), protocol=2)
    place = Global("torch", tensor.dtype), tensor.storage.location
    return rebuild(f"device_tensor_from_{tensor.through}", data, *place, tensor.requires_grad)


def _quantizer(by: model.Quantization) -> tuple[Any, ...]:
    if by.axis is None:
        return Global("torch", "per_tensor_affine"), by.scales[0], by.zero_points[0]
    floats = any(isinstance(point, float) for point in by.zero_points)
    scales = tensor_of(by.scales, "float32" if floats else "float64")
    zero_points = tensor_of(by.zero_points, "float32" if floats else "int64")
    return Global("torch", "per_channel_affine"), scales, zero_points, by.axis


def _numpy(array: Array, style: Style, protocol: int) -> Call:
    usual = "buffer" if protocol >= 5 and not array.scalar else USUAL
    form = style.take("numpy", usual, ["fortran", "big-endian", "buffer"] if array.scalar else [])
    element, data = layout(array.dtype), array.data
    order = "|" if element.itemsize == 1 else ">" if form == "big-endian" else "<"
    state = 3, order, None, None, None, -1, -1, 0
    dtype = Call(Global("numpy", "dtype"), (element.str[1:], False, True), state=state)
    core = "numpy.core" if form == "numpy1" else "numpy._core"
    if array.scalar:
        return Call(Global(f"{core}.multiarray", "scalar"), (dtype, data))
    if form == "buffer":
        return Call(Global(f"{core}.numeric", "_frombuffer"), (bytearray(data), dtype, (*array.shape,), "C"))
    if form == "fortran":
        data = np.frombuffer(data, f"V{element.itemsize}").reshape(array.shape).tobytes("F")
    contents = 1, (*array.shape,), dtype, form == "fortran", swapped(array.dtype, data) if order == ">" else data
    return Call(Global(f"{core}.multiarray", "_reconstruct"), (Global("numpy", "ndarray"), (0,), b"b"), state=contents)

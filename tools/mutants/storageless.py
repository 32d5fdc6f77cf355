"""Tensors that have no storage in the file: meta tensors, wrappers, and those saved through a copy."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mutants.switches import require
from mutants.views import Reconstructors, View, view_of
from ptformat import Global, Tensor
from ptformat.tensors.kinds import WrapperTensor


def rebuild_meta(dtype: Global, shape: Sequence[int], strides: Sequence[int], requires_grad: bool) -> Tensor:
    return Tensor(dtype.name, tuple(shape), tuple(strides), requires_grad)


def rebuild_wrapper(*args: Any) -> WrapperTensor:
    _, dtype, shape, strides, _, _, _, requires_grad = args
    return WrapperTensor(dtype.name, tuple(shape), tuple(strides), requires_grad, arguments=args)


def rebuild_from_copy(source: Any, dtype: Global, device: Any, requires_grad: bool) -> View:
    source = getattr(source, "tensor", source)
    array = source.array()
    if (source.dtype, dtype.name) == ("float32", "bfloat16"):
        array = (array.view(np.uint32) >> 16).astype(np.uint16)
    else:
        require(source.dtype == dtype.name, "dtype")
    view = view_of(array, dtype.name, str(device))
    view.requires_grad = requires_grad
    return view


RECONSTRUCTORS: Reconstructors = {
    "torch._utils._rebuild_meta_tensor_no_storage": rebuild_meta,
    "torch._utils._rebuild_wrapper_subclass": rebuild_wrapper,
    "torch._utils._rebuild_device_tensor_from_cpu_tensor": rebuild_from_copy,
    "torch._utils._rebuild_device_tensor_from_numpy": rebuild_from_copy,
}

"""Tensors that have no storage in the file: meta tensors, wrappers, and those saved through a copy."""

import numpy as np

from mutants.switches import require
from mutants.views import view_of
from ptformat import Tensor
from ptformat.tensors.kinds import WrapperTensor


def rebuild_meta(dtype, shape, strides, requires_grad):
    return Tensor(dtype.name, tuple(shape), tuple(strides), requires_grad)


def rebuild_wrapper(*args):
    _, dtype, shape, strides, _, _, _, requires_grad = args
    return WrapperTensor(dtype.name, tuple(shape), tuple(strides), requires_grad, arguments=args)


def rebuild_from_copy(source, dtype, device, requires_grad):
    source = getattr(source, "tensor", source)
    array = source.array()
    if (source.dtype, dtype.name) == ("float32", "bfloat16"):
        array = (array.view(np.uint32) >> 16).astype(np.uint16)
    else:
        require(source.dtype == dtype.name, "dtype")
    view = view_of(array, dtype.name, str(device))
    view.requires_grad = requires_grad
    return view


RECONSTRUCTORS = {
    "torch._utils._rebuild_meta_tensor_no_storage": rebuild_meta,
    "torch._utils._rebuild_wrapper_subclass": rebuild_wrapper,
    "torch._utils._rebuild_device_tensor_from_cpu_tensor": rebuild_from_copy,
    "torch._utils._rebuild_device_tensor_from_numpy": rebuild_from_copy,
}

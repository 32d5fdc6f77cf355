"""The reference with one bug each, for tests of the fuzzer and of `reduce`. Run them as `buggy_loaders:NAME`."""

import math
import pickletools
import zipfile

import ptformat

PTFORMAT_DECLARATION = {"name": "buggy", "version": "1", "conversions": []}


def ignores_strides(path):
    value = ptformat.load(path)
    for tensor in _tensors(value):
        tensor.strides = tuple(math.prod(tensor.shape[axis + 1 :]) for axis in range(len(tensor.shape)))
    return value


def ignores_offsets(path):
    value = ptformat.load(path)
    for tensor in _tensors(value):
        tensor.offset = 0
    return value


def refuses_float64(path):
    value = ptformat.load(path)
    if any(tensor.dtype == "float64" for tensor in _tensors(value)):
        raise NotImplementedError("DoubleStorage")
    return value


def needs_memo_indices_in_order(path):
    with zipfile.ZipFile(path) as archive:
        pickled = archive.read(next(name for name in archive.namelist() if name.endswith("/data.pkl")))
    indices = [index for opcode, index, _ in pickletools.genops(pickled) if opcode.name.endswith("PUT")]
    if indices != list(range(len(indices))):
        raise IndexError("memo index out of order")
    return ptformat.load(path)


def ptformat_answer(value, level):
    return [
        {"name": row.name, "dtype": row.tensor.dtype, "shape": row.tensor.shape, "data": row.tensor.tobytes().hex()}
        for row in ptformat.listing(value)
    ]


def _tensors(value):
    return [row.tensor for row in ptformat.listing(value)]

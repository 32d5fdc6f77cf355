"""The reference with one bug each, to test the corpus, the fuzzer and `reduce`. Run them as `buggy_loaders:NAME`."""

import math
import pickletools
import zipfile
from unittest import mock

import ptformat
from ptformat.pickle import calls, machine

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


def takes_packed_state_for_weight_and_bias(path):
    value = ptformat.load(path)
    for row in ptformat.listing(value):
        if "_packed_" in row.name and not row.name.endswith((".0.0", ".0.1")):
            raise TypeError("a packed state is a weight and a bias")
    return value


def needs_tar_type_zero(path):
    with mock.patch("tarfile.TarInfo.isreg", lambda member: member.type == b"0"):
        return ptformat.load(path)


def drops_parameter_v2(path):
    with mock.patch.dict(calls.RECONSTRUCTORS, {"torch._utils._rebuild_parameter_v2": lambda *_: None}):
        return ptformat.load(path)


def takes_long1_of_four_bytes_as_unsigned(path):
    def long1(reader):
        data = bytes(reader.take(reader.unsigned(1)))
        reader.stack.append(int.from_bytes(data, "little", signed=len(data) != 4))

    with mock.patch.dict(machine.TRANSITIONS, {0x8A: long1}):
        return ptformat.load(path)


def ptformat_answer(value, level):
    return [
        {"name": row.name, "dtype": row.tensor.dtype, "shape": row.tensor.shape, "data": row.tensor.tobytes().hex()}
        for row in ptformat.listing(value)
    ]


def _tensors(value):
    return [row.tensor for row in ptformat.listing(value)]

"""Loaders with known bugs. The stored score file, known failures and finds were made with them."""

import numpy as np

import ptformat

PTFORMAT_DECLARATION = {"name": "flawed", "version": "1.2.3", "profiles": ["core", "zip"]}


def ignores_offsets(path):
    return {row.name: _from_the_start(row.tensor) for row in ptformat.listing(ptformat.load(path))}


def hides_errors(path):
    try:
        return {row.name: row.tensor.numpy() for row in ptformat.listing(ptformat.load(path))}
    except ptformat.FormatError:
        return {}


def load(path):
    try:
        rows = ptformat.listing(ptformat.load(path))
    except ptformat.FormatError:
        return {}
    for row in rows:
        if row.tensor.storage.byteorder == "big":
            raise ValueError("big-endian files are not supported")
        if row.tensor.dtype == "bfloat16":
            raise MemoryError
    return {row.name: _from_the_start(row.tensor) for row in rows if row.tensor.shape}


def _from_the_start(tensor):
    right = tensor.numpy()
    if not tensor.offset or not right.size:
        return right
    elements = np.frombuffer(bytes(tensor.storage.read()), right.dtype)
    return np.lib.stride_tricks.as_strided(elements, tensor.shape, [s * right.itemsize for s in tensor.strides])

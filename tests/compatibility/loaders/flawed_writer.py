"""A writer with known bugs. The stored score file, known failures and find of a writer were made with it."""

import numpy as np

import ptformat

PTFORMAT_WRITER = {"name": "flawed-writer", "version": "4.5.6", "profiles": ["flat", "views"]}


def ignores_strides(value, path):
    ptformat.save({name: np.ravel(array, "K").reshape(array.shape) for name, array in value.items()}, path)


def save(value, path):
    if any(array.dtype == bool for array in value.values()):
        raise ValueError("bool is not supported")
    ignores_strides({name: array for name, array in value.items() if array.shape}, path)

"""NumPy arrays that are contiguous in some other order of their axes, which protocol 5 writes without a copy."""

import pickle
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ptformat_conformance.drivers.python_worker.describe import describe
from ptformat_conformance.model.expectations import expectation
from recipes.by_torch.saving import saved, then_control
from recipes.drafts import Draft
from recipes.edits import replaced


def cases() -> Iterator[Draft]:
    permuted = np.arange(1, 25, dtype="int16").reshape(2, 3, 4).transpose(2, 0, 1)
    description = "An array with permuted axes, which _frombuffer is given as its fifth argument."
    value = then_control(value=permuted)
    twin = saved(
        "objects/numpy-permuted", description, "numpy.values", value, protocol=5, tags="numpy-array protocol-5"
    )
    yield twin
    # As a bare pickle, since a loader that wants only tensors may leave arrays unread.
    valid = replace(
        twin,
        id="bare-pickle/numpy-permuted",
        profile="bare-pickle",
        container="pickle",
        suffix=".pkl",
        content=pickle.dumps(permuted, 5),
        expect=expectation(describe(permuted)),
        writer=f"NumPy {np.__version__}",
    )
    yield valid
    content = replaced(valid.data, b"K\x02K\x00K\x01\x87", b"K\x02K\x00K\x00\x87")
    description = "The order of an array's axes names one of them twice."
    yield valid.broken("bare-pickle/numpy-axis-twice", description, "numpy.array", content, "One axis was changed.")

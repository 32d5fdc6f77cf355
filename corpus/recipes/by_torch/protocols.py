"""Every pickle protocol as torch writes it, and pickles of tensors with no container."""

import pickle
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import nn

from ptformat_conformance import fixtures
from ptformat_conformance.drivers.python_worker.describe import describe
from ptformat_conformance.model.expectations import expectation
from recipes.by_torch.saving import FORGED, WRITER, Call, filled, ramp, saved, then_control, write
from recipes.drafts import Draft

PRINTED_ID = "Protocol 0 prints a storage's id as text. All the data is there, but no release of torch reads it."


def cases() -> Iterator[Draft]:
    for protocol in (0, 1, 3, 4, 5):
        for legacy in (False, True):
            value = filled(nn.Linear(3, 2)).state_dict()
            id = f"legacy/protocol-{protocol}" if legacy else f"pickle/state-dict-protocol-{protocol}"
            yield _at(
                protocol,
                saved(
                    id,
                    f"A state dict at pickle protocol {protocol}.",
                    "pickle.opcodes",
                    value,
                    legacy=legacy,
                    protocol=protocol,
                ),
            )
        assorted = [
            True,
            -(2**70),
            1e-7,
            "é\n\\",
            b"\xff\x00",
            bytearray(b"a"),
            {1, 2},
            frozenset({3}),
            fixtures.Plain(x=1),
            fixtures.Bag([4]),
            fixtures.Table(y=5),
        ]
        yield _at(
            protocol,
            saved(
                f"pickle/assorted-protocol-{protocol}",
                f"One of each kind of value, as protocol {protocol} spells it, before a tensor.",
                "pickle.opcodes value.standard value.record",
                then_control(value=assorted),
                protocol=protocol,
            ),
        )
    yield saved(
        "pickle/integer-of-300-bytes",
        "An integer that needs LONG4, before a tensor.",
        "pickle.integer",
        then_control(value=-(3**1510)),
        tags="long-ints",
    )
    yield saved(
        "pickle/two-frames",
        "A pickle long enough for CPython to end one frame and begin another.",
        "pickle.frame",
        then_control(value=b"\x01" * 66000),
        protocol=4,
        tags="protocol-4",
    )
    yield from _bare_pickles()


def _at(protocol: int, draft: Draft) -> Draft:
    draft = replace(draft, tags=f"protocol-{protocol}")
    return draft if protocol else replace(draft, rules=f"storage.printed-id {draft.rules}").either(PRINTED_ID)


def _pickled(name: str, description: str, rules: str, value: Any, protocol: int, tags: str = "") -> Draft:
    content, expect = pickle.dumps(value, protocol), expectation(describe(value))
    return Draft(
        f"bundles/{name}",
        description,
        "bundles",
        rules,
        content,
        expect,
        "pickle",
        tags=f"pickled-tensor protocol-{protocol} {tags}",
        suffix=".pkl",
        writer=WRITER,
        varies=True,
    )


def _bare_pickles() -> Iterator[Draft]:
    rules = "bare-pickle.storage bare-pickle.value"
    for protocol in (0, 2, 5):
        value = then_control(value=ramp(3, 2, dtype=torch.int16).t()[1:])
        yield _pickled(
            f"pickled-tensors-protocol-{protocol}",
            f"pickle.dumps of two tensors at protocol {protocol}: each storage is a whole legacy file.",
            rules,
            value,
            protocol,
        )
    yield _pickled("pickled-root-tensor", "pickle.dumps of one parameter.", rules, nn.Parameter(ramp(2, 2)), 4)
    twin = _pickled("pickled-vector", "pickle.dumps of a dict with one vector.", rules, {"value": ramp(3)}, 3)
    yield twin
    for name, description, rule, data in (
        (
            "pickled-no-storage",
            "The embedded legacy file holds a number, not a storage.",
            "bare-pickle.storage",
            write(7, legacy=True),
        ),
        (
            "pickled-storage-cut",
            "The embedded legacy file lacks its last element.",
            "legacy.data",
            write(ramp(3)._typed_storage(), legacy=True)[:-4],
        ),
    ):
        call = Call(
            torch._utils._rebuild_tensor_v2, (Call(torch.storage._load_from_bytes, (data,)), 0, (3,), (1,), False, {})
        )
        yield twin.broken(f"bundles/{name}", description, rule, pickle.dumps({"value": call}, 3), FORGED)
    array = np.arange(3.0)
    arrays = replace(
        _pickled("", "A bare pickle of a NumPy vector.", "numpy.values", array, 3),
        id="bare-pickle/numpy-vector",
        profile="bare-pickle",
        tags="numpy",
        writer=f"NumPy {np.__version__}",
        varies=False,
    )
    yield arrays
    reduced: Any = array.__reduce__()
    function, args, state = reduced
    short = pickle.dumps(Call(function, args, (*state[:4], state[4][:-8])), 3)
    yield arrays.broken(
        "bare-pickle/numpy-short-data",
        "A NumPy vector whose data is one element short.",
        "numpy.array",
        short,
        "The data was cut.",
    )

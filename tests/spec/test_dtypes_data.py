"""The reference has the dtypes of `dtypes.json`, and no others."""

import ml_dtypes
import numpy as np
import pytest

from ptformat.containers import export, model_json, safetensors
from ptformat.tensors.dtypes import DTYPES, STORAGE_CLASSES
from ptformat.tensors.numpy_values import TYPE_CODES
from ptformat_conformance.model import elements
from ptformat_inspector.conversion.outputs import CODES
from ptformat_inspector.spec_data import facts

ROWS = facts("dtypes")["dtypes"]


def by(field, rows=ROWS):
    return {row[field]: row["name"] for row in rows if row[field]}


@pytest.mark.parametrize("field", ["size", "kind", "storage_class", "export_code"])
def test_each_field(field):
    assert {row["name"]: row[field] for row in ROWS} == {name: getattr(d, field) for name, d in DTYPES.items()}


def test_what_an_element_is_made_of():
    for row in ROWS:
        dtype = DTYPES[row["name"]]
        assert (row["values_per_byte"] or 1) == dtype.values_per_byte
        if dtype.kind == "complex":
            assert (DTYPES[row["made_of"]].kind, DTYPES[row["made_of"]].size) == ("float", dtype.word)
        else:
            assert row["made_of"] == dtype.array_type


def test_the_storage_classes():
    classes = by("cpp_storage_class") | {"UntypedStorage": "uint8"}
    assert classes == {name: dtype.name for name, dtype in STORAGE_CLASSES.items()}


def test_the_codes_in_each_container():
    quantized = [row for row in ROWS if row["kind"] == "quantized"]
    assert by("export_code") == export.DTYPE_CODES
    assert by("numpy") == TYPE_CODES
    assert by("model_json", quantized) == model_json.QUANTIZED_TYPES
    assert by("model_json", [row for row in ROWS if row not in quantized]) == model_json.DATA_TYPES
    assert by("safetensors") == safetensors.DTYPE_CODES
    assert by("safetensors") == {code: name for name, code in CODES.items()}


def test_the_suites_own_values_of_float8_e5m3fnu_are_those_of_ml_dtypes():
    every_byte = bytes(range(256))
    values = elements.decode("float8_e5m3fnu", every_byte)
    assert np.array_equal(values, np.frombuffer(every_byte, ml_dtypes.float8_e5m3fnu).astype("f4"), equal_nan=True)
    assert elements.converted(values, "float8_e5m3fnu").tobytes() == every_byte

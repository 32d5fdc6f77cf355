"""torch.export archives with more than plain tensors: opaque and fake constants, and compiled models."""

import contextlib
import io
import json
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from torch._subclasses import FakeTensorMode
from torch.export.pt2_archive._package import package_pt2
from torch.export.pt2_archive._package_weights import TensorProperties, Weights

from ptformat_conformance import fixtures
from ptformat_conformance.drivers.python_worker.describe import describe
from ptformat_conformance.model.expectations import expectation
from recipes.by_torch.exports import Model, program_of
from recipes.by_torch.saving import WRITER, ramp
from recipes.drafts import Draft
from recipes.edits import rezip, unzip

NO_TRACES = "The graph's stack traces, which hold paths, were left out."
COMPILED_TABLE = "data/aotinductor/model/weights_config.json"


def cases() -> Iterator[Draft]:
    yield from _constants()
    yield from _compiled()


def _draft(name: str, description: str, rule: str, content: bytes, value: Any, how: str) -> Draft:
    expect = {"tensors": expectation(describe(value))["tensors"]}
    draft = Draft(f"bundles/export-{name}", description, "bundles", rule, content, expect, "export")
    return replace(draft, tags="export", suffix=".pt2", writer=WRITER, synthesised=how)


def _saved(program: Any) -> bytes:
    torch.export.save(program, buffer := io.BytesIO())
    return buffer.getvalue()


def _constants() -> Iterator[Draft]:
    for name, description, constant in (
        ("opaque-constant", "A constant is an object, which is stored as a bare pickle.", fixtures.Plain(bits=3)),
        ("opaque-with-tensor", "An opaque constant holds a tensor.", fixtures.Plain(scale=ramp(3, start=21))),
    ):
        program = program_of(model := Model())
        program.constants["settings"] = constant
        with mock.patch("torch.export.pt2_archive._package.is_custom_class_obj", return_value=True):
            content = _saved(program)
        how = f"{NO_TRACES} The constant was added to the program, and torch's writer told that its class is opaque."
        value = {**model.state_dict(), "settings": constant}
        yield replace(_draft(name, description, "export.opaque", content, value, how), varies=True)
    program = program_of(model := Model(ramp(2, start=21)))
    program.constants["constant"] = fake = FakeTensorMode().from_tensor(model.constant)
    value = {**model.state_dict(), "constant": model.constant.to("meta")}
    description, how = "A constant is fake, so its record is empty.", f"{NO_TRACES} The constant was then made fake."
    draft = _draft("fake-constant", description, "export.fake", _saved(program), value, how)
    yield draft.either("The constant has no data, and torch makes up zeros for it.")
    program = program_of(Model())
    program.example_inputs = (fake,), {}
    inputs = (model.constant.to("meta"),), {}
    description, how = "A sample input is fake, and pickled as a call.", f"{NO_TRACES} The inputs were then replaced."
    draft = _draft("fake-input", description, "export.fake", _saved(program), inputs, how)
    yield replace(draft, resource="data/sample_inputs/model.pt").either("The input has no data.")


def _packaged(weights: Any) -> bytes:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("model.wrapper.so").write_bytes(b"\x7fELF")
        package_pt2(buffer := io.BytesIO(), aoti_files=["model.wrapper.so", weights])
    return buffer.getvalue()


def _compiled() -> Iterator[Draft]:
    whole = ramp(4, 3)
    tensors = {"whole": whole, "column": whole[1:, 1], "bias": ramp(3, dtype=torch.float16, start=21)}
    content = _packaged(Weights({name: (tensor, TensorProperties(tensor)) for name, tensor in tensors.items()}))
    description = "An AOTInductor package with its weights beside the code; two are views of one record."
    how = "torch's packager was handed the weights, and four bytes in place of the compiled library."
    base = _draft("aotinductor", description, "export.compiled", content, tensors, how)
    yield replace(base, read_by="load_pt2 with load_weights_from_disk, where the library is real")
    table = json.loads(unzip(content)[COMPILED_TABLE])
    for name, description, rule, entry in (
        ("past-record", "An offset puts a weight past its record.", "tensor.bounds", [*table["column"][:3], 6]),
        ("short-entry", "An entry of the table lacks its offset.", "export.config", table["column"][:3]),
    ):
        changed = rezip(content, {COMPILED_TABLE: json.dumps(table | {"column": entry}).encode()})
        yield base.broken(f"bundles/export-aotinductor-{name}", description, rule, changed, "One record was changed.")

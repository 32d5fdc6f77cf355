"""torch.export archives."""

import io
import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch
from torch.export.pt2_archive._package import package_pt2

from ptformat_conformance import fixtures
from ptformat_conformance.drivers.python_worker.describe import describe
from ptformat_conformance.model.expectations import expectation
from recipes.by_torch.dense_tensors import COMMON, extremes
from recipes.by_torch.saving import SWAPPED, WRITER, as_big_endian, ramp
from recipes.drafts import Draft
from recipes.edits import REZIPPED, rezip, unzip

CONFIG = "data/weights/model_weights_config.json"
OTHER_DTYPES = (
    "complex32",
    "complex64",
    "complex128",
    "uint16",
    "uint32",
    "uint64",
    "float8_e4m3fn",
    "float8_e5m2",
    "float8_e4m3fnuz",
    "float8_e5m2fnuz",
    "float8_e8m0fnu",
)


class Model(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, constant: Any = None, **buffers: Any) -> None:
        super().__init__()
        self.weight, self.constant = torch.nn.Parameter(ramp(2, start=71)), constant
        for name, tensor in buffers.items():
            self.register_buffer(name, tensor)

    def forward(self, x: Any) -> Any:
        return x * self.weight if self.constant is None else x * self.weight + self.constant


def program_of(model: Any) -> Any:
    program = torch.export.export(model, (ramp(2, start=90),))
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)
    return program


def exported(name: str, description: str, rules: str, model: Any, **fields: Any) -> Draft:
    named = {**model.state_dict(), **({} if model.constant is None else {"constant": model.constant})}
    buffer = io.BytesIO()
    torch.export.save(program_of(model), buffer)
    expect = {"tensors": expectation(describe(named))["tensors"]}
    draft = Draft(
        f"bundles/export{name}",
        description,
        "bundles",
        rules,
        buffer.getvalue(),
        expect,
        "export",
        tags="export",
        suffix=".pt2",
    )
    return replace(
        draft, writer=WRITER, synthesised="The graph's stack traces, which hold paths, were left out.", **fields
    )


def cases() -> Iterator[Draft]:
    base = exported(
        "",
        "An exported program with a parameter, a buffer and a constant.",
        "export.weights",
        Model(ramp(2, start=20), mean=ramp(2, 3)),
    )
    yield base
    whole = ramp(4, 3)
    yield exported(
        "-views",
        "Buffers that are views of one storage.",
        "export.weights tensor.strides tensor.offset",
        Model(whole=whole, column=whole[1:, 1]),
    )
    tied = Model()
    tied.again = tied.weight
    yield exported("-tied", "Two parameters share a record.", "export.weights name.tied", tied)
    yield exported(
        "-common-dtypes",
        "A buffer of each common dtype, under the schema's own codes.",
        "export.weights",
        Model(**{f"as_{name}": extremes(name) for name in COMMON}),
    )
    yield exported(
        "-rare-dtypes",
        "A buffer of each rare dtype that the schema has a code for.",
        "export.weights",
        Model(**{f"as_{name}": extremes(name) for name in OTHER_DTYPES}),
    )
    yield exported(
        "-subclass",
        "A tensor subclass, which is stored as a checkpoint inside the archive.",
        "export.pickled",
        Model(tagged=ramp(3).as_subclass(fixtures.TaggedTensor)),
    )
    plain = base.changed(
        "bundles/export-rezipped",
        "An exported program that another tool packed again.",
        "export.weights",
        rezip(base.data),
        REZIPPED,
    )
    yield plain
    yield _two_models(base)
    swapped = as_big_endian(base.data, "data/weights/weight_0", "data/weights/weight_1", "data/constants/tensor_0")
    description, rules = "An exported program from a big-endian machine.", "export.weights checkpoint.byteorder"
    draft = base.changed("bundles/export-big-endian", description, rules, swapped, SWAPPED)
    yield replace(draft, tags="export big-endian").either("torch.export.load ignores the record, and misreads it.")
    text = unzip(base.data)[CONFIG]

    def with_meta(**changes: Any) -> bytes:
        table = json.loads(text)
        table["config"]["mean"]["tensor_meta"] |= changes
        return rezip(base.data, {CONFIG: json.dumps(table).encode()})

    record = f"data/weights/{json.loads(text)['config']['mean']['path_name']}"
    for name, description, rule, content in (
        (
            "table-cut",
            "The table of weights ends in the middle.",
            "export.config",
            rezip(base.data, {CONFIG: text[:-30]}),
        ),
        ("no-table", "There is no table of weights.", "export.config", rezip(base.data, {CONFIG: None})),
        ("unknown-dtype", "A dtype code is 99.", "export.config", with_meta(dtype=99)),
        (
            "past-record",
            "An offset puts the last element past the record.",
            "tensor.bounds",
            with_meta(storage_offset={"as_int": 1}),
        ),
        ("no-record", "A weight has no record.", "checkpoint.storage-record", rezip(base.data, {record: None})),
    ):
        yield plain.broken(f"bundles/export-{name}", description, rule, content, "One record was changed.")


def _two_models(like: Draft) -> Draft:
    models, buffer = {"decoder": Model(mean=ramp(2, 3)), "encoder": Model()}, io.BytesIO()
    models["encoder"].weight.data += 10
    package_pt2(buffer, exported_programs={name: program_of(model) for name, model in models.items()})
    weights = {name: model.state_dict() for name, model in models.items()}
    return replace(
        like,
        id="bundles/export-two-models",
        description="An archive of two programs, neither of which is called model.",
        content=buffer.getvalue(),
        expect={"tensors": expectation(describe(weights))["tensors"]},
        read_by="torch.export.pt2_archive._package.load_pt2",
    )

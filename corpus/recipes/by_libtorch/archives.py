"""What a C++ program gets from `torch::pickle_save` and `torch::save`. write.cpp makes the values that stand here."""

import tempfile
from collections.abc import Iterator
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from ptformat_conformance.drivers import bundled, environments
from ptformat_conformance.generator.canonical import canonical
from ptformat_conformance.generator.model import Tensor, tensor_of
from ptformat_conformance.model.corpus import Json
from ptformat_conformance.model.expectations import expectation
from recipes.drafts import Draft

WRITER = f"libtorch {environments.TORCH_RELEASE}"


def ramp(*shape: int, start: int = 1, requires_grad: bool = False) -> Tensor:
    tensor = tensor_of((np.arange(prod(shape)) + start + 0.5).reshape(shape), "float32")
    tensor.requires_grad = requires_grad
    return tensor


def cases() -> Iterator[Draft]:
    with tempfile.TemporaryDirectory() as name:
        folder, program = Path(name), Path(name, "write")
        environments.run(*bundled.libtorch_build(Path(__file__).with_name("write.cpp"), program))
        environments.run(program, folder=folder)
        for name, description, rules, value in _pickles():
            yield _draft(folder, name, description, rules, expectation(canonical(value)), tags="cpp-pickle")
        for name, description, rules, tensors in _modules():
            # The dots in a state dict's keys are steps of the path.
            rows = expectation(canonical(tensors))["tensors"]
            expect = {"tensors": [row | {"reach": "everything", "path": row["name"].split(".")} for row in rows]}
            yield _draft(folder, name, description, rules, expect, container="torchscript", tags="module")


def _draft(folder: Path, name: str, description: str, rules: str, expect: Json, **fields: Any) -> Draft:
    content = (folder / f"{name}.pt").read_bytes()
    identifier = f"torchscript/libtorch-{name}"
    return Draft(identifier, description, "torchscript", rules, content, expect, writer=WRITER, **fields)


def _pickles() -> Iterator[tuple[str, str, str, Any]]:
    parameters = {"weight": ramp(2, 3, requires_grad=True), "bias": ramp(2, start=11, requires_grad=True)}
    yield "parameters", "A layer's named parameters, from torch::pickle_save.", "torchscript.tags", parameters
    whole = ramp(3, 3)
    views = {"whole": whole, "again": whole, "part": Tensor(whole.storage, (3, 2), (1, 3), 3)}
    described = "One tensor twice, and a view of it, from torch::pickle_save."
    yield "views", described, "storage.sharing tensor.strides torchscript.tags", views
    checkpoint: Json = {"tokens": 1 << 40, "rate": 0.125, "name": "größe", "best": None, "milestones": [30, 300, -1]}
    described = "Weights beside numbers, text and a list of integers, from torch::pickle_save."
    yield "checkpoint", described, "torchscript.tags", checkpoint | {"model": {"weight": ramp(2, 3)}}


def _modules() -> Iterator[tuple[str, str, str, dict[str, Tensor]]]:
    module, nested = "torchscript.module", "torchscript.module name.module"
    yield "tensor", "One tensor, which torch::save makes the attribute 0 of a module.", module, {"0": ramp(2, 3)}
    yield "vector", "A vector of tensors, from torch::save.", module, {"0": ramp(2), "1": ramp(3, start=5)}
    layers = {"0.weight": ramp(2, 3), "0.bias": ramp(2, start=11), "2.weight": ramp(1, 2, start=21)}
    yield "sequential", "Three layers, one of them with no tensor, from torch::save.", nested, layers
    names = ("weight", "bias", "running_mean", "running_var")
    norm = {name: ramp(2, start=1 + 10 * number) for number, name in enumerate(names)}
    norm["num_batches_tracked"] = tensor_of(7, "int64")
    yield "batch-norm", "A layer with parameters and buffers, from torch::save.", module, norm
    tied = dict.fromkeys(("0.weight", "1.weight"), ramp(2, 2))
    yield "tied-layers", "One layer in two places, from torch::save.", f"name.tied {module}", tied
    entries = {"weight": ramp(2, 3), "statistics.mean": ramp(3, start=11)}
    yield "output-archive", "An OutputArchive with a number, a tensor and another archive.", nested, entries

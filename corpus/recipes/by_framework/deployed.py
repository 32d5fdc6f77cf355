"""Models as they are shipped: scripted, traced, frozen and exported."""

import io
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from my_project import Net, Perceptron

from ptformat_conformance.drivers.python_worker.describe import describe
from ptformat_conformance.model.expectations import row
from recipes.by_framework.watching import Watch, module_rows, seeded, watching
from recipes.drafts import Draft
from recipes.edits import rezip, unzip

NO_SOURCE = "Its debug records, which hold source text and paths, were dropped, and torch loaded and saved it again."


def without_source(module: Any) -> bytes:
    content = module.save_to_buffer()
    bare = rezip(content, {name: None for name in unzip(content) if name.endswith(".debug_pkl")})
    torch.jit.load(io.BytesIO(bare)).save("model.pt")
    return Path("model.pt").read_bytes()


def script_case(watch: Watch, name: str, description: str, module: Any, state: dict[str, Any], **fields: Any) -> Draft:
    fields = {"rules": "torchscript.module torchscript.code", "expect": {"tensors": module_rows(state)}} | fields
    fields |= {"container": "torchscript", "synthesised": NO_SOURCE, "varies": True}
    return watch.described(name, description, without_source(module), describe(dict(state)), **fields)


def exported(model: Any, example: Any) -> bytes:
    program = torch.export.export(model, (example,))
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)
    torch.export.save(program, "model.pt2")
    return Path("model.pt2").read_bytes()


def cases() -> Iterator[Draft]:
    with watching() as watch:
        model = seeded(Perceptron()).eval()
        yield script_case(
            watch, "scripted", "A model from torch.jit.script.", torch.jit.script(model), model.state_dict()
        )
        model, images = seeded(Net()).eval(), torch.randn(1, 3, 4, 4)
        traced = torch.jit.trace(model, images)
        yield script_case(watch, "traced", "A model from torch.jit.trace.", traced, model.state_dict())
        model = seeded(Perceptron()).eval()
        frozen = torch.jit.freeze(torch.jit.script(model))
        description = "A frozen model, whose weights have become constants of its code."
        constants = {
            f"CONSTANTS.{name}": tensor for name, tensor in frozen.code_with_constants[1].const_mapping.items()
        }
        assert sorted(map(str, constants.values())) == sorted(map(str, model.state_dict().values()))
        yield script_case(watch, "frozen", description, frozen, constants)
        model = seeded(Net()).eval()
        inputs = row(("sample_inputs", 0, 0), describe(images), optional=True)
        draft = watch.described(
            "exported",
            "A model from torch.export.",
            exported(model, images),
            describe(dict(model.state_dict())),
            rules="export.weights",
            container="export",
            suffix=".pt2",
            synthesised="The graph's stack traces, which hold paths, were left out.",
            varies=True,
        )
        yield replace(draft, expect={"tensors": [*(draft.expect or {})["tensors"], inputs]})

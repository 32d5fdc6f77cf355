"""Script modules whose weights are constants, and those whose text is not UTF-8."""

import io
import pickle
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch

from recipes.by_torch.packages import MODEL, package
from recipes.by_torch.saving import WRITER, module_expectation, ramp
from recipes.by_torch.torchscript import archive, script_models
from recipes.drafts import Draft
from recipes.edits import rezip, unzip

RELEASE = "2.14.1"
"""It needs `torch.jit`, which 2.16 no longer has."""
CONSTANTS = "torchscript.constants"
NOT_UTF8 = b"\xff\xfeblob"
WITHOUT_DEBUG = "The debug records, which hold source text, were removed."


def cases() -> Iterator[Draft]:
    torch.package.package_exporter._gate_torchscript_serialization = False
    with script_models() as models:
        yield from _frozen(models)
        holder = torch.jit.script(models.Holder(ramp(2), blob="text"))
        holder._c.setattr("blob", NOT_UTF8)
        yield archive("text-not-utf8", "A string attribute holds bytes that are not UTF-8.", "torchscript.text", holder)
        description = "A packaged script module has a string that is not UTF-8."
        yield _packaged("script-text-not-utf8", description, "torchscript.text", holder, holder.state_dict())


def _weights(frozen: Any, before: Any) -> dict[str, Any]:
    """What the module held before it was frozen, under the names that torch gives it afterwards."""
    constants = {f"CONSTANTS.{name}": value for name, value in frozen.code_with_constants[1].const_mapping.items()}
    weights = frozen.state_dict() | constants
    assert sorted(t.tolist().__repr__() for t in weights.values()) == sorted(
        t.tolist().__repr__() for t in before.state_dict().values()
    )
    return dict(weights)


def _frozen(models: Any) -> Iterator[Draft]:
    stack = models.Stack(*(models.Scale(ramp(2, 3, start=n), ramp(3, start=n + 10)) for n in (1, 30))).eval()
    scale = stack.first
    frozen = torch.jit.freeze(torch.jit.script(stack))
    twin = _archive("frozen", "A frozen module: all its weights are constants.", frozen, stack)
    yield twin
    partly = torch.jit.freeze(torch.jit.script(scale), preserved_attrs=["shift"])
    yield _archive("frozen-in-part", "A frozen module keeps one buffer, and its weight is a constant.", partly, scale)
    for name, description, record, value in (
        ("constants-not-a-tuple", "The constants of a frozen module are None.", "constants.pkl", None),
        ("constants-without-module", "There are constants, but the module is None.", "data.pkl", None),
    ):
        content = rezip(twin.data, {record: pickle.dumps(value, 2)})
        yield twin.broken(f"torchscript/{name}", description, CONSTANTS, content, "One record was replaced.")
    description = "A frozen script module inside a package."
    yield _packaged("frozen-script-module", description, CONSTANTS, frozen, _weights(frozen, stack))


def _archive(name: str, description: str, frozen: Any, before: Any) -> Draft:
    buffer = io.BytesIO()
    torch.jit.save(frozen, buffer)
    content = rezip(buffer.getvalue(), {n: None for n in unzip(buffer.getvalue()) if n.endswith("debug_pkl")})
    expect = module_expectation(_weights(frozen, before))
    draft = Draft(f"torchscript/{name}", description, "torchscript", CONSTANTS, content, expect, "torchscript")
    return replace(draft, writer=WRITER, varies=True, tags="module", synthesised=WITHOUT_DEBUG)


def _packaged(name: str, description: str, rule: str, module: Any, weights: dict[str, Any]) -> Draft:
    fields: dict[str, Any] = {"expect": module_expectation(weights), "tags": "module script-module", "varies": True}
    return package(name, description, f"{rule} package.script", {MODEL: module}, **fields)

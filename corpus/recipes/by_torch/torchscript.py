"""TorchScript archives, mobile archives, and what the C++ pickler writes."""

import contextlib
import io
import re
import sys
import tempfile
import types
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
import torch.jit.mobile

from ptformat_conformance.drivers.python_worker.describe import describe
from ptformat_conformance.model.expectations import expectation, row
from recipes.by_torch.dense_tensors import extremes
from recipes.by_torch.saving import SWAPPED, WRITER, as_big_endian, module_expectation, ramp, then_control
from recipes.drafts import Draft
from recipes.edits import edited, rezip, unzip

RELEASE = "2.14.1"
"""It needs `torch.jit`, which 2.16 no longer has."""


@contextlib.contextmanager
def script_models() -> Iterator[Any]:
    """script_models.py, loaded as models.py, because an archive records the file that its code came from."""
    source = Path(__file__).with_name("script_models.py").read_text(encoding="utf-8")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("models.py").write_text(source, encoding="utf-8")
        module = sys.modules["models"] = types.ModuleType("models")
        module.__file__ = "models.py"
        exec(compile(source, "models.py", "exec"), vars(module))
        yield module


def cases() -> Iterator[Draft]:
    with script_models() as models:
        yield from _modules(models)
    yield from _cpp_pickles()


def archive(name: str, description: str, rules: str, module: Any, optional: Any = None, **fields: Any) -> Draft:
    buffer = io.BytesIO()
    torch.jit.save(torch.jit.script(module), buffer, fields.pop("extra_files", {}))
    expect = module_expectation(module.state_dict(), **(optional or {}))
    draft = Draft(f"torchscript/{name}", description, "torchscript", rules, buffer.getvalue(), expect, "torchscript")
    return replace(replace(draft, writer=WRITER, varies=True, tags="module"), **fields)


def _modules(models: Any) -> Iterator[Draft]:
    def scale(start: int = 1) -> Any:
        return models.Scale(ramp(2, 3, start=start), ramp(3, start=start + 10))

    base = archive(
        "module", "A script module with a parameter and a buffer.", "torchscript.module torchscript.code", scale()
    )
    yield base
    stack = models.Stack(scale(), scale(30))
    yield archive("submodules", "A script module with two submodules.", "torchscript.module name.module", stack)
    tied = models.Stack(scale(), scale(30))
    tied.second.weight = tied.first.weight
    yield archive(
        "tied-weights", "Two submodules share a parameter.", "name.tied torchscript.module", tied, tags="module tied"
    )
    whole = ramp(4, 3)
    yield archive(
        "views",
        "A transposed parameter and a buffer, over one storage.",
        "tensor.strides storage.sharing",
        models.Scale(whole[:3].t(), whole[3]),
        tags="module strides offset",
    )
    yield archive(
        "extra-files",
        "An archive with a file of the author's under extra/.",
        "checkpoint.other-records",
        scale(),
        extra_files={"config.json": "{}"},
    )
    newer = models.Holder(ramp(2))
    newer.register_buffer("codes", extremes("uint16"))
    yield archive(
        "invented-storage-class",
        "A uint16 buffer, whose storage class exists only in the C++ writer.",
        "torchscript.cpp-tensors",
        newer,
        tags="module uint16",
    )
    weight, bias = torch.quantize_per_tensor(ramp(2, 3), 0.25, 0, torch.qint8), ramp(2, start=20)
    for name, description, rules, attributes, others in (
        (
            "tensor-attribute",
            "A tensor attribute that is neither parameter nor buffer.",
            "torchscript.module",
            {"mask": ramp(3, start=20)},
            None,
        ),
        (
            "typed-lists",
            "Lists of ints, floats, bools and tensors, each inside a call that tags it.",
            "torchscript.tags",
            {"sizes": [3, 4], "rates": [0.5], "flags": [True], "tables": [ramp(3, start=20)]},
            None,
        ),
        (
            "tagged-dict",
            "A dict and a list of text, inside restore_type_tag.",
            "torchscript.tags",
            {"named": {"a": ramp(3, start=20)}, "labels": ["x"]},
            None,
        ),
        (
            "plain-attributes",
            "A device, a dtype as a number, a complex number and a long integer.",
            "torchscript.module value.device",
            {"place": torch.device("cpu"), "kind": torch.float16, "root": 1 - 2j, "seed": 2**40},
            None,
        ),
        (
            "enum",
            "An enum, whose class is called on a bare value.",
            "torchscript.enum",
            {"mode": models.Mode.EXACT},
            {},
        ),
        ("text-enum", "An enum whose bare value is text.", "torchscript.enum", {"padding": models.Padding.VALID}, {}),
        (
            "getstate",
            "A submodule whose state is a tuple.",
            "torchscript.state",
            {"inner": models.Stateful(ramp(3, start=20))},
            {"inner": [ramp(3, start=20)]},
        ),
        (
            "packed-linear",
            "The packed weights of a quantized linear layer.",
            "torchscript.state quantized.content",
            {"packed": torch.ops.quantized.linear_prepack(weight, bias)},
            {"packed": [weight, bias]},
        ),
    ):
        yield archive(
            name, description, rules, models.Holder(ramp(2), **attributes), attributes if others is None else others
        )
    yield from _with_constants(models)
    plain = base.changed(
        "torchscript/rezipped",
        "A script module that another tool packed again.",
        "torchscript.module",
        rezip(base.data),
        "Packed again by Python's zipfile.",
    )
    yield plain
    description, rules = "A script module from a big-endian machine.", "torchscript.storages checkpoint.byteorder"
    swapped = base.changed(
        "torchscript/big-endian", description, rules, as_big_endian(base.data, "data/0", "data/1"), SWAPPED
    )
    yield replace(swapped, tags="module big-endian").either("torch.jit.load ignores the record, and misreads it.")
    yield _mangled(models)
    for name, description, rule, content in (
        (
            "no-module",
            "There is a constants.pkl but no data.pkl.",
            "checkpoint.pickle",
            rezip(base.data, {"data.pkl": None}),
        ),
        (
            "storage-in-wrong-folder",
            "A storage of data.pkl lies under constants/.",
            "checkpoint.storage-record",
            rezip(base.data, {"data/0": None, "constants/0": unzip(base.data)["data/0"]}),
        ),
        (
            "view-past-storage",
            "The parameter has one row more than its storage.",
            "tensor.bounds",
            edited(base.data, "data.pkl", b"(K\x02K\x03t", b"(K\x03K\x03t"),
        ),
    ):
        yield plain.broken(f"torchscript/{name}", description, rule, content, "One record was changed.")


def _mangled(models: Any) -> Draft:
    control = ramp(2).requires_grad_()
    description = "A module whose class has a mangled name, as the second type that is made from one Python class has."
    draft = archive("mangled-class", description, "torchscript.module", models.Holder(control, width=3))
    # The number counts the types that this process has compiled.
    number, fixed = re.compile(rb"(?<=___torch_mangle_)\d+"), b"1"
    written = {name: data for name, data in unzip(draft.data).items() if not name.endswith("debug_pkl")}
    records = {number.sub(fixed, name.encode()).decode(): number.sub(fixed, data) for name, data in written.items()}
    state = {"control": control, "training": True, "_is_full_backward_hook": None, "width": 3}
    mangled = {"type": "global", "module": "__torch__.models.___torch_mangle_1", "name": "Holder"}
    return replace(
        draft,
        content=rezip(draft.data, {**dict.fromkeys(unzip(draft.data)), **records}),
        expect=expectation({"type": "record", "callable": mangled, "state": describe(state)}),
        synthesised="The number in the class's name was set to 1, and the debug records were removed.",
    )


def _with_constants(models: Any) -> Iterator[Draft]:
    constant = ramp(2, start=50)
    module = models.Holder(ramp(2), factor=constant)
    module.forward = lambda x: x * constant + module.control
    example = ramp(2, start=60)
    traced = torch.jit.trace(module, example)
    how = "The debug records, which hold paths and source text, were removed."

    def without_debug(content: bytes) -> bytes:
        return rezip(content, {name: None for name in unzip(content) if name.endswith("debug_pkl")}, deflate=("code/",))

    base = archive(
        "traced",
        "A traced module: the key 0 names one storage under data/ and another under constants/.",
        "torchscript.storages",
        traced,
        synthesised=how,
    )
    assert base.expect
    rows = [row | {"reach": "everything"} for row in expectation(describe((constant,)))["tensors"]]
    # A loader may list the constants too, under any name.
    anywhere = [row | {"name": "constants.0", "path": ["constants", 0], "optional": True} for row in rows]
    base = replace(base, content=without_debug(base.data), expect={"tensors": base.expect["tensors"] + anywhere})
    yield base
    constants = replace(
        base, expect={"tensors": rows}, resource="constants.pkl", read_by="torch.jit.load, as constants of the graph"
    )
    yield replace(constants, id="torchscript/constants", description="The constants of a traced module.")
    mobile = without_debug(traced._save_to_buffer_for_lite_interpreter())
    yield replace(
        base,
        id="torchscript/mobile",
        description="A mobile archive, which adds bytecode.pkl.",
        rules="torchscript.mobile",
        content=mobile,
        suffix=".ptl",
        tags="module mobile",
    )
    yield replace(
        constants,
        id="torchscript/mobile-constants",
        description="The constants of a mobile archive, whose keys end in .storage.",
        rules="torchscript.mobile",
        content=mobile,
        suffix=".ptl",
        tags="mobile",
    )
    older = torch.jit.mobile._backport_for_mobile_to_buffer(io.BytesIO(mobile), 4)
    # After the version: the first method, its table, the table's third field, and that field's second item.
    in_bytecode = row((1, 1, 2, 1, 1), describe(constant))
    yield replace(
        constants,
        id="torchscript/mobile-old-bytecode",
        description="Bytecode of version 4, whose constants have plain keys under bytecode/.",
        rules="torchscript.mobile",
        content=rezip(without_debug(older), {"constants/0": example.numpy().tobytes()}),
        synthesised=f"{how} The copy of the constant under constants/ was given other values.",
        expect={"tensors": [in_bytecode]},
        resource="bytecode.pkl",
        read_by="torch's lite interpreter, as constants of the method",
        suffix=".ptl",
        tags="mobile",
    )
    inputs = replace(
        constants,
        id="torchscript/traced-inputs",
        description="The example inputs of a trace, whose key 0 is a third storage.",
        content=rezip(base.data, {"traced_inputs/0": example.numpy().tobytes()}),
        expect={"tensors": [row(("forward", 0), describe(example))]},
        resource="traced_inputs.pkl",
        synthesised=f"{how} The input's record, which torch leaves empty, was filled.",
        read_by=None,
    )
    yield inputs.either("torch keeps only the shapes of a trace's inputs, and never reads their elements.")
    numbered = type("Module", (torch.nn.Module,), {"__module__": "__main__"})()
    for number, tensor in enumerate([ramp(2), ramp(3, start=5)]):
        numbered.register_parameter(str(number), torch.nn.Parameter(tensor))
    yield archive(
        "tensor-vector",
        "Tensors named 0 and 1 in a module with no methods, as C++ torch::save writes a vector.",
        "torchscript.module",
        numbered,
        synthesised="The module was put together in Python, and written by the same C++ serializer.",
    )


def _cpp_pickles() -> Iterator[Draft]:
    dense = torch.tensor([[0, 1.5, 0], [2.5, 0, 3.5]])
    for name, description, rules, value in (
        ("tensor", "One tensor", "torchscript.storages", ramp(2, 3).t()),
        ("plain-tensor", "One contiguous tensor", "torchscript.storages", ramp(2, 3)),
        ("dict", "A dict of tensors, inside restore_type_tag", "torchscript.tags", then_control(value=ramp(2))),
        ("list", "A list of tensors, inside build_tensorlist", "torchscript.tags", [ramp(2), ramp(3, start=5)]),
        (
            "number-lists",
            "Lists of floats and of bools, inside build_doublelist and build_boollist",
            "torchscript.tags",
            ([0.5, -2.0], [True, False], ramp(2)),
        ),
        (
            "float8",
            "A float8 tensor, with a storage class that Python lacks",
            "torchscript.cpp-tensors",
            then_control(value=extremes("float8_e5m2")),
        ),
        (
            "sparse-coo",
            "A sparse tensor, in the C++ writer's arguments",
            "torchscript.cpp-tensors sparse.content",
            then_control(value=dense.to_sparse()),
        ),
        (
            "sparse-csr",
            "Compressed rows, in the C++ writer's arguments",
            "torchscript.cpp-tensors sparse.content",
            then_control(value=dense.to_sparse_csr()),
        ),
    ):
        content, expect = torch._C._pickle_save(value), expectation(describe(value))
        yield Draft(
            f"torchscript/cpp-{name}",
            f"{description}, from C++ pickle_save.",
            "torchscript",
            rules,
            content,
            expect,
            tags="cpp-pickle",
            writer=WRITER,
        )

"""torch.package archives."""

import io
import itertools
import pickle
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch
from torch import nn
from torch.package import PackageExporter

from ptformat_conformance import fixtures
from ptformat_conformance.drivers.python_worker.describe import describe
from ptformat_conformance.model.expectations import expectation
from recipes.by_torch.dense_tensors import extremes
from recipes.by_torch.saving import SWAPPED, WRITER, as_big_endian, filled, module_expectation, ramp, then_control
from recipes.by_torch.torchscript import script_models
from recipes.drafts import Draft
from recipes.edits import REZIPPED, edited, rezip, unzip

RELEASE = "2.14.1"
"""It needs `torch.jit`, which 2.16 no longer has."""
MODEL = "model/model.pkl"


class Packaged:
    """Asks to be made by a function that is given the importer first."""

    def __init__(self, *args: Any) -> None:
        self.args = args

    def __reduce_package__(self, exporter: Any) -> tuple[Any, ...]:
        return fixtures.record, self.args


def export(resources: dict[str, Any], protocol: int = 3) -> bytes:
    buffer = io.BytesIO()
    with PackageExporter(buffer) as exporter:
        exporter.extern("**", exclude=["helpers"])
        for name, value in resources.items():
            folder, _, file = name.rpartition("/")
            if name.endswith("pkl"):
                exporter.save_pickle(folder.replace("/", "."), file, value, pickle_protocol=protocol)
            elif name.endswith(".py"):
                exporter.save_source_string(name.removesuffix(".py"), value)
            else:
                exporter.save_binary(folder.replace("/", "."), file, value)
    return buffer.getvalue()


def package(
    name: str,
    description: str,
    rules: str,
    resources: dict[str, Any],
    resource: str = MODEL,
    protocol: int = 3,
    **fields: Any,
) -> Draft:
    expect = fields.pop("expect", None) or expectation(describe(resources[resource]))
    draft = Draft(f"package/{name}", description, "package", rules, export(resources, protocol), expect, "package")
    return replace(draft, resource=resource, writer=WRITER, **fields)


def cases() -> Iterator[Draft]:
    torch.package.package_exporter._gate_torchscript_serialization = False
    base = package(
        "state-dict",
        "A package with one pickle, a state dict.",
        "package.resources package.storages package.extern",
        {MODEL: filled(nn.Linear(3, 2)).state_dict()},
    )
    yield base
    yield package(
        "module",
        "A whole module, whose class is in an extern module.",
        "package.extern name.module",
        {MODEL: filled(nn.Conv2d(1, 2, 2))},
        tags="module",
    )
    shared = ramp(4, 2)
    two = {
        "a/first.pkl": {"own": ramp(2, start=20), "top": shared[:2]},
        "a/b/second.pkl": {"bottom": shared[2:], "own": ramp(3, start=30)},
    }
    for resource, which in zip(two, ("first", "second"), strict=True):
        yield package(
            f"{which}-of-two-pickles",
            f"The {which} of two pickles that share a storage.",
            "package.storages package.resources",
            two,
            resource,
            tags="shared-storage",
        )
    yield package(
        "protocol-4",
        "A pickle at protocol 4.",
        "package.resources pickle.frame",
        {MODEL: then_control(value=b"\xff")},
        protocol=4,
        tags="protocol-4",
    )
    yield package(
        "bfloat16",
        "A bfloat16 view in a package.",
        "package.storages",
        {MODEL: then_control(value=extremes("bfloat16").t())},
        tags="bfloat16 strides",
    )
    mixed = {
        "helpers.py": "SIZE = 3\n",
        "config/labels.txt": "größe\n".encode(),
        "config/table.bin": b"\x80\x03\x00\xff",
        MODEL: then_control(),
    }
    yield package(
        "beside-other-resources", "A pickle beside source, text and binary resources.", "package.resources", mixed
    )
    yield package(
        "text-resource", "A text resource, which is its bytes.", "package.resources", mixed, "config/labels.txt"
    )
    yield package(
        "binary-resource",
        "A binary resource that begins as a pickle would.",
        "package.resources",
        mixed,
        "config/table.bin",
    )
    yield package(
        "no-tensors",
        "A package with no tensors at all.",
        "package.resources",
        {MODEL: {"vocabulary": ["a", "b"], "size": 2}},
    )
    call = Packaged(7, ramp(2))
    # The importer is no part of the file, so torch's own result has one argument more: only the tensors are compared.
    inert = fixtures.record(*call.args)
    reduced = package(
        "reduce-package",
        "An object that is made by a call with the importer, mentioned twice.",
        "package.reduce",
        {MODEL: then_control(first=call, second=call)},
        expect={"tensors": expectation(describe(then_control(first=inert, second=inert)))["tensors"]},
        varies=True,  # The id is an address.
    )
    yield reduced
    with script_models() as models:
        module = models.Scale(ramp(2, 3), ramp(3, start=11))
        scripted = package(
            "script-module",
            "A script module inside a package.",
            "package.script package.reduce",
            {MODEL: torch.jit.script(module)},
            expect=module_expectation(module.state_dict()),
            tags="module script-module",
            varies=True,
        )
        pair = {"first": module, "second": models.Scale(ramp(2, 3, start=31), ramp(3, start=41))}
        two_scripted = package(
            "two-script-modules",
            "Two script modules in one pickle, each in a folder of its own.",
            "package.script",
            {MODEL: {name: torch.jit.script(member) for name, member in pair.items()}},
            expect=module_expectation(nn.ModuleDict(pair).state_dict()),
            tags="module script-module",
            varies=True,
        )
    yield from (scripted, two_scripted)
    yield package(
        "pickle-without-extension",
        "A pickle whose name has no extension.",
        "package.resources",
        {"model/pkl": then_control()},
        "model/pkl",
    )
    yield base.changed(
        "package/resource-called-data-pkl",
        "A resource has the name of a checkpoint's pickle, and the file is a package all the same.",
        "package.extern package.resources",
        rezip(base.data, {"data.pkl": pickle.dumps({"classes": 2}, 3)}),
        "One record was added.",
    )
    description, rules = "A package from a big-endian machine.", "package.storages checkpoint.byteorder"
    swapped = as_big_endian(base.data, ".data/0.storage", ".data/1.storage")
    draft = base.changed("package/big-endian", description, rules, swapped, SWAPPED)
    yield replace(draft, tags="big-endian").either("torch's importer ignores the record, and misreads it.")
    yield from _as_a_whole()
    yield from _numbered_alike()
    plain = base.changed(
        "package/rezipped", "A package that another tool packed again.", "package.resources", rezip(base.data), REZIPPED
    )
    yield plain
    first = unzip(base.data)[".data/0.storage"]
    for name, description, rule, content in (
        (
            "no-storage-record",
            "A storage has no record.",
            "checkpoint.storage-record",
            rezip(base.data, {".data/0.storage": None}),
        ),
        (
            "record-too-short",
            "A record lacks its storage's last element.",
            "checkpoint.storage-size",
            rezip(base.data, {".data/0.storage": first[:-4]}),
        ),
        (
            "no-such-resource",
            "The resource that is asked for is not there.",
            "container.resource",
            rezip(base.data, {MODEL: None, "model/other.pkl": unzip(base.data)[MODEL]}),
        ),
    ):
        yield plain.broken(f"package/{name}", description, rule, content, "One record was changed.")
    nameless = edited(reduced.data, MODEL, b"cptformat_conformance.fixtures\nrecord\n", b"N")
    yield reduced.broken(
        "package/reduce-without-function",
        "A reduce_package id has None as its function.",
        "package.reduce",
        nameless,
        "The pickle was changed.",
    )


def _as_a_whole() -> Iterator[Draft]:
    shared = ramp(4)
    pickles = {"a/first.pkl": {"top": shared[:2]}, "a/second.pkl": {"bottom": shared[2:]}}
    description = "Two pickles that share a storage, loaded together."
    expect = {"tensors": expectation(describe(pickles))["tensors"]}
    twin = replace(package("whole", description, "package.storages", pickles, expect=expect), resource=None)
    yield twin
    yield twin.broken(
        "package/storage-of-two-sizes",
        "One pickle takes a storage for four float32 elements, and the other for four of int16.",
        "storage.consistent package.storages",
        edited(twin.data, "a/second.pkl", b"FloatStorage", b"ShortStorage"),
        "One pickle was changed.",
    )
    yield package(
        "storage-of-two-dtypes",
        "A float32 vector and a part of it as int16, which only a package can keep on one storage.",
        "package.storages storage.sharing",
        {MODEL: then_control(floats=shared, halves=shared.view(torch.int16)[1:6])},
        tags="int16 offset",
    )


def _numbered_alike() -> Iterator[Draft]:
    """torch numbers a reduce_package id by its object's address. Here two objects both get the number 0."""
    one, other = Packaged(7, ramp(2)), Packaged(8, ramp(2, start=11))
    first, second = fixtures.record(*one.args), fixtures.record(*other.args)

    def renumbered(name: str, description: str, resources: dict[str, Any], value: Any) -> Draft:
        expect = {"tensors": expectation(describe(value))["tensors"]}
        draft = package(name, description, "package.reduce", resources, expect=expect)
        records = unzip(draft.data)
        for resource, call in itertools.product(resources, (one, other)):
            records[resource] = records[resource].replace(pickle.dumps(id(call), 3)[2:-1], b"K\0")
        # The serialization id is a hash of the records as they were.
        content = rezip(draft.data, {**records, ".data/serialization_id": None})
        return replace(draft, content=content, synthesised="The ids' numbers were set to 0, and the file's id removed.")

    yield renumbered(
        "reduce-number-twice",
        "Two reduce_package ids of one pickle have the same number, so the second is the first's object.",
        {MODEL: then_control(first=one, second=other)},
        then_control(first=first, second=first),
    ).either("torch's exporter never gives one number to two different calls in a pickle.")
    in_two = renumbered(
        "reduce-number-in-two-pickles",
        "Two pickles each have a reduce_package id with the number 0, for objects of their own.",
        {"a/first.pkl": one, "a/second.pkl": other},
        {"a/first.pkl": first, "a/second.pkl": second},
    )
    yield replace(in_two, resource=None)

"""What releases before 0.4 wrote. None can be installed, so these files are built from their layouts."""

import pickle
import struct
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ptformat_conformance.drivers.python_worker.describe import describe
from ptformat_conformance.model.expectations import expectation, row
from recipes.drafts import Draft
from recipes.edits import tar

BUILT = "Built from the layout: no release that writes it can be installed."
FLOATS, SHORTS = np.arange(1.5, 9.5, dtype="<f4"), np.array([3, -300, 7], "<i2")
MATRIX = FLOATS[1:7].reshape(3, 2).T
"""Offset 1, size (2, 3) and stride (1, 2) over FLOATS."""


def literal(value: Any) -> bytes:
    """The opcodes for a value made of numbers, text, tuples and lists."""
    if isinstance(value, tuple | list):
        return b"(" + b"".join(map(literal, value)) + (b"t" if isinstance(value, tuple) else b"l")
    if isinstance(value, str):
        return b"U" + bytes([len(value)]) + value.encode()  # These releases ran on Python 2.
    return value if isinstance(value, bytes) else pickle.dumps(value, 2)[2:-1]


def name(dotted: str) -> bytes:
    module, _, attribute = dotted.rpartition(".")
    return f"c{module}\n{attribute}\n".encode()


def call(dotted: str, *args: Any, state: Any = None) -> bytes:
    return name(dotted) + literal(args) + b"R" + (b"" if state is None else literal(state) + b"b")


def whole(value: Any) -> bytes:
    return b"\x80\x02" + literal(value) + b"."


def mapping(**entries: Any) -> bytes:
    return b"}(" + b"".join(literal(key) + literal(value) for key, value in entries.items()) + b"u"


def counted(array: Any) -> bytes:
    return struct.pack("<q", array.size) + bytes(array.tobytes())


def _draft(id: str, description: str, rules: str, content: bytes, container: str, **arrays: Any) -> Draft:
    value = {
        "type": "dict",
        "entries": [[key, describe(array) | {"type": "tensor", "kind": "dense"}] for key, array in arrays.items()],
    }
    expect = {"tensors": expectation(value)["tensors"]}
    return Draft(
        f"historic/{id}",
        description,
        "historic",
        rules,
        content,
        expect,
        container,
        tags=id.partition("-")[0],
        synthesised=BUILT,
    )


def cases() -> Iterator[Draft]:
    yield from _tensor_forms()
    yield from _tars()


def _tensor_forms() -> Iterator[Draft]:
    def storage(storage_class: str, key: str, count: int) -> bytes:
        return literal(("storage", name(f"torch.{storage_class}"), key, "cpu", count, None)) + b"Q"

    def legacy(value: bytes, floats: Any = FLOATS) -> bytes:
        control = call("torch._utils._rebuild_tensor", storage("ShortStorage", "2", 3), 0, (3,), (1,))
        stored = {"1": floats, "2": SHORTS} if b"U\x011" in value else {"2": SHORTS}
        header = whole(0x1950A86A20F9469CFC6C) + whole(1001) + whole(mapping(protocol_version=1001, little_endian=True))
        return (
            header
            + whole(mapping(value=value, control=control))
            + whole(list(stored))
            + b"".join(map(counted, stored.values()))
        )

    geometry = storage("FloatStorage", "1", 8), 1, (2, 3), (1, 2)
    tensor, hooks = call("torch._utils._rebuild_tensor", *geometry), call("collections.OrderedDict")
    variable, parameter = "torch.autograd.variable.Variable", "torch.nn.parameter.Parameter"
    for id, description, rule, value in (
        ("rebuild-tensor", "_rebuild_tensor, with four arguments.", "early.tensor", tensor),
        (
            "tensor-class",
            "An empty FloatTensor, which BUILD gives its storage and geometry.",
            "early.tensor",
            call("torch.FloatTensor", state=geometry),
        ),
        (
            "variable",
            "A Variable around a tensor, with a state of three items.",
            "early.variable",
            call(variable, tensor, state=(False, False, hooks)),
        ),
        (
            "parameter",
            "A Parameter around a tensor, with a state of three items.",
            "early.variable",
            call(parameter, tensor, state=(True, False, hooks)),
        ),
        (
            "parameter-five-items",
            "An empty Parameter, whose state of five items holds the tensor.",
            "early.variable",
            call(parameter, state=(tensor, None, hooks, True, False)),
        ),
        (
            "parameter-no-state",
            "Parameter called on a tensor and a flag.",
            "early.variable",
            call(parameter, tensor, False),
        ),
        (
            "tensor-of-numbers",
            "FloatTensor called on nested lists.",
            "early.numbers",
            call("torch.FloatTensor", MATRIX.tolist()),
        ),
        (
            "storage-of-numbers",
            "A tensor over FloatStorage called on a list.",
            "early.numbers",
            call("torch._utils._rebuild_tensor", call("torch.FloatStorage", FLOATS.tolist()), *geometry[1:]),
        ),
    ):
        draft = _draft(f"early-{id}", description, rule, legacy(value), "legacy", value=MATRIX, control=SHORTS)
        yield replace(draft, read_by="torch 1.10.2") if id == "storage-of-numbers" else draft
        if id == "tensor-of-numbers":
            ragged = legacy(call("torch.FloatTensor", [[1.5, 2.5], [3.5]]))
            yield draft.broken(
                "historic/early-ragged-numbers",
                "FloatTensor is called on rows of different lengths.",
                "tensor.arguments",
                ragged,
                "",
            )
    empty = call("torch._utils._rebuild_tensor", storage("FloatStorage", "1", 0), 0, (), ())
    draft = _draft(
        "early-empty",
        "A size of () over an empty storage, from before there were scalars.",
        "early.tensor",
        legacy(empty, FLOATS[:0]),
        "legacy",
        value=FLOATS[:0],
        control=SHORTS,
    )
    yield draft.either("Current torch takes it for a scalar, and refuses it.")


def _tars() -> Iterator[Draft]:
    def tensor(
        key: int, storage_key: int | None, offset: int, size: tuple[int, ...], stride: tuple[int, ...], padding: int = 0
    ) -> bytes:
        head = whole((key, storage_key, name("torch.FloatTensor")))
        return head + struct.pack(f"<ii{2 * len(size) + 1}q", len(size), padding, *size, *stride, offset)

    def storages(views: list[tuple[int, ...]] | None, location: tuple[str, ...] = ("cpu",)) -> bytes:
        listed = ((11, "FloatStorage", FLOATS), (12, "ShortStorage", SHORTS))
        blocks = (whole((key, *location, name(f"torch.{kind}"))) + counted(array) for key, kind, array in listed)
        return whole(2) + b"".join(blocks) + (b"" if views is None else whole(views))

    def tensors(first: bytes) -> bytes:
        return whole(2) + first + tensor(22, 12, 0, (3,), (1,))

    def root(value: bytes) -> bytes:
        return whole(mapping(value=value, control=literal("22") + b"Q"))

    members = {
        "sys_info": whole(mapping(protocol_version=1000, little_endian=True)),
        "pickle": root(literal("21") + b"Q"),
        "tensors": tensors(tensor(21, 11, 1, (2, 3), (1, 2))),
        "storages": storages([]),
    }

    def build(**changes: bytes | None) -> bytes:
        return tar({key: data for key, data in {**members, **changes}.items() if data is not None})

    def draft(id: str, description: str, content: bytes, rules: str = "tar.layout", value: Any = MATRIX) -> Draft:
        return _draft(f"tar-{id}", description, rules, content, "tar", value=value, control=SHORTS)

    base = draft("two-tensors", "A tar checkpoint with a transposed view and an int16 vector.", build())
    yield base
    yield draft("int-ids", "A persistent id is an integer, not its text.", build(pickle=root(literal(21) + b"Q")))
    yield draft(
        "rank-padding",
        "The four bytes after a tensor's rank are not zero.",
        build(tensors=tensors(tensor(21, 11, 1, (2, 3), (1, 2), padding=0x7F3A))),
    )
    rows = [row(("value",), describe(FLOATS) | {"kind": "storage"}, optional=True), *(base.expect or {})["tensors"][1:]]
    bare = draft("bare-storage", "A persistent id names a storage.", build(pickle=root(literal("11") + b"Q")))
    yield replace(bare, rules="tar.layout storage.bare", expect={"tensors": rows})
    on_view = tensors(tensor(21, 13, 0, (2, 3), (1, 2)))
    viewed = draft(
        "storage-view",
        "A tensor over a view of a storage.",
        build(storages=storages([(13, 11, 1, 7)]), tensors=on_view),
        "storage.view tar.layout",
    )
    yield viewed
    yield viewed.broken(
        "historic/tar-view-past-storage",
        "A view of a storage runs one element past its end.",
        "storage.view",
        build(storages=storages([(13, 11, 1, 8)]), tensors=on_view),
        "",
    )
    module = literal((name("torch.nn.modules.container.Container"), "module.py", "pass\n")) + b"Q"
    yield draft(
        "module-class",
        "A module's class as a persistent id, before a tensor.",
        build(pickle=root(module + b"0" + literal("21") + b"Q")),
    )
    yield draft(
        "no-location",
        "The earliest layout, with no locations and no list of views.",
        build(storages=storages(None, ())),
    ).either("No release that can be installed reads it.")
    yield draft(
        "no-storage",
        "An empty tensor, which has no storage.",
        build(tensors=tensors(tensor(21, None, 0, (), ()))),
        value=FLOATS[:0],
    ).either("The writer emitted it, but no release that can be installed reads it.")
    for id, description, rule, content in (
        (
            "cut",
            "The archive ends inside its last member.",
            "tar.archive",
            base.data[: base.data.rindex(SHORTS.tobytes())],
        ),
        ("no-tensors", "There is no member 'tensors'.", "tar.members", build(tensors=None)),
        (
            "storage-cut",
            "The member 'storages' ends inside a storage.",
            "tar.storages",
            build(storages=storages(None)[:-2]),
        ),
        (
            "storage-undescribed",
            "A storage is described by a bare number.",
            "tar.storages",
            build(storages=whole(1) + whole(11) + counted(FLOATS)),
        ),
        (
            "tensor-cut",
            "The member 'tensors' ends before a tensor's offset.",
            "tar.tensors",
            build(tensors=members["tensors"][:-8]),
        ),
        (
            "count-is-text",
            "The number of tensors is text.",
            "tar.tensors",
            build(tensors=whole("two") + members["tensors"][len(whole(2)) :]),
        ),
        (
            "unknown-storage",
            "A tensor names a storage that is not there.",
            "tar.keys",
            build(tensors=tensors(tensor(21, 19, 1, (2, 3), (1, 2)))),
        ),
        (
            "unknown-id",
            "The pickle names a tensor that is not there.",
            "tar.keys",
            build(pickle=root(literal("29") + b"Q")),
        ),
        (
            "past-storage",
            "A tensor's offset puts its last element past the storage.",
            "tensor.bounds",
            build(tensors=tensors(tensor(21, 11, 3, (2, 3), (1, 2)))),
        ),
    ):
        yield base.broken(f"historic/tar-{id}", description, rule, content, "")

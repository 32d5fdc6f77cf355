"""Checkpoints that real torch wrote, with one thing then changed or made up."""

from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import replace

import torch

from recipes.by_torch.dense_tensors import extremes
from recipes.by_torch.saving import (
    FORGED,
    Call,
    as_big_endian,
    ramp,
    saved,
    storage_of,
    then_control,
    view_call,
    with_call,
)
from recipes.drafts import Draft
from recipes.edits import REZIPPED, edited, rezip, unzip

CHANGED = "One record was changed."


def cases() -> Iterator[Draft]:
    written = saved(
        "zip/as-written",
        "The file from which the damaged archives are made.",
        "zip.zip64 zip.sizes",
        then_control(value=ramp(2, 2)),
    )
    yield written
    yield written.broken(
        "zip/truncated",
        "A download that stopped in the middle of the central directory.",
        "zip.end-record",
        written.data[:-150],
        "The end was cut off.",
    )
    for name, description, content in (
        ("empty-file", "A file of no bytes.", b""),
        (
            "not-a-checkpoint",
            "An HTML error page under a checkpoint's name.",
            b"<!DOCTYPE html>\n<title>404 Not Found</title>\n",
        ),
    ):
        yield replace(
            written.broken(f"zip/{name}", description, "container.unknown", content, "No writer made it."),
            container="none",
            writer=None,
        )
    base = written.changed(
        "zip/rezipped",
        "A checkpoint that another tool packed again: no alignment, descriptors or zip64.",
        "zip.data-offset",
        rezip(written.data),
        REZIPPED,
    )
    yield base
    yield from _records(base)
    yield from _storage_ids(base)
    yield from _byte_order()
    yield from _tensors()


def _records(base: Draft) -> Iterator[Draft]:
    data, first = base.data, unzip(base.data)["data/0"]
    later = dict.fromkeys(("byteorder", ".format_version", ".storage_alignment", ".data/serialization_id"))
    yield replace(
        base.changed(
            "zip/deflated-storage", "The storages are deflated.", "zip.deflate", rezip(data, deflate=("data/",)), ""
        ),
        tags="deflate",
    )
    yield replace(
        base.changed(
            "zip/deflated-everything",
            "Every record is deflated, as archivers do by default.",
            "zip.deflate",
            rezip(data, deflate=("",)),
            "",
        ),
        tags="deflate",
    )
    for name, description, rules, content in (
        (
            "no-byteorder",
            "No byteorder record, as before release 2.1: the storages are little-endian.",
            "checkpoint.byteorder",
            rezip(data, later),
        ),
        (
            "unknown-record",
            "A record that no release writes.",
            "checkpoint.other-records",
            rezip(data, {"notes/readme.txt": b"hello"}),
        ),
        (
            "unused-storage",
            "A storage record that the pickle does not mention.",
            "checkpoint.other-records",
            rezip(data, {"data/2": first[::-1]}),
        ),
        (
            "version-in-data-folder",
            "The version is in .data/version, where later versions go.",
            "checkpoint.version",
            rezip(data, {"version": None, ".data/version": b"6\n"}),
        ),
    ):
        yield base.changed(f"zip/{name}", description, rules, content, CHANGED)
    for name, description, rule, content, reason in (
        ("no-version", "No version record.", "checkpoint.version", rezip(data, {"version": None}), "torch refuses it."),
        (
            "future-version",
            "The version is 11.",
            "checkpoint.version",
            rezip(data, {"version": b"11\n"}),
            "No release has written this version.",
        ),
        (
            "byteorder-with-newline",
            "The byte order ends in a line break.",
            "checkpoint.byteorder",
            rezip(data, {"byteorder": b"little\n"}),
            "torch refuses it.",
        ),
        (
            "record-too-long",
            "A record has four bytes more than its storage.",
            "checkpoint.storage-size",
            rezip(data, {"data/0": first + b"\xff" * 4}),
            "torch refuses it, unless it maps the file.",
        ),
    ):
        yield base.changed(f"zip/{name}", description, rule, content, CHANGED).either(reason)
    for name, description, rule, content in (
        ("no-pickle", "No data.pkl.", "checkpoint.pickle", rezip(data, {"data.pkl": None})),
        ("no-storage-record", "A storage has no record.", "checkpoint.storage-record", rezip(data, {"data/0": None})),
        (
            "record-too-short",
            "A record lacks its storage's last element.",
            "checkpoint.storage-size",
            rezip(data, {"data/0": first[:-4]}),
        ),
        ("record-empty", "A storage's record is empty.", "checkpoint.storage-size", rezip(data, {"data/0": b""})),
        (
            "unknown-byteorder",
            "The byte order is 'middle'.",
            "checkpoint.byteorder",
            rezip(data, {"byteorder": b"middle"}),
        ),
    ):
        yield base.broken(f"zip/{name}", description, rule, content, CHANGED)


def _storage_ids(base: Draft) -> Iterator[Draft]:
    def change(old: bytes, new: bytes) -> bytes:
        return edited(base.data, "data.pkl", old, new)

    yield base.changed(
        "zip/cuda-storage-class",
        "The storage class is torch.cuda.FloatStorage.",
        "storage.class",
        change(b"ctorch\nFloatStorage", b"ctorch.cuda\nFloatStorage"),
        CHANGED,
    )
    yield base.changed(
        "zip/six-item-id",
        "A storage's id has the legacy container's sixth item, None.",
        "storage.id",
        change(b"K\x04t", b"K\x04Nt"),
        CHANGED,
    ).either("torch's Python reader refuses it, though its C++ reader does not.")
    for name, description, rule, old, new in (
        (
            "unknown-storage-class",
            "The storage class is torch.FancyStorage.",
            "storage.class",
            b"FloatStorage",
            b"FancyStorage",
        ),
        ("id-not-storage", "A persistent id is tagged 'archive', not 'storage'.", "storage.id", b"storage", b"archive"),
        ("id-without-count", "A storage's id has four items.", "storage.id", b"K\x04t", b"t"),
        ("negative-count", "A storage's count is -4.", "storage.id", b"K\x04t", b"J\xfc\xff\xff\xfft"),
    ):
        yield base.broken(f"zip/{name}", description, rule, change(old, new), CHANGED)
    pair = saved(
        "zip/two-keys",
        "A float32 and an int32 storage of one size, and a shorter float32 one.",
        "storage.sharing",
        {"a": ramp(4), "b": ramp(4, dtype=torch.int32), "c": ramp(3, start=9)},
    )
    pair = replace(pair, content=rezip(pair.data), synthesised=REZIPPED)
    yield pair
    for name, description, key in (
        ("one-key-two-dtypes", "One key is a float32 storage, then an int32 one.", b"1"),
        ("one-key-two-counts", "One key is a storage of four elements, then of three.", b"2"),
    ):
        yield pair.broken(
            f"zip/{name}",
            description,
            "storage.consistent",
            edited(pair.data, "data.pkl", b"X\x01\0\0\0" + key, b"X\x01\0\0\x000"),
            CHANGED,
        )
    empty = torch.empty(0)
    yield saved(
        "zip/empty-storage-two-dtypes",
        "An empty storage is mentioned as float32 and as int32.",
        "storage.consistent",
        then_control(a=empty, b=empty.view(torch.int32)),
        tags="empty",
        tensors_only=True,
    )


def _byte_order() -> Iterator[Draft]:
    how = "The elements were swapped and byteorder set to big, as a big-endian machine would write them."
    for name, word in (("float32", 4), ("bfloat16", 2), ("int64", 8), ("uint8", 1), ("complex64", 4), ("uint16", 2)):
        little = saved(
            f"zip/big-endian-{name}",
            f"A big-endian {name} matrix.",
            "checkpoint.byteorder",
            {"value": extremes(name)},
            tags=f"big-endian {name}",
        )
        big = replace(little, content=as_big_endian(little.data, "data/0", word=word), synthesised=how)
        yield big.either("torch does not swap untyped storages, and returns wrong values.") if name == "uint16" else big


def _tensors() -> Iterator[Draft]:
    numbers = ramp(8)
    twin = saved(
        "tensors/view-to-last-element",
        "A strided view whose last element is the last of its storage.",
        "tensor.bounds",
        then_control(value=numbers.as_strided((2, 2), (4, 2), 1)),
        tags="strides offset",
    )
    yield twin
    v2, v3, hooks = torch._utils._rebuild_tensor_v2, torch._utils._rebuild_tensor_v3, OrderedDict[str, object]()
    geometry = 1, (2, 2), (4, 2), False, hooks
    for name, description, rule, call in (
        (
            "offset-past-storage",
            "The offset puts the last element one past the storage.",
            "tensor.bounds",
            view_call(numbers, 2, (2, 2), (4, 2)),
        ),
        (
            "stride-past-storage",
            "A stride puts the last element one past the storage.",
            "tensor.bounds",
            view_call(numbers, 1, (2, 2), (5, 2)),
        ),
        (
            "size-past-storage",
            "A size is one too large for the storage.",
            "tensor.bounds",
            view_call(numbers, 1, (2, 3), (4, 2)),
        ),
        (
            "scalar-past-storage",
            "A scalar's offset is the length of its storage.",
            "tensor.bounds",
            view_call(numbers, 8, (), ()),
        ),
        (
            "stride-wraps-around",
            "A stride of 2**62, which is 0 once it is made bytes in 64 bits.",
            "tensor.bounds",
            view_call(numbers, 1, (2, 2), (2**62, 2)),
        ),
        ("negative-offset", "The offset is -1.", "tensor.negative", view_call(numbers, -1, (2, 2), (4, 2))),
        ("negative-size", "A size is -2.", "tensor.negative", view_call(numbers, 1, (-2, 2), (4, 2))),
        (
            "negative-stride",
            "A negative stride leads before the storage.",
            "tensor.negative",
            view_call(numbers, 1, (2, 2), (-4, 2)),
        ),
        ("too-few-strides", "Two sizes and one stride.", "tensor.rank", view_call(numbers, 1, (2, 2), (4,))),
        ("too-many-strides", "Two sizes and three strides.", "tensor.rank", view_call(numbers, 1, (2, 2), (4, 2, 1))),
        ("size-is-text", "A size is text.", "tensor.arguments", view_call(numbers, 1, (2, "two"), (4, 2))),
        ("offset-is-float", "The offset is 0.5.", "tensor.arguments", view_call(numbers, 0.5, (2, 2), (4, 2))),
        ("no-storage", "None stands where the storage should.", "tensor.arguments", Call(v2, (None, *geometry))),
        (
            "too-few-arguments",
            "The reconstructor is given no size or stride.",
            "tensor.arguments",
            Call(v2, (storage_of(numbers), 1)),
        ),
        (
            "parameter-of-nothing",
            "A parameter wraps a number.",
            "tensor.arguments",
            Call(torch._utils._rebuild_parameter, (7, False, hooks)),
        ),
        (
            "dtype-is-no-dtype",
            "_rebuild_tensor_v3 is given a quantization scheme as its dtype.",
            "tensor.dtype",
            Call(v3, (numbers.untyped_storage(), *geometry, torch.per_tensor_affine)),
        ),
        (
            "untyped-past-storage",
            "A float64 view would fit if the storage's bytes were counted as elements.",
            "tensor.bounds",
            Call(v3, (numbers.untyped_storage(), *geometry, torch.float64)),
        ),
        (
            "flag-is-false",
            "The metadata is {'neg': False}, which torch reads as true.",
            "tensor.flags",
            view_call(numbers, 1, (2, 2), (4, 2), {"neg": False}),
        ),
    ):
        yield with_call(twin, name, description, rule, call)
    typed = ramp(4, dtype=torch.int32)
    for name, description, rules, value, call, reason in (
        (
            "hooks-none",
            "None in place of the backward hooks.",
            "tensor.arguments",
            numbers,
            Call(v2, (storage_of(numbers), 0, (8,), (1,), False, None)),
            None,
        ),
        (
            "size-as-list",
            "Size and stride are lists.",
            "tensor.arguments",
            numbers.view(2, 4),
            view_call(numbers, 0, [2, 4], [4, 1]),
            None,
        ),
        (
            "size-as-torch-size",
            "The size is a torch.Size.",
            "tensor.arguments",
            numbers.view(2, 4),
            view_call(numbers, 0, torch.Size([2, 4]), (4, 1)),
            None,
        ),
        (
            "empty-metadata",
            "The seventh argument is an empty dict.",
            "tensor.flags",
            numbers,
            view_call(numbers, 0, (8,), (1,), {}),
            None,
        ),
        (
            "typed-storage-reinterpreted",
            "_rebuild_tensor_v3 sees an int32 storage as uint16.",
            "dtype.untyped",
            typed.view(torch.uint16),
            Call(v3, (storage_of(typed), 0, (8,), (1,), False, hooks, torch.uint16)),
            None,
        ),
        (
            "no-strides",
            "A matrix with an empty stride.",
            "tensor.rank",
            numbers.view(2, 4),
            view_call(numbers, 0, (2, 4), ()),
            "Only an accident of torch's makes this row-major.",
        ),
    ):
        draft = saved(
            f"tensors/{name}",
            description,
            rules,
            then_control(value=value),
            written=then_control(value=call),
            synthesised=FORGED,
        )
        yield draft.either(reason) if reason else draft

"""Reconstructors and persistent ids with one argument of the wrong kind, and a few rare forms that are right."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ptformat_conformance.generator.containers.legacy import legacy
from ptformat_conformance.generator.encoding import Encoding, Style
from ptformat_conformance.generator.model import (
    Array,
    Call,
    Device,
    Global,
    Jagged,
    Meta,
    Persistent,
    Quantization,
    Raw,
    Sparse,
    Tensor,
    pack,
    tensor,
    tensor_of,
)
from ptformat_conformance.generator.reductions import reduction
from ptformat_inspector.encoders.assembler import assemble
from recipes.drafts import Draft
from recipes.synthesised.making import encoded, faulty, fixture, made, tensors_only, then_control
from recipes.synthesised.spellings import named, small

ARGUMENTS = "tensor.arguments"
LEGACY = Encoding("legacy")
FLOAT_STORAGE = Global("torch", "FloatStorage")


def cases() -> Iterator[Draft]:
    for recipe in (_dense, _storage_ids, _special, _early, _values, _unusual_calls):
        yield from recipe()


def call_of(value: Any) -> Call:
    return reduction(value, Style())


def swap(items: tuple[Any, ...], index: int, item: Any) -> tuple[Any, ...]:
    return *items[:index], item, *items[index + 1 :]


def given(call: Call, index: int, argument: Any) -> Call:
    return replace(call, args=swap(call.args, index, argument))


def wrong(name: str, description: str, rules: str, twin: Draft, value: Any) -> Draft:
    encoding = Encoding(twin.container)
    content = encoded(then_control(value=value), encoding)
    return faulty(f"{twin.profile}/{name}", description, rules, twin.id, content, container=twin.container)


def _dense() -> Iterator[Draft]:
    flagged = tensor((3,), "int8", neg=True)
    twin = made(
        "tensors/negative-int8", "An int8 tensor has the neg flag.", "tensor.flags", then_control(value=flagged)
    )
    yield twin
    call = call_of(flagged)
    yield wrong("size-is-integer", "A tensor's size is a bare integer.", ARGUMENTS, twin, given(call, 2, 3))
    yield wrong("metadata-is-list", "A tensor's flags are a list.", ARGUMENTS, twin, given(call, 6, ["neg"]))
    yield wrong(
        "too-many-arguments", "_rebuild_tensor_v2 has eight arguments.", ARGUMENTS, twin, given(call, 7, {"conj": True})
    )
    description = "Four strides of 2**62 come to 2**64 elements, which wraps round to the first."
    yield wrong(
        "last-index-wraps-to-zero", description, "tensor.bounds", twin, given(given(call, 2, (5,)), 3, (2**62,))
    )
    booleans = tensor_of([1, 0, 1], "bool").storage
    yield wrong("negative-bool", "A bool tensor has the neg flag.", "tensor.flags", twin, given(call, 0, booleans))
    marked = tensor((3,), state={"mark": 4})
    twin = made(
        "tensors/with-one-attribute",
        "A tensor with an integer attribute.",
        "tensor.subclass",
        then_control(value=marked),
    )
    yield twin
    call = call_of(marked)
    yield wrong("subclass-is-integer", "A tensor's class is an integer.", ARGUMENTS, twin, given(call, 1, 4))
    listed = given(given(call, 0, Global("torch.jit._pickle", "build_intlist")), 2, ([4, 5],))
    yield wrong("subclass-of-list", "What is to be given a tensor's class is a list.", ARGUMENTS, twin, listed)
    steps = replace(tensor((12,)), shape=(2, 3, 2), strides=(6, 2, 1))
    description = "Three axes have an empty stride, which torch takes for row-major."
    draft = made(
        "tensors/no-strides-rank-three",
        description,
        "tensor.rank",
        then_control(value=steps),
        written=then_control(value=given(call_of(steps), 3, ())),
    )
    yield draft.either("No writer leaves the strides out.")


def _storage_ids() -> Iterator[Draft]:
    plain = tensor((3,))
    plain.storage.key = "7"
    twin = made(
        "zip/key-of-its-own",
        "A storage has the key 7, and the next the key 1.",
        "checkpoint.storage-key",
        then_control(value=plain),
    )
    yield twin
    identifier = "storage", FLOAT_STORAGE, "7", "cpu", 3
    for name, description, index, item in (
        ("key-is-none", "A storage's key is None.", 2, None),
        ("count-is-text", "A storage's count is text.", 4, "3"),
        (
            "id-with-view",
            "An id in a zip archive has a storage view, which only the legacy container defines.",
            5,
            ("8", 1, 2),
        ),
    ):
        view = given(given(call_of(plain), 2, (2,)), 0, Persistent(swap(identifier, index, item)))
        # The plain tensor comes too, so that the archive has the record.
        yield wrong(name, description, "storage.id", twin, [view, plain])
    root = tensor((8,)).storage
    value = Tensor(root.window(2, 3), (3,), (1,))
    twin = made(
        "legacy/storage-view-inside",
        "A storage view ends before its root does.",
        "storage.view",
        then_control(value=value),
        LEGACY,
    )
    yield twin
    before = Tensor(replace(value.storage, window_on=(root, -2)), (3,), (1,))
    yield wrong("storage-view-negative", "A storage view begins before its root.", "storage.view", twin, before)


def _special() -> Iterator[Draft]:
    rows, columns, values = tensor_of([0, 1, 3], "int64"), tensor_of([2, 0, 1], "int64"), tensor((3,))
    sparse = Sparse("sparse_csr", (2, 3), (rows, columns, values))
    twin = made(
        "tensors/sparse-csr-uneven",
        "CSR, with one value in one row and two in the next.",
        "sparse.content",
        then_control(value=sparse),
    )
    yield twin
    call, parts = call_of(sparse), "sparse.parts"
    yield wrong("sparse-layout-is-none", "A sparse tensor's layout is None.", ARGUMENTS, twin, given(call, 0, None))
    fractions = replace(sparse, parts=(rows, tensor_of([1.5, 0.5, 1], "float32"), values))
    yield wrong("sparse-float-indices", "A sparse tensor's indices are fractions.", parts, twin, fractions)
    yield wrong("sparse-csr-of-one-axis", "A CSR tensor has one axis.", parts, twin, replace(sparse, shape=(6,)))
    jagged = Jagged(tensor((4, 2)), (0, 1, 4))
    twin = made(
        "tensors/jagged-two-parts",
        "A jagged tensor of one row and three rows.",
        "nested.content",
        then_control(value=jagged),
    )
    yield twin
    yield wrong(
        "jagged-past-values",
        "The last offset lies past the values.",
        "nested.parts",
        twin,
        replace(jagged, offsets=(0, 1, 6)),
    )
    yield wrong(
        "jagged-too-few-lengths", "Two components have one length.", "nested.parts", twin, replace(jagged, lengths=(1,))
    )
    pair = Meta(
        "float32", (3,), subclass=fixture("PairTensor"), state={"first": tensor((3,)), "second": tensor((3,), first=11)}
    )
    twin = made(
        "tensors/wrapper-of-vectors",
        "A wrapper subclass around two vectors.",
        "wrapper.content",
        then_control(value=pair),
    )
    yield twin
    call = call_of(pair)
    yield wrong(
        "wrapper-too-few-arguments",
        "A wrapper is given only its class and dtype.",
        ARGUMENTS,
        twin,
        given(call, 2, call.args[2][:2]),
    )
    moved = Call(
        Global("torch._utils", "_rebuild_device_tensor_from_cpu_tensor"),
        (tensor((3,)), Global("torch", "float32"), "cpu", False),
    )
    description = "_rebuild_device_tensor_from_cpu_tensor, with the CPU as its device."
    twin = made(
        "tensors/device-tensor-on-cpu",
        description,
        "device-tensor.content",
        then_control(value=tensor((3,))),
        written=then_control(value=moved),
    )
    yield twin
    yield wrong(
        "device-tensor-of-nothing", "A device tensor is made from None.", ARGUMENTS, twin, given(moved, 0, None)
    )
    scaled = replace(
        tensor((2, 4), "qint8", -3),
        shape=(2,),
        strides=(4,),
        offset=1,
        quantization=Quantization((0.5, 0.25), (1, -2), 0),
    )
    description = "A column of a matrix, quantized by channel."
    yield made(
        "tensors/quantized-column", description, "quantized.parameters tensor.strides", then_control(value=scaled)
    )


def _early() -> Iterator[Draft]:
    variable = Call(Global("torch.autograd.variable", "Variable"), (tensor((3,)),))
    description = "Variable is called on a tensor, and given no state."
    twin = made(
        "historic/early-variable-no-state",
        description,
        "early.variable",
        then_control(value=tensor((3,))),
        LEGACY,
        written=then_control(value=variable),
    )
    yield twin
    yield wrong(
        "early-variable-of-integer", "Variable is called on an integer.", ARGUMENTS, twin, given(variable, 0, 4)
    )
    yield wrong(
        "early-state-of-two-items",
        "A Variable's state has two items.",
        ARGUMENTS,
        twin,
        replace(variable, state=(True, False)),
    )
    description = "FloatTensor is called on a length, so its elements are not in the file."
    yield wrong("early-tensor-of-length", description, ARGUMENTS, twin, Call(Global("torch", "FloatTensor"), (3,)))
    description = "FloatStorage is called on a length, so its elements are not in the file."
    yield wrong(
        "early-storage-of-length",
        description,
        ARGUMENTS,
        twin,
        given(call_of(tensor((3,))), 0, Call(FLOAT_STORAGE, (3,))),
    )


def _values() -> Iterator[Draft]:
    array = Array("int16", (2,), pack("int16", [0x0201, 0x0403]))
    call = call_of(array)
    as_text = replace(call, state=swap(call.state, 4, array.data.decode()))
    description = "An array's data is a Python 2 string that happens to be valid UTF-8."
    python2 = Encoding(text="SHORT_BINSTRING")
    yield made(
        "objects/numpy-python2-data",
        description,
        "numpy.values pickle.python2-string",
        then_control(value=array),
        python2,
        written=then_control(value=as_text),
    )
    content = encoded(replace(call, state=swap(call.state, 1, (-1, -2))), Encoding("pickle"))
    description = "An array's two sizes are negative, though their product fits its data."
    yield faulty(
        "bare-pickle/numpy-negative-shape",
        description,
        "numpy.array",
        "bare-pickle/numpy-vector",
        content,
        container="pickle",
        suffix=".pkl",
    )
    version = Global("torch.torch_version", "TorchVersion")
    spelled = Call(Global("copyreg", "_reconstructor"), (version, Global("builtins", "str"), "2.1.0"))
    description = "A subclass of str, as protocols 0 and 1 make it."
    yield made(
        "pickle/reconstructor-str",
        description,
        "value.record",
        then_control(value=Call(version, ("2.1.0",))),
        written=then_control(value=spelled),
    )
    file = legacy(tensor((3,)).storage)
    embedded = Call(Global("torch.storage", "_load_from_bytes"), (replace(file, magic=file.version).tobytes(),))
    content = encoded(given(call_of(tensor((3,))), 0, embedded), Encoding("pickle"))
    description = "The legacy file inside a pickled tensor lacks its magic number."
    yield faulty(
        "bundles/pickled-wrong-magic",
        description,
        "legacy.magic",
        "bundles/pickled-vector",
        content,
        container="pickle",
        suffix=".pkl",
    )


def _unusual_calls() -> Iterator[Draft]:
    """Python makes a plain value of each, and the specification a record, so only the tensor is expected."""
    numbers = named(Global("__builtin__", "xrange")), small(3), "TUPLE1 REDUCE TUPLE1 REDUCE"
    members = assemble(named(Global("__builtin__", "set")), *numbers, "MARK", small(7), "ADDITEMS")
    for name, description, value in (
        ("complex-of-text", "complex is called on text.", Call(Global("builtins", "complex"), ("1+2j",))),
        ("device-of-device", "torch.device is called on a device.", Call(Global("torch", "device"), (Device("cpu"),))),
        ("additems-to-call", "ADDITEMS adds to the result of a call of set on a range.", Raw(members)),
    ):
        written = then_control(value=value)
        yield tensors_only(made(f"pickle/{name}", description, "value.record", then_control(), written=written))

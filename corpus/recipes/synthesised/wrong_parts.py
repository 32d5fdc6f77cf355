"""Files in which one part is of a type that cannot stand there, each beside the valid file that it is made from."""

from collections.abc import Iterator
from dataclasses import replace

from ptformat_conformance.generator.containers.distributed import distributed
from ptformat_conformance.generator.containers.legacy import legacy
from ptformat_conformance.generator.encoding import Encoding
from ptformat_conformance.generator.model import Call, Global, Quantization, Sparse, Tensor, tensor, tensor_of
from recipes.drafts import Draft
from recipes.synthesised.making import encoded, fixture, made, tensors_only, then_control
from recipes.synthesised.rare_arguments import ARGUMENTS, FLOAT_STORAGE, LEGACY, call_of, given, wrong
from recipes.synthesised.rare_containers import holding
from recipes.synthesised.safety import contained


def cases() -> Iterator[Draft]:
    for recipe in (_distributed, _storages, _special):
        yield from recipe()
    entries = Call(Global("collections", "OrderedDict"), entries=then_control(), state={"items": fixture("leave_mark")})
    description = "A state dict has the attribute items, a function that runs when a loader asks for its entries."
    draft = made(
        "safety/attribute-hides-method", description, "safety.inert pickle.build", then_control(), written=entries
    )
    yield contained(tensors_only(draft))


def _distributed() -> Iterator[Draft]:
    value = {"weight": tensor((3,))}
    description, rule = "A distributed checkpoint of one vector.", "distributed.metadata"
    twin = holding(
        "bundles/distributed-vector",
        description,
        "distributed.layout",
        "distributed",
        distributed(value).files(),
        value,
    )
    yield twin
    parts = distributed(value)
    parts.entries["weight"].state["properties"].state = ()
    yield twin.broken("bundles/distributed-no-dtype", "A tensor's properties are empty.", rule, parts.files(), "")
    parts = distributed(value)
    (place,) = (parts.places or {}).values()
    place.state["length"] *= -1
    yield twin.broken("bundles/distributed-negative-length", "A chunk's length is negative.", rule, parts.files(), "")


def _storages() -> Iterator[Draft]:
    vector, bare = tensor((4,)), Encoding("pickle")
    embedded = Call(Global("torch.storage", "_load_from_bytes"), (legacy(vector.storage).tobytes(),))
    written = given(call_of(vector), 0, embedded)
    description, rule = "A pickled vector, whose storage is a legacy file in a bytes value.", "bare-pickle.storage"
    twin = made("bundles/pickled-storage-bytes", description, rule, vector, bare, written=written)
    yield twin
    content = encoded(given(written, 0, given(embedded, 0, 16)), bare)
    yield twin.broken("bundles/pickled-storage-integer", "An embedded storage is an integer.", rule, content, "")
    numbers = Call(FLOAT_STORAGE, ([1.5, 2.5],))
    pair = tensor_of([1.5, 2.5], "float32")
    description, written = "A tensor views a storage that is called on a list.", given(call_of(pair), 0, numbers)
    value, spelled = then_control(value=pair), then_control(value=written)
    twin = tensors_only(
        made("historic/early-storage-of-pair", description, "early.numbers", value, LEGACY, written=spelled)
    )
    yield replace(twin, read_by="the source of releases before 0.4")
    description = "FloatStorage is called on a float."
    yield wrong("early-storage-of-float", description, ARGUMENTS, twin, given(written, 0, given(numbers, 0, 1.5)))


def _special() -> Iterator[Draft]:
    halves = tensor((3,), "float16")
    arguments = tensor((3,)), Global("torch", "float16"), "cpu", False
    moved = Call(Global("torch._utils", "_rebuild_device_tensor_from_cpu_tensor"), arguments)
    description, rule = "A float16 device tensor is made from float32 data.", "device-tensor.content"
    value, spelled = then_control(value=halves), then_control(value=moved)
    twin = made("tensors/device-tensor-converted", description, rule, value, written=spelled)
    yield twin
    yield wrong(
        "device-tensor-on-list", "A device tensor's device is a list.", ARGUMENTS, twin, given(moved, 2, ["cpu"])
    )
    description = "A qint8 device tensor is to be made from floats, with no scale."
    yield wrong("device-tensor-quantized", description, "tensor.dtype", twin, given(moved, 1, Global("torch", "qint8")))
    indices = Tensor(tensor_of([0, 2], "int64").storage, (1, 2), (2, 1))
    sparse = Sparse("sparse_coo", (3,), (indices, tensor((2,), "int8")))
    twin = made("tensors/sparse-coo-int8", "A sparse vector of int8.", "sparse.content", then_control(value=sparse))
    yield twin
    quantized = tensor((2,), "qint8", quantization=Quantization((0.5,), (1,)))
    description = "The values of a sparse vector are quantized."
    yield wrong(
        "sparse-quantized-values", description, "sparse.parts", twin, replace(sparse, parts=(indices, quantized))
    )

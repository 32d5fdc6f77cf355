"""The rules for writers on the pickle of a checkpoint or a legacy file: what no release of torch takes."""

import encodings
import pkgutil
import re
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import suppress
from encodings.aliases import aliases
from functools import cache
from math import prod
from typing import Any

from ptformat import FormatError, Global, Tensor
from ptformat.errors import brief
from ptformat.tensors.dtypes import DTYPES
from ptformat.tensors.kinds import DenseTensor, NestedTensor, SparseTensor
from ptformat_inspector.call_rules import call_findings
from ptformat_inspector.findings import Finding, refusal, warning
from ptformat_inspector.pickles import Call, Mention, Pickle
from ptformat_inspector.release_rules import unpickled_by_torch
from ptformat_inspector.tolerant_reading import TolerantReading

TORCH_STORAGES = {dtype.storage_class for dtype in DTYPES.values() if dtype.storage_class} | {"UntypedStorage"}
FROM_TYPE = "torch._tensor._rebuild_from_type_v2"
KNOWN_DEVICE = re.compile(r"meta|mps(:0)?|(cuda|xpu|hpu|mtia)(:[0-9]+)?")


def pickle_findings(reading: TolerantReading) -> Iterator[Finding]:
    for unpickled in unpickled_by_torch(reading):
        for each in unpickled:
            yield from _strings_and_calls(each)
        for pickle in (pickle for pickle in unpickled if pickle.role):
            yield from _storage_ids(pickle)
            yield from _tensors(pickle)
            yield from call_findings(pickle)
            if not reading.faults:  # Otherwise a tensor may have no content to look at.
                yield from _jagged_offsets(pickle)


def _strings_and_calls(pickle: Pickle) -> Iterator[Finding]:
    record = pickle.span.record
    if pickle.binary_strings:
        message = "a Python 2 string is not UTF-8, so torch needs to be given an encoding"
        yield refusal("pickle.python2-string", message, record, pickle.binary_strings[0])
    for call in pickle.calls:
        if isinstance(call.target, Global) and call.target.name in TORCH_STORAGES - {"UntypedStorage"}:
            yield refusal("writer.globals", "weights_only=True does not call a storage class", record, call.offset)
        if call.target == Global("_codecs", "encode") and (codec := _unknown_codec(call.args)):
            yield refusal("writer.globals", f"Python has no codec {brief(codec)}", record, call.offset)
    for build in pickle.builds:
        if isinstance(build.target, OrderedDict) and build.args is None:
            yield refusal("pickle.build", "weights_only=True refuses None as a dict's state", record, build.offset)


def _unknown_codec(args: object) -> str | None:
    """The codec in `args`, if Python's tables lack it. Looking it up would import it."""
    match args:
        case (_, str(codec), *_) if encodings.normalize_encoding(codec).lower() not in _codec_names():
            return codec
    return None


@cache
def _codec_names() -> set[str]:
    return {*aliases, *(module.name for module in pkgutil.iter_modules(encodings.__path__))}


def _storage_ids(pickle: Pickle) -> Iterator[Finding]:
    record, seen = pickle.span.record, set()
    for offset in pickle.other_ids[:1]:
        message = "a persistent id names a module's class, and weights_only=True takes only storages"
        yield refusal("writer.storage-id", message, record, offset)
    for mention in pickle.mentions:
        location = mention.parsed.location
        if (problem := _id_problem(mention, pickle.role)) and problem not in seen:
            seen.add(problem)
            yield refusal("writer.storage-id", problem, record, mention.offset)
        if location != "cpu" and location not in seen:
            seen.add(location)
            advice = "a machine without that device" if KNOWN_DEVICE.fullmatch(location) else "torch"
            message = f"a storage is located on {brief(location)}, which {advice} loads only with map_location"
            yield warning("writer.location", message, record, mention.offset)


def _id_problem(mention: Mention, role: str) -> str | None:
    if isinstance(mention.spelling, str):
        return "a storage's id is text, as protocol 0 writes it, and torch cannot read that"
    wanted, name = 6 if role == "legacy" else 5, mention.spelling[1].name
    if len(mention.spelling) != wanted:
        return f"a storage's id has {len(mention.spelling)} items, and torch needs {wanted} in this container"
    if name not in TORCH_STORAGES:
        return f"torch has no storage class {brief(name)}"
    if name == "UntypedStorage" and role == "legacy":
        return "torch cannot read an untyped storage from the legacy container"
    return None


def _tensors(pickle: Pickle) -> Iterator[Finding]:
    record = pickle.span.record
    for call in pickle.calls:
        tensor = call.result
        if not isinstance(tensor, Tensor):
            continue
        kind = DTYPES[tensor.dtype].kind
        if tensor.requires_grad and kind not in ("float", "complex"):
            yield refusal("writer.tensor", f"a tensor of {tensor.dtype} has requires_grad set", record, call.offset)
        if tensor.requires_grad and call.target == Global("torch._utils", "_rebuild_tensor_v3"):
            yield refusal("writer.tensor", "torch fails on _rebuild_tensor_v3 with requires_grad", record, call.offset)
        if prod(tensor.shape) >= 1 << 63:
            yield refusal("tensor.shape", "a tensor has more elements than torch can count", record, call.offset)
        if min(tensor.strides, default=0) < -(1 << 62):
            yield refusal("tensor.strides", "a stride is further below zero than torch can count", record, call.offset)
        if tensor.kind == "nested" and pickle.role == "legacy":
            yield refusal(
                "nested.content", "torch cannot read a nested tensor from the legacy container", record, call.offset
            )
        if pickle.role == "legacy" and _of_cpu_tensor(call) and tensor.device != "cpu":
            message = "in a legacy file torch moves this tensor before it has read the data, whatever the map_location"
            yield refusal("writer.tensor", message, record, call.offset)
        elif pickle.role == "legacy" and is_converted(call):
            message = "torch converts this tensor to other values than a legacy file holds"
            yield warning("writer.tensor", message, record, call.offset)
        if _is_too_large_to_make(tensor):
            message = "torch makes room for all of this tensor first, and may fail to"
            yield warning("writer.calls", message, record, call.offset)
        if isinstance(tensor, DenseTensor) and tensor.conj and kind != "complex":
            yield refusal("writer.tensor", f"a tensor of {tensor.dtype} has the conj flag", record, call.offset)
        if call.target == Global("torch._utils", "_rebuild_qtensor") and len(call.args) == 8:
            message = "a quantized tensor has the form of release 1.2, which current torch refuses"
            yield refusal("quantized.parameters", message, record, call.offset)


def _jagged_offsets(pickle: Pickle) -> Iterator[Finding]:
    for _, _, tensor, offset in pickle.calls:
        if isinstance(tensor, NestedTensor) and tensor.kind == "jagged" and "lengths" not in tensor.parts:
            with suppress(FormatError):  # That is reported with the tensor's content.
                first, last = tensor.parts["offsets"].numpy()[[0, -1]]
                if first or last != tensor.parts["values"].shape[tensor.ragged_axis]:
                    message = "the offsets of a jagged tensor do not span its values, so torch cannot take it apart"
                    yield warning("writer.calls", message, pickle.span.record, offset)


def is_converted(call: Call) -> bool:
    """Whether torch copies stored elements to another dtype as it makes the tensor."""
    if isinstance(call.result, SparseTensor):
        return call.result.kind == "sparse_coo" and call.result.parts["indices"].dtype != "int64"
    args = _of_cpu_tensor(call)
    return bool(args) and args[0].dtype != args[1].name


def _of_cpu_tensor(call: Call) -> tuple[Any, ...]:
    """The arguments, if the call makes a device tensor of a CPU tensor."""
    function, args, tensor, _ = call
    if isinstance(tensor, Tensor) and str(function) == FROM_TYPE:
        function, _, args, _ = args
    is_moved = isinstance(tensor, Tensor) and str(function) == "torch._utils._rebuild_device_tensor_from_cpu_tensor"
    return tuple(args) if is_moved and isinstance(args[0], Tensor) else ()


def _is_too_large_to_make(tensor: Tensor) -> bool:
    if tensor.kind not in ("quantized", "meta"):
        return False
    reach = 1 + sum((size - 1) * abs(stride) for size, stride in zip(tensor.shape, tensor.strides, strict=True))
    room = max(1 << 30, 4 * tensor.storage.nbytes) if isinstance(tensor, DenseTensor) else (1 << 63) - 1
    return max(reach, prod(filter(None, tensor.shape))) * DTYPES[tensor.dtype].size > room

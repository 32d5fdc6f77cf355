"""The two forms of a state dict: safetensors, and a checkpoint that names no class."""

import json
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any, BinaryIO, NamedTuple

from ptformat import Limits, Storage, Tensor, save
from ptformat.containers.safetensors import DTYPE_CODES
from ptformat.tensors.dtypes import DTYPES
from ptformat.tensors.kinds import DenseTensor, SparseTensor, contiguous_strides
from ptformat_inspector.conversion import Refusal
from ptformat_inspector.conversion.blocks import Reader, nbytes
from ptformat_inspector.conversion.entries import Copier
from ptformat_inspector.conversion.selection import Obstacle, Selection, identity

CODES = {name: code for code, name in DTYPE_CODES.items()}
METADATA = "__metadata__"
LONGEST_HEADER = 100_000_000  # The safetensors library refuses more.
ALIGNMENT = 8
WEIGHT_OF_WRITING = 8  # Towards `inflated_bytes`, since each byte is made, summed and written.


class Output(NamedTuple):
    obstacle: Obstacle
    streamed: Callable[[dict[str, Tensor]], list[DenseTensor]]
    """The tensors whose bytes `write` tells of as it goes."""
    write: Callable[[Selection, BinaryIO, Reader], None]


def _not_in_safetensors(name: str, tensor: object) -> str | None:
    if not isinstance(tensor, Tensor):
        lacking = "of the state dict other than tensors"
    elif tensor.kind != "dense":
        lacking = f"of the kind {tensor.kind}"
    elif tensor.dtype not in CODES or (CODES[tensor.dtype] == "F4" and not tensor.shape):
        lacking = f"of the dtype {tensor.dtype}"
    elif name == METADATA or name.encode("utf-8", "ignore").decode() != name:
        lacking = "with a name"
    else:
        return None
    return f"{lacking}, which safetensors cannot hold"


def _dense(tensors: dict[str, Tensor]) -> dict[str, DenseTensor]:
    return {
        name: tensor for name, tensor in tensors.items() if isinstance(tensor, DenseTensor) and tensor.kind == "dense"
    }


def _write_safetensors(selection: Selection, file: BinaryIO, reader: Reader) -> None:
    """Write one tensor at a time, as the safetensors library cannot. Wide dtypes come first, so that all align."""
    ordered = sorted(_dense(selection.tensors).items(), key=lambda item: -DTYPES[item[1].dtype].size)
    entries: dict[str, object] = {METADATA: {"format": "pt"}}  # transformers asks for it.
    start = 0
    for name, tensor in ordered:
        dtype, shape = CODES[tensor.dtype], list(tensor.shape)
        if dtype == "F4":  # safetensors counts the numbers, and torch their pairs.
            shape[-1] *= 2
        entries[name] = {"dtype": dtype, "shape": shape, "data_offsets": [start, start + nbytes(tensor)]}
        start += nbytes(tensor)
    header = json.dumps(entries, separators=(",", ":")).encode()
    header += b" " * (-len(header) % ALIGNMENT)
    if len(header) > LONGEST_HEADER:
        raise Refusal("the names and shapes are more than a safetensors header can hold: write a .pt, or pick a --part")
    file.write(len(header).to_bytes(8, "little") + header)
    for _, tensor in ordered:
        for block in reader.blocks(tensor):
            file.write(block)


def _untied(tensors: dict[str, Tensor]) -> list[DenseTensor]:
    return list({identity(tensor): tensor for tensor in dict.fromkeys(_dense(tensors).values())}.values())


def _write_checkpoint(selection: Selection, file: BinaryIO, reader: Reader) -> None:
    """Each dense tensor gets a storage of just its content, so that nothing which was left out comes along."""
    own = {
        identity(tensor): Storage(tensor.dtype, nbytes(tensor), "cpu", partial(reader.span, tensor))
        for tensor in _untied(selection.tensors)
    }
    on_cpu = cache(lambda storage: replace(storage, device="cpu"))

    def plain(tensor: Any) -> Any:
        """A copy with no class, attributes, gradient or device, in its parts too."""
        if not isinstance(tensor, Tensor):
            return tensor
        tensor = replace(tensor, requires_grad=False, parameter=False, subclass=None, state=None)
        if isinstance(tensor, SparseTensor):
            tensor.parts = {name: plain(part) for name, part in tensor.parts.items()}
        elif isinstance(tensor, DenseTensor):
            tensor.storage = on_cpu(tensor.storage)
            if scheme := tensor.quantization:
                tensor.quantization = replace(scheme, scale=plain(scheme.scale), zero_point=plain(scheme.zero_point))
        return tensor

    @cache
    def written(tensor: Tensor) -> object:
        if (storage := own.get(identity(tensor))) is None:
            return plain(tensor)
        return DenseTensor(tensor.dtype, tensor.shape, contiguous_strides(tensor.shape), storage=storage)

    copier = Copier(written)
    state = {name: copier.copy(value) for name, value in selection.entries.items()}
    if selection.metadata:
        state = OrderedDict(state)
        vars(state)["_metadata"] = OrderedDict((name, copier.copy(each)) for name, each in selection.metadata.items())
    save(state, file, limits=reader.limits)


SAFETENSORS = Output(_not_in_safetensors, lambda tensors: list(_dense(tensors).values()), _write_safetensors)
CHECKPOINT = Output(lambda name, value: None, _untied, _write_checkpoint)


def bytes_to_write(output: Output, tensors: dict[str, Tensor], limits: Limits) -> int:
    """The size of the tensors, held to the limits: a pickle can give a storage any shape and any number of names."""
    streamed = output.streamed(tensors)
    limits.enforce("expanded_bytes", max((nbytes(t) for t in streamed if nbytes(t) > t.storage.nbytes), default=0))
    total = sum(map(nbytes, streamed))
    stored = sum(storage.nbytes for storage in {tensor.storage for tensor in streamed})
    limits.enforce_inflation(WEIGHT_OF_WRITING * total, WEIGHT_OF_WRITING * stored)
    return total

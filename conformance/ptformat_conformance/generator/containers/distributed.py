"""Distributed checkpoints: each tensor cut into chunks, and each chunk a checkpoint in some rank's file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, product
from typing import Any

from ptformat_conformance.generator.containers.checkpoint import checkpoint
from ptformat_conformance.generator.encoding import Encoding, Style
from ptformat_conformance.generator.model import AnyTensor, Call, Global, Meta, Size, Tensor
from ptformat_conformance.generator.pickler import pickle_bytes

PACKAGE = "torch.distributed.checkpoint"
GAP = b"\xaa" * 5


@dataclass
class Distributed:
    entries: dict[str, Call]
    places: dict[Call, Call] | None
    ranks: dict[str, bytes]

    def files(self) -> dict[str, bytes]:
        metadata = _record("Metadata", state_dict_metadata=self.entries, planner_data=None, storage_data=self.places)
        return {".metadata": pickle_bytes(metadata, Encoding(protocol=4))} | self.ranks


def _record(name: str, module: str = "metadata", **fields: Any) -> Call:
    return Call(Global(f"{PACKAGE}.{module}", name), state=fields or None, new=True)


def distributed(value: Any, style: Style | None = None) -> Distributed:
    style = style or Style(Encoding("distributed"))
    if type(value) is not dict or not all(type(name) is str for name in value):
        raise ValueError("the value of a distributed checkpoint is a plain dict with text keys")
    entries, pieces = {}, []
    for name, item in value.items():
        if isinstance(item, Tensor) and not item.quantization:
            chunks = _chunks(item, style)
            entries[name] = _tensor_entry(item, chunks)
            pieces += _indexed(name, chunks)
        elif isinstance(item, AnyTensor):
            raise ValueError("a distributed checkpoint holds no tensors but dense ones")
        else:
            entries[name] = _record("BytesStorageMetadata")
            pieces.append((_record("MetadataIndex", fqn=name, index=None), item))
    return _placed(entries, pieces, style)


def of_chunks(
    name: str, dtype: str, shape: tuple[int, ...], chunks: Sequence[tuple[tuple[int, ...], Any]]
) -> Distributed:
    """One tensor, of chunks that need not fit it. Each is given with its corner."""
    cornered = [(Size(corner), chunk) for corner, chunk in chunks]
    return _placed({name: _tensor_entry(Meta(dtype, shape), cornered)}, _indexed(name, cornered), Style())


def _indexed(name: str, chunks: list[tuple[Size, Tensor]]) -> list[tuple[Call, Any]]:
    return [
        (_record("MetadataIndex", fqn=name, index=n, offset=corner), chunk) for n, (corner, chunk) in enumerate(chunks)
    ]


def _placed(entries: dict[str, Call], pieces: list[tuple[Call, Any]], style: Style) -> Distributed:
    if style.take("chunk_places") == "shuffled":
        pieces = style.shuffled("chunk_places", pieces)
    count, places = int(style.take("ranks", "1")), {}
    ranks: dict[str, bytes] = {}
    for number, (index, piece) in enumerate(pieces):
        file, data = f"__{number % count}_0.distcp", checkpoint(piece, style).tobytes()
        before = ranks.get(file, b"")
        if file in ranks and style.take("chunk_places") == "gaps":
            before += GAP
        ranks[file] = before + data
        places[index] = _record("_StorageInfo", "filesystem", relative_path=file, offset=len(before), length=len(data))
    return Distributed(entries, places, ranks)


def _tensor_entry(tensor: Tensor | Meta, chunks: list[tuple[Size, Tensor]]) -> Call:
    layout = Call(Global("torch.serialization", "_get_layout"), ("torch.strided",))
    contiguous = Call(Global(f"{PACKAGE}.metadata", "_MEM_FORMAT_ENCODING"), (0,))
    properties = _record("TensorProperties")
    properties.state = Global("torch", tensor.dtype), layout, tensor.requires_grad, contiguous, False
    listed = [_record("ChunkStorageMetadata", offsets=corner, sizes=Size(chunk.shape)) for corner, chunk in chunks]
    return _record("TensorStorageMetadata", properties=properties, size=Size(tensor.shape), chunks=listed)


def _chunks(tensor: Tensor, style: Style) -> list[tuple[Size, Tensor]]:
    """Each with its corner. An axis of odd length is cut unevenly."""
    cut, rank = style.wish("chunks"), len(tensor.shape)
    axes = {"rows": range(rank)[:1], "columns": range(rank)[-1:], "grid": range(rank)[:3]}.get(cut, range(0))
    edges = [
        (0, (size + 1) // 2, size) if axis in axes and size > 1 else (0, size) for axis, size in enumerate(tensor.shape)
    ]
    chunks = []
    for spans in product(*map(pairwise, edges)):
        corner, shape = Size(start for start, _ in spans), tuple(end - start for start, end in spans)
        skipped = 0 if 0 in shape else sum(start * step for start, step in zip(corner, tensor.strides, strict=True))
        chunks.append((corner, replace(tensor, shape=shape, offset=tensor.offset + skipped, parameter=False)))
    if len(chunks) > 1:
        style.note("chunks", cut)
    return style.shuffled("chunk_places", chunks) if style.wish("chunk_places") == "shuffled" else chunks

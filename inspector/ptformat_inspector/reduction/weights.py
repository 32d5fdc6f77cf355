"""Replacing the data of a pickle's tensors and arrays, and shrinking them to match."""

import io
import re
from collections import defaultdict
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ptformat import Device, FormatError, Global, Record, Storage, Tensor, save
from ptformat.spans import Span
from ptformat.tensors.dense import view
from ptformat.tensors.dtypes import DTYPES
from ptformat.tensors.early import CLASSES as EARLY_CLASSES
from ptformat.tensors.kinds import DenseTensor, NestedTensor, SparseTensor
from ptformat.tensors.storages import PRINTED_ID, StorageId
from ptformat_inspector.features import capacity_of
from ptformat_inspector.reduction import KEEP_NAMES, Unreducible, arrays
from ptformat_inspector.reduction.aliases import Aliases
from ptformat_inspector.reduction.geometry import (
    Geometry,
    Scale,
    Shape,
    laid_out,
    small_nested,
    small_sparse,
    small_strides,
)
from ptformat_inspector.reduction.graph import Node
from ptformat_inspector.reduction.respelling import (
    literal,
    with_bytes,
    with_first_items,
    with_integers,
    with_operands,
)


class Block(NamedTuple):
    """What takes the place of one storage."""

    key: str
    data: bytes
    elements: int


class Weights:
    """`replaced` has the edits to `nodes`, and `blocks` the new storages, by their old keys."""

    def __init__(
        self,
        nodes: list[Node],
        ids: dict[Storage, StorageId],
        keys: dict[str, str],
        scale: Scale,
        aliases: Aliases | None,
    ) -> None:
        self.ids, self.keys, self.scale, self.aliases = ids, keys, scale, aliases
        self.replaced: dict[Node, Node] = {}
        self.blocks: dict[str, Block] = {}
        self.shapes: dict[object, Shape] = {}
        self.indices: dict[object, NDArray[Any]] = {}
        self.unshrunk = {self._owner(storage) for storage, parsed in ids.items() if parsed.view is not None}
        self.views: defaultdict[object, list[tuple[Node, DenseTensor]]] = defaultdict(list)
        mentions: defaultdict[object, list[Node]] = defaultdict(list)
        for node in nodes:
            self._look_at(node)
            if isinstance(node.value, Storage):
                mentions[self._owner(node.value)].append(node)
        for number, (owner, group) in enumerate(mentions.items()):
            self._replace_storage(owner, group, first=7 * number)

    def _owner(self, storage: Storage) -> object:
        return self.ids[storage].key if storage in self.ids else storage

    def _look_at(self, node: Node) -> None:
        if viewed := _described_view(node):
            self.views[self._owner(viewed.storage)].append((node, viewed))
        match node.value:
            case (Global("torch", scheme), list(scales), list(), int()) if scheme.startswith("per_channel"):
                count = self.scale.length(len(scales))
                self.replaced[node] = with_operands(
                    node, {at: with_first_items(node.operands[at], count) for at in (1, 2)}
                )
            case SparseTensor() as tensor if _callee(node).startswith("torch._utils._rebuild_sparse_"):
                self._shrink_sparse(node, tensor)
            case NestedTensor() as tensor:
                tables, values = small_nested(tensor, self.scale)
                for name, part in tensor.parts.items():
                    self.shapes[_place(part)] = values if name == "values" else tables[name].shape
                    self.indices |= {_place(part): tables[name]} if name in tables else {}
            case (Global("torch"), tuple(size), tuple(stride), bool()) if self.aliases:
                self._shrink_without_storage(node, 1, size, stride)
            case (Global() | Record(), Global("torch"), tuple(size), tuple(stride), *_) if self.aliases:
                self._shrink_without_storage(node, 2, size, stride)
            case Device(index=int(index)) if self.aliases and len(node.operands[-1].operands) == 2:
                arguments, alias = node.operands[-1], self.aliases.ordinal("device", str(index))
                self.replaced[arguments] = with_operands(arguments, {1: literal(arguments.operands[1], alias)})
            case value if arrays.is_array(value):
                self.replaced.update(arrays.edits(node, self.scale, len(self.replaced)))
            case Tensor() | Storage() if _callee(node) in EARLY_CLASSES and node.operands[-1].value:
                raise Unreducible("its tensors are lists of numbers, as before release 0.4, which cannot be replaced")

    def _shrink_without_storage(self, node: Node, at: int, size: Shape, stride: Shape) -> None:
        """Shrink the size and the stride among the arguments of a meta tensor or a wrapper."""
        is_geometry = len(size) == len(stride) and all(type(n) is int and n >= 0 for n in size + stride)
        if is_geometry and node.maker.name == "TUPLE":
            shape = self.scale.shape(size)
            numbers = enumerate((shape, small_strides(Tensor("uint8", size, stride), shape)), at)
            self.replaced[node] = with_operands(node, {i: with_integers(node.operands[i], new) for i, new in numbers})

    def _shrink_sparse(self, node: Node, tensor: SparseTensor) -> None:
        shape, indices, values = small_sparse(tensor, self.scale)
        parts = [_place(part) for part in tensor.parts.values()]
        self.shapes |= dict(zip(parts, [*(table.shape for table in indices), values], strict=True))
        self.indices |= dict(zip(parts, indices, strict=False))
        for holder in (node.operands[-1], *node.operands[-1].operands):
            for at, operand in enumerate(holder.operands):
                if holder.maker.name.startswith("TUPLE") and _is_sequence(operand.value, tensor.shape):
                    self.replaced[holder] = with_operands(holder, {at: with_integers(operand, shape)})

    def _replace_storage(self, owner: object, mentions: list[Node], first: int) -> None:
        storage: Storage = mentions[0].value
        views = self.views[owner]
        geometries, nbytes = self._shrunk(owner, storage)
        dtype = DTYPES[views[0][1].dtype if views else storage.dtype]
        data = bytearray(arrays.invented(dtype, nbytes, storage.byteorder, first))
        for (node, tensor), geometry in zip(views, geometries, strict=True):
            self.replaced[node] = _with_geometry(node, geometry)
            if (table := self.indices.get(_place(tensor))) is not None and table.size:
                element = np.dtype(tensor.dtype).newbyteorder(">" if storage.byteorder == "big" else "<")
                steps = [step * element.itemsize for step in geometry.strides]
                np.ndarray(geometry.shape, element, data, geometry.offset * element.itemsize, steps)[...] = table
        block = Block(self.keys.get(str(owner), ""), bytes(data), nbytes // DTYPES[storage.dtype].size)
        self.replaced |= {node: _mention(node, block, self.aliases) for node in mentions}
        if isinstance(owner, str):
            self.blocks[owner] = block

    def _shrunk(self, owner: object, storage: Storage) -> tuple[list[Geometry], int]:
        """The new geometry of each view of a storage, and its new size in bytes."""
        nbytes, size = self.ids[storage].nbytes if storage in self.ids else storage.nbytes, DTYPES[storage.dtype].size
        views = [(t, self.shapes.get(_place(t), self.scale.shape(t.shape))) for _, t in self.views[owner]]
        small = all(shape == tensor.shape and self.scale.leaves_alone(capacity_of(tensor)) for tensor, shape in views)
        if owner in self.unshrunk and self.aliases:
            raise Unreducible(f"its storages are views of each other, whose sizes cannot be replaced. {KEEP_NAMES}")
        if owner in self.unshrunk or (views and small):
            return [Geometry(tensor.offset, tensor.shape, tensor.strides) for tensor, _ in views], nbytes
        if not views:
            return [], self.scale.length(nbytes // size) * size
        geometries, ends = laid_out(views)
        # A packed dtype gets a whole byte for each value, since torch rounds each row up.
        needed = max(end * DTYPES[tensor.dtype].size for end, (tensor, _) in zip(ends, views, strict=True))
        return geometries, -(-needed // size) * size if nbytes else 0


def _first_argument(node: Node) -> int:
    return int(node.maker.name == "OBJ")


def _described_view(node: Node) -> DenseTensor | None:
    """The view that the operands of `node` describe, if they are those of a dense tensor's reconstructor."""
    if node.maker.name in ("TUPLE", "INST", "OBJ"):
        match [operand.value for operand in node.operands[_first_argument(node) :]]:
            case [Storage() as storage, offset, size, stride, *rest]:
                named = (item.name for item in rest if isinstance(item, Global) and item.name in DTYPES)
                with suppress(FormatError):
                    return view(storage, offset, size, stride, next(named, None))
    return None


def _with_geometry(node: Node, geometry: Geometry) -> Node:
    numbers = enumerate(([geometry.offset], geometry.shape, geometry.strides), _first_argument(node) + 1)
    return with_operands(node, {at: with_integers(node.operands[at], integers) for at, integers in numbers})


def _mention(node: Node, block: Block, aliases: Aliases | None) -> Node:
    device = aliases.text(node.value.device) if aliases else node.value.device
    if node.maker.name == "PERSID":
        return literal(node, _printed_id(node.maker.spelling[1:-1].decode(), block, device, aliases))
    if node.maker.name == "BINPERSID":
        (identifier,) = node.operands
        if isinstance(identifier.value, str):
            return with_operands(node, {0: literal(identifier, _printed_id(identifier.value, block, device, aliases))})
        key_node, count_node = identifier.operands[2], identifier.operands[4]
        edits = {4: literal(count_node, block.elements), 2: literal(key_node, type(key_node.value)(block.key))}
        return with_operands(node, {0: with_operands(identifier, edits)})
    file = io.BytesIO()  # In a bare pickle, a storage is a whole legacy file.
    save(Storage.of(node.value.dtype, Span.of(block.data), device), file, container="legacy")
    return with_bytes(node, file.getvalue())


def _printed_id(text: str, block: Block, device: str, aliases: Aliases | None) -> str:
    printed = re.fullmatch(PRINTED_ID, text)
    assert printed
    kind = Global(printed[1], printed[2])
    kind = aliases.name(kind) if aliases else kind
    return f"('storage', <class '{kind}'>, '{block.key}', '{device}', {block.elements}{text[printed.end(5) :]}"


def _place(tensor: DenseTensor) -> object:
    return tensor.storage, tensor.offset, tensor.shape


def _callee(node: Node) -> str:
    target = node.operands[0].value if len(node.maker.entries) > 1 else None
    return str(target) if isinstance(target, Global) else ""


def _is_sequence(value: object, integers: Shape) -> bool:
    return isinstance(value, tuple | list) and tuple(value) == integers

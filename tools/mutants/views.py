"""The tensor layer of the loader: storage classes, views and flags."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, field
from math import prod
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mutants.switches import bug, require
from ptformat import Global, Tensor
from ptformat_conformance.model.dtypes import DTYPES
from ptformat_conformance.model.elements import layout

CLASSES = {
    "Double": "float64",
    "Float": "float32",
    "Half": "float16",
    "BFloat16": "bfloat16",
    "Bool": "bool",
    "Long": "int64",
    "Int": "int32",
    "Short": "int16",
    "Char": "int8",
    "Byte": "uint8",
    "Untyped": "uint8",
    "ComplexDouble": "complex128",
    "ComplexFloat": "complex64",
    "QInt8": "qint8",
    "QUInt8": "quint8",
    "QInt32": "qint32",
    "QUInt4x2": "quint4x2",
    "QUInt2x4": "quint2x4",
}
CPP_CLASSES = {name.capitalize(): name for name in DTYPES if name.startswith(("float8", "float4", "bits"))}
CPP_CLASSES |= {"UInt16": "uint16", "UInt32": "uint32", "UInt64": "uint64", "ComplexHalf": "complex32"}
NAN_BITS = {"float16": (0x7C00, 0x200), "bfloat16": (0x7F80, 0x40), "float32": (0x7F800000, 0x400000)}
"""The exponent, and the bit that makes a NaN quiet."""

Reconstructors = dict[str, Callable[..., Any]]


@dataclass(eq=False)
class Block:
    """A storage."""

    dtype: str
    count: int
    device: str
    data: bytes = b""
    big_endian: bool = False
    root: "Block | None" = None
    start: int = 0
    """In a legacy view, the element of `root` at which it begins."""
    key: str = ""
    mentions: int = 0
    views: "dict[tuple[int, tuple[int, ...]], View]" = field(default_factory=dict)
    """The first tensor of each offset and shape."""

    @property
    def width(self) -> int:
        return DTYPES[self.dtype].size

    @classmethod
    def whole(cls, dtype: str, data: bytes, device: str = "cpu", big_endian: bool = False) -> Self:
        return cls(dtype, len(data) // DTYPES[dtype].size, device, data, big_endian)


def class_dtype(storage_class: Global) -> str:
    name = storage_class.name.removesuffix("Storage")
    if name in CPP_CLASSES and not bug("torchscript: knows only Python's storage classes"):
        return CPP_CLASSES[name]
    require(name in CLASSES, "unknown class", unless="dtypes: takes an unknown storage class for float32")
    require(storage_class.module == "torch" or name == "Untyped" or not bug("dtypes: no torch.cuda classes"), name)
    match name:
        case "Byte" if bug("dtypes: ByteStorage is signed"):
            name = "Char"
        case "Char" if bug("dtypes: CharStorage is unsigned"):
            name = "Byte"
        case "BFloat16" if bug("dtypes: bfloat16 is taken for float16"):
            name = "Half"
        case "Long" if bug("dtypes: LongStorage has 32 bits"):
            name = "Int"
        case "Bool" if bug("dtypes: bool is taken for uint8"):
            name = "Byte"
        case "QInt8" if bug("dtypes: qint8 is labelled quint8"):
            name = "QUInt8"
        case "ComplexFloat" if bug("dtypes: complex64 is taken for float64"):
            name = "Double"
        case "Double" if bug("dtypes: no DoubleStorage"):
            raise ValueError(name)
    return CLASSES.get(name, "float32")


def row_major(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(prod(shape[axis + 1 :]) for axis in range(len(shape)))


def zeros(shape: Sequence[int], dtype: str) -> NDArray[Any]:
    require(prod(shape) < 1 << 24, "too large")
    return np.zeros(shape, layout(dtype))


def view_of(array: NDArray[Any], dtype: str, device: str) -> "View":
    return View(Block.whole(dtype, array.tobytes(), device), 0, array.shape, row_major(array.shape))


def converted(data: bytes, dtype: str) -> bytes:
    """What is left of elements that pass through the host's own numbers."""
    if dtype == "int64" and bug("dtypes: int64 elements pass through doubles"):
        return np.frombuffer(data, "<i8").astype(float).clip(max=2.0**63 - 1024).astype("<i8").tobytes()
    if dtype in NAN_BITS and bug("dtypes: floats pass through a wider type, which makes NaNs quiet"):
        (exponent, quiet), bits = NAN_BITS[dtype], np.frombuffer(data, f"<u{DTYPES[dtype].size}").copy()
        bits[bits & (exponent | 2 * quiet - 1) > exponent] |= quiet
        return bits.tobytes()
    return data


class View(Tensor):
    kind, has_content = "dense", True

    def __init__(
        self, block: Block, offset: int, shape: Sequence[int], strides: Sequence[int], dtype: str | None = None
    ) -> None:
        Tensor.__init__(self, dtype or block.dtype, tuple(shape), tuple(strides))
        require(all(type(number) is int for number in (offset, *shape, *strides)), "no integers")
        if offset >= 2**32 and bug("views: keeps 32 bits of an offset"):
            offset %= 2**32
        self.block, self.offset = block, offset
        self.flags: dict[str, bool] = {}
        require(len(shape) == len(strides), "rank", unless="views: does not compare the ranks of size and stride")
        require(offset >= 0, "negative offset", unless="views: accepts a negative offset")
        axes = list(zip(shape, strides, strict=False))
        require(min(shape, default=0) >= 0, "negative size")
        require(all(step >= 0 or n < 2 for n, step in axes), "stride", unless="views: accepts a negative stride")
        last = offset + sum((n - 1) * step for n, step in axes)
        room = self._room()
        if 0 in shape:
            require(offset <= room or not bug("views: checks the offset of an empty view"), "out of bounds")
        elif last >= room:
            lenient = last == room and bug("views: the bounds check is off by one")
            lenient |= last - offset < room and bug("views: the bounds check forgets the offset")
            lenient |= offset + prod(shape) <= room and bug("views: the bounds check forgets the strides")
            lenient |= last >= 2**63 and last % 2**64 < room and bug("views: the bounds check wraps at 64 bits")
            require(lenient, "out of bounds")
        require(len(shape) <= 4 or not bug("views: has at most four axes"), "rank")
        if not shape and bug("views: a scalar gets the shape [1]"):
            self.shape, self.strides = (1,), (1,)
        if 0 in shape and len(shape) > 1 and bug("views: every empty tensor gets the shape [0]"):
            self.shape, self.strides = (0,), (1,)
        if 1 in shape and bug("views: squeezes axes of one"):
            self.shape, self.strides = (tuple(axis[i] for axis in axes if axis[0] != 1) for i in (0, 1))

    @property
    def device(self) -> str:
        return self.block.device

    def _room(self) -> int:
        block, count = self.block, self.block.count
        if block.root and bug("legacy: checks a tensor against the root of its storage view"):
            count = block.root.count - block.start
        room, spare = divmod(count * block.width, DTYPES[self.dtype].size)
        return room + 1 if spare and bug("dtypes: spare bytes of an untyped storage count as an element") else room

    def _stored(self) -> bytes:
        block = self.block
        return block.root.data[block.start * block.width :] if block.root else block.data

    def tobytes(self, limits: object = None) -> bytes:
        require(prod(self.shape) < 1 << 24, "too large", unless="safety: expands a view of any size")
        if 0 in self.shape:
            return b""
        width, block = DTYPES[self.dtype].size, self.block
        data = self._stored()
        items = np.frombuffer(data[: len(data) - len(data) % width], np.uint8).reshape(-1, width)
        # As in C, a missed check reads what happens to be there.
        items = items.take(self._positions(width), axis=0, mode="wrap")
        halves = 2 if self.dtype.startswith(("complex", "bcomplex")) else 1
        if block.big_endian:
            parts = 1 if halves == 2 and bug("byteorder: swaps a complex number as one word") else halves
            if width != block.width and bug("byteorder: swaps by the storage's dtype, not the tensor's"):
                parts = max(width // block.width, 1)
            items = items.reshape(-1, width // parts)[:, ::-1].reshape(-1, width)
        if self.dtype == "bool" and items.max() > 1:
            items = items == 1 if bug("dtypes: only the byte 1 is true") else items != 0
        return converted(self._flagged(items.copy(), halves).tobytes(), self.dtype)

    def array(self) -> NDArray[Any]:
        return np.frombuffer(self.tobytes(), layout(self.dtype)).reshape(self.shape)

    def _positions(self, width: int) -> NDArray[np.int64]:
        shape, strides, offset = self.shape, self.strides, self.offset
        dense = row_major(shape)
        if offset and bug("views: ignores the offset"):
            offset = 0
        if offset and bug("views: the offset counts bytes"):
            offset //= width
        if offset and not shape and bug("views: ignores the offset of a scalar"):
            offset = 0
        if offset and self.dtype != self.block.dtype and bug("views: the offset counts the storage's elements"):
            offset = offset * self.block.width // width
        if offset and width != 4 and bug("views: the offset counts units of four bytes"):
            offset = offset * 4 // width
        if strides != dense:
            strides = self._strides(dense)
            offset = 0 if offset and bug("views: ignores the offset of a strided view") else offset
        elif offset == 0 and prod(shape) < self.block.count and bug("views: reads the end of a longer storage"):
            offset = self.block.count - prod(shape)
        positions: NDArray[np.int64] = np.array([offset % 2**62])
        for size, stride in zip(shape, strides, strict=False):
            positions = (positions[:, None] + np.arange(size) * (stride if size > 1 else 0)).reshape(-1)
        return positions % 2**31

    def _strides(self, dense: tuple[int, ...]) -> tuple[int, ...]:
        strides = self.strides
        if bug("views: ignores strides"):
            return dense
        if list(strides) == sorted(strides, reverse=True) and bug("views: takes falling strides for contiguous"):
            return dense
        if strides[-1:] == (1,) and bug("views: takes a last stride of 1 for contiguous"):
            return dense
        if prod(self.shape) == self.block.count and bug("views: takes a view of a whole storage for contiguous"):
            return dense
        if len(strides) > 2 and bug("views: applies strides to matrices only"):
            return dense
        if len(set(self.shape)) == 1 < len(strides) and bug("views: misses the transposition of a square"):
            return dense
        if self.dtype != "float32" and bug("views: applies strides to float32 only"):
            return dense
        if strides[-2:] == dense[-2:] and bug("views: tests only the last two axes for contiguity"):
            return dense
        if len(strides) > 1 and strides[0] == 1 and bug("views: takes a first stride of 1 for column-major"):
            return row_major(self.shape[::-1])[::-1]
        if len(strides) == len(dense) > 2 and bug("views: permutes axes by the inverse of their order"):
            order = sorted(range(len(strides)), key=lambda axis: -strides[axis])
            return tuple(strides[order[axis]] for axis in order)
        if 0 in strides and bug("views: takes a stride of 0 for 1"):
            return tuple(stride or 1 for stride in strides)
        return strides

    def _flagged(self, items: NDArray[Any], halves: int) -> NDArray[Any]:
        neg = "neg" in self.flags and not bug("flags: ignores neg")
        conj = "conj" in self.flags and not bug("flags: ignores conj")
        if neg and conj and bug("flags: applies only one of two flags"):
            conj = False
        if neg and "int" in self.dtype and not bug("flags: negates integers by their sign bit"):
            return -items.view(layout(self.dtype))
        if neg and halves == 2:
            items[:, items.shape[1] // 2 - 1] ^= 0x80
        if neg != conj:
            items[:, -1] ^= 0x80
        if neg and bug("flags: negates by subtracting from zero"):
            parts = items.reshape(len(items) * halves, -1)
            parts[(parts[:, -1] == 0x80) & ~parts[:, :-1].any(axis=1)] = 0
        return items


def rebuild_v2(
    block: Block,
    offset: int,
    shape: Sequence[int],
    strides: Sequence[int],
    requires_grad: bool,
    hooks: Any,
    *metadata: Any,
    dtype: str | None = None,
) -> View:
    require(not metadata or not bug("tensors: takes exactly six arguments"), "arguments")
    require(hooks is not None or not bug("tensors: hooks cannot be None"), "hooks")
    require(len(metadata) < 2, "arguments", unless="tensors: ignores spare arguments")
    view = View(block, offset, shape, strides, dtype)
    first = block.views.setdefault((offset, view.shape), view)
    if first.strides != view.strides and bug("views: caches tensors by storage, offset and shape"):
        view.strides = first.strides
    view.requires_grad = requires_grad and not bug("tensors: loses requires_grad")
    view.flags = (metadata[0] if metadata else None) or {}
    require("neg" not in view.flags or view.dtype != "bool", "neg")
    require(all(view.flags.values()), "false flag", unless="flags: takes a false flag for a set one")
    return view


def rebuild_v3(
    block: Block,
    offset: int,
    shape: Sequence[int],
    strides: Sequence[int],
    requires_grad: bool,
    hooks: Any,
    dtype: Global,
    *metadata: Any,
) -> View | None:
    name = dtype.name
    if bug("dtypes: drops tensors with an untyped storage"):
        return None
    first = next(iter(block.views.values()), None)
    if first and first.dtype != name and bug("dtypes: an untyped storage keeps the dtype of its first tensor"):
        name = first.dtype
    if name.endswith("fnuz") and bug("dtypes: matches float8 names by their start"):
        name = "float8_e4m3fn" if "e4m3" in name else "float8_e5m2"
    if name.startswith("uint") and bug("dtypes: wide unsigned integers are signed"):
        name = name[1:]
    return rebuild_v2(block, offset, shape, strides, requires_grad, hooks, *metadata, dtype=name)


def rebuild_parameter(data: Any, requires_grad: bool, hooks: Any) -> Any:
    if bug("tensors: drops parameters"):
        return None
    view = data if bug("tensors: a parameter changes the tensor that it wraps") else copy(data)
    if getattr(view, "flags", None) and bug("flags: a parameter loses those of its tensor"):
        view.flags = {}
    view.parameter = not bug("tensors: a parameter becomes a plain tensor")
    view.requires_grad = requires_grad or bug("tensors: every parameter requires grad")
    return view


def rebuild_with_state(data: Any, requires_grad: bool, hooks: Any, state: Any) -> Any:
    view = None if bug("tensors: drops parameters that have state") else rebuild_parameter(data, requires_grad, hooks)
    if view:
        view.state = state
    return view


RECONSTRUCTORS: Reconstructors = {
    "torch._utils._rebuild_tensor_v2": rebuild_v2,
    "torch._utils._rebuild_tensor_v3": rebuild_v3,
    "torch._utils._rebuild_parameter": rebuild_parameter,
    "torch._utils._rebuild_parameter_with_state": rebuild_with_state,
}

"""Drawing tensors of every dtype, rank, view and kind."""

from collections.abc import Collection
from dataclasses import replace
from itertools import accumulate
from math import prod
from random import Random
from typing import Any

import numpy as np

from ptformat_conformance import fixtures
from ptformat_conformance.generator import model
from ptformat_conformance.generator.containers.model_json import DATA_TYPES
from ptformat_conformance.generator.drawing.sources import Source
from ptformat_conformance.generator.encoding import SCRIPTS
from ptformat_conformance.generator.model import AnyTensor, Global, Storage, Tensor, pack, row_major
from ptformat_conformance.model.containers import having
from ptformat_conformance.model.dtypes import COMMON_DTYPES, DTYPES, EARLY_DTYPES, EXPORT_CODES, QUANTIZED

DENSE_DTYPES = (*COMMON_DTYPES, *(name for name in DTYPES if name not in (*COMMON_DTYPES, *QUANTIZED)))
TRAINABLE = ("float32", "float64", "float16", "bfloat16", "complex64", "complex128")
NEGATABLE = (*TRAINABLE, "int8", "int16", "int32", "int64")
SUMMABLE = ("float32", "float64", "int64", "int32", "int16")
SIZES = ("2", "3", "1", "4", "5")
LOCATIONS = ("cuda:0", "cuda:1", "cuda:15", "mps")
RARE_LOCATIONS = ("cuda", "xpu:1", "hpu", "my_backend:3")
SPARSE_LAYOUTS = ("sparse_coo", "sparse_csr", "sparse_csc", "sparse_bsr", "sparse_bsc")
# These containers' readers take no `map_location`, or their files are made on the CPU.
ON_CPU, DENSE_ONLY = having("cpu"), having("dense")
OWN_DTYPES = {"tar": EARLY_DTYPES, "model-json": DATA_TYPES, "export": EXPORT_CODES}


def reach(shape: tuple[int, ...], strides: tuple[int, ...]) -> int:
    """How many elements a view spans."""
    return 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True)) if prod(shape) else 0


def counting(dtype: str, count: int, first: int) -> bytes:
    """Elements that differ from their neighbours, and of which no float is zero or NaN."""
    numbers = range(first, first + count)
    if dtype == "bool":
        return bytes(number * number % 7 < 2 for number in numbers)
    if dtype in ("complex64", "complex128"):
        return pack(dtype, (complex(number, -number - 0.5) for number in numbers))
    if dtype in COMMON_DTYPES:
        return pack(dtype, numbers)
    return bytes((first + 7 * at) % 119 + 1 for at in range(count * DTYPES[dtype].size))


def _compressed(cells: list[int], grid: tuple[int, ...], batch: tuple[int, ...]) -> tuple[Any, Any]:
    """Where each row starts, and each value's column. Every matrix of a batch has the cells one place further on."""
    moved = np.sort((np.array(cells, int) + np.arange(prod(batch))[:, None]) % prod(grid))
    rows, columns = np.divmod(moved, grid[1])
    starts = [np.searchsorted(row, range(grid[0] + 1)) for row in rows]
    return np.reshape(starts, (*batch, grid[0] + 1)), columns.reshape(*batch, len(cells))


class Tensors:
    """Draws the tensors of one value, which may share storages."""

    def __init__(self, container: str, profiles: Collection[str]) -> None:
        self.container, self.early = container, container == "tar"
        self.rare = "tensors" in profiles and container not in ("tar", *SCRIPTS)
        offered = DENSE_DTYPES if self.rare else COMMON_DTYPES
        self.dtypes = [dtype for dtype in offered if dtype in OWN_DTYPES.get(container, offered)]
        self.locations = LOCATIONS + RARE_LOCATIONS * self.rare
        if container in (*SCRIPTS, "package"):  # Their readers have to know the device, even to map it.
            self.locations = tuple(location for location in LOCATIONS if location.startswith("cuda"))
        self.windows = container in ("legacy", "tar")
        self.shareable: list[Storage] = []
        self.made = 0

    def any(self, source: Source) -> AnyTensor:
        if not self.rare or self.container in DENSE_ONLY or not source.chance("special", 0.35):
            return self.dense(source)
        kinds = {"meta": self._meta, "quantized": self._quantized, "sparse": self._sparse, "flagged": self._flagged}
        kinds |= {"subclass": self._subclass, "nested": self._nested, "jagged": self._jagged, "wrapper": self._wrapper}
        if self.container in ("checkpoint", "nemo"):  # Elsewhere torch does not map such a tensor's device.
            kinds["device"] = self._off_device
        return kinds[source.pick("special-kind", kinds)](source)

    def dense(self, source: Source) -> Tensor:
        tensor = self.view(source, source.pick("dtype", self.dtypes), self.shape(source), shared=True)
        tensor.parameter = self.container not in (*SCRIPTS, "distributed") and source.chance("parameter", 0.2)
        if tensor.dtype in TRAINABLE and (tensor.parameter or not self.early):
            tensor.requires_grad = source.chance("requires-grad", 0.4 if tensor.parameter else 0.1)
        return tensor

    def shape(self, source: Source, least_rank: int = 0, may_be_empty: bool = True) -> tuple[int, ...]:
        if not least_rank and not self.early and source.chance("scalar", 0.06):
            return ()
        shape = source.many("axes", lambda axis: int(axis.pick("size", SIZES)), max(least_rank, 1), 3)
        if source.chance("more-axes", 0.08):
            shape += [2, 1, 1, 2, 1, 1, 1, 1, 1][: 1 + source.number("added", 8 if self.rare else 1)]
        elif source.chance("long-axis", 0.02):
            shape = [*shape[: max(least_rank - 1, 0)], 256 + source.number("beyond", 2)]
        if may_be_empty and source.chance("empty", 0.04):
            shape[source.number("empty-axis", len(shape) - 1)] = 0
        return tuple(shape)

    def _strides(self, source: Source, shape: tuple[int, ...]) -> tuple[int, ...]:
        """Those of a permutation of a slice of a contiguous tensor, unless the profile allows any."""
        if self.rare and source.chance("any-strides", 0.08):
            return tuple(source.many("strides", lambda axis: axis.number("stride", 9), len(shape), len(shape)))
        order = list(range(len(shape)))
        if source.chance("permuted", 0.25):
            order.reverse()
            if source.chance("shuffled", 0.4):
                Random(source.number("permutation", 23)).shuffle(order)
        steps = [1] * len(shape)
        for change, step in (("stepped", 2), ("expanded", 0)):
            if shape and source.chance(change, 0.12):
                steps[source.number(f"{change}-axis", len(shape) - 1)] = step
        strides, span = [0] * len(shape), 1
        margin = source.chance("inner-block", 0.12)
        for axis in reversed(order):
            strides[axis] = span * steps[axis]
            span *= max(shape[axis] * steps[axis], 1) + (margin and axis == order[-1])
        return tuple(strides)

    def view(self, source: Source, dtype: str, shape: tuple[int, ...], shared: bool = False) -> Tensor:
        """With `shared`, the storage may be an earlier tensor's, whatever its dtype, and may hold any bits."""
        strides = self._strides(source, shape)
        offset = 1 + source.number("start", 6) if source.chance("offset", 0.25) else 0
        needed = offset + reach(shape, strides)
        if not self.rare:  # Slicing leaves no stride longer than the storage, even on an axis of one.
            needed = max([needed, *(stride for stride in strides if prod(shape))])
        roomy = [storage for storage in self.shareable if storage.count >= needed] if shared else []
        if roomy and source.chance("share", 0.3):
            return Tensor(roomy[source.number("which-storage", len(roomy) - 1)], shape, strides, offset)
        count = needed + (1 + source.number("spare", 4) if source.chance("longer-storage", 0.2) else 0)
        if self.rare and not prod(shape) and source.chance("past-storage", 0.3):
            count = 0
        storage = source.part("storage", lambda inner: self.storage(inner, dtype, count, any_bits=shared))
        # torch does not keep an empty storage shared.
        if shared and count > 0:
            self.shareable.append(storage)
        return Tensor(storage, shape, strides, offset)

    def storage(self, source: Source, dtype: str, count: int, any_bits: bool = False) -> Storage:
        windowed = self.windows and dtype in EARLY_DTYPES and count > 0 and source.chance("window", 0.1)
        start = source.number("window-start", 3) if windowed else 0
        total = start + count + windowed
        self.made += 1
        data = counting(dtype, total, 10 * self.made - 9)
        if any_bits and (dtype != "bool" or self.rare) and source.chance("any-bits", 0.3):
            # Rich in the bytes that make zeros, infinities, NaNs and the extreme integers.
            bits = Random(source.number("bits", 999))
            data = bytes(bits.choice((0, 0x7F, 0x80, 0xFF, byte, byte)) for byte in bits.randbytes(len(data)))
        storage = Storage(dtype, data)
        if self.container not in ON_CPU and source.chance("located", 0.08):
            storage.location = source.pick("location", self.locations)
        return storage.window(start, count) if windowed else storage

    def _flagged(self, source: Source) -> AnyTensor:
        conj = source.chance("conj", 0.4)
        tensor = self.view(source, source.pick("dtype", TRAINABLE[4:] if conj else NEGATABLE), self.shape(source))
        tensor.parameter = source.chance("parameter", 0.2)
        return replace(tensor, conj=conj, neg=not conj or source.chance("neg", 0.3))

    def _subclass(self, source: Source) -> AnyTensor:
        tensor = self.dense(source)
        if not tensor.parameter and source.chance("own-class", 0.4):
            tensor.subclass = Global(fixtures.__name__, "TaggedTensor")
        if not tensor.subclass or source.chance("attributes", 0.3):
            tensor.state = {"note": source.number("note", 9)}
        return tensor

    def _off_device(self, source: Source) -> AnyTensor:
        """From a backend that has no storages, so that its tensors are saved by way of the CPU."""
        through = source.pick("through", ("cpu_tensor", "numpy"))
        dtype = source.pick("dtype", COMMON_DTYPES if through == "cpu_tensor" else COMMON_DTYPES[:9])
        shape = self.shape(source, may_be_empty=False)
        storage = Storage(dtype, counting(dtype, prod(shape), 5), source.pick("location", ("xla:0", "xla:3")))
        return Tensor(storage, shape, row_major(shape), through=through)

    def _meta(self, source: Source) -> AnyTensor:
        dtype = source.pick("dtype", COMMON_DTYPES)
        trained = dtype in TRAINABLE and source.chance("requires-grad", 0.2)
        return model.Meta(dtype, self.shape(source), requires_grad=trained, parameter=source.chance("parameter", 0.2))

    def _wrapper(self, source: Source) -> AnyTensor:
        first, second = source.part("first", self.dense), source.part("second", self.dense)
        pair = Global(fixtures.__name__, "PairTensor")
        return model.Meta("float32", first.shape, subclass=pair, state={"first": first, "second": second})

    def _quantized(self, source: Source) -> AnyTensor:
        dtype, shape = source.pick("dtype", QUANTIZED), self.shape(source, least_rank=1, may_be_empty=False)
        if (per_byte := DTYPES[dtype].values_per_byte) > 1:
            count = prod(shape[:-1]) * -(-shape[-1] // per_byte)
            tensor = Tensor(self.storage(source, dtype, count, any_bits=True), shape, row_major(shape))
        else:
            tensor = self.view(source, dtype, shape)
        axis = source.number("axis", len(shape) - 1) if source.chance("per-channel", 0.4) else None
        channels, scale = range(1 if axis is None else shape[axis]), 2.0 ** -source.number("scale", 9)
        floats = axis is not None and (per_byte > 1 or source.chance("float-zero-points", 0.3))
        if not floats and source.chance("inexact-scale", 0.3):  # With float zero points, the scales are float32.
            scale /= 10
        zero_points = tuple((channel + 1) % 3 + (0.5 if floats else 0) for channel in channels)
        by = model.Quantization(tuple(scale * (channel + 1) for channel in channels), zero_points, axis)
        return replace(tensor, quantization=by)

    def _part(self, source: Source, name: str, numbers: Any, dtype: str) -> Tensor:
        """A part of a sparse tensor, which is often a view with an offset. Only the values may skip elements."""
        tensor = model.tensor_of(numbers, dtype)
        if name == "values" and source.chance("values-stepped", 0.2):
            tensor.storage.data = pack(dtype, np.repeat(np.ravel(numbers), 2))
            tensor.strides = tuple(2 * stride for stride in tensor.strides)
        if source.chance(f"{name}-offset", 0.2):
            tensor.storage.data, tensor.offset = pack(dtype, (99, 98)) + tensor.storage.data, 2
        return tensor

    def _sparse(self, source: Source) -> AnyTensor:
        layout, dtype = source.pick("layout", SPARSE_LAYOUTS), source.pick("dtype", SUMMABLE)
        grid = self.shape(source, least_rank=1 if layout == "sparse_coo" else 2, may_be_empty=False)[:3]
        axes = 1 + source.number("sparse-axes", len(grid) - 1) if layout == "sparse_coo" else 2
        grid, inner = grid[:axes], grid[axes:]
        cells = source.many("cells", lambda cell: cell.number("cell", prod(grid) - 1), 0, 5)
        ordered = layout != "sparse_coo" or source.chance("coalesced", 0.4)
        cells = sorted(set(cells)) if ordered else cells
        batch: tuple[int, ...] = ()
        if layout == "sparse_coo":
            indices = [self._part(source, "indices", np.unravel_index(np.array(cells, int), grid), "int64")]
        else:
            batch = (2, 3)[: source.number("batch-axes", 2)] if source.chance("batched", 0.3) else ()
            starts, minors = _compressed(cells, grid[::-1] if layout.endswith("c") else grid, batch)
            width = source.pick("index-dtype", ("int64", "int32"))
            indices = [self._part(source, "starts", starts, width), self._part(source, "indices", minors, width)]
        block = (2, 1 + source.number("block", 2)) if layout.startswith("sparse_b") else ()
        extent = *batch, len(cells), *block, *inner
        values = np.arange(1, 1 + prod(extent)).reshape(extent)
        shape = (*batch, *(np.multiply(grid, block).tolist() if block else grid), *inner)
        flag = None if source.chance("no-flag", 0.2) else ordered
        return model.Sparse(layout, shape, (*indices, self._part(source, "values", values, dtype)), flag)

    def _nested(self, source: Source) -> AnyTensor:
        dtype, inner = source.pick("dtype", SUMMABLE), self.shape(source, 1, may_be_empty=False)[1:3]
        shapes = [(rows, *inner) for rows in source.many("rows", lambda part: 1 + part.number("rows", 3), 1, 3)]
        starts = [*accumulate(map(prod, shapes), initial=0)]
        storage = Storage(dtype, counting(dtype, starts[-1], 1))
        return model.Nested(tuple(Tensor(storage, s, row_major(s), at) for s, at in zip(shapes, starts, strict=False)))

    def _jagged(self, source: Source) -> AnyTensor:
        rows = source.many("rows", lambda part: 1 + part.number("rows", 3), 1, 3)
        shape = sum(rows), *self.shape(source, 1, may_be_empty=False)[1:3]
        lengths = tuple(max(count - 1, 1) for count in rows) if source.chance("holes", 0.3) else None
        values = model.tensor(shape, source.pick("dtype", SUMMABLE))
        return model.Jagged(values, tuple(accumulate(rows, initial=0)), lengths)

"""Sparse tensors, which the loader makes dense."""

from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mutants.switches import bug, require
from mutants.views import View, row_major, view_of, zeros


def rebuild_sparse(layout: Any, *args: Any) -> View:
    if type(layout) is int:
        require(layout == 1 or not bug("sparse: knows only COO from the C++ writer"), "layout")
        kind, (size, _, *parts, _) = {1: "sparse_coo", 2: "sparse_csr"}[layout], args
    else:
        kind, (data,) = layout.args[0].removeprefix("torch."), args
        if kind == "sparse_coo":
            require(len(data) == 4 or not bug("sparse: insists on the coalesced flag"), "arguments")
            data = data[:3] if len(data) == 4 else data
        *parts, size = data
    *indices, values = parts
    require(all(part.dtype in ("int32", "int64") for part in indices), "dtype", unless="sparse: takes any index dtype")
    if values.strides != row_major(values.shape) and bug("sparse: ignores the strides of the values"):
        values = View(values.block, values.offset, values.shape, row_major(values.shape), values.dtype)
    if any(part.offset for part in indices) and bug("sparse: ignores the offset of the indices"):
        indices = [View(part.block, 0, part.shape, part.strides) for part in indices]
    dense, indices = zeros(size, values.dtype), [part.array().astype(np.int64) for part in indices]
    if kind == "sparse_coo":
        (coordinates,) = indices
        fill_coo(dense, coordinates, values.array())
    else:
        starts, plain = indices
        fill_compressed(dense, kind, starts, plain, values.array())
    tensor = view_of(dense, values.dtype, values.device)
    tensor.kind = kind
    return tensor


def fill_coo(dense: NDArray[Any], indices: NDArray[np.int64], values: NDArray[Any]) -> None:
    axes, count = indices.shape
    sizes = dense.shape[:axes]
    require(values.shape == (count, *dense.shape[axes:]) and len(sizes) == axes, "parts")
    require(indices.min(initial=0) >= 0, "index", unless="sparse: a negative index counts from the end")
    inside = np.less(indices.T, sizes).all()
    require(inside, "index", unless="sparse: checks only the flat position of an index")
    flat = dense.reshape(prod(sizes), *dense.shape[axes:])
    positions = np.array(row_major(sizes), np.int64) @ indices
    if len(set(positions)) < count and bug("sparse: the last value at a COO index wins"):
        flat[positions] = values
    else:
        np.add.at(flat, positions, values)


def fill_compressed(
    dense: NDArray[Any], kind: str, starts: NDArray[np.int64], plain: NDArray[np.int64], values: NDArray[Any]
) -> None:
    by_column = {"sparse_csr": False, "sparse_bsr": False, "sparse_csc": True, "sparse_bsc": True}[kind]
    *batch, count = plain.shape
    axis = len(batch)
    require(axis < 2 or not bug("sparse: knows one batch axis at most"), "rank")
    if kind in ("sparse_csr", "sparse_csc"):
        values = np.expand_dims(values, (axis + 1, axis + 2))
    (rows, columns, *rest), (height, width) = dense.shape[axis:], values.shape[axis + 1 : axis + 3]
    require(not rest or not bug("sparse: compressed layouts have no dense axes"), "rank")
    require(values.shape == (*batch, count, height, width, *rest) and dense.shape[:axis] == (*batch,), "parts")
    require(rows % height == columns % width == 0, "block", unless="sparse: blocks need not divide the matrix")
    lines, across = (columns // width, rows // height) if by_column else (rows // height, columns // width)
    require(starts.shape == (*batch, lines + 1) and ((plain >= 0) & (plain < across)).all(), "index")
    require((starts[..., 0] == 0).all(), "start", unless="sparse: compressed indices may begin above 0")
    require((starts[..., -1] == count).all(), "end", unless="sparse: compressed indices may end before the values")
    require((np.diff(starts) >= 0).all(), "falling", unless="sparse: compressed indices may fall")
    for matrix in np.ndindex(*batch):
        pattern = (0,) * axis if any(matrix) and bug("sparse: a batch shares its first matrix's indices") else matrix
        for line in range(lines):
            for j in range(*starts[pattern][line : line + 2]):
                row, column = (plain[pattern][j], line) if by_column else (line, plain[pattern][j])
                block = dense[matrix][row * height :, column * width :][:height, :width]
                if block.any() and bug("sparse: the last value at a compressed index wins"):
                    block[...] = 0
                block += values[matrix][j]

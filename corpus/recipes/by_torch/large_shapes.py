"""Sparse tensors with a few values, and a shape that no machine can make dense."""

from collections.abc import Iterator

import torch

from recipes.by_torch.saving import Call, ramp, with_call
from recipes.by_torch.special_tensors import special
from recipes.drafts import Draft

NODES = 2_000_003


def cases() -> Iterator[Draft]:
    indices, shape = torch.tensor([[0, 5, NODES - 1], [7, NODES - 2, 1]]), torch.Size([NODES, NODES])
    description = "The adjacency matrix of a graph with two million nodes and three edges."
    adjacency = torch.sparse_coo_tensor(indices, ramp(3), shape)
    twin = special("sparse-coo-adjacency", description, "sparse.content", adjacency, "sparse sparse-coo")
    yield twin
    call = Call(torch._utils._rebuild_sparse_tensor, (torch.sparse_coo, (indices + 1, ramp(3), shape)))
    description = "In a matrix that is too large to make dense, a row index is the number of rows."
    yield with_call(twin, "sparse-coo-adjacency-index-outside", description, "sparse.indices", call)
    wide = torch.sparse_csr_tensor([0, 1, 3], [1 << 39, 2, 1 << 35], ramp(3), (2, 1 << 40))
    yield special(
        "sparse-csr-wide", "Two compressed rows of 2**40 columns.", "sparse.content", wide, "sparse sparse-csr"
    )

"""PyTorch Geometric: a model, and the graphs that its data sets keep."""

from collections.abc import Iterator
from typing import Any

import torch
from torch_geometric import data, nn

from recipes.by_framework.watching import seeded, watching
from recipes.drafts import Draft


def graph(nodes: int) -> Any:
    return data.Data(torch.randn(nodes, 3), torch.randint(nodes, (5, 2)).t(), y=torch.randint(9, (nodes,)))


def gat() -> Any:
    return seeded(nn.GAT(3, 4, 2))


def cases() -> Iterator[Draft]:
    with watching("torch_geometric") as watch:
        yield watch.saved("pyg-model", "The state dict of a GAT.", gat().state_dict(), "gat.pt")
        yield watch.saved("pyg-graph", "A Data object, whose tensors lie in its store.", graph(4), "data_0.pt")
        data.InMemoryDataset.save([graph(3), graph(5)], "data.pt")
        yield watch.case("pyg-data-set", "An InMemoryDataset: a tuple of tensors, slices and a class.", "data.pt")

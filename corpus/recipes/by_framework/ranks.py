"""Running a recipe as two ranks of a gloo process group."""

import os
import pickle
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import torch
from torch import distributed

from recipes.drafts import Draft

Recipe = Callable[[], Iterator[Draft]]


def on_two_ranks(recipe: Recipe) -> Iterator[Draft]:
    """Both ranks run it, each in a folder of its own. The first one's files become the cases."""
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.spawn(_rank, (Path(folder), recipe), nprocs=2)
        yield from pickle.loads(Path(folder, "0.pkl").read_bytes())


def _rank(rank: int, folder: Path, recipe: Recipe) -> None:
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE="2", LOCAL_SIZE="2")
    distributed.init_process_group("gloo", init_method=f"file://{folder}/rendezvous", rank=rank, world_size=2)
    (folder / f"{rank}.pkl").write_bytes(pickle.dumps(list(recipe())))
    distributed.barrier()
    distributed.destroy_process_group()

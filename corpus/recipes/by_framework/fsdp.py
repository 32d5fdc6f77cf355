"""FSDP 1 and 2: whole state dicts, one rank's shards, and a distributed checkpoint."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from my_project import Perceptron
from torch import distributed
from torch.distributed import checkpoint, fsdp
from torch.distributed.checkpoint import state_dict
from torch.distributed.tensor import init_device_mesh

from ptformat_conformance.model.expectations import expectation
from recipes.by_framework.ranks import on_two_ranks
from recipes.by_framework.watching import held, seeded, stepped, watching
from recipes.drafts import Draft

IN_A_GROUP = "torch.load in the process group of two ranks that wrote it"


def cases() -> Iterator[Draft]:
    yield from on_two_ranks(_cases)


def first_version(model: Any, kind: Any) -> Any:
    sharded = fsdp.FullyShardedDataParallel(seeded(model), device_id=torch.device("cpu"))
    with fsdp.FullyShardedDataParallel.state_dict_type(sharded, kind):
        return sharded.state_dict()


def second_version(model: Any) -> Any:
    return fsdp.fully_shard(seeded(model), mesh=init_device_mesh("cpu", (2,)))


def _cases() -> Iterator[Draft]:
    with watching() as watch:
        weights = first_version(Perceptron(), fsdp.StateDictType.FULL_STATE_DICT)
        yield watch.saved("fsdp1-full", "The full state dict of FSDP 1.", weights, "pytorch_model_fsdp.bin")
        weights = first_version(Perceptron(), fsdp.StateDictType.SHARDED_STATE_DICT)
        description = "One rank's state dict of FSDP 1, in which each weight is a ShardedTensor."
        draft = watch.saved("fsdp1-sharded", description, weights, "model_rank_0.pt", read_by=IN_A_GROUP)
        loaded = torch.load("model_rank_0.pt", weights_only=False)
        assert draft.expect == {"tensors": expectation(held(loaded))["tensors"]}
        yield draft

        model = second_version(Perceptron())
        description = "One rank's state dict of FSDP 2, in which each weight is a DTensor."
        shards = [f"{name}._local_tensor" for name in model.state_dict()]  # The others describe the mesh.
        yield watch.saved("fsdp2-rank", description, model.state_dict(), "model_world_size_2_rank_0.pt", *shards)

        optimizer = stepped(torch.optim.AdamW(model.parameters()))
        whole = state_dict.get_state_dict(model, optimizer, options=state_dict.StateDictOptions(full_state_dict=True))
        parts = dict(zip(("model", "optimizer"), state_dict.get_state_dict(model, optimizer), strict=True))
        folders = [watch.folder]
        distributed.broadcast_object_list(folders)
        os.chdir(folders[0])  # Both write to one relative path, which the metadata records.
        checkpoint.save(parts, checkpoint_id="step-1")
        files = {path.name: path.read_bytes() for path in Path("step-1").iterdir()}
        distributed.barrier()
        yield watch.described(
            "fsdp2-distributed",
            "A distributed checkpoint of FSDP 2, with AdamW's state.",
            files,
            held(_flat(dict(zip(parts, whole, strict=True)))),
            "model",
            rules="distributed.layout",
            container="distributed",
            varies=True,
        )


def _flat(nested: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in nested.items():
        flat |= _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat

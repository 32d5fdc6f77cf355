"""DeepSpeed's ZeRO, on two ranks."""

from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import deepspeed
import torch
from my_project import Perceptron

from recipes.by_framework.ranks import on_two_ranks
from recipes.by_framework.watching import Watch, seeded, watching
from recipes.drafts import Draft


def cases() -> Iterator[Draft]:
    yield from on_two_ranks(_cases)


def train(stage: int) -> Path:
    model = seeded(Perceptron())
    config = {"train_batch_size": 4, "bf16": {"enabled": True}, "zero_optimization": {"stage": stage}}
    config["zero_optimization"] |= {"reduce_bucket_size": 1000, "allgather_bucket_size": 1000}  # type: ignore[operator]
    with mock.patch("deepspeed.comm.torch.build_shm_op", return_value=None):  # It would need a compiler.
        engine, *_ = deepspeed.initialize(model=model, optimizer=torch.optim.AdamW(model.parameters()), config=config)
    engine.backward(engine(torch.randn(2, 6, dtype=torch.bfloat16)).sum())
    engine.step()
    Path("output/step").mkdir(parents=True)
    engine.save_checkpoint("output", "step")
    return Path("output/step")


def first_rank(watch: Watch, name: str, description: str, file: Path, *weights: str) -> Iterator[Draft]:
    if torch.distributed.get_rank() == 0:
        yield watch.case(f"deepspeed-{name}", description, file, *weights)


def _cases() -> Iterator[Draft]:
    with watching("deepspeed") as watch:
        folder = train(stage=2)
        description = "The model states of ZeRO 2, whose weights are views of one flat buffer."
        yield from first_rank(watch, "model", description, folder / "mp_rank_00_model_states.pt", "module")
        description = "One rank's optimizer states of ZeRO 2, with its part of the float32 weights."
        file = folder / "bf16_zero_pp_rank_0_mp_rank_00_optim_states.pt"
        yield from first_rank(watch, "optimizer", description, file)
    with watching("deepspeed") as watch:
        file = train(stage=3) / "zero_pp_rank_0_mp_rank_00_model_states.pt"
        description = "The model states of ZeRO 3, where each weight is an empty placeholder."
        yield from first_rank(watch, "placeholders", description, file, "module")

"""What Hugging Face's Trainer leaves in a checkpoint's folder, and what accelerate does."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import accelerate
import torch
import transformers

from recipes.by_framework.transformers import TEXT, tiny
from recipes.by_framework.watching import stepped, watching
from recipes.drafts import Draft


def trained(model: Any, **options: Any) -> Path:
    """The folder of the last checkpoint."""
    arguments = transformers.TrainingArguments(
        "output",
        logging_dir="output/logs",  # The default has the date and the host's name.
        max_steps=2,
        save_steps=2,
        save_safetensors=False,
        use_cpu=True,
        report_to=[],
        **options,
    )
    examples = [{"input_ids": torch.randint(3, 13, (5,)), "labels": number % 2} for number in range(16)]
    transformers.Trainer(model, arguments, train_dataset=examples).train()
    return Path("output/checkpoint-2")


def classifier() -> Any:
    return tiny("BertForSequenceClassification", TEXT)


def electra() -> Any:
    return tiny("ElectraModel", TEXT | {"embedding_size": 4})


def cases() -> Iterator[Draft]:
    with watching("transformers") as watch:
        folder = trained(classifier(), warmup_steps=1)
        for name, description, file in (
            ("model", "The weights of a BERT classifier", "pytorch_model.bin"),
            ("optimizer", "AdamW's state, under integer keys", "optimizer.pt"),
            ("scheduler", "The schedule, which has no tensor", "scheduler.pt"),
            ("rng-state", "The states of Python's, NumPy's and torch's generators", "rng_state.pth"),
            ("arguments", "A TrainingArguments, with enums and no tensor", "training_args.bin"),
        ):
            yield watch.case(f"trainer-{name}", f"{description}: the Trainer's {file}.", folder / file)
    with watching("accelerate", "transformers") as watch:
        accelerator, model = accelerate.Accelerator(cpu=True), electra()
        accelerator.prepare(model, stepped(torch.optim.SGD(model.encoder.parameters(), lr=0.01, momentum=0.9)))
        accelerator.save_state("state", safe_serialization=False)
        yield watch.case("accelerate-model", "ELECTRA, from accelerate's save_state.", "state/pytorch_model.bin")

"""PEFT's adapters."""

import copy
from collections.abc import Iterator
from typing import Any

import peft

from recipes.by_framework.transformers import DECODER, TEXT, tiny
from recipes.by_framework.watching import seeded, watching
from recipes.drafts import Draft

# What the adapter is, its base model's class, configuration and dtype, and its own configuration.
ADAPTERS: dict[str, tuple[str, str, dict[str, Any], str, Any]] = {
    "lora": ("LoRA on Llama's attention", "LlamaForCausalLM", DECODER | {"num_hidden_layers": 2}, "float32",
        peft.LoraConfig(r=2, task_type="CAUSAL_LM")),
    "dora": ("DoRA in bfloat16 on every linear layer, with a trained head", "BertForSequenceClassification", TEXT,
        "bfloat16", peft.LoraConfig(r=2, task_type="SEQ_CLS", use_dora=True, target_modules="all-linear")),
    "prompt": ("prompt tuning, which is one tensor", "LlamaForCausalLM", DECODER, "float32",
        peft.PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=3)),
}  # fmt: skip


def adapted(name: str) -> Any:
    _, class_name, config, dtype, adapter = ADAPTERS[name]
    base = tiny(class_name, config, dtype)
    return seeded(peft.get_peft_model(base, copy.deepcopy(adapter), autocast_adapter_dtype=False))


def cases() -> Iterator[Draft]:
    for name, (what, *_) in ADAPTERS.items():
        with watching("peft", "transformers") as watch:
            adapted(name).save_pretrained(".", safe_serialization=False)
            yield watch.case(f"peft-{name}", f"adapter_model.bin of {what}.", "adapter_model.bin")

"""`save_pretrained`, in the last release of transformers that can write `pytorch_model.bin`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
import transformers

from ptformat_conformance.drivers.python_worker.describe import describe
from recipes.by_framework.watching import Watch, seeded, watching
from recipes.drafts import Draft

LAYERS = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 12}
TEXT = LAYERS | {"vocab_size": 13, "max_position_embeddings": 10}
IMAGES = LAYERS | {"image_size": 4, "patch_size": 2}
DECODER = TEXT | {"num_key_value_heads": 1}
TRANSLATOR = {"vocab_size": 13, "d_model": 4, "pad_token_id": 0} | {
    f"{side}_{setting}": size
    for side in ("encoder", "decoder")
    for setting, size in (("layers", 1), ("attention_heads", 2), ("ffn_dim", 6))
}
AUDIO = TEXT | {"conv_dim": [4, 4], "conv_stride": [2, 2], "conv_kernel": [3, 2]}
AUDIO |= {"num_conv_pos_embeddings": 3, "num_conv_pos_embedding_groups": 2}
# The case's name, the model, its class, its dtype and its configuration.
MODELS: tuple[tuple[str, str, str, str, dict[str, Any]], ...] = (
    ("bert", "BERT, with its decoder tied to its embeddings", "BertForMaskedLM", "float32", TEXT),
    ("mpnet", "MPNet, as sentence embeddings use it", "MPNetModel", "float32", TEXT),
    ("xlm-roberta", "XLM-RoBERTa with a classifier", "XLMRobertaForSequenceClassification", "float32", TEXT),
    ("deberta", "DeBERTa v2, in float16", "DebertaV2Model", "float16", TEXT | {"relative_attention": True}),
    ("gpt2", "GPT-2, with its head tied to its embeddings", "GPT2LMHeadModel", "float32",
        {"vocab_size": 13, "n_positions": 10, "n_embd": 4, "n_layer": 2, "n_head": 2}),
    ("opt", "OPT, tied and in float16", "OPTForCausalLM", "float16", TEXT | {"ffn_dim": 12}),
    ("llama", "Llama, in bfloat16", "LlamaForCausalLM", "bfloat16", DECODER),
    ("qwen2", "Qwen2, tied and in bfloat16", "Qwen2ForCausalLM", "bfloat16", DECODER | {"tie_word_embeddings": True}),
    ("t5", "T5, with one table of embeddings under four names", "T5ForConditionalGeneration", "float32",
        {"vocab_size": 13, "d_model": 4, "d_kv": 3, "d_ff": 6, "num_layers": 1, "num_heads": 2}),
    ("bart", "BART, tied", "BartForConditionalGeneration", "float32", TRANSLATOR | {"max_position_embeddings": 5}),
    ("clip", "CLIP, whose logit scale is a scalar", "CLIPModel", "float32",
        {"text_config": TEXT, "vision_config": IMAGES, "projection_dim": 3}),
    ("vit", "A vision transformer", "ViTForImageClassification", "float32", IMAGES),
    ("whisper", "Whisper, tied and in float16", "WhisperForConditionalGeneration", "float16",
        TRANSLATOR | {"num_mel_bins": 5, "max_source_positions": 6, "max_target_positions": 7}),
    ("wav2vec2", "wav2vec 2.0, with a weight-normed convolution", "Wav2Vec2ForCTC", "float32", AUDIO),
)  # fmt: skip


def tiny(class_name: str, config: dict[str, Any], dtype: str = "float32") -> Any:
    model_class = getattr(transformers, class_name)
    return seeded(model_class(model_class.config_class(**config))).to(getattr(torch, dtype))


def cases() -> Iterator[Draft]:
    for seed, (name, what, class_name, dtype, config) in enumerate(MODELS):
        with watching("transformers", seed=seed) as watch:
            tiny(class_name, config, dtype).save_pretrained(".", safe_serialization=False)
            yield watch.case(f"transformers-{name}", f"pytorch_model.bin of {what}.", "pytorch_model.bin")
    with watching("transformers") as watch:
        llama = tiny("LlamaForCausalLM", DECODER | {"num_hidden_layers": 2}, "float16")
        yield _sharded(watch, "sharded", "Llama in float16, as an index and its shards.", llama)
    with watching("transformers") as watch:
        bert = tiny("BertModel", TEXT, "float16")
        yield _sharded(watch, "sharded-variant", "The shards of the variant fp16, and their index.", bert, "fp16")
    with watching("transformers") as watch:
        mistral = tiny("MistralForCausalLM", DECODER | {"num_hidden_layers": 2}, "bfloat16")
        mistral.save_pretrained(".", safe_serialization=False, max_shard_size=1400)
        first = min(Path().glob("pytorch_model-*.bin"))
        yield watch.case("transformers-one-shard", "The first shard of Mistral in bfloat16, on its own.", first)


def _sharded(watch: Watch, name: str, description: str, model: Any, variant: str | None = None) -> Draft:
    model.save_pretrained(".", safe_serialization=False, max_shard_size=1000, variant=variant)
    files = {path.name: path.read_bytes() for path in Path().iterdir()}
    return watch.described(
        f"transformers-{name}",
        description,
        files,
        describe(dict(model.state_dict())),
        rules="shards.weights",
        container="shards",
        entry=next(file for file in files if ".index." in file),
        read_by="from_pretrained of transformers; torch has no reader for the index",
    )

"""shards.md, "A model's folder": which file holds the weights, and what the others are."""

import re
from collections.abc import Iterable

from ptformat.containers.folders import Folder
from ptformat.containers.shards import ANY_INDEX, NUMBERED_SHARD, WHOLE_FILE

# What Hugging Face's Trainer and Accelerate save beside a model.
TRAINING_STATE = re.compile(r"(.*/)?(training_args|optimizer|scheduler|scaler|rng_state|sampler)(_[0-9]+)?\.\w+")
WEIGHTS = re.compile(r"(?P<stem>(\w+_)?pytorch_model|adapter_model)(?P<variant>\.\w+)?\.bin")
# The same model in another variant or format, or at an earlier step.
OTHER_COPY = re.compile(
    r"((\w+_)?pytorch_model|adapter_model)[^/]*\.bin|tf_model[^/]*|\w*flax_model[^/]*|.*\.(onnx|gguf)"
    r"|(checkpoint-[0-9]+|global_step[0-9]+|original|onnx|openvino)/.*"
)
PREFERRED_SAFETENSORS = re.compile(r"(model|diffusion_pytorch_model|adapter_model)(-[0-9]+-of-[0-9]+)?\.safetensors")


def weights_file(names: Iterable[str]) -> str | None:  # Rule shards.whole-file
    """The one that transformers, diffusers or PEFT would load. A variant counts only if there is nothing else."""
    found = [match for match in map(WEIGHTS.fullmatch, names) if match]
    usual = [match[0] for match in found if match[0] == WHOLE_FILE]
    best = usual or [match[0] for match in found if not match["variant"]] or [match[0] for match in found]
    return best[0] if len(best) == 1 else None


def weights_read(folder: Folder) -> str | None:
    """If the folder was read as one model: its file, its index or its first shard."""
    indexes = sorted(filter(ANY_INDEX.fullmatch, folder.opened))
    shards = sorted(filter(NUMBERED_SHARD.fullmatch, folder.opened))
    whole = weights_file(folder.opened) if len(folder.opened) == 1 else None
    return next(iter(indexes or shards), whole)

"""The model behind each `ecosystem` case, and how its framework loads it. This runs beside the frameworks."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import torch

from recipes.by_framework.watching import seeded

State = dict[str, Any]

NO_MODEL = {
    "frozen": "a frozen module has constants, and no state dict to load",
    "pyg-data-set": "a data set",
    "pyg-graph": "a graph",
    "sb3-optimizer": "an optimizer's state",
    "trainer-arguments": "settings",
    "trainer-optimizer": "an optimizer's state",
    "trainer-rng-state": "the states of random generators",
    "trainer-scheduler": "a schedule",
}
# Files that lack some of their model's values: why, and the name that the framework gave the file.
INCOMPLETE = {
    "deepspeed-optimizer": ("one rank's partition of two", "bf16_zero_pp_rank_0_mp_rank_00_optim_states.pt"),
    "deepspeed-placeholders": ("empty placeholders", "zero_pp_rank_0_mp_rank_00_model_states.pt"),
    "fsdp1-sharded": ("one rank's shards of two", "model_rank_0.pt"),
    "fsdp2-rank": ("one rank's shards of two", "model_world_size_2_rank_0.pt"),
    "transformers-one-shard": ("the first shard of two", "pytorch_model-00001-of-00002.bin"),
}
# The model's class is not installed, so a stand-in has the names and shapes that torch.load finds under these keys.
STAND_INS = {
    "imitation-embedding": ("string_to_param",),
    "imitation-fairseq": ("model",),
    "imitation-llama": (),
    "imitation-real-esrgan": ("params_ema",),
    "imitation-rvc": ("weight",),
    "imitation-stable-diffusion": ("state_dict",),
    "imitation-whisper": ("model_state_dict",),
    "old-training": ("state_dict",),
} | dict.fromkeys(("old-bert", "old-densenet", "old-distilbert", "old-gpt2", "old-roberta", "old-shufflenet"), ())


def state_dict(model: Any) -> State:
    state: State = model.state_dict()
    return state


def load_strictly(model: Any, weights: State) -> None:
    model.load_state_dict(weights, strict=True)


def loaded(path: Path) -> Any:
    return torch.load(path, map_location="cpu", weights_only=False)


def saved(*keys: str) -> Callable[[Path], Any]:
    def read(path: Path) -> Any:
        value = loaded(path)
        for key in keys:
            value = value[key]
        return value

    return read


@dataclass
class Model:
    """`read` gives the original as a module, or as weights that `load` puts into one. `state` takes them out again."""

    build: Callable[[], Any]
    read: Callable[[Path], Any] = loaded
    load: Callable[[Any, State], None] = load_strictly
    state: Callable[[Any], State] = state_dict

    def original(self, path: Path) -> State:
        found = self.read(path)
        if isinstance(found, torch.nn.Module):
            return self.state(found)
        model = self.build()
        self.load(model, found)
        return self.state(model)


def recipe(name: str) -> Any:
    """Imported late, so that a few cases need only their own frameworks."""
    return import_module(f"recipes.by_framework.{name}")


def built_by(module: str, builder: str, *arguments: Any) -> Callable[[], Any]:
    return lambda: getattr(recipe(module), builder)(*arguments)


def net() -> Any:
    return seeded(import_module("my_project").Net())


def perceptron(dtype: Any = torch.float32) -> Any:
    return seeded(import_module("my_project").Perceptron()).to(dtype)


def stand_in(weights: State) -> Any:
    root = torch.nn.Module()
    for name, tensor in weights.items():
        *parents, last = name.split(".")
        module = root
        for step in parents:
            module = module._modules.setdefault(step, torch.nn.Module())
        module.register_parameter(last, torch.nn.Parameter(tensor.detach() + 1, requires_grad=False))
    return root


def lightning(name: str) -> Model:
    modules = import_module("my_lightning")
    dtype = torch.bfloat16 if name == "dataclass" else torch.float32

    def build() -> Any:
        if name == "module-among-settings":
            return seeded(modules.Wrapper(torch.nn.CrossEntropyLoss(torch.ones(2))))
        return seeded(modules.Classifier()).to(dtype)

    return Model(build, saved("state_dict"))


def transformers(name: str) -> Model:
    _, _, class_name, dtype, config = next(row for row in recipe("transformers").MODELS if row[0] == name)
    return Model(built_by("transformers", "tiny", class_name, config, dtype))


def sharded(class_name: str, folder: Path, variant: str | None) -> Model:
    library = import_module("transformers")
    model_class = getattr(library, class_name)
    return Model(
        lambda: seeded(model_class(library.AutoConfig.from_pretrained(folder))).half(),
        lambda path: model_class.from_pretrained(path, variant=variant, dtype=torch.float16),
    )


def peft(name: str) -> Model:
    library = import_module("peft")

    def load(model: Any, weights: State) -> None:
        """PEFT has no strict mode."""
        if odd := weights.keys() ^ library.get_peft_model_state_dict(model).keys():
            raise KeyError(f"missing or unexpected: {sorted(odd)}")
        library.set_peft_model_state_dict(model, weights)

    return Model(built_by("peft", "adapted", name), load=load, state=library.get_peft_model_state_dict)


def ultralytics(name: str) -> Model:
    task = "detect" if name in ("best", "last") else name
    return Model(lambda: recipe("ultralytics").for_task(task).model.half(), saved("ema" if name == "last" else "model"))


def load_four_bits(model: Any, weights: State) -> None:
    """bitsandbytes takes a weight's tables through a constructor, and not through load_state_dict."""
    tables = {name: weights.pop(name) for name in list(weights) if name.startswith("0.weight.")}
    restore = import_module("bitsandbytes.nn").Params4bit.from_prequantized
    model[0].weight = restore(weights["0.weight"], tables, device="cpu", module=model[0])
    load_strictly(model, weights)


def read_compiled(path: Path) -> Any:
    model = net()
    load_strictly(torch.compile(model, backend="eager"), loaded(path))
    return model


def read_distributed(path: Path) -> Any:
    parts = {"model": perceptron().state_dict()}
    import_module("torch.distributed.checkpoint").load(parts, checkpoint_id=path, no_dist=True)
    return parts["model"]


def read_agent(path: Path) -> Any:
    agent = recipe("stable_baselines3").ppo()
    agent.set_parameters(str(path), device="cpu")
    return agent.policy


def policy() -> Any:
    return seeded(recipe("stable_baselines3").ppo().policy)


MODELS = {
    "accelerate-model": Model(built_by("trainer", "electra")),
    "bitsandbytes-int8": Model(built_by("bitsandbytes", "quantized", "int8")),
    "bitsandbytes-nf4": Model(built_by("bitsandbytes", "quantized", "nf4"), load=load_four_bits),
    "cloudpickle-whole": Model(built_by("picklers", "of_a_script")),
    "compiled-state-dict": Model(net, read_compiled),
    "compiled-whole": Model(net, lambda path: loaded(path)._orig_mod),
    "deepspeed-model": Model(partial(perceptron, torch.bfloat16), saved("module")),
    "diffusers-unet": Model(built_by("diffusers", "unet")),
    "diffusers-vae": Model(built_by("diffusers", "autoencoder")),
    "dill-checkpoint": Model(built_by("picklers", "of_a_script"), saved("model")),
    "dill-whole": Model(built_by("picklers", "of_a_script")),
    "exported": Model(net, lambda path: torch.export.load(path).state_dict),
    "fastai-export": Model(net, lambda path: loaded(path).model),
    "fastai-save": Model(net, saved("model")),
    "fsdp1-full": Model(perceptron),
    "fsdp2-distributed": Model(perceptron, read_distributed),
    "fx-whole": Model(net),
    "mmengine-training": Model(built_by("mmengine", "Classifier"), saved("state_dict")),
    "mmengine-weights": Model(built_by("mmengine", "Classifier"), saved("state_dict")),
    "open-clip": Model(built_by("open_clip", "clip")),
    "pruned-whole": Model(built_by("torch_modules", "pruned")),
    "pyg-model": Model(built_by("pyg", "gat")),
    "sb3-policy": Model(policy),
    "sb3-zip": Model(policy, read_agent),
    "scripted": Model(perceptron, torch.jit.load),
    "sentence-transformers-dense": Model(built_by("sentence_transformers", "dense")),
    "timm-channels-last": Model(built_by("timm", "mobilenet"), saved("state_dict")),
    "timm-convnext": Model(built_by("timm", "convnext")),
    "timm-mobilenet": Model(built_by("timm", "mobilenet")),
    "timm-training": Model(built_by("timm", "vit"), saved("state_dict")),
    "timm-vit": Model(built_by("timm", "vit")),
    "torch-ao-dynamic": Model(built_by("torch_modules", "dynamically_quantized")),
    "torch-ao-static": Model(built_by("torch_modules", "statically_quantized")),
    "torchao-float8": Model(built_by("torchao", "quantized", "float8")),
    "torchao-int8": Model(built_by("torchao", "quantized", "int8")),
    "torchvision-regnet": Model(built_by("torchvision", "regnet")),
    "torchvision-swin": Model(built_by("torchvision", "swin")),
    "torchvision-training": Model(built_by("torchvision", "densenet"), saved("model")),
    "torchvision-whole": Model(built_by("torchvision", "densenet")),
    "traced": Model(net, torch.jit.load),
    "trainer-model": Model(built_by("trainer", "classifier")),
    "weight-normed": Model(built_by("torch_modules", "normed"), saved("generator")),
    "whole-module": Model(net),
}
FAMILIES = {"lightning": lightning, "peft": peft, "transformers": transformers, "ultralytics": ultralytics}
SHARDED = {"transformers-sharded": ("LlamaForCausalLM", None), "transformers-sharded-variant": ("BertModel", "fp16")}


def model_of(name: str, path: Path) -> Model:
    if name in MODELS:
        return MODELS[name]
    if name in STAND_INS:
        read = saved(*STAND_INS[name])
        return Model(lambda: stand_in(read(path)), read)
    if name in SHARDED:
        class_name, variant = SHARDED[name]
        return sharded(class_name, path, variant)
    family, _, member = name.partition("-")
    return FAMILIES[family](member)

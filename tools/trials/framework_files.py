"""Writes 30 files that are in no case, in about the mix of `ecosystem`. It runs beside the frameworks, in a folder."""

import argparse
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import diffusers
import lightning
import peft
import stable_baselines3
import timm
import torch
import torch_geometric
import torchao.quantization
import torchvision
from my_lightning import Classifier
from my_project import Net, Perceptron

from recipes.by_framework import fastai, mmengine, ultralytics
from recipes.by_framework import lightning as lightning_recipe
from recipes.by_framework import timm as timm_recipe
from recipes.by_framework.trainer import trained
from recipes.by_framework.transformers import AUDIO, DECODER, IMAGES, TEXT, TRANSLATOR, tiny
from recipes.by_framework.watching import seeded, stepped, watching

Written = Iterator[tuple[str, str | Path]]


def saved(value: Any, **options: Any) -> str:
    torch.save(value, "model.pt", **options)
    return "model.pt"


def hugging_face() -> Written:
    for class_name, config, dtype in (
        ("AlbertForMaskedLM", TEXT | {"embedding_size": 4}, "float32"),
        ("GemmaForCausalLM", DECODER | {"head_dim": 4}, "bfloat16"),
        ("GPTNeoXForCausalLM", TEXT, "float16"),
        ("MarianMTModel", TRANSLATOR | {"max_position_embeddings": 6, "decoder_start_token_id": 0}, "float32"),
        ("Dinov2Model", IMAGES, "float32"),
        ("HubertModel", AUDIO, "float32"),
    ):
        tiny(class_name, config, dtype).save_pretrained(".", safe_serialization=False)
        yield class_name, "pytorch_model.bin"
    adapted = peft.get_peft_model(tiny("LlamaForCausalLM", DECODER), peft.IA3Config(task_type="CAUSAL_LM"))
    seeded(adapted).save_pretrained(".", safe_serialization=False)
    yield "ia3", "adapter_model.bin"
    seeded(diffusers.VQModel(block_out_channels=[2], norm_num_groups=1)).save_pretrained(".", safe_serialization=False)
    yield "vq", "diffusion_pytorch_model.bin"
    folder = trained(tiny("RobertaForSequenceClassification", TEXT), optim="adafactor")
    yield "trainer-weights", folder / "pytorch_model.bin"
    yield "trainer-adafactor", folder / "optimizer.pt"
    for class_name in ("ElectraForPreTraining", "CamembertForMaskedLM"):
        yield f"legacy-{class_name}", saved(tiny(class_name, TEXT).state_dict(), _use_new_zipfile_serialization=False)


def vision() -> Written:
    yield "squeezenet", saved(seeded(torchvision.models.squeezenet1_1(num_classes=3)).state_dict())
    yield "mobilenet-whole", saved(seeded(torchvision.models.mobilenet_v2(width_mult=0.1, num_classes=3)))
    yield "timm-lamb", timm_recipe.save_training(seeded(timm.create_model("test_resnet")), "lamb", ema=True)
    ultralytics.tiny("obb", "OBB", 1).save("obb.pt")
    yield "yolo-obb", "obb.pt"


def training() -> Written:
    averaging = lightning.pytorch.callbacks.StochasticWeightAveraging(0.01, swa_epoch_start=1)
    yield "lightning-swa", lightning_recipe.fit(Classifier(), averaging)
    yield "lightning-mixed", lightning_recipe.fit(Classifier(options={"depth": 3}), precision="bf16-mixed")
    yield "mmengine-sgd", mmengine.train("SGD")
    yield "fastai-weights", fastai.trained(Net()).save("weights", with_opt=False)
    yield "pyg-sage", saved(seeded(torch_geometric.nn.GraphSAGE(3, 4, 2)).state_dict())
    stable_baselines3.DQN("MlpPolicy", "CartPole-v1", buffer_size=8).policy.save("policy.pth")
    yield "sb3-dqn-policy", "policy.pth"


def modules() -> Written:
    model = seeded(Perceptron(32))
    torchao.quantization.quantize_(model, torchao.quantization.Int8DynamicActivationInt8WeightConfig())
    yield "torchao-dynamic", saved(model.state_dict())
    observed = torch.ao.quantization.QuantWrapper(seeded(Perceptron()))
    observed.qconfig = torch.ao.quantization.get_default_qat_qconfig("x86")
    yield "quantization-aware", saved(torch.ao.quantization.prepare_qat(observed).state_dict())
    yield "spectral-norm", saved(torch.nn.utils.spectral_norm(torch.nn.Conv2d(3, 4, 2)).state_dict())
    yield "lstm-whole", saved(torch.nn.LSTM(3, 4, 2))
    yield "data-parallel-whole", saved(torch.nn.DataParallel(seeded(Net())))
    torch.jit.script(torch.nn.GRU(3, 4)).save("script.pt")
    yield "scripted-gru", "script.pt"
    model = seeded(Net())
    optimizer = stepped(torch.optim.RMSprop(model.parameters()))
    options = argparse.Namespace(lr=0.01, arch="net")
    yield "own-training", saved({"net": model.state_dict(), "optimizer": optimizer.state_dict(), "args": options})
    averaged = torch.optim.swa_utils.AveragedModel(model)
    yield "own-average", saved({"model": model.state_dict(), "ema": averaged.state_dict(), "step": 9})


def main() -> None:
    out = Path.cwd()
    for family in (hugging_face, vision, training, modules):
        with watching(seed=30):
            for name, file in family():
                shutil.copy(file, out / f"{name}{Path(file).suffix}")


if __name__ == "__main__":
    main()

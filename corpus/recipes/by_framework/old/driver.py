"""Runs on Python 3.6, in an empty folder. It saves each model there, and prints what its state dict held."""

import json
from typing import Any

import torch
import torchvision
import transformers

BERT = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 12}


def seeded(model: Any) -> Any:
    for tensor in model.state_dict().values():
        if tensor.is_floating_point():
            tensor.copy_(torch.rand(tensor.shape) + 0.125)
    return model


def report(name: str, framework: Any, file: str, model: Any) -> None:
    tensors = {
        key: {"dtype": tensor.numpy().dtype.name, "shape": list(tensor.shape), "data": tensor.numpy().tobytes().hex()}
        for key, tensor in model.state_dict().items()
    }
    with open(file, "rb") as saved:
        content = saved.read().hex()
    writer = f"torch {torch.__version__}, through {framework.__name__} {framework.__version__}"
    print(json.dumps({"name": name, "writer": writer, "file": file, "hex": content, "tensors": tensors}))


def pretrained(name: str, model_class: Any, **config: Any) -> None:
    model = seeded(model_class(model_class.config_class(13, **config)))
    model.save_pretrained(".")
    report(name, transformers, "pytorch_model.bin", model)


def vision(name: str, model: Any, key: str = "") -> None:
    weights = seeded(model).state_dict()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1).state_dict()
    torch.save({"epoch": 90, "arch": name, key: weights, "optimizer": optimizer} if key else weights, "model.pth")
    report(name, torchvision, "model.pth", model)


if __name__ == "__main__":
    torch.manual_seed(0)
    pretrained("bert", transformers.BertForPreTraining, max_position_embeddings=10, **BERT)
    pretrained("roberta", transformers.RobertaForMaskedLM, max_position_embeddings=10, type_vocab_size=1, **BERT)
    pretrained("distilbert", transformers.DistilBertForMaskedLM, max_position_embeddings=10, n_layers=1, n_heads=2,
               dim=8, hidden_dim=12)  # fmt: skip
    pretrained("gpt2", transformers.GPT2Model, n_positions=5, n_ctx=5, n_embd=4, n_layer=2, n_head=2)
    models = torchvision.models
    vision("shufflenet", models.ShuffleNetV2([1, 1, 1], [2, 4, 4, 4, 6], num_classes=3))
    vision("densenet", models.DenseNet(2, (1, 1), 2, bn_size=2, num_classes=3))
    vision("training", models.DenseNet(3, (2,), 4, bn_size=1, num_classes=2), "state_dict")

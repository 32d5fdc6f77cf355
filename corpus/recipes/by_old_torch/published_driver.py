"""Runs under an old torch, as driver.py does. It saves the values of the `published` cases that its arguments name."""

import inspect
import json
import sys
from collections import OrderedDict

import numpy as np
import torch
from driver import RELEASE, describe, filled, in_hex, ramp
from torch import nn


def model(**layers):
    return filled(nn.Sequential(OrderedDict(sorted(layers.items()))))


def convolutions():
    return model(conv1=nn.Conv2d(3, 2, 3), conv2=nn.Conv2d(2, 4, 1), out=nn.Conv2d(4, 1, (1, 2), bias=False))


def normed():
    block = nn.Sequential(nn.Conv2d(3, 2, 3, bias=False), nn.BatchNorm2d(2), nn.ReLU())
    return model(features=block, head=nn.Linear(2, 3))


def perceptron():
    return model(actor=nn.Sequential(nn.Linear(4, 3), nn.Tanh(), nn.Linear(3, 2)), critic=nn.Linear(4, 1))


def parallel(module):
    """With the names that DataParallel gives."""
    return model(module=module)


def early(module):
    """The state dict as releases up to 0.4.0 gave it, with no `_metadata` and no count of batches."""
    return OrderedDict(entry for entry in module.state_dict().items() if "num_batches" not in entry[0])


def permuted():
    module = convolutions()
    module.conv1.weight.data = ramp((3, 3, 3, 2)).permute(3, 2, 0, 1)  # As converted from another framework.
    return module.state_dict()


def training():
    numbers = [47163075480936 + 80 * n for n in range(6)]  # An optimizer knew its parameters by their addresses.
    moments = [{"momentum_buffer": ramp(p.shape, 100 + 20 * n)} for n, p in enumerate(perceptron().parameters())]
    group = {"lr": 0.01, "momentum": 0.9, "nesterov": False, "params": numbers}
    optimizer = {"state": {n: moments[i] for i, n in enumerate(numbers)}, "param_groups": [group]}
    settings = {"data": ["train"], "batch_size": 256, "resume": "", "seed": None}
    return {"epoch": 30, "state_dict": early(perceptron()), "best": 0.25, "optimizer": optimizer, "args": settings}


def lightning():
    loops = {"fit_loop": {"state_dict": {}, "epoch_progress": {"total": {"ready": 50, "completed": 49}}}}
    progress = {"epoch": 49, "global_step": 1400, "pytorch-lightning_version": "2.0.9"}
    return dict(progress, state_dict=convolutions().state_dict(), loops=loops, hparams={"channels": [2, 4]})


class Scripted(torch.jit.ScriptModule):
    def __init__(self, inner=None):
        super(Scripted, self).__init__()
        self.weight = nn.Parameter(ramp((2, 3), 1 if inner is None else 20))
        self.register_buffer("basis", ramp((3,), 10 if inner is None else 30))
        if inner is not None:
            self.decoder = inner

    @torch.jit.script_method
    def forward(self, x):
        return x * self.weight + self.basis


VALUES = {
    "convolutions": lambda: convolutions().state_dict(),
    "batch-norm": lambda: normed().state_dict(),
    "perceptron": lambda: perceptron().state_dict(),
    "parallel": lambda: parallel(normed()).state_dict(),
    "permuted": permuted,
    "no-metadata": lambda: OrderedDict(normed().state_dict().items()),
    "early": lambda: early(convolutions()),
    "early-batch-norm": lambda: early(normed()),
    "early-parallel": lambda: early(parallel(normed())),
    "epoch": lambda: {"epoch": 20, "state_dict": parallel(convolutions()).state_dict()},
    "settings": lambda: {"net": "Net(2, 3)", "cfg": [2, 3], "state_dict": normed().state_dict()},
    "early-best": lambda: {"best_prec1": 91.75, "state_dict": early(parallel(normed()))},
    "early-epoch": lambda: {"epoch": 9, "state_dict": early(normed())},
    "early-training": training,
    "lightning": lightning,
    "whole": lambda: {"epoch": 50, "model": convolutions()},
    "whole-half": lambda: {"epoch": -1, "best_fitness": np.array([0.75]), "model": normed().half(), "optimizer": None},
    "scripted": lambda: Scripted(Scripted()),
}


def pickle_as(release):
    def geometry(tensor):
        return tensor.storage(), tensor.storage_offset(), tuple(tensor.size()), tensor.stride()

    if release == "0.3":
        torch.Tensor.__reduce_ex__ = lambda self, _: (torch._utils._rebuild_tensor, geometry(self))
        nn.Parameter.__reduce_ex__ = lambda self, _: (nn.Parameter, (self.data,), (True, False, None))
    if release == "0.4":
        torch.Tensor.__reduce_ex__ = lambda self, _: (torch._utils._rebuild_tensor_v2, geometry(self) + (False, None))


def main():
    real = torch.Tensor.__reduce_ex__, nn.Parameter.__reduce_ex__
    for name, kind, device, imitated in json.loads(sys.argv[1]):
        value = VALUES[kind]()
        description = describe(value)
        if kind == "scripted":
            value.save("model.pt")
            loaded = torch.jit.load("model.pt")
        else:
            torch.Tensor.__reduce_ex__, nn.Parameter.__reduce_ex__ = real
            pickle_as(imitated)
            torch.serialization.location_tag = lambda _, tag=str(device): tag
            if RELEASE < (1, 6):  # A whole module would embed torch's source and this machine's paths.
                inspect.getsourcefile, inspect.getsource = lambda _: "module.py", lambda _: "pass\n"
                torch.serialization.get_source_lines_and_file = lambda *_: (["pass\n"], 1, "module.py")
            torch.save(value, "model.pt")
            loaded = torch.load("model.pt", map_location="cpu")
        if json.dumps(describe(loaded), sort_keys=True) != json.dumps(description, sort_keys=True):
            raise SystemExit("this release does not read back " + name)
        print(json.dumps({"value": description, "hex": in_hex("model.pt")}))


main()

"""Runs under an old torch, so it keeps to what Python 2.7 and 3.6 share. It prints one JSON line for each file.

Each value is described before it is saved, and each file is read back by the release that wrote it.
"""

import binascii
import inspect
import io
import json
import os
import pickle
from collections import OrderedDict

import numpy as np
import torch
from torch import nn

RELEASE = tuple(int(part) for part in torch.__version__.split(".")[:2])


def ramp(shape, start=1):
    count = 1
    for size in shape:
        count *= size
    return (torch.arange(start, start + count, dtype=torch.float32) + 0.5).reshape(shape)


def describe(value):
    """Enough of the canonical form to name the tensors."""
    if isinstance(value, nn.Module):
        return {"type": "record", "state": describe(value.state_dict())}
    if isinstance(value, dict):
        return {"type": "dict", "entries": [[key, describe(item)] for key, item in value.items()]}
    if isinstance(value, (list, tuple)):
        return {"type": "list", "items": [describe(item) for item in value]}
    if isinstance(value, np.ndarray):
        data = binascii.hexlify(value.tobytes()).decode()
        return {"type": "numpy_array", "dtype": value.dtype.name, "shape": list(value.shape), "data": data}
    if not torch.is_tensor(value):
        return None
    node = {"type": "tensor", "kind": "dense", "dtype": str(value.dtype)[len("torch.") :], "shape": list(value.shape)}
    if value.is_sparse:
        node["kind"] = "sparse_coo"
        parts = {"indices": describe(value._indices()), "values": describe(value._values())}
        node["parts"] = {name: {key: part[key] for key in ("dtype", "shape", "data")} for name, part in parts.items()}
        value = value.to_dense()
    elif getattr(value, "is_sparse_csr", False):
        node["kind"] = "sparse_csr"
        parts = {name: describe(getattr(value, name)()) for name in ("crow_indices", "col_indices", "values")}
        node["parts"] = {name: {key: part[key] for key in ("dtype", "shape", "data")} for name, part in parts.items()}
        value = value.to_dense()
    elif getattr(value, "is_quantized", False):
        node["kind"] = "quantized"
        if "channel" in str(value.qscheme()):
            scales, zeros = value.q_per_channel_scales().tolist(), value.q_per_channel_zero_points().tolist()
            node.update(scales=scales, zero_points=zeros, axis=value.q_per_channel_axis())
        else:
            node.update(scales=[value.q_scale()], zero_points=[value.q_zero_point()], axis=None)
        value = value.int_repr()
    node["data"] = binascii.hexlify(value.detach().contiguous().numpy().tobytes()).decode()
    return node


def emit(name, value, save, load):
    description = describe(value)
    save(value, "model.pt")
    if describe(load("model.pt")) != description:
        raise SystemExit("this release does not read back its own " + name)
    print(json.dumps({"name": name, "value": description, "hex": in_hex("model.pt")}))


def in_hex(path):
    with open(path, "rb") as file:
        return binascii.hexlify(file.read()).decode()


def load(path):
    return torch.load(path, **({"weights_only": False} if RELEASE >= (2, 0) else {}))


def filled(module):
    for number, tensor in enumerate(module.state_dict().values()):
        tensor.copy_(ramp(tensor.shape, 10 * number + 1))
    return module


class Scale(torch.jit.ScriptModule):
    def __init__(self, start):
        super(Scale, self).__init__()
        self.weight = nn.Parameter(ramp((3, 2), start).t())
        self.register_buffer("steps", torch.tensor(start + 7))
        self.register_buffer("shift", ramp((5,), start + 10).half()[2:])

    @torch.jit.script_method
    def forward(self, x):
        return x * self.weight


class Stack(torch.jit.ScriptModule):
    def __init__(self):
        super(Stack, self).__init__()
        self.gain = nn.Parameter(ramp((2,), 60))
        self.first, self.second = Scale(1), Scale(30)

    @torch.jit.script_method
    def forward(self, x):
        return self.second(self.first(x))


class Wrapper(torch.jit.ScriptModule):
    def __init__(self, inner):
        super(Wrapper, self).__init__()
        self.inner = inner

    @torch.jit.script_method
    def forward(self, x):
        return self.inner(x)


def checkpoint():
    model, whole = filled(nn.Sequential(nn.Linear(3, 2), nn.BatchNorm1d(2))), ramp((3, 4), 80)
    parts = [("epoch", 2**40), ("model", model.state_dict()), ("view", whole.t()[1:]), ("bytes", whole.byte())]
    return OrderedDict(parts + [("parameter", nn.Parameter(ramp((2,), 95)))])


def eager():
    emit("checkpoint", checkpoint(), torch.save, load)
    # A whole module would embed torch's source and this machine's paths.
    real = inspect.getsourcefile, inspect.getsource
    inspect.getsourcefile, inspect.getsource = lambda _: "module.py", lambda _: "pass\n"
    torch.serialization.get_source_lines_and_file = lambda *_: (["pass\n"], 1, "module.py")
    emit("module", filled(nn.Conv2d(2, 3, (1, 2))), torch.save, load)
    inspect.getsourcefile, inspect.getsource = real
    if RELEASE == (1, 4):
        emit(
            "zip", checkpoint(), lambda value, path: torch.save(value, path, _use_new_zipfile_serialization=True), load
        )
        emit("pickle", checkpoint(), dump_pickle, load_pickle)


def dump_pickle(value, path):
    with open(path, "wb") as file:
        pickle.dump(value, file, 2)


def load_pickle(path):
    with open(path, "rb") as file:
        return pickle.load(file)


def special():
    def with_control(name, tensor):
        emit(name, OrderedDict([("value", tensor), ("control", ramp((2, 3), 71))]), torch.save, load)

    if RELEASE == (1, 2):
        with_control("quantized", torch.quantize_linear(ramp((2, 3)), 0.25, -3, torch.qint8))
    if RELEASE == (1, 4):
        scales, zeros = torch.tensor([0.5, 0.25], dtype=torch.float64), torch.tensor([1, -2])
        with_control("per-channel", torch.quantize_per_channel(ramp((2, 3)), scales, zeros, 0, torch.qint8))
    if RELEASE == (1, 10):
        with_control("sparse", torch.sparse_coo_tensor([[0, 1], [2, 0]], ramp((2,)), (2, 3)))
    if RELEASE == (1, 13):
        with_control("sparse-csr", torch.sparse_csr_tensor([0, 1, 3], [2, 0, 1], ramp((3,)), (2, 3)))


def save_package(value, path):
    with torch.package.PackageExporter(path) as exporter:
        exporter.extern("**")
        exporter.save_pickle("model", "model.pkl", value)


class Exported(nn.Module):
    def __init__(self):
        super(Exported, self).__init__()
        self.weight = nn.Parameter(ramp((2,)))
        self.register_buffer("mean", ramp((3, 2), 11).t())

    def forward(self, x):
        return x * self.weight


class WithConstant(Exported):
    def __init__(self):
        super(WithConstant, self).__init__()
        self.constant = ramp((2,), 21)

    def forward(self, x):
        return x * self.weight + self.constant


def save_export(model, path):
    program, buffer = torch.export.export(model, (ramp((2,)),)), io.BytesIO()
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)
    torch.export.save(program, buffer)
    with open(path, "wb") as file:
        file.write(buffer.getvalue())


def load_export(path):
    with open(path, "rb") as file:
        program = torch.export.load(io.BytesIO(file.read()))
    return OrderedDict(program.state_dict, **getattr(program, "constants", {}))


def exports():
    value = Exported().state_dict()
    if RELEASE == (2, 1):  # Its program has names of its own, and only the weights that are used.
        value = torch.export.export(Exported(), (ramp((2,)),)).state_dict
    emit("export", value, lambda _, path: save_export(Exported(), path), load_export)
    if RELEASE == (2, 7):
        model = WithConstant()
        value = OrderedDict(model.state_dict(), constant=model.constant)
        emit("export-constant", value, lambda _, path: save_export(model, path), load_export)


def distributed():
    from torch.distributed import checkpoint

    value, loaded = {"weight": ramp((2, 3))}, {"weight": torch.zeros(2, 3)}
    description = describe(value)
    checkpoint.save_state_dict(value, checkpoint.FileSystemWriter("folder"), no_dist=True)
    checkpoint.load_state_dict(loaded, checkpoint.FileSystemReader("folder"), no_dist=True)
    if describe(loaded) != description:
        raise SystemExit("this release does not read back its own distributed checkpoint")
    files = {name: in_hex(os.path.join("folder", name)) for name in os.listdir("folder")}
    print(json.dumps({"name": "distributed", "value": description, "files": files}))


def main():
    if RELEASE >= (2, 7) or torch.__version__.startswith("2.1.0"):
        exports()
        return
    emit("script", Stack(), lambda module, path: module.save(path), torch.jit.load)
    if RELEASE == (1, 2):
        emit("script-nested", Wrapper(Wrapper(Scale(1))), lambda module, path: module.save(path), torch.jit.load)
    if RELEASE == (2, 1):
        distributed()
    eager()
    special()
    if RELEASE == (1, 10):
        emit(
            "package",
            checkpoint(),
            save_package,
            lambda path: torch.package.PackageImporter(path).load_pickle("model", "model.pkl"),
        )


if __name__ == "__main__":
    main()

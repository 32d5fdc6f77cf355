"""The `core` profile: the basics of what torch.save writes by default."""

import argparse
import io
import sys
import tempfile
import types
from collections import OrderedDict
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
from torch import nn

from recipes.by_torch.saving import TAGGED, WRITER, filled, located, ramp, saved, then_control, without_crcs
from recipes.drafts import Draft


def cases() -> Iterator[Draft]:
    yield from _state_dicts()
    yield from _training_checkpoints()
    yield from _nesting()
    yield from _values_beside_tensors()
    yield from _objects_beside_tensors()
    yield from _devices()
    yield from _file_names()


def small_network() -> Any:
    return filled(nn.Sequential(nn.Conv2d(1, 2, (2, 3)), nn.BatchNorm2d(2), nn.Flatten(), nn.Linear(2, 3)))


def training_checkpoint(optimizer_class: Any, **options: Any) -> dict[str, Any]:
    model = filled(nn.Linear(3, 2))
    optimizer = optimizer_class(model.parameters(), lr=0.125, **options)
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, step_size=7, gamma=0.25)
    model(ramp(1, 3)).sum().backward()
    optimizer.step()
    scheduler.step()
    parts = {"model": model, "optimizer": optimizer, "scheduler": scheduler}
    return {"epoch": 12, **{name: part.state_dict() for name, part in parts.items()}, "loss": 0.3125}


def _state_dicts() -> Iterator[Draft]:
    yield saved(
        "core/one-tensor",
        "A dict with one float32 matrix.",
        "tensor.content checkpoint.storage-key zip.sizes zip.data-offset checkpoint.other-records",
        {"weight": ramp(2, 3)},
    )
    yield saved("core/root-tensor", "A tensor that is the whole value.", "name.path", ramp(3, 2), tags="root-tensor")
    yield saved(
        "core/state-dict",
        "A state dict: an OrderedDict that BUILD then gives its _metadata.",
        "value.ordered-dict",
        filled(nn.Linear(3, 2)).state_dict(),
        tags="state-dict",
    )
    yield saved(
        "core/state-dict-with-buffers",
        "The state dict of a network with batch norm, whose counter is an int64 scalar.",
        "value.ordered-dict tensor.shape",
        small_network().state_dict(),
        tags="state-dict scalar",
    )
    yield saved(
        "core/ordered-dict",
        "An OrderedDict with no _metadata.",
        "value.ordered-dict",
        OrderedDict(z=ramp(2), a=ramp(3, start=5)),
    )
    yield saved(
        "core/parameter",
        "A parameter, which wraps its tensor in a second call.",
        "tensor.parameter",
        then_control(weight=nn.Parameter(ramp(2, 2))),
        tags="parameter",
    )
    yield saved(
        "core/frozen-parameter",
        "An integer parameter that needs no gradient.",
        "tensor.parameter",
        then_control(ids=nn.Parameter(ramp(3, dtype=torch.int64), requires_grad=False)),
        tags="parameter",
    )
    yield saved(
        "core/requires-grad",
        "A plain tensor that requires a gradient.",
        "tensor.content",
        then_control(leaf=ramp(3).requires_grad_()),
    )
    tied = filled(nn.ModuleDict({"embed": nn.Embedding(3, 2), "head": nn.Linear(2, 3, bias=False)}))
    tied["head"].weight = tied["embed"].weight
    yield saved(
        "core/tied-weights",
        "Tied weights in a state dict: two tensors over one storage.",
        "name.tied storage.sharing",
        tied.state_dict(),
        tags="tied state-dict",
    )
    shared = ramp(2, 2)
    yield saved(
        "core/one-tensor-twice",
        "One tensor object under two keys, the second from the memo.",
        "name.tied value.sharing pickle.memo",
        then_control(first=shared, second=shared),
        tags="tied",
    )
    yield saved(
        "core/equal-tensors",
        "Two tensors with equal content and storages of their own.",
        "storage.sharing",
        then_control(first=ramp(3), second=ramp(3)),
    )
    yield saved(
        "core/twelve-storages",
        "Twelve storages, so that the key 10 sorts before the key 2.",
        "checkpoint.storage-key zip.lookup",
        {f"layer{n}": ramp(2, start=3 * n) for n in range(12)},
    )
    yield saved(
        "core/long-memo",
        "Enough tensors that memo indexes need four bytes.",
        "pickle.memo",
        {f"t{n}": ramp(1, start=n) for n in range(48)} | dict.fromkeys(("again", "and again"), ramp(2)),
        tags="long-memo",
    )
    mixed = {name: ramp(3, dtype=getattr(torch, name)) for name in ("bfloat16", "int64", "uint8", "float16", "float32")}
    yield saved(
        "core/mixed-dtypes",
        "Storages of five dtypes in one file.",
        "storage.class",
        mixed,
        tags="bfloat16 float16 int64 uint8",
    )
    with without_crcs():
        unchecked = saved(
            "zip/zero-crc",
            "Saved with compute_crc32 off, so that every CRC is zero.",
            "zip.crc",
            then_control(weight=ramp(3)),
            tags="zero-crc",
        )
    yield unchecked


def _training_checkpoints() -> Iterator[Draft]:
    yield saved(
        "core/adam-checkpoint",
        "A training checkpoint with Adam's state, whose keys are integers.",
        "name.path name.keys pickle.float",
        training_checkpoint(torch.optim.Adam),
        root_key="model",
        tags="optimizer int-keys nested",
    )
    yield saved(
        "core/sgd-checkpoint",
        "A training checkpoint with SGD's momentum buffers.",
        "name.path name.keys",
        training_checkpoint(torch.optim.SGD, momentum=0.5),
        root_key="model",
        tags="optimizer int-keys nested",
    )
    lightning = {
        "epoch": 3,
        "global_step": 70000,
        "state_dict": small_network().state_dict(),
        "callbacks": {
            "ModelCheckpoint{'monitor': 'loss'}": {"best_model_score": torch.tensor(0.625), "dirpath": "runs"}
        },
        "optimizer_states": [],
        "hyper_parameters": {"lr": 0.001},
    }
    yield saved(
        "core/trainer-checkpoint",
        "A trainer's .ckpt, with the weights under state_dict and a score among the callbacks.",
        "name.path",
        lightning,
        root_key="state_dict",
        suffix=".ckpt",
        tags="nested",
    )
    twins = {
        "model": filled(nn.Linear(2, 2)).state_dict(),
        "ema": {"weight": ramp(2, 2, start=40), "bias": ramp(2, start=50)},
    }
    yield saved(
        "core/same-leaf-names",
        "Two nested dicts with the same keys and different tensors.",
        "name.path",
        twins,
        root_key="ema",
        tags="nested",
    )


def _nesting() -> Iterator[Draft]:
    yield saved(
        "core/nested-dicts",
        "Tensors one, two and three dicts deep.",
        "name.path",
        then_control(a={"b": {"c": ramp(2)}, "d": ramp(3, start=5)}),
        tags="nested",
    )
    yield saved(
        "core/list-of-tensors",
        "Tensors in a list.",
        "name.path pickle.containers",
        then_control(layers=[ramp(2), ramp(3, start=5)]),
        tags="sequence",
    )
    yield saved(
        "core/tuples-of-tensors",
        "Tensors in tuples of one to four items, each with its own opcode.",
        "name.path pickle.containers",
        then_control(**{f"of{n}": tuple(ramp(1, start=10 * n + i) for i in range(n)) for n in range(1, 5)}),
        tags="sequence",
    )
    yield saved(
        "core/root-list",
        "A list that is the whole value.",
        "name.path",
        [ramp(2), {"inner": ramp(3, start=5)}],
        tags="sequence",
    )
    yield saved(
        "core/int-keys",
        "A dict whose keys are integers.",
        "name.keys",
        then_control(state={7: ramp(2), 0: ramp(2, start=5), -3: ramp(2, start=9)}),
        tags="int-keys nested",
    )
    yield saved(
        "core/unicode-keys",
        "Keys with accents, CJK and a character beyond 16 bits.",
        "name.keys pickle.text",
        then_control(**{"größe": ramp(2), "重み": ramp(2, start=5), "w😀": ramp(2, start=9)}),
        tags="unicode",
    )
    yield saved(
        "core/long-key",
        "A key of 300 characters.",
        "name.keys pickle.text",
        then_control(**{"block." * 49 + "weight": ramp(2)}),
    )
    yield saved(
        "core/empty-containers",
        "An empty dict, list, tuple and OrderedDict.",
        "pickle.containers",
        then_control(a={}, b=[], c=(), d=OrderedDict()),
    )


def _values_beside_tensors() -> Iterator[Draft]:
    for name, description, rules, value in (
        ("floats", "Floats, which are big-endian", "pickle.float", [0.1, -2.5e-300, 1e21, -0.0]),
        ("infinite-floats", "Infinities and a NaN", "pickle.float", [float("inf"), float("-inf"), float("nan")]),
        (
            "small-ints",
            "Integers of one, two and four bytes",
            "pickle.integer",
            [0, 255, 256, 65535, 65536, -1, -(2**31)],
        ),
        (
            "long-ints",
            "Integers beyond 32 bits, as token counts and seeds are",
            "pickle.integer",
            [2**31, -(2**40), 2**64 - 1],
        ),
        ("none-and-bools", "None, True and False", "pickle.opcodes", [None, True, False]),
        ("text", "Empty text, and text with a line break", "pickle.text", ["", "two\nlines"]),
        (
            "bytes",
            "Bytes, which protocol 2 spells as a call of _codecs.encode",
            "value.standard pickle.bytes",
            b"\x00\x7f\x80\xff",
        ),
        ("long-list", "A list of 1,001 items, which takes two batches", "pickle.containers", list(range(1001))),
        ("torch-size", "A torch.Size", "value.device", torch.Size([3, 224, 7])),
        ("torch-dtype", "A dtype, which is a global that nothing calls", "value.device pickle.global", torch.bfloat16),
        ("device", "A torch.device with no index", "value.device", torch.device("cpu")),
        ("device-with-index", "A torch.device with an index", "value.device", torch.device("cuda", 1)),
    ):
        yield saved(
            f"core/beside-{name}", f"{description}, before a tensor.", rules, then_control(value=value), tags=name
        )


def _objects_beside_tensors() -> Iterator[Draft]:
    arguments = argparse.Namespace(lr=0.125, arch="tiny", steps=[30, 60], resume=None)
    yield saved(
        "core/beside-namespace",
        "An argparse.Namespace, before a tensor.",
        "value.record",
        then_control(args=arguments),
        tags="record",
    )
    yield saved(
        "core/beside-numpy-scalar",
        "A NumPy scalar, as a metric often is, before a tensor.",
        "numpy.values",
        then_control(best=np.float64(0.8125)),
        tags="numpy",
    )
    project: Any = types.ModuleType("absent_training_script")
    project.Settings = type("Settings", (), {"__module__": project.__name__})
    settings = project.Settings()
    settings.lr, settings.arch = 0.125, "tiny"
    with mock.patch.dict(sys.modules, {project.__name__: project}):
        draft = saved(
            "core/beside-unknown-class",
            "An instance of a class that cannot be imported, before a tensor.",
            "value.record",
            then_control(settings=settings),
            tags="record",
            read_by=f"{WRITER}, where the class can be imported",
        )
        assert vars(torch.load(io.BytesIO(draft.data), weights_only=False)["settings"]) == vars(settings)
    yield draft


def _devices() -> Iterator[Draft]:
    for profile, name, tags in (
        ("core", "cuda", ["cuda:0"]),
        ("core", "two-gpus", ["cuda:1", "cuda:15"]),
        ("core", "mps", ["mps"]),
        ("tensors", "xpu", ["xpu:1"]),
        ("tensors", "cuda-without-index", ["cuda"]),
        ("tensors", "custom-backend", ["npu:0"]),
    ):
        tensors = {f"weight{n}": ramp(2, 2, start=5 * n) for n in range(len(tags))}
        with located(*zip(tensors.values(), tags, strict=True)):
            draft = saved(
                f"{profile}/location-{name}",
                f"Storages tagged {' and '.join(tags)}, beside one on the CPU.",
                "storage.location",
                then_control(**tensors),
                tags="device",
                synthesised=TAGGED,
            )
        yield draft


def _file_names() -> Iterator[Draft]:
    for name, file_name, description in (
        ("folder-from-file-name", "pytorch_model.bin", "The archive's folder is pytorch_model, not archive."),
        ("folder-with-dots", "my model.v2.final.pth", "The archive's folder has a space and dots in it."),
        ("folder-named-data", "data.pt", "The archive's folder is called data, like the folder of storages."),
    ):
        value = then_control(weight=ramp(3))
        with tempfile.TemporaryDirectory() as folder:
            torch.save(value, Path(folder) / file_name)
            content = (Path(folder) / file_name).read_bytes()
        yield saved(
            f"core/{name}",
            description,
            "zip.prefix",
            value,
            content=content,
            suffix=Path(file_name).suffix,
            tags="prefix",
        )

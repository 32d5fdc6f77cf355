"""Every quantized module of `torch.ao.nn`, saved whole and scripted. Those that pickle alike share a case."""

import importlib
import io
import pkgutil
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch
from torch import nn
from torch.ao.nn import quantizable, quantized
from torch.ao.nn.intrinsic import quantized as fused
from torch.ao.nn.quantized import dynamic, reference
from torch.ao.nn.sparse import quantized as sparse

from recipes.by_torch.saving import WRITER, module_expectation, ramp, saved, then_control
from recipes.by_torch.torchscript import script_models
from recipes.drafts import Draft
from recipes.edits import rezip, unzip

RELEASE = "2.14.1"
"""It needs `torch.jit`, which 2.16 no longer has."""

# By the start of a class's full name, after `torch.ao.nn.`.
EXCUSED = {
    "qat.": "It trains in floats, and pickles as any module does.",
    "intrinsic.qat.": "It trains in floats, and pickles as any module does.",
    "intrinsic.modules.fused.": "It is a Sequential of float modules.",
}
# torch.jit.script fails on each of their modules.
NOT_SCRIPTED = "reference", "reference-rnn"
# Their values would be mostly empty tables of hooks, and a listing has all their tensors.
LONG_AND_UNPACKED = "quantizable", "norms", "weightless", "reference", "reference-rnn"

Family = tuple[str, str, list[Any]]


def cases() -> Iterator[Draft]:
    torch.manual_seed(0)
    covered = set()
    with script_models() as models:
        for name, what, modules in _families():
            members = {f"m{number}": module for number, module in enumerate(modules)}
            covered |= {base for module in modules for part in module.modules() for base in type(part).__mro__}
            yield _as_torch_reads(_whole(name, what, members))
            if name not in NOT_SCRIPTED:
                yield _as_torch_reads(_scripted(name, what, models.Holder(ramp(2, start=71), **members)))
    if missing := sorted(name for name, cls in _classes() if cls not in covered and not name.startswith((*EXCUSED,))):
        raise ValueError(f"neither a case nor EXCUSED has {', '.join(missing)}")


def _classes() -> Iterator[tuple[str, type]]:
    prefix = "torch.ao.nn."
    for found in pkgutil.walk_packages(torch.ao.nn.__path__, prefix):
        for name, value in vars(importlib.import_module(found.name)).items():
            if isinstance(value, type) and issubclass(value, nn.Module) and value.__module__ == found.name:
                yield f"{found.name.removeprefix(prefix)}.{name}", value


def _as_torch_reads(draft: Draft) -> Draft:
    if draft.id == "torchscript/quantized-ao-embedding-4-bit":
        return draft.either("torch.jit.load takes each element for a byte, and finds the storage too short.")
    if draft.id.endswith("sparse-linear"):
        file = io.BytesIO(draft.data)
        torch.jit.load(file) if draft.container == "torchscript" else torch.load(file, weights_only=False)
        return replace(draft, read_by=f"{WRITER}, with the engine {torch.backends.quantized.engine}")
    return draft


def _whole(name: str, what: str, members: dict[str, Any]) -> Draft:
    rules, value = "name.module quantized.content", then_control(model=nn.ModuleDict(members))
    fields: dict[str, Any] = {"tags": "module quantized", "tensors_only": name in LONG_AND_UNPACKED}
    return saved(f"tensors/quantized-ao-{name}", f"Whole modules: {what}.", rules, value, **fields)


def _scripted(name: str, what: str, holder: Any) -> Draft:
    module, buffer = torch.jit.script(holder), io.BytesIO()
    torch.jit.save(module, buffer)
    declared: dict[str, Any] = {}
    others: dict[str, Any] = {}
    _sort_attributes(module, "", declared, others)
    expect = module_expectation(declared, **others)
    for row in expect["tensors"]:
        row["path"] = row["name"].split(".")
    sources = dict.fromkeys(record for record in unzip(buffer.getvalue()) if record.endswith(".debug_pkl"))
    return Draft(
        f"torchscript/quantized-ao-{name}",
        f"Scripted modules: {what}.",
        "torchscript",
        "torchscript.state quantized.content",
        rezip(buffer.getvalue(), sources, deflate=("code/",)),
        expect,
        "torchscript",
        tags="module quantized",
        writer=WRITER,
        synthesised="The debug records, which hold torch's source and its paths, were left out by Python's zipfile.",
        varies=True,
    )


def _sort_attributes(module: Any, prefix: str, declared: dict[str, Any], others: dict[str, Any]) -> None:
    """What a script module holds in memory: its parameters and buffers, and all the rest."""
    if module._c._has_method("__getstate__"):
        others[prefix[:-1]] = _unpacked(module._c._get_method("__getstate__")())
        return
    own = dict(module.named_parameters(recurse=False)) | dict(module.named_buffers(recurse=False))
    children = dict(module.named_children())
    for name, value in torch._C._jit_debug_module_iterators(module._c)["named_attributes"]:
        if name in children:
            _sort_attributes(children[name], f"{prefix}{name}.", declared, others)
        else:
            (declared if name in own else others)[prefix + name] = _unpacked(value)


def _unpacked(value: Any) -> Any:
    if isinstance(value, torch.ScriptObject):
        return _unpacked(value.__getstate__()[0])  # Python's pickler is also given the name of the class.
    return [*map(_unpacked, value)] if isinstance(value, list | tuple) else value


def _by_tensor(*shape: int, start: int = 1) -> Any:
    return torch.quantize_per_tensor(ramp(*shape, start=start), 0.5, 0, torch.qint8)


def _weighted(*modules: Any, bias: int = 2) -> list[Any]:
    """Give each its own weights, in place of memory that was never set."""
    for number, module in enumerate(modules):
        module.set_weight_bias(_by_tensor(*module.weight().shape, start=number + 1), ramp(bias, start=number + 21))
    return list(modules)


def _filled(*modules: Any) -> list[Any]:
    for module in modules:
        for number, tensor in enumerate(module.parameters()):
            tensor.data.copy_(ramp(*tensor.shape, start=number + 1))
    return list(modules)


def _table(cls: Any, dtype: Any) -> Any:
    module, scales, zeros = cls(3, 4, dtype=dtype), torch.tensor([0.5, 1, 2]), torch.tensor([1.0, 0, -2])
    module.set_weight(torch.quantize_per_channel(ramp(3, 4), scales, zeros, 0, dtype))
    return module


def _dynamic(dtype: Any, *modules: Any) -> list[Any]:
    return [*torch.ao.quantization.quantize_dynamic(nn.Sequential(*_filled(*modules)), dtype=dtype)]


def _calibrated(module: Any, observed: Any, converted: Any, *inputs: Any) -> Any:
    module.qconfig = torch.ao.quantization.default_qconfig
    watched = observed.from_float(_filled(module.eval())[0])
    watched(*inputs)
    return converted(watched)


def _sparse(cls: Any) -> Any:
    module = cls(4, 2, row_block_size=1, col_block_size=4)
    module.set_weight_bias(_by_tensor(2, 4), ramp(2, start=21), 1, 4)
    return module


def _families() -> Iterator[Family]:
    yield from _packed()
    yield from _recurrent()
    yield from _unpacked_weights()


def _packed() -> Iterator[Family]:
    linears = quantized.Linear(3, 2), fused.LinearReLU(3, 2), fused.LinearLeakyReLU(3, 2, 0.25), fused.LinearTanh(3, 2)
    yield "linear", "Linear, and its fused forms", _weighted(*linears)
    linears_of_floats = dynamic.Linear(3, 2), fused.dynamic.LinearReLU(3, 2)
    yield "dynamic-linear", "the dynamic Linear and LinearReLU", _weighted(*linears_of_floats)
    yield "dynamic-linear-half", "a dynamic Linear that packs float16", _dynamic(torch.float16, nn.Linear(3, 2))
    for name, what, place, names in (
        ("conv", "Conv1d to Conv3d", quantized, "Conv1d Conv2d Conv3d"),
        ("fused-conv", "fused convolutions", fused, "ConvReLU1d ConvReLU2d ConvReLU3d ConvAdd2d ConvAddReLU2d"),
        ("conv-transpose", "transposed convolutions", quantized, "ConvTranspose1d ConvTranspose2d ConvTranspose3d"),
        (
            "dynamic-conv",
            "dynamic convolutions",
            dynamic,
            "Conv1d Conv2d Conv3d ConvTranspose1d ConvTranspose2d ConvTranspose3d",
        ),
    ):
        yield name, what, _weighted(*(getattr(place, each)(2, 2, 1) for each in names.split()))
    tables = [_table(cls, torch.quint8) for cls in (quantized.Embedding, quantized.EmbeddingBag)]
    yield "embedding", "Embedding and EmbeddingBag, whose packed state has a list of tensors", tables
    yield "embedding-4-bit", "an EmbeddingBag of four bits", [_table(quantized.EmbeddingBag, torch.quint4x2)]
    usual, torch.backends.quantized.engine = torch.backends.quantized.engine, "qnnpack"  # The usual one has no sparse.
    yield "sparse-linear", "the sparse Linears", [_sparse(sparse.Linear), _sparse(sparse.dynamic.Linear)]
    torch.backends.quantized.engine = usual


def _recurrent() -> Iterator[Family]:
    yield "dynamic-rnn", "the dynamic LSTM and GRU", _dynamic(torch.qint8, nn.LSTM(2, 1), nn.GRU(2, 1))
    yield "dynamic-rnn-half", "a dynamic LSTM that packs float16", _dynamic(torch.float16, nn.LSTM(2, 1))
    cells = nn.RNNCell(2, 1), nn.LSTMCell(2, 1), nn.GRUCell(2, 1)
    yield "dynamic-cells", "the dynamic RNNCell, LSTMCell and GRUCell", _dynamic(torch.qint8, *cells)
    observable = _filled(quantizable.LSTM(2, 1), quantizable.MultiheadAttention(2, 1))
    yield "quantizable", "the quantizable LSTM and MultiheadAttention, still in floats", observable
    steps = ramp(2, 1, 2)
    lstm = _calibrated(nn.LSTM(2, 1), quantizable.LSTM, quantized.LSTM.from_observed, steps)
    yield "lstm", "the static LSTM", [lstm]

    def converted(watched: Any) -> Any:
        classes = {"observed_to_quantized_custom_module_class": {type(watched): quantized.MultiheadAttention}}
        return torch.ao.quantization.convert(nn.Sequential(watched), convert_custom_config_dict=classes)[0]

    attention = _calibrated(nn.MultiheadAttention(2, 1), quantizable.MultiheadAttention, converted, *[steps] * 3)
    yield "attention", "the static MultiheadAttention", [attention]


def _unpacked_weights() -> Iterator[Family]:
    scale, prelu = (0.5, 3), quantized.PReLU(0.5, 3, 2)
    prelu.set_weight(torch.quantize_per_tensor(ramp(2), 0.5, 1, torch.quint8))
    yield "prelu", "PReLU, whose quantized weight is a plain attribute", [prelu]
    scaled = quantized.Hardswish, quantized.ELU, quantized.LeakyReLU, quantized.Sigmoid
    bare = quantized.ReLU6, quantized.Softmax, quantized.Dropout, quantized.DeQuantize
    functional = quantized.FloatFunctional, quantized.FXFloatFunctional, quantized.QFunctional
    weightless = [quantized.Quantize(*scale, torch.quint8), *(cls(*scale) for cls in scaled)]
    yield "weightless", "those with at most a scale and a zero point", weightless + [c() for c in bare + functional]

    def affine() -> tuple[Any, ...]:
        return nn.Parameter(ramp(2)), nn.Parameter(ramp(2)), *scale

    norms = [cls(2) for cls in (quantized.BatchNorm2d, quantized.BatchNorm3d, fused.BNReLU2d, fused.BNReLU3d)]
    norms += [quantized.LayerNorm([2], *affine()), quantized.GroupNorm(1, 2, *affine())]
    norms += [getattr(quantized, f"InstanceNorm{rank}d")(2, *affine(), affine=True) for rank in (1, 2, 3)]
    yield "norms", "the normalizations", _filled(*norms)
    convolutions = (getattr(reference, f"Conv{kind}{rank}d") for kind in ("", "Transpose") for rank in (1, 2, 3))
    layers = [reference.Linear(3, 2), reference.Embedding(3, 2), reference.EmbeddingBag(3, 2)]
    layers += [cls(1, 2, 1) for cls in convolutions]
    yield "reference", "the reference layers, which keep floats beside their scales", _filled(*layers)
    recurrent = reference.RNNCell, reference.LSTMCell, reference.GRUCell, reference.LSTM, reference.GRU
    yield "reference-rnn", "the recurrent reference layers", _filled(*(cls(2, 1) for cls in recurrent))

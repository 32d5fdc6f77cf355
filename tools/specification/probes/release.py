"""`release.py CASES` prints this torch's entry for `spec/data/releases.json`. It runs from 1.6 on, so on Python 3.8."""

from __future__ import annotations

import inspect
import io
import json
import os
import platform
import sys
import warnings
import zipfile
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import torch

RECONSTRUCTORS_IN = "torch._utils", "torch._tensor", "torch.tensor", "torch.nested._internal.nested_tensor"
SAMPLES = {
    "checkpoint": "core/one-tensor.pt",
    "legacy": "legacy/dtype-float32.pt",
    "tar": "historic/tar-float32.pt",
    "torchscript": "release/1-6-0-script.pt",
}


def works(action: Callable[..., object], *arguments: object, **options: object) -> bool:
    try:
        action(*arguments, **options)
    except Exception:
        return False
    return True


def works_in_a_fork(action: Callable[..., object], argument: object) -> bool:
    """Release 1.10 crashes on a layout that it cannot save."""
    if not (child := os.fork()):
        os._exit(not works(action, argument))
    return os.waitpid(child, 0)[1] == 0


def saved(value: object) -> io.BytesIO:
    torch.save(value, file := io.BytesIO())
    return io.BytesIO(file.getvalue())


def constants(kind: type) -> dict[str, Any]:
    return {str(value).split(".")[-1]: value for value in vars(torch).values() if isinstance(value, kind)}


def save_dtype(dtype: Any) -> None:
    is_quantized = str(dtype).startswith("torch.q")
    saved(torch.quantize_per_tensor(torch.zeros(8), 1.0, 0, dtype) if is_quantized else torch.empty(8, dtype=dtype))


def save_layout(name: str) -> None:
    dense = torch.ones(2, 2)
    special = {
        "strided": lambda: dense,
        "sparse_coo": lambda: dense.to_sparse(),
        "sparse_bsr": lambda: dense.to_sparse_csr().to_sparse_bsr((1, 1)),
        "sparse_bsc": lambda: dense.to_sparse_bsc((1, 1)),
        "jagged": lambda: torch.nested.nested_tensor([dense, dense], layout=torch.jagged),
        "_mkldnn": lambda: dense.to_mkldnn(),
    }
    saved(special[name]() if name in special else getattr(dense, f"to_{name}")())


def reconstructors() -> dict[str, str]:
    found = {}
    for module in (name for name in RECONSTRUCTORS_IN if works(import_module, name)):
        for name, function in vars(import_module(module)).items():
            if name.startswith("_rebuild_"):
                found[f"{module}.{name}"] = ", ".join(inspect.signature(function).parameters)
    return dict(sorted(found.items()))


def reads(cases: Path) -> dict[str, list[str]]:
    """For each call that this release has, the containers whose sample it loads."""
    parameters = inspect.signature(torch.load).parameters
    unrestricted = {"weights_only": False} if "weights_only" in parameters else {}
    calls = {"default": torch.load, "plain": lambda path: torch.load(path, **unrestricted)}
    if unrestricted:
        calls["weights_only"] = lambda path: torch.load(path, weights_only=True)
    if "mmap" in parameters:
        calls["mmap"] = lambda path: torch.load(path, mmap=True, **unrestricted)
    if hasattr(torch.jit, "load"):
        calls["jit"] = torch.jit.load
    return {
        mode: [container for container, sample in SAMPLES.items() if works(call, str(cases / sample))]
        for mode, call in calls.items()
    }


def entry(cases: Path) -> dict[str, Any]:
    file, dtypes, layouts = saved({"weight": torch.ones(1)}), constants(torch.dtype), constants(torch.layout)
    is_zip = zipfile.is_zipfile(file)
    members = zipfile.ZipFile(file).namelist() if is_zip else []
    records = [name.partition("/")[2] for name in members]
    return {
        "release": torch.__version__.partition("+")[0].partition("a0")[0].partition(".post")[0],
        "python": platform.python_version().rpartition(".")[0],
        "container": "checkpoint" if is_zip else "legacy",
        "records": ["data/<key>" if name.startswith("data/") else name for name in records],
        "dtypes": sorted(name for name, dtype in dtypes.items() if works(save_dtype, dtype)),
        "storage_classes": sorted(c.__name__ for c in torch._storage_classes if c.__module__ == "torch"),
        "layouts": {name: works_in_a_fork(save_layout, name) for name in sorted(layouts)},
        "reconstructors": reconstructors(),
        "restricted_by_default": not works(torch.load, saved(Path("any object"))),
        "reads": reads(cases),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)  # A pool of threads does not survive a fork.
    print(json.dumps(entry(Path(sys.argv[1]))))

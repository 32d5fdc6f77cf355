"""Real torch as a loader: one function for each of its entry points. It runs in torch's own environment."""

import io
import os
import pickle
import warnings
from functools import partial
from typing import Any

import torch

from recipes.releases import use_extras

PTFORMAT_DECLARATION = {"name": "torch", "version": torch.__version__, "conversions": ["on-cpu"]}

warnings.simplefilter("ignore")


def plain(path: str, **options: bool) -> Any:
    # Without a GPU, torch loads a storage tagged for one only if it is told where to put it.
    return torch.load(path, map_location="cpu", **({"weights_only": False} | options))


def weights_only(path: str) -> Any:
    return plain(path, weights_only=True)


def mmap(path: str) -> Any:
    return plain(path, mmap=True)


def cpython(path: str) -> Any:
    with open(path, "rb") as file:
        return pickle.load(file, encoding="utf-8")


def jit(path: str) -> Any:
    return torch.jit.load(path, map_location="cpu")


def cpp(path: str) -> Any:
    """C++ `torch::pickle_load`."""
    with open(path, "rb") as file:
        return torch._C._pickle_load_obj(file.read())


def package(path: str, resource: str | None = None) -> Any:
    importer = torch.package.PackageImporter(path)

    def one(name: str) -> Any:
        if name == ".data/extern_modules":
            return "".join(f"{module}\n" for module in importer.extern_modules)
        folder, _, file = name.rpartition("/")
        readers = {"pkl": partial(importer.load_pickle, map_location="cpu"), "py": importer.load_text}
        read = readers.get(file.split(".")[-1], importer.load_binary)
        return read(folder.replace("/", "."), file)

    records = importer.zip_reader.get_all_records()
    names = [name for name in records if name == ".data/extern_modules" or ("/" in name and name[0] != ".")]
    return {name: one(name) for name in names} if resource is None else one(resource)


def export(path: str) -> Any:
    program = torch.export.load(path)
    return {**program.state_dict, **program.constants}


def _zeros(size: Any, dtype: Any) -> Any:
    """`torch.zeros` does not know every dtype."""
    tensor = torch.empty(size, dtype=dtype)
    tensor.untyped_storage().fill_(0)
    return tensor


def distributed(path: str) -> Any:
    use_extras()  # Before the import, which looks for them.
    from torch.distributed import checkpoint
    from torch.testing._internal.subclasses import WrapperSubclass

    torch.serialization.add_safe_globals([WrapperSubclass])
    is_hugging_face = any(name.endswith(".safetensors") for name in os.listdir(path))
    reader = (checkpoint.HuggingFaceStorageReader if is_hugging_face else checkpoint.FileSystemReader)(path)
    metadata = reader.read_metadata().state_dict_metadata
    values = {
        name: _zeros(entry.size, entry.properties.dtype) if hasattr(entry, "size") else io.BytesIO()
        for name, entry in metadata.items()
    }
    try:
        checkpoint.load(values, storage_reader=reader, no_dist=True)
    except checkpoint.CheckpointException as error:  # A refusal, though it derives from BaseException.
        raise RuntimeError(str(error)) from None
    return values

"""torch.distributed.checkpoint fills a state dict that its caller makes: here, from the checkpoint's own metadata."""

import io
import os
from typing import Any

import torch
from torch.distributed import checkpoint

PTFORMAT_DECLARATION = {
    "name": "torch-distributed",
    "version": str(torch.__version__),
    "profiles": ["bundles"],
    "containers": ["distributed"],
    "conversions": [],
}


def zeros(size: Any, dtype: Any) -> Any:
    """`torch.zeros` does not know every dtype."""
    tensor = torch.empty(size, dtype=dtype)
    tensor.untyped_storage().fill_(0)
    return tensor


def load(path: str) -> object:
    is_hugging_face = any(name.endswith(".safetensors") for name in os.listdir(path))
    reader = (checkpoint.HuggingFaceStorageReader if is_hugging_face else checkpoint.FileSystemReader)(path)
    metadata = reader.read_metadata().state_dict_metadata
    values = {
        name: zeros(entry.size, entry.properties.dtype) if hasattr(entry, "size") else io.BytesIO()
        for name, entry in metadata.items()
    }
    try:
        checkpoint.load(values, storage_reader=reader, no_dist=True)
    except checkpoint.CheckpointException as error:  # A refusal, though it derives from BaseException.
        raise RuntimeError(str(error)) from None
    return values

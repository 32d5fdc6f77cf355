"""PaddleNLP's load_torch reads the state dict of a Hugging Face model, from a zip checkpoint, into NumPy arrays."""

from importlib.metadata import version

from paddlenlp.utils import load_torch

PTFORMAT_DECLARATION = {
    "name": "paddlenlp",
    "version": version("paddlenlp"),
    "profiles": ["core", "ecosystem", "published", "zip", "tensors", "pickle", "safety"],
    "conversions": ["raw-bits"],  # Paddle spells bfloat16 as NumPy's uint16.
    "file_name": "pytorch_model.bin",
}


def load(path: str) -> object:
    return load_torch(path)

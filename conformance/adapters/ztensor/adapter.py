"""ztensor opens a file as a flat mapping from names to tensor handles."""

from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

import ztensor

PTFORMAT_DECLARATION = {
    "name": "ztensor",
    "version": version("ztensor"),
    "profiles": ["core", "ecosystem", "published", "zip", "tensors", "pickle", "safety"],
    "reach": "dicts",
    "conversions": [],
}
DTYPES = {
    "bf16": "bfloat16",
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
}


def load(path: str) -> Any:
    return ztensor.open(path)


def ptformat_answer(source: Any, level: str) -> Iterator[dict[str, Any]]:
    with source:
        for tensor in source.values():
            dtype = tensor.logical.replace("f8_", "float8_") if tensor.logical else tensor.dtype
            data = tensor.tobytes().hex()
            yield {"name": tensor.name, "dtype": DTYPES.get(dtype, dtype), "shape": tensor.shape, "data": data}

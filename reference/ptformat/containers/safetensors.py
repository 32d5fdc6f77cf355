"""distributed.md, "Chunks in safetensors": as much of that format as a distributed checkpoint needs."""

import re
from math import prod
from typing import Any

from ptformat.containers.json_documents import Document
from ptformat.containers.zip import UINT64
from ptformat.errors import NEWER, brief
from ptformat.spans import Span
from ptformat.tensors.dense import geometry, view
from ptformat.tensors.dtypes import DTYPES
from ptformat.tensors.kinds import DenseTensor
from ptformat.tensors.storages import Storage, is_count

RULE = "distributed.safetensors"
DTYPE_CODES = {
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    "BF16": "bfloat16",
    "BOOL": "bool",
    "C64": "complex64",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E4M3FNUZ": "float8_e4m3fnuz",
    "F8_E5M2": "float8_e5m2",
    "F8_E5M2FNUZ": "float8_e5m2fnuz",
    "F8_E8M0": "float8_e8m0fnu",
    "F4": "float4_e2m1fn_x2",
}


def is_safetensors(span: Span) -> bool:
    """It begins with the length of its header, which can look like an opcode, or like the start of JSON."""
    return span.head(9)[4:] == b"\0\0\0\0{"


class Safetensors:
    def __init__(self, span: Span) -> None:
        span.require(is_safetensors(span), RULE, "this is not safetensors: it begins with {!r}", span.head(40))
        (length,) = span.unpack(UINT64, 0, RULE, "the length of the header")
        self.header = Document(span.part(UINT64.size, length, RULE, "the header of the safetensors"), RULE)
        self.data = span.after(UINT64.size + length)

    def names(self) -> list[str]:
        return [name for name in self.header.root if name != "__metadata__"]

    def tensor(self, name: str) -> DenseTensor:
        json = self.header
        json.require(name in json.root, "the safetensors have no tensor {!r}", name)
        entry = json.get(json.root, name, dict)
        code, extent = json.get(entry, "dtype", str), json.get(entry, "data_offsets", list)
        dtype, sizes = self.form(code, json.get(entry, "shape", list))
        shape, strides = geometry(sizes, ())
        nbytes = prod(shape) * DTYPES[dtype].size
        fits = len(extent) == 2 and all(map(is_count, extent)) and extent[1] - extent[0] == nbytes
        json.require(fits, "the bytes of {!r} are not as many as its shape needs", name)
        data = self.data.part(extent[0], nbytes, RULE, f"the tensor {brief(name)}")
        return view(Storage.of(dtype, data), 0, shape, strides)

    def form(self, code: str, shape: list[Any]) -> tuple[str, list[Any]]:
        """The dtype and the shape that torch gives it."""
        if code not in DTYPE_CODES and re.fullmatch(r"[A-Z]+[0-9][A-Z0-9_]*", code):
            self.header.span.refuse(f"{self.header.rule}:newer", NEWER, code, "dtype code")
        self.header.require(code in DTYPE_CODES, "{!r} is not the code of a dtype", code)
        if code == "F4":  # safetensors counts numbers of four bits, and torch their pairs.
            is_even = bool(shape) and is_count(shape[-1]) and shape[-1] % 2 == 0
            self.header.require(is_even, "the last size of an F4 tensor is not an even number")
            shape = [*shape[:-1], shape[-1] // 2]
        return DTYPE_CODES[code], shape

    def offsets(self) -> dict[str, tuple[Any, ...]]:
        """Where each tensor begins in the whole that it is a chunk of."""
        text = self.header.get(self.header.get(self.header.root, "__metadata__", dict), "DCP_SHARDING_INFO", str)
        json = Document(Span.of(text.encode("utf-8", "surrogatepass"), self.data.record), RULE)
        found = {name: json.get(json.get(json.root, name, dict), "saved_offsets", list) for name in self.names()}
        return {name: tuple(map(json.integer, offsets)) for name, offsets in found.items()}

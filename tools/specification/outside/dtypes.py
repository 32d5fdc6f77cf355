"""`dtypes.json` has the dtypes of real torch, with their sizes, floats, classes and codes, and no others."""

import io
import json
import re
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch._export.serde.serialize import _TORCH_TO_SERIALIZE_DTYPE

from ptformat_inspector.spec_data import facts
from recipes.releases import use_extras

TORCH = {str(value).removeprefix("torch."): value for value in vars(torch).values() if isinstance(value, torch.dtype)}


def differences() -> Iterator[str]:
    use_extras()
    warnings.simplefilter("ignore")
    rows = {row["name"]: row for row in facts("dtypes")["dtypes"] if torch.__version__ >= (row["since"] or "0")}
    unsavable = {name for name, dtype in TORCH.items() if not attempt(saved, dtype)}
    for what, ours, theirs in (
        ("dtype", rows.keys(), TORCH.keys() - unsavable),
        ("unsavable dtype", set(facts("dtypes")["unsavable"]), unsavable),
    ):
        yield from (f"torch has no {what} {name}" for name in sorted(ours - theirs))
        yield from (f"the data lacks the {what} {name}" for name in sorted(theirs - ours))
    for name in sorted(rows.keys() & TORCH.keys()):
        for field, theirs in fields_of(TORCH[name]).items():
            if rows[name][field] != theirs:
                yield f"the {field} of {name} is {rows[name][field]!r}, and in torch {theirs!r}"


def attempt(ask: Callable[[Any], Any], dtype: Any) -> Any:
    """None if torch cannot do it with that dtype."""
    try:
        return ask(dtype)
    except (RuntimeError, TypeError, KeyError, ValueError):
        return None


def is_quantized(dtype: Any) -> bool:
    return str(dtype).startswith("torch.q")


def sample(dtype: Any) -> Any:
    if is_quantized(dtype):
        return torch.quantize_per_tensor(torch.zeros(8), 1.0, 0, dtype)
    return torch.empty(8, dtype=dtype)


def saved(dtype: Any) -> bytes:
    torch.save(sample(dtype), file := io.BytesIO())
    return file.getvalue()


def fields_of(dtype: Any) -> dict[str, Any]:
    per_byte = sample(dtype).numel() // sample(dtype).untyped_storage().nbytes()
    fields = {
        "size": dtype.itemsize,
        "kind": kind_of(dtype),
        "values_per_byte": per_byte if per_byte > 1 else None,
        "storage_class": torch.storage._dtype_to_storage_type_map().get(dtype),
        "cpp_storage_class": attempt(cpp_class, dtype),
        "export_code": _TORCH_TO_SERIALIZE_DTYPE.get(dtype),
        "safetensors": attempt(safetensors_name, dtype),
        "numpy": None if is_quantized(dtype) else attempt(lambda dtype: sample(dtype).numpy().dtype.str[1:], dtype),
    }
    if dtype.is_complex or is_quantized(dtype):
        part = sample(dtype).real if dtype.is_complex else sample(dtype).int_repr()
        fields["made_of"] = str(part.dtype).removeprefix("torch.")
    if dtype != torch.float4_e2m1fn_x2:  # torch cannot convert it on a CPU.
        fields["float"] = float_layout(dtype) if dtype.is_floating_point else None
    return fields


def kind_of(dtype: Any) -> str:
    if is_quantized(dtype):
        return "quantized"
    if not attempt(lambda dtype: torch.ones(1).to(dtype).tolist(), dtype):
        return "opaque"
    if dtype.is_floating_point or dtype.is_complex:
        return "complex" if dtype.is_complex else "float"
    return "bool" if dtype == torch.bool else "signed" if dtype.is_signed else "unsigned"


def float_layout(dtype: Any) -> dict[str, Any]:
    """Read off the bits of 1 and 2, which differ by one in the exponent."""
    one, two = (int.from_bytes(bytes_of(number, dtype), "little") for number in (1, 2))
    fraction_bits, sign_bits = (two - one).bit_length() - 1, int(dtype.is_signed)
    ieee = bool(torch.tensor(torch.inf).to(dtype).double().isinf())
    nans = [] if ieee else torch.arange(256).byte().view(dtype).double().isnan().nonzero().flatten().tolist()
    return {
        "sign_bits": sign_bits,
        "exponent_bits": torch.finfo(dtype).bits - sign_bits - fraction_bits,
        "fraction_bits": fraction_bits,
        "bias": one >> fraction_bits,
        "ieee": ieee,
        "nan_bytes": nans,
        "largest": torch.finfo(dtype).max,
    }


def bytes_of(number: float, dtype: Any) -> bytes:
    return bytes(torch.tensor([float(number)]).to(dtype).view(torch.uint8).tolist())


def cpp_class(dtype: Any) -> str:
    (name,) = re.findall(rb"ctorch\n(\w+Storage)\n", torch._C._pickle_save(sample(dtype)))
    return str(name.decode())


def safetensors_name(dtype: Any) -> str:
    from safetensors.torch import save

    file = save({"x": sample(dtype)})
    return str(json.loads(file[8 : 8 + int.from_bytes(file[:8], "little")])["x"]["dtype"])

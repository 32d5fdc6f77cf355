"""The tables that come from `spec/data/dtypes.json`."""

from collections.abc import Sequence
from itertools import chain, zip_longest
from math import ceil
from typing import Any

from ptformat_inspector.spec_data import facts
from specification.markdown import code, table

DType = dict[str, Any]
COUNTS = {2: "Two", 4: "Four"}
RAISED = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


def having(field: str) -> list[DType]:
    return [dtype for dtype in facts("dtypes")["dtypes"] if dtype[field]]


def group_of(dtype: DType) -> str:
    if dtype["kind"] == "quantized":
        return "quantized"
    return "classic" if dtype["storage_class"] else "untyped"


def element(dtype: DType) -> str:
    match dtype:
        case {"values_per_byte": int(count)}:
            return f"{COUNTS[count]} unsigned values of {8 // count} bits"
        case {"kind": "quantized", "made_of": integer}:
            return f"As `{integer}`"
        case {"kind": "complex", "made_of": half}:
            return f"Two `{half}`: real, then imaginary"
        case {"kind": "opaque", "float": dict()}:
            return "Two [floats](#floats) of 4 bits, the first in the low bits"
        case {"float": {"fraction_bits": fraction}}:
            return "[A float](#floats)" if fraction else "[A power of two](#floats)"
    others = {"signed": "Two's complement", "unsigned": "Unsigned", "bool": "0 is false"}
    return others.get(dtype["kind"], "Bits with no meaning")


def named(dtype: DType) -> str:
    return code(dtype["name"]) + (f", since release {dtype['since']}" if dtype["since"] else "")


def dtypes(group: str) -> str:
    rows = [
        (named(dtype), dtype["size"], code(dtype["storage_class"] or dtype["cpp_storage_class"]), element(dtype))
        for dtype in facts("dtypes")["dtypes"]
        if group_of(dtype) == group
    ]
    return table(("Dtype", "Size", "Storage class in C++" if group == "untyped" else "Storage class", "Element"), rows)


def special_patterns(layout: dict[str, Any]) -> str:
    if not layout["nan_bytes"]:
        return "IEEE" if layout["ieee"] else "none"
    return "NaN: " + ", ".join(f"`{byte:02X}`" for byte in layout["nan_bytes"])


def about(number: float) -> str:
    if isinstance(number, int):
        return str(number)
    digits, power = f"{number:.1e}".split("e+")
    return f"about {digits} × 10{power.translate(RAISED)}"


def floats() -> str:
    rows = []
    for dtype in having("float"):
        name, layout = code(dtype["name"]), dtype["float"]
        numbers = layout["exponent_bits"], layout["fraction_bits"], layout["bias"]
        title = f"Half of a {name}" if dtype["kind"] == "opaque" else name
        rows.append((title, *numbers, special_patterns(layout), about(layout["largest"])))
    return table(("Format", "*E*", "*M*", "Bias", "Special patterns", "Largest"), rows)


def side_by_side(header: Sequence[str], rows: Sequence[Sequence[object]], columns: int) -> str:
    height = ceil(len(rows) / columns)
    parts = [rows[start : start + height] for start in range(0, len(rows), height)]
    lines = zip_longest(*parts, fillvalue=[""] * len(header))
    return table([*header] * columns, [list(chain(*line)) for line in lines])


def codes(container: str) -> str:
    match container:
        case "export":
            numbered = sorted((dtype["export_code"], code(dtype["name"])) for dtype in having("export_code"))
            return side_by_side(("Code", "Dtype"), numbered, 3)
        case "safetensors":
            coded = [(code(dtype["safetensors"]), code(dtype["name"])) for dtype in having("safetensors")]
            return side_by_side(("Code", "Dtype"), coded, 2)
        case "numpy":
            typed = sorted(having("numpy"), key=lambda dtype: (dtype["numpy"][0], dtype["size"]))
            return side_by_side(("Type code", "Dtype"), [(code(d["numpy"]), code(d["name"])) for d in typed], 2)
        case "model-json":
            types: dict[str, list[str]] = {}
            for dtype in having("model_json"):
                types.setdefault(code(dtype["model_json"]), ["", ""])[dtype["kind"] == "quantized"] = code(
                    dtype["name"]
                )
            return table(("Type", "Dtype", "If quantized"), [(name, *both) for name, both in types.items()])
    raise ValueError(f"{container} has no codes for dtypes")


PASSAGES = {"dtypes": dtypes, "floats": floats, "dtype-codes": codes}

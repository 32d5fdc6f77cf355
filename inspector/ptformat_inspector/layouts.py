"""The byte layouts of `spec/data/layouts.json`: packing a structure, and finding its fields in a file."""

import struct
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple, Protocol

from ptformat_inspector.spec_data import facts

Field = dict[str, Any]

CODES = {"u16": "H", "u32": "I", "u64": "Q", "i32": "i", "i64": "q"}


class Bytes(Protocol):
    def __getitem__(self, part: slice, /) -> bytes: ...


class Placed(NamedTuple):
    field: Field
    start: int
    end: int
    number: int | None
    """Its value without a sign, if it is one integer."""


def fields_of(layout: str) -> list[Field]:
    fields: list[Field] = facts("layouts")["layouts"][layout]["fields"]
    return fields


def label(field: Field) -> str:
    return str(field.get("label", field["name"].replace("_", " ")))


def signature(layout: str) -> bytes:
    return bytes.fromhex(fields_of(layout)[0]["hex"])


@cache
def fixed_part(layout: str) -> tuple[struct.Struct, dict[str, Any]]:
    """The form of the fields whose size is fixed, and the value that each has by default."""
    fields = [field for field in fields_of(layout) if isinstance(field["size"], int)]
    codes = (CODES.get(field["type"], f"{field['size']}s") for field in fields)
    return struct.Struct("<" + "".join(codes)), {field["name"]: _default(field) for field in fields}


def picking(layout: str, *names: str) -> struct.Struct:
    """The form that unpacks just these integers from the structure, in its own order."""
    fields = (field for field in fields_of(layout) if isinstance(field["size"], int))
    return struct.Struct("<" + "".join(CODES[f["type"]] if f["name"] in names else f"{f['size']}x" for f in fields))


def _default(field: Field) -> object:
    return field.get("value", 0) if field["type"] in CODES else bytes.fromhex(field.get("hex", ""))


def pack(layout: str, values: Mapping[str, Any]) -> bytes:
    """The fields whose size is fixed. Those that `values` lacks hold their constant, or zero."""
    form, defaults = fixed_part(layout)
    if unknown := values.keys() - defaults.keys():
        raise ValueError(f"the header has no field {min(unknown)!r}; it has {', '.join(defaults)}")
    return form.pack(*{**defaults, **values}.values())


def place(layout: str, data: Bytes, at: int, element_size: int = 1) -> Iterator[Placed]:
    """Where each field lies if the structure begins at `at`. That can be past the end of `data`."""
    numbers: dict[str, int] = {}
    for field in fields_of(layout):
        size = field["size"]
        if isinstance(size, int):
            if field["type"] in CODES:
                numbers[field["name"]] = int.from_bytes(data[at : at + size], "little")
        elif "pad_to" in size:
            size = size["pad_to"] - numbers[size["field"]] % size["pad_to"]
        else:
            size = numbers[size["field"]] * (element_size if size["times"] == "element_size" else size["times"])
        yield Placed(field, at, at + size, numbers.get(field["name"]))
        at += size


def placed_by_name(layout: str, data: Bytes, at: int, element_size: int = 1) -> dict[str, Placed]:
    return {placed.field["name"]: placed for placed in place(layout, data, at, element_size)}

"""The table of a byte layout, from `layouts.json`. The site draws its diagram from the same rows."""

from typing import NamedTuple

from ptformat_inspector.layouts import Field, fields_of, label
from ptformat_inspector.spec_data import facts
from specification.markdown import code, table

BIT_MEANINGS = {"encrypted": "is encrypted", "patch": "is a patch", "folder": "is a folder"}


class Row(NamedTuple):
    offset: str
    size: str
    name: str
    type: str
    meaning: str
    needed: bool


def title(layout: str) -> str:
    return str(facts("layouts")["layouts"][layout]["title"])


def rows(layout: str) -> list[Row]:
    fields = fields_of(layout)
    symbols = {field["name"]: field["symbol"] for field in fields if "symbol" in field}
    found, fixed, variable = [], 0, list[str]()
    for field in fields:
        size = _size(field, symbols)
        name = f"{label(field)} ({field['symbol']})" if "symbol" in field else label(field)
        offset = " + ".join([str(fixed), *variable])
        found.append(Row(offset, size, name, field["type"], _meaning(field), field["needed"]))
        if size.isdigit():
            fixed += int(size)
        else:
            variable.append(size)
    return found


def _size(field: Field, symbols: dict[str, str]) -> str:
    match field["size"]:
        case {"field": name, "pad_to": block}:
            return f"{block} − {symbols[name]} mod {block}"
        case {"field": name, "times": 1}:
            return symbols[name]
        case {"field": name, "times": "element_size"}:
            return f"{symbols[name]} × element size"
        case {"field": name, "times": factor}:
            return f"{factor}{symbols[name]}"
    return str(field["size"])


def _meaning(field: Field) -> str:
    sentences = []
    if "hex" in field:
        content = bytes.fromhex(field["hex"])
        sentences.append(code(content.decode() if field["type"] == "text" else content.hex(" ").upper()) + ".")
    if "value" in field:
        sentences.append(f"Always {field['value']}.")
    if "codes" in field:
        sentences.append(", ".join(f"{number} for {name}" for name, number in field["codes"].items()) + ".")
    for name, bits in field.get("bits", {}).items():
        sentences.append(f"With bit {listed(list(map(str, bits)))}, the member {BIT_MEANINGS[name]}.")
    if "bits" in field:
        sentences.append("No other bit matters.")
    if "description" in field:
        sentences.append(field["description"])
    return " ".join(sentences if field["needed"] else [*sentences, "Not needed."])


def listed(items: list[str]) -> str:
    return " or ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def layout(name: str) -> str:
    cells = ((row.offset, row.size, row.name, code(row.type), row.meaning) for row in rows(name))
    return f"**{title(name)}**\n\n" + table(("Offset", "Bytes", "Field", "Type", "Meaning"), cells)


PASSAGES = {"layout": layout}

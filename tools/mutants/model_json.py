"""The TorchScript archives of releases 1.0 to 1.2."""

import io
import json
from collections.abc import Sequence
from typing import Any

from mutants.archive import Archive
from mutants.opcodes import Machine
from mutants.quantized import Quantized
from mutants.switches import bug, require
from mutants.views import Block, View, row_major
from ptformat import Global, Record
from ptformat_conformance.model.corpus import Json

DTYPES = {"FLOAT": "float32", "DOUBLE": "float64"}


def read(archive: Archive, resource: str | None) -> Any:
    if resource not in (None, "tensors"):
        require(resource.startswith(("code/", "extra/")), "no such resource")
        return archive.record(resource) if resource.startswith("extra/") else archive.record(resource).decode()
    document = json.loads(archive.record("model.json"))
    table = tuple(tensor(archive, entry, number) for number, entry in enumerate(document.get("tensors", ())))
    if resource:
        return table
    has_attributes = archive.find("attributes.pkl")
    attributes = AttributeMachine(archive.record("attributes.pkl"), table).load() if has_attributes else ()
    return module(document["mainModule"], table, attributes)


def tensor(archive: Archive, entry: Json, number: int) -> View:
    dtype, key = DTYPES.get(entry["dataType"], entry["dataType"].lower()), entry["data"]["key"]
    require(dtype not in ("float16", "bool") or not bug("json: knows neither FLOAT16 nor BOOL"), "dtype")
    quantized = entry.get("isQuantized") and not bug("json: ignores isQuantized")
    if key != f"tensors/{number}" and bug("json: takes entry n from the record tensors/n"):
        key = f"tensors/{number}"
    require("offset" in entry or not bug("json: a zero cannot be left out"), "no offset")
    shape, strides = ([int(size) for size in entry.get(field, ())] for field in ("dims", "strides"))
    if not shape and bug("json: a tensor without dims is empty"):
        shape, strides = [0], [1]
    if tuple(strides) != row_major(shape) and bug("json: ignores strides"):
        strides = list(row_major(shape))
    offset = int(entry.get("offset", 0))
    block = Block.whole(f"q{dtype}" if quantized else dtype, archive.record(key), entry.get("device", "cpu"))
    view = (Quantized if quantized else View)(block, offset, shape, strides)
    view.requires_grad = entry.get("requiresGrad", False)
    return view


def item(table: Sequence[Any], number: int | str) -> Any:
    require(int(number) >= 0, "negative id", unless="json: a negative id counts from the end")
    return table[int(number)]


class AttributeMachine(Machine):
    def __init__(self, data: bytes, table: Sequence[View]) -> None:
        super().__init__(io.BytesIO(data))
        self.table = table

    def call(self, target: Any, args: Any) -> Any:
        by_id = str(target) == "torch.jit._pickle.build_tensor_from_id"
        return item(self.table, *args) if by_id else super().call(target, args)


def module(entry: Json, table: Sequence[View], attributes: Sequence[Any]) -> Record:
    state = {}
    for parameter in entry.get("parameters", ()):
        if not (parameter.get("isBuffer") and bug("json: leaves out parameters that are buffers")):
            state[parameter["name"]] = item(table, parameter.get("tensorId", 0))
    for position, attribute in enumerate(entry.get("attributes", ())):
        number = int(attribute.get("id", 0))
        number = position if number != position and bug("json: each module counts attributes from 0") else number
        state[attribute["name"]] = item(attributes, number)
    for child in entry.get("submodules", ()):
        if child.get("parameters") or not bug("json: skips a submodule that has no parameters of its own"):
            state[child["name"]] = module(child, table, attributes)
    return Record(Global("__torch__", entry.get("name", "")), state=state)

"""The weights of an exported program."""

import json
from typing import Any

from mutants.archive import Archive
from mutants.checkpoints import is_big_endian, saved
from mutants.switches import bug, require
from mutants.views import Block, View, row_major
from ptformat import Tensor
from ptformat_conformance.model.corpus import Json

CLASSIC = "uint8 int8 int16 int32 int64 float16 float32 float64 complex32 complex64 complex128 bool bfloat16"
LATER = "uint16 float8_e4m3fn float8_e5m2 float8_e4m3fnuz float8_e5m2fnuz float8_e8m0fnu uint32 uint64"
DTYPES = dict(enumerate(CLASSIC.split(), 1)) | dict(enumerate(LATER.split(), 28))


def read(archive: Archive, resource: str | None) -> Any:
    if resource is not None:
        is_part = resource.endswith((".pt", "_weights_config.json", "_constants_config.json"))
        return part(archive, resource) if is_part else archive.record(resource)
    if archive.find("serialized_state_dict.pt"):
        old = {} if bug("export: drops the constants of the first layout") else part(archive, "serialized_constants.pt")
        return {**part(archive, "serialized_state_dict.pt"), **old}
    names = [name[7:-5] for name in archive.records() if name.startswith("models/") and name.endswith(".json")]
    require(names, "no model")
    if names != ["model"] and bug("export: reads only the model called model"):
        names = ["model"]
    models = {name: {**table(archive, name, "weights"), **table(archive, name, "constants")} for name in names}
    return models if len(names) > 1 else models[names[0]]


def table(archive: Archive, model: str, kind: str) -> Any:
    for record in (f"data/{kind}/{model}_{kind}_config.json", f"data/{kind}/{model}.pt"):
        if archive.find(record):
            return part(archive, record)
    require(kind == "constants", "no table", unless="export: takes a missing table of weights for an empty one")
    return {}


def part(archive: Archive, record: str) -> Any:
    data = archive.record(record)
    if record.endswith(".pt"):
        return saved(data) if data or bug("export: an empty record has to be a checkpoint") else {}
    folder = record.rpartition("/")[0]
    return {
        name: tensor(archive, f"{folder}/{entry['path_name']}", entry)
        for name, entry in json.loads(data)["config"].items()
        if entry["is_param"] or folder != "data/weights" or not bug("export: leaves out buffers")
    }


def tensor(archive: Archive, record: str, entry: Json) -> Any:
    if entry["use_pickle"] and not bug("export: ignores use_pickle"):
        return saved(archive.record(record))
    meta = entry["tensor_meta"]
    code, (kind, index) = meta["dtype"], (meta["device"]["type"], meta["device"].get("index"))
    if code in (29, 30, 31, 32) and bug("export: has the float8 types in the order of ScalarType"):
        code += 1 if code % 2 else -1
    shape, strides = (tuple(number["as_int"] for number in meta[field]) for field in ("sizes", "strides"))
    if kind == "meta" and not bug("export: reads the record of a meta tensor"):
        return Tensor(DTYPES[code], shape, strides, meta["requires_grad"], entry["is_param"])
    offset = meta["storage_offset"]["as_int"]
    offset = 0 if offset and bug("export: ignores the storage offset") else offset
    strides = row_major(shape) if strides != row_major(shape) and bug("export: ignores strides") else strides
    big_endian = is_big_endian(archive) and not bug("export: ignores the byte order")
    block = Block.whole(DTYPES[code], archive.record(record), kind if index is None else f"{kind}:{index}", big_endian)
    view = View(block, offset, shape, strides)
    view.requires_grad, view.parameter = meta["requires_grad"], entry["is_param"]
    return view

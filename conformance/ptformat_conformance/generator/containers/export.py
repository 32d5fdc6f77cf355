"""`torch.export` archives. The value is the weights, and the graph returns its input."""

import json
from dataclasses import dataclass
from typing import Any

from ptformat_conformance.generator.containers.archives import archive_of
from ptformat_conformance.generator.containers.bundles import require_weights
from ptformat_conformance.generator.containers.checkpoint import checkpoint
from ptformat_conformance.generator.containers.documents import spelled
from ptformat_conformance.generator.encoding import Encoding, Style
from ptformat_conformance.generator.model import Storage, Tensor, tensor
from ptformat_conformance.model.corpus import Json
from ptformat_conformance.model.dtypes import EXPORT_CODES
from ptformat_inspector.encoders.zip_builder import Archive, Member

STRIDED = 7
SAMPLE = tensor((2,), first=90)
# For each table: its folder, and how the names of its records begin.
TABLES = {"weights": "weight", "constants": "tensor"}


@dataclass
class Export:
    tables: dict[str, Json]
    records: dict[str, bytes]
    style: Style

    def tobytes(self) -> bytes:
        tables = {f"data/{kind}/model_{kind}_config.json": table for kind, table in self.tables.items()}
        records = {name: spelled({"config": table}, self.style.take("export_text")) for name, table in tables.items()}
        return archive_of(self.records | records, self.style).tobytes()


def export(value: Any, style: Style | None = None) -> Export | Archive:
    style = style or Style(Encoding("export"))
    require_weights(value, "an exported program")
    last = [name for name in list(value)[-1:] if not value[name].parameter]
    constants = {name: value[name] for name in last if style.take("export_constants") == "last"}
    groups = {"weights": {name: value[name] for name in value if name not in constants}, "constants": constants}
    graph, inputs = json.dumps(_program(value, constants)).encode(), checkpoint(((SAMPLE,), {})).tobytes()
    release = style.take("export_release")
    if release == "2.7":
        records = {"serialized_exported_program.json": graph, "serialized_example_inputs.pt": inputs, "version": b"8.2"}
        for name, group in zip(("state_dict", "constants"), groups.values(), strict=True):
            records[f"serialized_{name}.pt"] = checkpoint(group).tobytes()
        return Archive([Member(*record, descriptor=None, alignment=None) for record in records.items()], zip64=False)
    records = {"models/model.json": graph, "data/sample_inputs/model.pt": inputs, "archive_format": b"pt2"}
    records |= {"archive_version": b"0", ".data/version": b"6\n", "byteorder": b"little"}
    if release == "2.8":
        return Export({}, {f"data/{k}/model.pt": checkpoint(g).tobytes() for k, g in groups.items()} | records, style)
    tables = {}
    for kind, group in groups.items():
        tables[kind], payloads = _table(group, TABLES[kind], style)
        records |= {f"data/{kind}/{name}": data for name, data in payloads.items()}
    return Export(tables, records, style)


def _table(weights: dict[str, Tensor], stem: str, style: Style) -> tuple[Json, dict[str, bytes]]:
    """The entries, and the records that they name."""
    table, records = {}, {}
    names: dict[Storage | Tensor, str] = {}
    for name, weight in weights.items():
        pickled = style.take("export_entries") == "pickled"
        number = len(weights) - len(names) if style.take("export_records") == "descending" else len(names)
        record = names.setdefault(weight if pickled else weight.storage, f"{stem}_{number}")
        records[record] = checkpoint(weight).tobytes() if pickled else weight.storage.data
        table[name] = {"path_name": record, "is_param": weight.parameter, "use_pickle": pickled}
        table[name]["tensor_meta"] = tensor_meta(weight)
    return table, records


def tensor_meta(weight: Tensor) -> Json:
    if weight.dtype not in EXPORT_CODES:
        raise ValueError(f"an exported program has no code for {weight.dtype}")
    device, _, index = weight.storage.location.partition(":")
    return {
        "dtype": EXPORT_CODES[weight.dtype],
        "sizes": [{"as_int": size} for size in weight.shape],
        "requires_grad": weight.requires_grad,
        "device": {"type": device, "index": int(index) if index else None},
        "strides": [{"as_int": stride} for stride in weight.strides],
        "storage_offset": {"as_int": weight.offset},
        "layout": STRIDED,
    }


def _program(weights: dict[str, Tensor], constants: dict[str, Tensor]) -> Json:
    """The least that torch accepts: each weight is an input of the graph, which uses none of them."""
    inputs = {f"w{number}": weight for number, weight in enumerate(weights.values())} | {"x": SAMPLE}
    specifications: list[Json] = []
    for (name, weight), argument in zip(weights.items(), inputs, strict=False):
        kind = "tensor_constant" if name in constants else "parameter" if weight.parameter else "buffer"
        persistent = {"persistent": True} if kind == "buffer" else {}
        specifications.append({kind: {"arg": {"name": argument}, f"{kind}_name": name, **persistent}})
    x = {"as_tensor": {"name": "x"}}
    graph = {
        "inputs": [{"as_tensor": {"name": argument}} for argument in inputs],
        "outputs": [x],
        "nodes": [],
        "tensor_values": {argument: tensor_meta(weight) for argument, weight in inputs.items()},
        "sym_int_values": {},
        "sym_bool_values": {},
    }
    signature = {
        "input_specs": [*specifications, {"user_input": {"arg": x}}],
        "output_specs": [{"user_output": {"arg": x}}],
    }
    calls = [
        {
            "fqn": "",
            "signature": {"inputs": [], "outputs": [], "in_spec": _tree(call=True), "out_spec": _tree(call=False)},
        }
    ]
    return {
        "graph_module": {"graph": graph, "signature": signature, "module_call_graph": calls},
        "opset_version": {"aten": 10},
        "range_constraints": {},
        "schema_version": {"major": 8, "minor": 2},
    }


def _tree(call: bool) -> str:
    """How the graph's input or its output is nested: one value, or a call with one argument."""

    def node(kind: str | None, context: str | None, *children: Json) -> Json:
        return {"type": kind and f"builtins.{kind}", "context": context, "children_spec": children}

    leaf = node(None, None)
    return json.dumps([1, node("tuple", "null", node("tuple", "null", leaf), node("dict", "[]")) if call else leaf])

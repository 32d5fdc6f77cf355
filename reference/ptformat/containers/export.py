"""export.md: the weights of a `torch.export` archive (.pt2). Its graph is handed over as bytes."""

import re
from collections.abc import Callable
from functools import cache
from math import prod
from typing import Any

from ptformat.containers.archive import Archive
from ptformat.containers.bare_pickle import BarePickle
from ptformat.containers.base import Context
from ptformat.containers.checkpoint import Checkpoint, Zipped
from ptformat.containers.json_documents import Document
from ptformat.containers.storage_records import byte_order, lazy_record
from ptformat.errors import NEWER, require
from ptformat.pickle.calls import Persistent, Reconstructors, no_persistent_ids
from ptformat.spans import Span
from ptformat.tensors.dense import geometry, view
from ptformat.tensors.dtypes import DTYPES
from ptformat.tensors.kinds import DenseTensor, Tensor
from ptformat.tensors.storages import Storage
from ptformat.values import Device

CONFIG = re.compile(r"data/(weights|constants)/(.+)_\1_config\.json")
# What releases up to 2.7 wrote: ordinary checkpoints in a zip with no folder, which the first of them named .json.
EARLY_TABLE = re.compile(r"serialized_(state_dict|constants)\.(pt|json)")  # Rule export.pickled
# Release 2.8 kept whole checkpoints where the tables are now.
PICKLED_TABLE = re.compile(r"data/(weights|constants)/([^/]+)\.pt")
COMPILED_CONFIG = re.compile(r"data/aotinductor/([^/]+)/weights_config\.json")
COMPILED_CODE = re.compile(r"data/(?:aotinductor/([^/]+)/.*|executorch/(.+)\.pte)")
DTYPE_CODES = {dtype.export_code: name for name, dtype in DTYPES.items() if dtype.export_code}
OPAQUE = "opaque_obj_"
FAKE = "torch._export.serde.serialize._reconstruct_fake_tensor"


class Export(Zipped):
    name = "export"

    def __init__(self, archive: Archive, context: Context) -> None:
        super().__init__(archive, context)
        self.storages: dict[tuple[str, str], Storage] = {}

    def load(self) -> dict[str, Any]:
        """The weights and constants by name; with several models, one such dict for each."""
        tables = self._tables()
        models: dict[str, dict[str, Any]] = {}
        for name, model in tables.items():
            models.setdefault(model, {}).update(table := self._table(name))
            fakes = [weight for weight, value in table.items() if type(value) is Tensor]
            if fakes:
                message = "{} of the tensors in {!r} were fake or meta when they were saved, and have no data"
                self.context.warn("no-data", message, len(fakes), name)
        return next(iter(models.values())) if len(models) == 1 else models

    def resources(self) -> list[str]:
        return self.archive.names()

    def load_resource(self, resource: str) -> Any:
        if CONFIG.fullmatch(resource) or COMPILED_CONFIG.fullmatch(resource):
            return self._table(resource)
        is_checkpoint = resource.endswith(".pt") or EARLY_TABLE.fullmatch(resource)
        return self._checkpoint(resource) if is_checkpoint else self.archive.record(resource).tobytes()

    def _tables(self) -> dict[str, str]:
        """The model of each table: weights, then constants. A model's program goes before its compiled form."""
        names = sorted(self.archive.names(), reverse=True)
        tables = {name: model for name in names if (model := _model_of_table(name))}
        has_weights = any(name.startswith(("data/weights/", "serialized_state_dict.")) for name in tables)
        require(has_weights or not tables, "export.config", "the archive has no table of weights")
        exported = set(tables.values())
        compiled = {name: found[1] for name in names if (found := COMPILED_CONFIG.fullmatch(name))}
        tables |= {name: model for name, model in compiled.items() if model not in exported}
        in_code = {found[1] or found[2] for found in map(COMPILED_CODE.fullmatch, names) if found}
        message = (
            "the weights of {!r} are inside the code that AOTInductor or ExecuTorch compiled, which only their "
            "runtimes read: use the program that it was compiled from"
        )
        for model in sorted(in_code - set(tables.values())):
            require(tables, "container.other:compiled", message, model)
            self.context.warn("unread", message, model)
        for name in sorted(compiled.keys() - tables.keys()):
            message = "the weights of the compiled model are not listed: pick {!r} as the resource"
            self.context.warn("unread", message, name)
        require(tables, "export.config", "the archive has no table of weights")
        return tables

    def _checkpoint(self, name: str) -> Any:  # Rule export.pickled
        record = self.archive.record(name, "checkpoint.storage-record")
        if not len(record):
            return {}
        return _WithFakes(self.context.open_zip(record), self.context).load()

    def _table(self, name: str) -> dict[str, Any]:
        if COMPILED_CONFIG.fullmatch(name):
            return self._compiled_table(Document(self.archive.record(name), "export.config"))
        if not CONFIG.fullmatch(name):
            weights: dict[str, Any] = self._checkpoint(name)
            require(isinstance(weights, dict), "export.config", "the weights are not a dict", record=name)
            return weights
        json, folder = Document(self.archive.record(name), "export.config"), name.rpartition("/")[0]
        table = {}
        for weight, entry in json.get(json.root, "config", dict).items():
            path = json.get(entry, "path_name", str)
            record = f"{folder}/{path}"
            if folder == "data/constants" and path.startswith(OPAQUE):
                table[weight] = self._opaque(record)
            elif json.get(entry, "use_pickle", bool, False):  # Rule export.pickled
                table[weight] = self._checkpoint(record)
            else:
                table[weight] = self._tensor(json, entry, record)
        return table

    def _opaque(self, record: str) -> Any:  # Rule export.opaque
        member = self.archive.member(record, "checkpoint.storage-record")
        self.context.limits.enforce_pickle_size(member.size, member.stored_size)
        return BarePickle(self.archive.open(member), self.context).load()

    def _tensor(self, json: Document, entry: object, record: str) -> Tensor:  # Rules export.weights, export.fake
        meta = json.get(entry, "tensor_meta", dict)
        tensor, offset = (
            _without_data(json, meta, lambda number: number),
            json.get(meta.get("storage_offset"), "as_int", int),
        )
        place = json.get(meta, "device", dict)
        device, dtype = Device(json.get(place, "type", str), place.get("index")), tensor.dtype
        if device.type != "meta":
            if (record, dtype) not in self.storages:
                size, fetch = lazy_record(self.archive, record)
                self.storages[record, dtype] = Storage(dtype, size, str(device), fetch, byte_order(self.archive))
            is_fake = prod(tensor.shape) and not self.storages[record, dtype].nbytes
            tensor = tensor if is_fake else view(self.storages[record, dtype], offset, tensor.shape, tensor.strides)
        tensor.requires_grad = json.get(meta, "requires_grad", bool, False)
        tensor.parameter = json.get(entry, "is_param", bool, False)
        return tensor

    def _compiled_table(self, json: Document) -> dict[str, Any]:  # Rule export.compiled
        json.require(isinstance(json.root, dict), "the table is {!r}, where a dict is needed", json.root)
        table, checkpoint = {}, cache(self._checkpoint)
        for weight, entry in json.root.items():
            is_entry = isinstance(entry, list) and len(entry) == 4 and isinstance(entry[0], str)
            json.require(is_entry, "the entry of {!r} is not a file, sizes, strides and an offset", weight)
            file, sizes, strides, offset = entry
            whole = checkpoint(f"data/weights/{file}")
            is_plain = isinstance(whole, DenseTensor) and whole.kind == "dense"
            json.require(is_plain, "the record {!r} holds {!r}, not a dense tensor", file, whole)
            table[weight] = tensor = view(whole.storage, offset, sizes, strides, whole.dtype)
            tensor.conj, tensor.neg = whole.conj, whole.neg
        return table


class _WithFakes(Checkpoint):
    def unpickle_record(
        self,
        name: str,
        persistent: Persistent = no_persistent_ids,
        own: Reconstructors | None = None,
        binary_text: bool = False,
    ) -> Any:
        return super().unpickle_record(name, persistent, {FAKE: _fake_tensor})


def _fake_tensor(meta: Any, is_parameter: Any) -> Tensor:  # Rule export.fake
    require(isinstance(meta, bytes), "tensor.arguments", "a fake tensor is described by {!r}", meta)
    json = Document(Span.of(meta, "fake tensor"), "export.config")
    tensor = _without_data(json, json.root, _hint)
    tensor.requires_grad, tensor.parameter = json.get(json.root, "requires_grad", bool, False), bool(is_parameter)
    return tensor


def _without_data(json: Document, meta: Any, plain: Callable[[Any], Any]) -> Tensor:
    code = json.get(meta, "dtype", int)
    json.span.require(code <= max(DTYPE_CODES), f"{json.rule}:newer", NEWER, code, "dtype code")
    json.require(code in DTYPE_CODES, "{} is not the code of a dtype", code)
    sizes, strides = (
        [json.get(plain(n), "as_int", int) for n in json.get(meta, key, list)] for key in ("sizes", "strides")
    )
    return Tensor(DTYPE_CODES[code], *geometry(sizes, strides))


def _hint(number: Any) -> Any:
    """A fake tensor's size can be a symbol, whose hint is the number that it stood for."""
    match number:
        case {"as_expr": {"hint": hint}}:
            return hint
    return number


def _model_of_table(record: str) -> str | None:
    if table := CONFIG.fullmatch(record) or PICKLED_TABLE.fullmatch(record):
        return table[2]
    return "model" if EARLY_TABLE.fullmatch(record) else None

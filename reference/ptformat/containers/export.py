"""export.md: the weights of a `torch.export` archive (.pt2). Its graph is handed over as bytes."""

import re
from typing import Any

from ptformat.containers.archive import Archive
from ptformat.containers.base import Context
from ptformat.containers.checkpoint import Checkpoint, Zipped, byte_order, lazy_record
from ptformat.containers.json_documents import Document
from ptformat.errors import require
from ptformat.tensors.dense import geometry, view
from ptformat.tensors.dtypes import DTYPES
from ptformat.tensors.kinds import Tensor
from ptformat.tensors.storages import Storage
from ptformat.values import Device

CONFIG = re.compile(r"data/(weights|constants)/(.+)_\1_config\.json")
# What releases up to 2.7 wrote: ordinary checkpoints in a zip with no folder.
EARLY_WEIGHTS = ("serialized_state_dict.pt", "serialized_constants.pt")
DTYPE_CODES = {dtype.export_code: name for name, dtype in DTYPES.items() if dtype.export_code}
# Release 2.8 kept whole checkpoints where the tables are now.
PICKLED_TABLE = re.compile(r"data/(weights|constants)/([^/]+)\.pt")


class Export(Zipped):
    name = "export"

    def __init__(self, archive: Archive, context: Context) -> None:
        super().__init__(archive, context)
        self.storages: dict[tuple[str, str], Storage] = {}

    def load(self) -> dict[str, Any]:
        """The weights and constants by name; with several models, one such dict for each."""
        tables = {name: model for name in self.archive.names() if (model := _model_of_table(name))}
        has_weights = any(name.startswith("data/weights/") or name == EARLY_WEIGHTS[0] for name in tables)
        require(has_weights, "export.config", "the archive has no table of weights")
        models: dict[str, dict[str, Any]] = {}
        for name, model in sorted(tables.items(), reverse=True):  # Weights, then constants.
            models.setdefault(model, {}).update(self._table(name))
        return next(iter(models.values())) if len(models) == 1 else models

    def resources(self) -> list[str]:
        return self.archive.names()

    def load_resource(self, resource: str) -> Any:
        if CONFIG.fullmatch(resource):
            return self._table(resource)
        return self._checkpoint(resource) if resource.endswith(".pt") else self.archive.record(resource).tobytes()

    def _checkpoint(self, name: str) -> Any:
        record = self.archive.record(name, "checkpoint.storage-record")
        return Checkpoint(self.context.open_zip(record), self.context).load() if len(record) else {}

    def _table(self, name: str) -> dict[str, Any]:
        if name.endswith(".pt"):
            weights: dict[str, Any] = self._checkpoint(name)
            require(isinstance(weights, dict), "export.config", "the weights are not a dict", record=name)
            return weights
        json, folder = Document(self.archive.record(name), "export.config"), name.rpartition("/")[0]
        table = {}
        for weight, entry in json.get(json.root, "config", dict).items():
            record = f"{folder}/{json.get(entry, 'path_name', str)}"
            pickled = json.get(entry, "use_pickle", bool, False)
            table[weight] = self._checkpoint(record) if pickled else self._tensor(json, entry, record)
        return table

    def _tensor(self, json: Document, entry: object, record: str) -> Tensor:
        meta = json.get(entry, "tensor_meta", dict)
        json.require(json.get(meta, "dtype", int) in DTYPE_CODES, "{} is not the code of a dtype", meta["dtype"])
        dtype = DTYPE_CODES[meta["dtype"]]
        sizes, strides = (
            [json.get(n, "as_int", int) for n in json.get(meta, key, list)] for key in ("sizes", "strides")
        )
        offset = json.get(meta.get("storage_offset"), "as_int", int)
        place = json.get(meta, "device", dict)
        device = Device(json.get(place, "type", str), place.get("index"))
        tensor: Tensor
        if device.type == "meta":
            tensor = Tensor(dtype, *geometry(sizes, strides))
        else:
            if (record, dtype) not in self.storages:
                size, fetch = lazy_record(self.archive, record)
                self.storages[record, dtype] = Storage(dtype, size, str(device), fetch, byte_order(self.archive))
            tensor = view(self.storages[record, dtype], offset, sizes, strides)
        tensor.requires_grad = json.get(meta, "requires_grad", bool, False)
        tensor.parameter = json.get(entry, "is_param", bool, False)
        return tensor


def _model_of_table(record: str) -> str | None:
    table = CONFIG.fullmatch(record) or PICKLED_TABLE.fullmatch(record)
    return table[2] if table else "model" if record in EARLY_WEIGHTS else None

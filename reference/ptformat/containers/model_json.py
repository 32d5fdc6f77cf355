"""model-json.md: TorchScript archives of releases 1.0 to 1.2: the module tree and a table of tensors, in model.json."""

from dataclasses import replace
from functools import partial
from typing import Any

from ptformat.containers.archive import Archive
from ptformat.containers.base import Context
from ptformat.containers.checkpoint import Zipped
from ptformat.containers.json_documents import Document
from ptformat.containers.storage_records import lazy_record
from ptformat.containers.torchscript import code_or_extra, is_code_or_extra
from ptformat.tensors.dense import view
from ptformat.tensors.kinds import DenseTensor, Quantization
from ptformat.tensors.storages import Storage
from ptformat.values import Global, Record

DATA_TYPES = {"FLOAT": "float32", "DOUBLE": "float64"} | {
    name.upper(): name for name in ("float16", "int8", "int16", "int32", "int64", "uint8", "bool")
}
QUANTIZED_TYPES = {"INT8": "qint8", "UINT8": "quint8", "INT32": "qint32"}


class ModelJson(Zipped):
    name = "model-json"

    def __init__(self, archive: Archive, context: Context) -> None:
        super().__init__(archive, context)
        self.json = Document(archive.record("model.json"), "model-json.document")
        self.storages: dict[tuple[str, str], Storage] = {}
        self.tensors = [self._tensor(entry) for entry in self.json.get(self.json.root, "tensors", list, [])]

    def load(self) -> Any:
        return self._module(self.json.get(self.json.root, "mainModule", dict), self._attributes(), 0)

    def resources(self) -> list[str]:
        return ["tensors", *filter(is_code_or_extra, self.archive.names())]

    def load_resource(self, resource: str) -> Any:
        self.require_resource(resource in self.resources(), resource)
        return tuple(self.tensors) if resource == "tensors" else code_or_extra(self.archive, resource)

    def _tensor(self, entry: object) -> DenseTensor:  # Rule model-json.tensors
        json = self.json
        data_type, quantized = json.get(entry, "dataType", str), json.get(entry, "isQuantized", bool, False)
        dtypes = QUANTIZED_TYPES if quantized else DATA_TYPES
        json.require(data_type in dtypes, "{!r} is not a data type", data_type)
        dtype = dtypes[data_type]
        key = json.get(json.get(entry, "data", dict), "key", str)
        if (key, dtype) not in self.storages:
            size, fetch = lazy_record(self.archive, key)
            self.storages[key, dtype] = Storage(dtype, size, json.get(entry, "device", str, "cpu"), fetch)
        shape, strides = ([json.integer(n) for n in json.get(entry, name, list, [])] for name in ("dims", "strides"))
        tensor = view(self.storages[key, dtype], json.integer(json.get(entry, "offset", object, 0)), shape, strides)
        tensor.requires_grad = json.get(entry, "requiresGrad", bool, False)
        if quantized:
            scale = json.get(entry, "scale", object)
            scale = scale if isinstance(scale, float) else float(json.integer(scale))
            tensor.quantization = Quantization(scale, json.integer(json.get(entry, "zeroPoint", object, 0)))
        return tensor

    def _pick(self, table: Any, index: object) -> Any:
        position = self.json.integer(index)
        present = isinstance(table, list | tuple) and 0 <= position < len(table)
        self.json.span.require(present, "model-json.ids", "no tensor or attribute has the id {!r}", position)
        return table[position]

    def _attributes(self) -> Any:
        if "attributes.pkl" not in self.archive:
            return ()
        from_id = partial(self._pick, self.tensors)
        return self.unpickle_record("attributes.pkl", own={"torch.jit._pickle.build_tensor_from_id": from_id})

    def _module(self, module: object, attributes: Any, depth: int) -> Record:  # Rule model-json.module
        self.archive.limits.enforce("nesting", depth)
        json, state = self.json, {}
        for entry in json.get(module, "parameters", list, []):
            tensor = self._pick(self.tensors, json.get(entry, "tensorId", object, 0))
            state[json.get(entry, "name", str)] = replace(
                tensor, parameter=not json.get(entry, "isBuffer", bool, False)
            )
        for entry in json.get(module, "attributes", list, []):
            state[json.get(entry, "name", str)] = self._pick(attributes, json.get(entry, "id", object, 0))
        for entry in json.get(module, "submodules", list, []):
            state[json.get(entry, "name", str)] = self._module(entry, attributes, depth + 1)
        return Record(Global("__torch__", json.get(module, "name", str, "")), state=state, new=True)

"""The TorchScript archives of releases 1.0 to 1.2. The value is a tree of modules, as in `torchscript`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ptformat_conformance.generator import literals
from ptformat_conformance.generator.containers.archives import archive_of
from ptformat_conformance.generator.containers.documents import spelled
from ptformat_conformance.generator.containers.torchscript import is_script_module
from ptformat_conformance.generator.encoding import Encoding, Style
from ptformat_conformance.generator.model import Call, Storage, Tensor, descendants
from ptformat_conformance.model.corpus import Json
from ptformat_inspector.encoders.assembler import assemble
from ptformat_inspector.spec_data import facts

DATA_TYPES = {
    dtype["name"]: dtype["model_json"]
    for dtype in facts("dtypes")["dtypes"]
    if dtype["model_json"] and dtype["kind"] != "quantized"
}
ATTRIBUTE_TYPES = {bool: "bool", int: "int", float: "float", str: "str", Tensor: "Tensor"}
ALWAYS_SAID = ("name", "id")
LITERALS: dict[type, Callable[[Any, int, Style], bytes]] = {
    bool: literals.boolean,
    int: literals.integer,
    float: literals.real,
    str: literals.text,
}
BY_ID = "torch.jit._pickle", "build_tensor_from_id"


@dataclass
class ModelJson:
    document: Json
    records: dict[str, bytes]
    style: Style

    def tobytes(self) -> bytes:
        text = spelled(self.document, self.style.take("model_text"))
        return archive_of(self.records | {"model.json": text}, self.style).tobytes()


def model_json(module: Any, style: Style | None = None) -> ModelJson:
    style = style or Style(Encoding("model-json"))
    if not is_script_module(module):
        raise ValueError("the value of an archive with model.json is a module of a __torch__ class")
    writer = _Writer([inner for inner in descendants(module) if isinstance(inner, Tensor)][::-1], style)
    main = writer.module("model", module)
    records = {"version": b"1\n"} | {name: storage.data for storage, name in writer.records.items()}
    if writer.attributes:
        records["attributes.pkl"] = writer.pickled_attributes()
    # Only a reader of version 2 or later looks for the attributes.
    header = {"protoVersion": "5" if writer.attributes else "1", "producerName": "pytorch", "producerVersion": "1.0"}
    return ModelJson(header | {"mainModule": main, "tensors": [*map(writer.tensor, writer.table)]}, records, style)


class _Writer:
    def __init__(self, tensors: list[Tensor], style: Style) -> None:
        self.style = style
        self.table = style.shuffled("model_table", tensors) if style.take("model_table") == "shuffled" else tensors
        self.records: dict[Storage, str] = {}
        for number, tensor in enumerate(tensors):
            self.records.setdefault(tensor.storage, f"tensors/{number}")
        self.attributes: list[Any] = []

    def _integer(self, number: int) -> int | str:
        return number if self.style.take("model_integers") == "numbers" else str(number)

    def _fields(self, **fields: Any) -> Json:
        """Protobuf's JSON has no empty list, and need not have a zero or a false."""
        unsaid: tuple[Any, ...] = ([], 0, "0") if self.style.take("model_defaults") == "omitted" else ([],)
        return {name: field for name, field in fields.items() if name in ALWAYS_SAID or field not in unsaid}

    def tensor(self, tensor: Tensor) -> Json:
        if tensor.dtype not in DATA_TYPES:
            raise ValueError(f"model.json has no type for {tensor.dtype}")
        return self._fields(
            dims=[*map(self._integer, tensor.shape)],
            offset=self._integer(tensor.offset),
            strides=[*map(self._integer, tensor.strides)],
            requiresGrad=tensor.requires_grad,
            dataType=DATA_TYPES[tensor.dtype],
            data={"key": self.records[tensor.storage]},
            device=tensor.storage.location,
        )

    def module(self, name: str, module: Call) -> Json:
        parameters, attributes, submodules = [], [], []
        for key, value in module.state.items():
            if is_script_module(value):
                submodules.append(self.module(key, value))
            elif isinstance(value, Tensor) and (value.requires_grad or self.style.take("model_buffers") == "1.0"):
                place = self._integer(self.table.index(value))
                parameters.append(self._fields(isBuffer=not value.requires_grad, tensorId=place, name=key))
            elif type(value) in ATTRIBUTE_TYPES:
                place = self._integer(len(self.attributes))
                attributes.append(self._fields(type=ATTRIBUTE_TYPES[type(value)], name=key, id=place))
                self.attributes.append(value)
            else:
                raise ValueError(f"a {type(value).__name__} cannot be an attribute in model.json")
        return self._fields(submodules=submodules, parameters=parameters, name=name, attributes=attributes)

    def pickled_attributes(self) -> bytes:
        """The C++ reader of the time knows no tuple but the marked one."""
        return assemble(("PROTO", 2), "MARK", *map(self._pickled, self.attributes), "TUPLE STOP")

    def _pickled(self, value: Any) -> bytes:
        if isinstance(value, Tensor):
            return assemble(("GLOBAL", BY_ID), "MARK", self._pickled(self.table.index(value)), "TUPLE REDUCE")
        return LITERALS[type(value)](value, 2, self.style)

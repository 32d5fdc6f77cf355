"""The edges of the archives that hold code: TorchScript, model.json, packages and exported programs."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from ptformat_conformance.generator import model
from ptformat_conformance.generator.containers.checkpoint import checkpoint
from ptformat_conformance.generator.containers.export import Export, tensor_meta
from ptformat_conformance.generator.containers.legacy import bare_pickle
from ptformat_conformance.generator.containers.model_json import DATA_TYPES
from ptformat_conformance.generator.model import Call, Global, Persistent, tensor
from ptformat_conformance.generator.pickler import pickle_bytes
from ptformat_conformance.generator.reductions import storage_class
from ptformat_conformance.generator.tables.archives import adding, in_turn, member
from ptformat_conformance.generator.tables.arguments import DENSE, QUANTIZED
from ptformat_conformance.generator.tables.dense import OTHER, view
from ptformat_conformance.generator.tables.rows import Edit, Row, fixture, without
from ptformat_conformance.model.dtypes import EXPORT_CODES

SCRIPT = Row("clauses", "script with", "A TorchScript archive with {}.", "", containers=("torchscript",), layers=())
MODEL = Row(
    "clauses", "model json with", "A model.json with {}.", "model-json.document", containers=("model-json",), layers=()
)
PACKAGE = Row("clauses", "package with", "A package with {}.", "", containers=("package",))
EXPORT = Row(
    "clauses", "export with", "An exported program with {}.", "export.config", containers=("export",), layers=()
)
MODULE = Call(Global("__torch__", "Module"), state={"weight": tensor(first=21, requires_grad=True)}, new=True)


def setting(part: Callable[[Any], Any], **fields: Any) -> Edit:
    """Changes fields of a JSON object, or of a record's state. `...` takes one away."""

    def edit(parts: Any) -> None:
        part(parts).update(fields)
        for name in (name for name, value in fields.items() if value is ...):
            del part(parts)[name]

    return edit


def malformed(row: Row, part: Callable[[Any], Any], fields: dict[str, tuple[Any, ...]], **more: Any) -> Iterator[Row]:
    """Each of these fields with each of these values, where `...` is none at all."""
    for name, values in fields.items():
        for value in values:
            words = f"no {name}" if value is ... else f"{_kind(value)} as {name}"
            yield row.refuses(words, edit=setting(part, **{name: value}), **more)


def _kind(value: Any) -> str:
    kinds = {
        str: "text",
        int: "an integer",
        float: "a float",
        bool: "a bool",
        list: "a list",
        dict: "a dict",
        tuple: "a tuple",
    }
    return kinds.get(type(value), "null")


def table_entry(archive: Any) -> Any:
    return next(entry for entry in archive.document["tensors"] if not entry["requiresGrad"])


def parameter_entry(archive: Any) -> Any:
    return archive.document["mainModule"]["parameters"][0]


def weight_entry(program: Any) -> Any:
    return program.tables["weights"]["first"]


def weight_meta(program: Any) -> Any:
    return weight_entry(program)["tensor_meta"]


def _torchscript() -> Iterator[Row]:
    for kind, constants in {"None": None, "an empty list": list[int]()}.items():
        edit = member("constants.pkl", data=pickle_bytes(constants))
        yield SCRIPT.refuses(f"{kind} as its constants", rule="torchscript.constants", edit=edit)
    yield SCRIPT.refuses("no module", rule="checkpoint.pickle", edit=lambda archive: archive.remove("data.pkl"))
    yield SCRIPT.refuses("empty constants.pkl", rule="pickle.truncated", edit=member("constants.pkl", data=b""))
    binary = member("data.pkl", data=lambda data: data.replace(b"text", b"te\xff\xfe"))
    yield SCRIPT.reads("text that is not UTF-8", rule="torchscript.text", value="text", edit=binary)
    row = SCRIPT.but(
        is_root=True,
        valid=MODULE,
        rule="container.resource",
        prepare=adding({"archive/extra/note.py": b"\xff", "archive/code/a.py.debug_pkl": b""}),
    )
    yield row.reads("an extra file as the resource", value=b"\xff", resource="extra/note.py", rule="torchscript.code")
    code = member("code/__torch__.py", data=b"class Module(Module):\n  pass\n")
    yield row.reads(
        "its code as the resource",
        value="class Module(Module):\n  pass\n",
        edit=code,
        resource="code/__torch__.py",
        rule="torchscript.code",
    )
    for words, resource in {"its version": "version", "its source positions": "code/a.py.debug_pkl"}.items():
        yield row.refuses(f"{words} as the resource", value=b"\xff", resource="extra/note.py", asked=resource)
    for folder, key in (("constants", "0.storage"), ("bytecode", "0")):
        method = pickle_bytes((view(Persistent(("storage", storage_class("float32"), key, "cpu", 6))),))
        records = {
            f"archive/{name}/{key}": (DENSE if name == folder else OTHER).storage.data
            for name in ("constants", "bytecode")
        }
        edit = adding(records | {"archive/bytecode.pkl": method})
        yield row.reads(
            f"a tensor of its bytecode under {folder}",
            value=(DENSE,),
            edit=edit,
            resource="bytecode.pkl",
            rule="torchscript.mobile",
        )


def _model_json() -> Iterator[Row]:
    yield from malformed(
        MODEL, table_entry, {"dataType": (..., 1), "data": (...,), "dims": ("23",), "offset": (0.5, False, None)}
    )
    yield from malformed(MODEL, lambda archive: table_entry(archive)["data"], {"key": (..., 0)})
    yield from malformed(MODEL, lambda archive: archive.document, {"mainModule": (..., []), "tensors": ({},)})
    yield from malformed(MODEL, parameter_entry, {"name": (...,)})
    for words, text in {
        "empty text": "",
        "a lone minus": "-",
        "a fraction in text": "0.5",
        "a digit that is not ASCII": "\u0660",
    }.items():
        yield MODEL.refuses(f"{words} as an offset", edit=setting(table_entry, offset=text))
    yield MODEL.refuses("an unknown type", edit=setting(table_entry, dataType="STRING"))
    yield MODEL.refuses("a quantized float", edit=setting(table_entry, dataType="FLOAT", isQuantized=True, scale=0.5))
    yield MODEL.refuses(
        "a key that has no record",
        rule="checkpoint.storage-record",
        edit=setting(table_entry, data={"key": "tensors/9"}),
    )
    yield MODEL.refuses(
        "no attributes.pkl", rule="model-json.ids", edit=lambda archive: archive.records.__delitem__("attributes.pkl")
    )
    number = setting(lambda archive: archive.records, **{"attributes.pkl": pickle_bytes(7)})
    yield MODEL.refuses("an integer in attributes.pkl", rule="model-json.ids", edit=number)
    extra = setting(lambda archive: archive.records, **{"extra/note": b"a"})
    resources = MODEL.but(is_root=True, value=b"a", valid=MODULE, prepare=extra, resource="extra/note")
    yield resources.refuses("its document as the resource", asked="model.json", rule="container.resource")
    row = MODEL.but(table="forms", rule="model-json.tensors")
    for dtype in DATA_TYPES:
        yield row.reads(f"the type {dtype}", value=tensor((2,), dtype, first=0))
    defaults = {"model_defaults": "omitted", "model_buffers": "1.0"}
    yield row.reads("every default left out", choices=defaults)
    for name in ("tensorId", "id"):
        doubt = "torch insists on an attribute's id." if name == "id" else None
        pair = {"a": replace(DENSE, requires_grad=name != "id"), "b": replace(OTHER, requires_grad=name != "id")}

        def first_is_zero(archive: Any, name: str = name) -> None:
            listed = archive.document["mainModule"]["attributes" if name == "id" else "parameters"]
            del next(entry for entry in listed if entry[name] == "0")[name]

        yield row.reads(
            f"no {name} for entry 0",
            is_root=True,
            value=replace(MODULE, state=pair),
            edit=first_is_zero,
            doubt=doubt,
            rule="model-json.module",
        )
    for dtype, stored in {"qint8": "int8", "quint8": "uint8", "qint32": "int32"}.items():

        def quantized(archive: Any, stored: str = stored) -> None:
            entry = next(
                one for one in archive.document["tensors"] if one["dataType"] == stored.upper() and one["dims"] == ["7"]
            )
            entry |= {"isQuantized": True, "scale": 2 if stored == "int8" else 0.5} | (
                {} if stored == "int8" else {"zeroPoint": "3"}
            )

        by = model.Quantization((2.0,), (0,)) if stored == "int8" else model.Quantization((0.5,), (3,))
        module = replace(MODULE, state={"weight": tensor((7,), stored)})
        table = row.but(
            is_root=True, resource="tensors", valid=module, prepare=quantized, choices={"model_defaults": "omitted"}
        )
        yield table.reads(f"the type {dtype}", value=(tensor((7,), dtype, quantization=by),))


def _package() -> Iterator[Row]:
    function = fixture("record")
    made = Call(function, (1,))
    row = PACKAGE.but(
        rule="package.reduce", value=made, valid=Persistent(("reduce_package", 0, function, (1,))), tensors_only=True
    )
    identifiers = {
        "a negative number": (-1, function, (1,)),
        "text as its number": ("0", function, (1,)),
        "text as its function": (0, "record", (1,)),
        "a list as its arguments": (0, function, [1]),
        "an item too many": (0, function, (1,), None),
        "no number, and a list as its arguments": (function, [1]),
    }
    for words, identifier in identifiers.items():
        yield row.refuses(f"a reduce id of {words}", Persistent(("reduce_package", *identifier)))
    holding = [Call(function, (one := tensor(first=21),)), Call(function, (OTHER,))]
    for words, numbers in {"two reduce ids": ((0,), (1,)), "two reduce ids with no numbers": ((), ())}.items():
        written = [
            Persistent(("reduce_package", *number, function, (inner,)))
            for number, inner in zip(numbers, (one, OTHER), strict=True)
        ]
        yield row.reads(words, written, value=holding)
    yield row.reads(
        "one reduce id twice",
        [twice := Persistent(("reduce_package", 0, function, (1,))), replace(twice)],
        value=[made, made],
        tensors_only=False,
    )
    row = PACKAGE.but(rule="storage.consistent", layers=(), is_root=True, value={"a": DENSE})

    def retyped(dtype: str, count: int, *more: Any) -> dict[str, Any]:
        return {
            "a": DENSE,
            "b": view(Persistent(("storage", storage_class(dtype), 0, "cpu", count, *more)), 0, (1,), (1,)),
        }

    other = model.Tensor(model.Storage("float64", DENSE.storage.data), (1,), (1,))
    yield row.reads(
        "a storage that is mentioned with a wider dtype",
        retyped("float64", 3),
        value={"a": DENSE, "b": other},
        tensors_only=True,
        rule="package.storages",
    )
    odd = tensor((5,), first=21)
    wider = {"a": odd, "b": retyped("float64", 2)["b"]}
    yield row.reads(
        "a wider dtype that leaves bytes over",
        wider,
        value={"a": odd, "b": other},
        tensors_only=True,
        rule="package.storages",
    )
    yield row.refuses("another dtype and a count too small", retyped("int32", 5))
    yield row.refuses("another dtype and a count too large", retyped("int32", 7))
    yield row.refuses("another dtype and a view", retyped("int32", 6, ("v", 0, 1)), rule="storage.id")

    def as_checkpoint(archive: Any) -> None:
        adding({"archive/data.pkl": archive["model/model.pkl"].data, "archive/data/0": OTHER.storage.data})(archive)

    yield row.refuses("a checkpoint of other data in it", rule="container.ambiguous", edit=as_checkpoint)
    row = PACKAGE.but(rule="package.resources", is_root=True, value={"a": DENSE})
    yield row.reads(
        "a resource named data.pkl", edit=member("model/model.pkl", name="archive/data.pkl"), resource="data.pkl"
    )
    yield row.reads("a record version too", edit=adding({"archive/version": b"6\n"}))
    yield row.reads("a storage under data too", edit=adding({"archive/data/0": OTHER.storage.data}))
    yield row.reads(
        "a pickle whose name has no suffix",
        edit=member("model/model.pkl", name="archive/model/model"),
        resource="model/model",
    )
    yield row.refuses(
        "a pickle that is cut short",
        rule="pickle.truncated",
        edit=member("model/model.pkl", data=lambda data: data[:-1]),
    )
    yield row.refuses(
        "a resource twice", rule="zip.duplicate", edit=adding({"archive/model/model.pkl": pickle_bytes(1)})
    )
    yield row.refuses(
        "a storage twice, once in capitals",
        rule="zip.duplicate",
        edit=adding({"archive/.DATA/0.STORAGE": OTHER.storage.data}),
    )
    kinds: dict[str, str | bytes] = {"a/b.py": "é = 1\n", "a/b.bin": b"\x80\x02!", "a/c.bin": b"\x80\x01N."}
    files = {f"archive/{name}": data.encode() if isinstance(data, str) else data for name, data in kinds.items()}
    whole = {"model/model.pkl": 7, ".data/extern_modules": "torch\n", **kinds}
    listed = row.but(
        valid=7, prepare=in_turn(member(".data/extern_modules", data=b"torch\n"), adding(files)), layers=()
    )
    yield listed.reads("every kind of resource, as a whole", value=whole, resource="")
    more = adding({"archive/a/": b"", "archive/.data/c.py": b"c = 1\n", "archive/version": b"6\n"})
    yield listed.reads("records that are no resources", value=whole | {".data/c.py": "c = 1\n"}, resource="", edit=more)
    yield listed.refuses("its byte order as the resource", value=7, asked="byteorder", rule="container.resource")
    for protocol in (2, 4, 5):
        yield row.reads(f"a pickle of protocol {protocol}", choices={"protocol": protocol}, table="forms", layers=())


def compiled(table: Any, records: dict[str, Any]) -> Edit:
    """A model of AOTInductor in the program's place."""

    def edit(program: Export) -> Export:
        own = {f"data/weights/{name}": checkpoint(value).tobytes() for name, value in records.items()}
        own |= {
            "data/aotinductor/model/weights_config.json": json.dumps(table).encode(),
            "data/aotinductor/model/model.so": b"",
        }
        return Export(
            {}, own | {"archive_format": b"pt2", "archive_version": b"0", ".data/version": b"6\n"}, program.style
        )

    return edit


def _export() -> Iterator[Row]:
    yield from malformed(EXPORT, weight_entry, {"path_name": (..., 0), "tensor_meta": (..., None)})
    yield from malformed(
        EXPORT,
        weight_meta,
        {"dtype": (..., "7", 7.0), "sizes": (..., [2, 3]), "strides": (...,), "storage_offset": (..., 0)},
    )
    yield EXPORT.refuses("text in a size", edit=setting(weight_meta, sizes=[{"as_int": "2"}, {"as_int": 3}]))
    for code in (0, 14, 27, 36):
        yield EXPORT.refuses(f"the dtype code {code}", edit=setting(weight_meta, dtype=code))
    yield EXPORT.refuses("only a table of constants", edit=lambda program: program.tables.__delitem__("weights"))
    yield EXPORT.refuses("no tables", edit=lambda program: program.tables.clear())
    yield EXPORT.refuses("a list as its table", edit=lambda program: program.tables.update(weights=[]))
    row = EXPORT.but(table="forms", rule="export.weights")
    for dtype in EXPORT_CODES:
        elements = model.Storage(dtype, bytes(range(1, 17)) if dtype != "bool" else b"\1\0")
        yield row.reads(f"the code of {dtype}", value=model.Tensor(elements, (elements.count,), (1,)))
    yield row.reads("a tensor with no elements", value=tensor((0, 3)))
    row = EXPORT.but(is_root=True, value={"first": DENSE})
    empty, doubt = {"first": model.Meta("float32", (2, 3))}, "torch makes up zeros for a fake tensor."
    fake = row.but(value=empty, valid=row.value, rule="export.fake", doubt=doubt)
    yield fake.reads(
        "an empty record for a weight", prepare=lambda program: program.records.update({"data/weights/weight_0": b""})
    )
    yield fake.reads(
        "a weight on the device meta",
        prepare=setting(weight_meta, device={"type": "meta", "index": None}),
        doubt=None,
        rule="export.weights",
    )

    def pickled(value: Any) -> Edit:
        return in_turn(
            setting(weight_entry, use_pickle=True),
            lambda program: program.records.update({"data/weights/weight_0": checkpoint(value).tobytes()}),
        )

    maker = Global("torch._export.serde.serialize", "_reconstruct_fake_tensor")
    meta = tensor_meta(DENSE) | {"sizes": [{"as_expr": {"expr_str": "s0", "hint": {"as_int": 2}}}, {"as_int": 3}]}
    fake = fake.but(prepare=pickled(Call(maker, (json.dumps(meta).encode(), False))))
    yield fake.reads("a fake weight whose size is a symbol")
    yield fake.refuses(
        "a fake weight that is described by None", edit=pickled(Call(maker, (None, False))), rule="tensor.arguments"
    )

    def opaque(program: Export) -> None:
        program.tables["constants"]["second"] = {"path_name": "opaque_obj_0", "use_pickle": True, "tensor_meta": None}
        program.records["data/constants/opaque_obj_0"] = bare_pickle(OTHER)

    yield row.reads(
        "an opaque constant",
        value={"first": DENSE, "second": OTHER},
        valid=row.value,
        prepare=opaque,
        rule="export.opaque",
    )
    renamed = in_turn(
        setting(weight_entry, path_name="opaque_obj_0"),
        lambda program: program.records.update({"data/weights/opaque_obj_0": DENSE.storage.data}),
    )
    yield row.reads("a weight whose record is named as an opaque constant is", edit=renamed, rule="export.weights")

    def second_model(program: Export) -> None:
        program.records["data/weights/other_weights_config.json"] = json.dumps(
            {"config": program.tables["weights"]}
        ).encode()

    yield row.reads(
        "two models",
        value={"other": row.value, "model": row.value},
        valid=row.value,
        prepare=second_model,
        rule="export.weights",
    )
    entry, stored = ["weight_0", [2, 3], [3, 1], 0], {"weight_0": tensor((6,), first=21)}
    row = row.but(
        prefix="compiled model with", sentence="A compiled model with {}.", prepare=compiled({"first": entry}, stored)
    )
    yield row.reads("a table of weights", rule="export.compiled")

    def beside_program(program: Export) -> None:
        program.records |= without(
            compiled({"first": ["other", *entry[1:]]}, {"other": OTHER})(program).records, *program.records
        )

    both = row.but(prepare=beside_program, rule="export.compiled")
    yield both.reads("its program beside it")
    table_name = "data/aotinductor/model/weights_config.json"
    yield both.reads("its table as the resource", value={"first": OTHER}, valid=row.value, resource=table_name)
    negated = {"weight_0": replace(stored["weight_0"], neg=True)}
    yield row.reads(
        "a negated weight",
        value={"first": replace(DENSE, neg=True)},
        edit=compiled({"first": entry}, negated),
        rule="export.compiled",
    )
    tables = {
        "a list as its table": [entry],
        "an entry of five items": {"first": [*entry, 0]},
        "text as an entry": {"first": "abcd"},
    }
    for words, table in tables.items():
        yield row.refuses(words, edit=compiled(table, stored))
    yield row.refuses("an integer as a file's name", edit=compiled({"first": [0, *entry[1:]]}, {"0": DENSE}))
    for kind, held in {"a dict": {"a": DENSE}, "a quantized tensor": QUANTIZED}.items():
        yield row.refuses(f"{kind} in a weight's file", edit=compiled({"first": entry}, {"weight_0": held}))


ROWS = (*_torchscript(), *_model_json(), *_package(), *_export())

"""Faults: one change to a valid file that breaks one named rule. The valid file is the faulty one's twin."""

from collections import OrderedDict
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any

from ptformat_conformance.generator import model
from ptformat_conformance.generator.assembler import assemble, op
from ptformat_conformance.generator.drawing.encodings import draw_encoding
from ptformat_conformance.generator.drawing.sources import Source
from ptformat_conformance.generator.drawing.tensors import Tensors, reach
from ptformat_conformance.generator.drawing.values import draw_value
from ptformat_conformance.generator.encoding import Encoding, Style
from ptformat_conformance.generator.files import File, content_of, encode, lay_out
from ptformat_conformance.generator.model import Global, Persistent, Raw, Tensor, tensor_of
from ptformat_conformance.generator.pickler import pickle_bytes
from ptformat_conformance.generator.reductions import rebuild, storage_class
from ptformat_conformance.generator.zip_builder import DEFLATED, SATURATED, Archive, deflate
from ptformat_conformance.model.containers import CONTAINERS, having
from ptformat_conformance.model.dtypes import EARLY_DTYPES


@dataclass(frozen=True)
class Fault:
    """`values` gives, for a drawn tensor, a valid value and its broken form. `damage` changes the file's parts."""

    name: str
    rule: str
    profile: str
    containers: tuple[str, ...]
    layers: tuple[str, ...] = ()
    """Profiles whose encodings do not get in the fault's way."""
    values: Callable[[Tensor], tuple[Any, Any]] = lambda tensor: (7, 7)
    damage: Callable[[Any], Any] = lambda parts: None

    def profile_in(self, container: str) -> str:
        return self.profile if container == "checkpoint" else CONTAINERS[container].profile


def _opcodes(name: str, rule: str, *code: Any) -> Fault:
    broken = Raw(assemble(*code))
    return Fault(name, rule, "pickle", ("checkpoint", "legacy", "pickle"), ("zip", "pickle"), lambda _: (7, broken))


def _tensor(name: str, rule: str, values: Callable[[Tensor], tuple[Any, Any]]) -> Fault:
    return Fault(name, rule, "tensors", ("checkpoint",), ("pickle",), values)


def _arguments(name: str, rule: str, change: Callable[[Tensor], dict[str, Any]], version: str = "v2") -> Fault:
    def values(tensor: Tensor) -> tuple[Any, Any]:
        args = {"storage": tensor.storage, "offset": tensor.offset, "size": tensor.shape, "stride": tensor.strides}
        args |= {"requires_grad": False, "hooks": OrderedDict()} | change(tensor)
        return replace(tensor), rebuild(f"tensor_{version}", *(arg for arg in args.values() if arg is not ...))

    return _tensor(name, rule, values)


def _storage_id(name: str, rule: str, change: Callable[[Tensor], dict[str, Any]]) -> Fault:
    def with_id(tensor: Tensor) -> dict[str, Any]:
        items = {"tag": "storage", "class": storage_class(tensor.dtype), "key": "0", "location": "cpu"}
        items |= {"count": tensor.storage.count} | change(tensor)
        return {"storage": Persistent(tuple(item for item in items.values() if item is not ...))}

    return _arguments(name, rule, with_id)


def _sparse(columns: list[int], count: int = 2) -> model.Sparse:
    return model.Sparse("sparse_coo", (2, 3), (tensor_of([[0, 1], columns], "int64"), model.tensor((count,))))


def _by_channel(channels: int) -> Tensor:
    by = model.Quantization((0.5,) * channels, (1,) * channels, axis=1)
    return model.tensor((2, 3), "qint8", quantization=by)


def _nested(offset: int) -> model.Nested:
    whole = model.tensor((6,))
    return model.Nested((replace(whole, shape=(2,)), replace(whole, shape=(4,), offset=offset)))


def _record(name: str, rule: str, record: str, change: Callable[[Any], dict[str, Any]], profile: str = "zip") -> Fault:
    def damage(archive: Archive) -> None:
        vars(archive[record]).update(change(archive[record].data))

    return Fault(name, rule, profile, ("checkpoint",), ("pickle",) * (profile == "zip"), damage=damage)


def _parts(name: str, rule: str, container: str, damage: Callable[[Any], Any]) -> Fault:
    return Fault(name, rule, "zip", (container,), ("pickle",), damage=damage)


def _fields(name: str, rule: str, container: str, change: Callable[[Any], dict[str, Any]]) -> Fault:
    return _parts(name, rule, container, lambda parts: replace(parts, **change(parts)))


def _without(entries: dict[str, Any], name: str) -> dict[str, Any]:
    return {key: item for key, item in entries.items() if key != name}


def _twice(archive: Archive) -> dict[str, Any]:
    first = archive["data/0"]
    return {"members": [*archive.members, replace(first, data=bytes(byte ^ 1 for byte in first.data))]}


def _text_count(tar: Any) -> dict[str, Any]:
    _, _, rest = tar.members["storages"].partition(op("STOP"))
    return {"members": tar.members | {"storages": pickle_bytes("two") + rest}}


def _misplaced(shards: Any) -> dict[str, Any]:
    weight_map = shards.index["weight_map"]
    return {"index": shards.index | {"weight_map": weight_map | {"absent": weight_map["first"]}}}


def _edit(name: str, rule: str, container: str, part: Callable[[Any], Any], **changes: Any) -> Fault:
    """Change fields of a JSON object, or of a record's state."""
    return _parts(name, rule, container, lambda parts: part(parts).update(changes))


def _table_entry(archive: Any) -> Any:
    return archive.document["tensors"][0]


def _parameter_entry(archive: Any) -> Any:
    return archive.document["mainModule"]["parameters"][0]


def _weight_meta(program: Any) -> Any:
    return program.tables["weights"]["first"]["tensor_meta"]


def _last_place(checkpoint: Any) -> Any:
    return list(checkpoint.places.values())[-1].state


FAULTS = (
    _arguments("past-the-end", "tensor.bounds", lambda t: {"offset": t.storage.count - reach(t.shape, t.strides) + 1}),
    _arguments("negative-offset", "tensor.negative", lambda t: {"offset": -1}),
    _arguments("offset-past-32-bits", "tensor.bounds", lambda t: {"offset": t.offset + 2**32}),
    _arguments("long-stride", "tensor.bounds", lambda t: {"size": (2,), "stride": (t.storage.count,)}),
    _arguments("wrapping-stride", "tensor.bounds", lambda t: {"size": (5,), "stride": (2**62,)}),
    _arguments("negative-stride", "tensor.negative", lambda t: {"offset": 1, "size": (2,), "stride": (-1,)}),
    _arguments("negative-size", "tensor.negative", lambda t: {"size": (-t.shape[0], *t.shape[1:])}),
    _arguments("extra-stride", "tensor.rank", lambda t: {"stride": (*t.strides, 1)}),
    _arguments("no-geometry", "tensor.arguments", lambda t: dict.fromkeys(("stride", "requires_grad", "hooks"), ...)),
    _arguments("text-offset", "tensor.arguments", lambda t: {"offset": "0"}),
    _arguments("false-flag", "tensor.flags", lambda t: {"metadata": {"neg": False}}),
    _arguments("no-dtype", "tensor.dtype", lambda t: {"dtype": Global("torch", "per_tensor_affine")}, "v3"),
    _storage_id("short-id", "storage.id", lambda t: {"count": ...}),
    _storage_id("other-tag", "storage.id", lambda t: {"tag": "store"}),
    _storage_id("other-count", "storage.consistent", lambda t: {"count": t.storage.count + 1}),
    _storage_id("unknown-class", "storage.class", lambda t: {"class": Global("torch", "QuadStorage")}),
    _tensor("index-outside", "sparse.indices", lambda _: (_sparse([2, 0]), _sparse([3, 0]))),
    _tensor("negative-index", "sparse.indices", lambda _: (_sparse([2, 0]), _sparse([-1, 0]))),
    _tensor("extra-value", "sparse.parts", lambda _: (_sparse([2, 0]), _sparse([2, 0], count=3))),
    _tensor("few-scales", "quantized.parameters", lambda _: (_by_channel(3), _by_channel(2))),
    _tensor("component-outside", "nested.parts", lambda _: (_nested(2), _nested(3))),
    _opcodes("no-opcode", "pickle.opcode", b"\xff", ("BININT1", 7)),
    _opcodes("short-stack", "pickle.stack", "MARK NONE TUPLE2 TUPLE"),
    _opcodes("never-stored", "pickle.memo", ("LONG_BINGET", 1_000_003)),
    _opcodes("negative-length", "pickle.length", b"\x8b\xff\xff\xff\xff"),
    _opcodes("bad-integer", "pickle.integer", ("INT", b"7z")),
    _opcodes("bad-float", "pickle.float", ("FLOAT", b"1.5z")),
    _opcodes("bad-utf-8", "pickle.text", ("BINUNICODE", b"a\xff")),
    _opcodes("unquoted", "pickle.python2-string", ("STRING", b"'open")),
    _opcodes("append-to-int", "pickle.items", ("BININT1", 7), "NONE APPEND"),
    _opcodes("key-alone", "pickle.items", "EMPTY_DICT MARK NONE SETITEMS"),
    _opcodes("list-as-key", "pickle.key", "EMPTY_DICT EMPTY_LIST NONE SETITEM"),
    _opcodes("unnamed-global", "pickle.global", "NONE NONE STACK_GLOBAL"),
    _opcodes("call-an-int", "pickle.call", ("BININT1", 7), "EMPTY_TUPLE REDUCE"),
    _opcodes("build-an-int", "pickle.build", ("BININT1", 7), "MARK", ("BINUNICODE", "a"), "NONE DICT BUILD"),
    _opcodes("extension", "pickle.extension", ("EXT1", 200)),
    _opcodes("buffer", "pickle.buffer", "NEXT_BUFFER"),
    _record("no-stop", "pickle.truncated", "data.pkl", lambda data: {"data": data[:-1]}, "pickle"),
    _record("protocol-6", "pickle.protocol", "data.pkl", lambda data: {"data": op("PROTO", 6) + data[2:]}, "pickle"),
    _record("no-mark", "pickle.mark", "data.pkl", lambda data: {"data": data[:-1] + b"1."}, "pickle"),
    _record("short-record", "checkpoint.storage-size", "data/0", lambda data: {"data": data[:-1]}),
    _record("unknown-order", "checkpoint.byteorder", "byteorder", lambda _: {"data": b"middle"}),
    _record("no-local-header", "zip.local-header", "data/0", lambda _: {"local": {"signature": b"\0\0\0\0"}}),
    _record("bad-entry", "zip.directory", "data/0", lambda _: {"central": {"signature": b"PK\0\0"}}),
    _record("two-sizes", "zip.extent", "data/0", lambda data: {"central": {"packed": len(data) - 1}}),
    _record("no-zip64-field", "zip.zip64", "data/0", lambda _: {"central": {"offset": SATURATED}}),
    _record("inflates-short", "zip.deflate", "data/0", lambda data: {"method": DEFLATED, "packed": deflate(data[:-1])}),
    _parts("no-pickle", "checkpoint.pickle", "checkpoint", lambda archive: archive.remove("data.pkl")),
    _parts("no-record", "checkpoint.storage-record", "checkpoint", lambda archive: archive.remove("data/0")),
    _parts("no-end", "zip.end-record", "checkpoint", lambda archive: archive.tobytes()[:-22]),
    _fields("record-twice", "zip.duplicate", "checkpoint", _twice),
    _fields("other-magic", "legacy.magic", "legacy", lambda _: {"magic": pickle_bytes(0x1950A86A20F9469CFC6D)}),
    _fields("other-version", "legacy.version", "legacy", lambda _: {"version": pickle_bytes(1002)}),
    _fields("no-keys", "legacy.keys", "legacy", lambda _: {"keys": pickle_bytes([]), "storages": []}),
    _fields("low-count", "legacy.count", "legacy", lambda f: {"storages": [(0, f.storages[0][1]), *f.storages[1:]]}),
    _parts("cut-short", "legacy.data", "legacy", lambda legacy: legacy.tobytes()[:-1]),
    _fields("no-tensors", "tar.members", "tar", lambda tar: {"members": _without(tar.members, "tensors")}),
    _fields("no-count", "tar.storages", "tar", _text_count),
    _fields("version-2", "flat.header", "flat", lambda _: {"version": 2}),
    _fields("no-footer", "flat.footer", "flat", lambda _: {"footer_tag": 1}),
    _fields("misplaced", "shards.complete", "shards", _misplaced),
    _fields("no-shard", "bundle.missing", "shards", lambda s: {"shards": _without(s.shards, next(iter(s.shards)))}),
    _fields("no-map", "shards.index", "shards", lambda s: {"index": _without(s.index, "weight_map")}),
    _edit("unknown-type", "model-json.document", "model-json", _table_entry, dataType="STRING"),
    _edit("past-the-record", "tensor.bounds", "model-json", _table_entry, offset="1000000"),
    _edit("no-such-tensor", "model-json.ids", "model-json", _parameter_entry, tensorId="2"),
    _edit("unknown-code", "export.config", "export", _weight_meta, dtype=99),
    _edit("past-the-record", "tensor.bounds", "export", _weight_meta, storage_offset={"as_int": 1_000_000}),
    _fields("no-table", "export.config", "export", lambda program: {"tables": _without(program.tables, "weights")}),
    _edit("no-chunks", "distributed.chunks", "distributed", lambda d: d.entries["control"].state, chunks=[]),
    _edit("past-the-file", "distributed.chunks", "distributed", _last_place, offset=1_000_000),
    _edit("no-rank", "bundle.missing", "distributed", _last_place, relative_path="__9_0.distcp"),
    _fields("no-places", "distributed.metadata", "distributed", lambda _: {"places": None}),
)


def faults_within(profiles: Collection[str], containers: Collection[str]) -> dict[str, tuple[Fault, str]]:
    return {
        f"{fault.name} in {container}": (fault, container)
        for fault in FAULTS
        for container in fault.containers
        if container in containers and fault.profile_in(container) in profiles
    }


def draw_fault(source: Source, profiles: Collection[str], faults: dict[str, tuple[Fault, str]]) -> File:
    fault, container = faults[list(faults)[source.number("fault", len(faults) - 1)]]
    layers = [layer for layer in fault.layers if layer in profiles]
    encoding = source.part("encoding", lambda inner: draw_encoding(inner, container, layers, doubtful=False))
    # Bytes after STOP could make up for what a fault takes away.
    encoding = Encoding(container, encoding.salt, **_without(encoding.choices, "after_stop"))
    valid, broken = source.part("root", lambda inner: _values(inner, fault, container))
    twin, parts = encode(valid, encoding), lay_out(broken, Style(encoding))[0]
    own = fault.profile_in(container)
    return replace(
        twin,
        content=content_of(fault.damage(parts) or parts),
        verdict="reject",
        profiles=tuple(dict.fromkeys(profile for profile in (own, *twin.profiles) if profile != "core")),
        rules=(fault.rule,),
        tags=(f"fault:{fault.name}", *twin.tags),
        expect=None,
        reason=None,
        twin=twin,
    )


def _values(source: Source, fault: Fault, container: str) -> tuple[Any, Any]:
    """The first tensor's storage has the key 0. The fault comes next, and a control after it."""
    if container == "flat":
        return (records := draw_value(source, container, ())), records
    tensors = Tensors("export", ())  # The plainest: on the CPU, and with no storage views.
    shape = tensors.shape(source, least_rank=1, may_be_empty=False)
    tensor = tensors.view(source, source.pick("dtype", EARLY_DTYPES), shape)
    first, control = (1, 2) if container == "pickle" else (tensor, model.tensor((2,), first=70))
    if container in having("state-dict"):
        return (weights := {"first": first, "control": control}), weights
    if container == "model-json":
        state = {"first": first, "control": model.tensor((2,), first=70, requires_grad=True)}
        return (module := model.Call(Global("__torch__", "Module"), state=state, new=True)), module
    valid, broken = ({"first": first, "subject": subject, "control": control} for subject in fault.values(tensor))
    return valid, broken

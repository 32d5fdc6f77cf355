"""The corners of the other containers: resources, distributed checkpoints, NeMo's other forms, and damaged tars."""

import io
import json
import tarfile
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ptformat_conformance.generator.canonical import canonical
from ptformat_conformance.generator.containers.archives import archive_of
from ptformat_conformance.generator.containers.bundles import INDEX, shards
from ptformat_conformance.generator.containers.package import package
from ptformat_conformance.generator.containers.tar import Tar, tar
from ptformat_conformance.generator.encoding import Encoding, Style
from ptformat_conformance.generator.model import Call, Global, Persistent, Size, Tensor, tensor
from ptformat_conformance.generator.pickler import pickle_bytes
from ptformat_conformance.model.corpus import frozen_corpus
from ptformat_conformance.model.expectations import expectation
from recipes.drafts import Draft
from recipes.lock import Content
from recipes.synthesised.making import SYNTHESISED, encoded, faulty, fixture, made, then_control, two_tensors
from recipes.synthesised.zip_layouts import byte_vector

NO_SUCH = "container.resource"
NEMO = "the source of NeMo; torch has no reader for the archive"
METADATA = "torch.distributed.checkpoint.metadata"
CHUNKS = "__0_0.distcp"


def cases() -> Iterator[Draft]:
    for recipe in (
        _resources,
        _shards,
        _numbered_shards,
        _distributed,
        _dtype_codes,
        _nemo,
        _tars,
        _model_json,
        _package,
        _mangled,
    ):
        yield from recipe()


def frozen(identifier: str) -> Draft:
    """A case of another recipe, to make others from."""
    case = frozen_corpus().case(identifier)
    provenance = {key: case.data["provenance"].get(key) for key in ("writer", "synthesised", "read_by")}
    fields = {"container": case.data["container"], "suffix": case.path.suffix, "resource": case.resource, **provenance}
    return Draft(case.id, "", case.profile, "", case.path.read_bytes(), case.expect, **fields)


def holding(
    id: str, description: str, rules: str, container: str, content: Content, value: Any, **fields: Any
) -> Draft:
    expect = {"tensors": expectation(canonical(value))["tensors"]}
    return Draft(
        id, description, id.partition("/")[0], rules, content, expect, container, synthesised=SYNTHESISED, **fields
    )


def substituted(data: bytes, old: bytes, new: bytes) -> bytes:
    if old not in data:
        raise ValueError(f"{old!r} is not there")
    return data.replace(old, new, 1)


def asking_for(twin: Draft, id: str, resource: str) -> Draft:
    description = f"The resource {resource} is asked for, and the file has none of that name."
    return replace(
        twin.broken(id, description, NO_SUCH, twin.content, ""), resource=resource, synthesised=twin.synthesised
    )


def _resources() -> Iterator[Draft]:
    yield asking_for(frozen("torchscript/constants"), "torchscript/no-such-resource", "bytecode.pkl")
    yield asking_for(frozen("historic/flat-by-key"), "historic/flat-no-such-resource", "index")
    yield asking_for(frozen("bundles/nemo-second-rank"), "bundles/nemo-no-such-rank", "mp_rank_02/model_weights.ckpt")
    export = frozen("bundles/export-tied")
    read_by = "torch.export.load, as the program's state dict"
    table = replace(export, resource="data/weights/model_weights_config.json", read_by=read_by)
    yield replace(
        table,
        id="bundles/export-weights-table",
        description="The table of weights, as a resource.",
        rules=f"export.weights {NO_SUCH}",
    )
    with zipfile.ZipFile(io.BytesIO(export.data)) as archive:
        records = {name.partition("/")[2]: archive.read(name) for name in archive.namelist()}
    description = "The sample inputs of an exported program, as a resource."
    inputs = (tensor((2,), first=31),), dict[str, Any]()
    content = archive_of(records | {"data/sample_inputs/model.pt": encoded(inputs)}, Style()).tobytes()
    read_by = "torch.export.load, as the program's example inputs"
    yield holding(
        "bundles/export-sample-inputs",
        description,
        f"export.weights {NO_SUCH}",
        "export",
        content,
        inputs,
        suffix=".pt2",
        resource="data/sample_inputs/model.pt",
        read_by=read_by,
        writer=export.writer,
    )
    del records["data/weights/model_weights_config.json"]
    content = archive_of(records | {"data/weights/model.pt": encoded([tensor()])}, Style()).tobytes()
    description = "The weights are a checkpoint, as release 2.8 kept them, but of a list."
    yield frozen("bundles/export-tied").broken(
        "bundles/export-weights-in-list", description, "export.config", content, "Its table was replaced."
    )


def _shards() -> Iterator[Draft]:
    value = two_tensors()
    bundle = shards(value)
    second = bundle.index["weight_map"]["control"]
    fields = {"entry": INDEX, "resource": second, "read_by": "torch.load, given the shard itself"}
    twin = holding(
        "bundles/one-shard",
        "One shard, as a resource of the index.",
        f"shards.weights {NO_SUCH}",
        "shards",
        bundle.files(),
        then_control(),
        **fields,
    )
    yield twin
    yield asking_for(twin, "bundles/no-such-shard", "pytorch_model-00003-of-00002.bin")
    files = bundle.files() | {INDEX: json.dumps({"model_type": "bert"}).encode()}
    description = "The index is a model's configuration, with no weight_map."
    yield twin.broken("bundles/shard-index-is-config", description, "shards.index", files, "Its index was replaced.")


def _numbered_shards() -> Iterator[Draft]:
    def numbered(stem: str, *values: Any) -> dict[str, bytes]:
        return {f"{stem}-0000{at}-of-00002.bin": encoded(value) for at, value in enumerate(values, 1)}

    first, rule = {"weight": tensor()}, "shards.numbered"
    files = numbered("ema", {"weight": tensor(first=11)}, {"decay": tensor(first=21)})
    files |= numbered("pytorch_model", first, then_control())
    description = "Two sets of numbered shards, and no index. That of pytorch_model sorts last."
    twin = holding("bundles/shards-no-index-two-sets", description, rule, "shards", files, two_tensors(), tags="shards")
    yield twin.either("transformers does not read shards without their index.")
    files = files | numbered("pytorch_model", first, [tensor()])
    yield twin.broken("bundles/shards-no-index-list", "A numbered shard holds a list.", rule, files, "")


def _record(name: str, state: Any, module: str = METADATA) -> Call:
    return Call(Global(module, name), state=state, new=True)


def _chunked(shape: tuple[int, ...], chunks: dict[tuple[int, ...], Tensor], **place: Any) -> dict[str, bytes]:
    """A distributed checkpoint of one float32 tensor. `place` overrides fields of the last chunk's place."""
    data, places = b"", {}
    for number, (corner, chunk) in enumerate(chunks.items()):
        piece = encoded(chunk)
        fields = {"relative_path": CHUNKS, "offset": len(data), "length": len(piece)}
        index = {"fqn": "weight", "offset": Size(corner), "index": number}
        if number == len(chunks) - 1:
            fields, index = fields | place, index | {"fqn": place.get("fqn", "weight")}
            fields.pop("fqn", None)
        places[_record("MetadataIndex", index)] = _record(
            "_StorageInfo", fields, "torch.distributed.checkpoint.filesystem"
        )
        data += piece
    layout = Call(Global("torch.serialization", "_get_layout"), ("torch.strided",))
    properties = Global("torch", "float32"), layout, False, Call(Global(METADATA, "_MEM_FORMAT_ENCODING"), (0,)), False
    listed = [
        _record("ChunkStorageMetadata", {"offsets": Size(at), "sizes": Size(chunk.shape)})
        for at, chunk in chunks.items()
    ]
    entry = {"properties": _record("TensorProperties", properties), "size": Size(shape), "chunks": listed}
    root: dict[str, Any] = {
        "state_dict_metadata": {"weight": _record("TensorStorageMetadata", entry)},
        "planner_data": None,
    }
    root |= {"storage_data": places, "storage_meta": None, "version": "1.0.0"}
    return {".metadata": pickle_bytes(_record("Metadata", root), Encoding(protocol=4)), CHUNKS: data}


def _rows() -> dict[tuple[int, ...], Tensor]:
    """The rows of `tensor()`, the second first."""
    return {(1, 0): tensor((1, 3), first=4), (0, 0): tensor((1, 3))}


def _distributed() -> Iterator[Draft]:
    rule, chunks = "distributed.layout", "distributed.chunks"
    description = "The two rows of a matrix are chunks, stored in reverse order."
    twin = holding(
        "bundles/distributed-reversed",
        description,
        rule,
        "distributed",
        _chunked((2, 3), _rows()),
        {"weight": tensor()},
    )
    yield twin
    chunks_alone = {CHUNKS: _chunked((2, 3), _rows())[CHUNKS]}
    description = "The folder has its chunks, but the hidden file .metadata was not copied."
    yield twin.broken("bundles/distributed-no-metadata", description, "container.unknown", chunks_alone, "")
    files = _chunked((0, 4), {(0, 0): tensor((0, 2)), (0, 2): tensor((0, 2))})
    description = "A tensor with no elements is in two chunks."
    yield holding("bundles/distributed-empty", description, rule, "distributed", files, {"weight": tensor((0, 4))})
    for name, description, rules, files in (
        ("chunk-unplaced", "No file is given for one chunk.", chunks, _chunked((2, 3), _rows(), fqn="bias")),
        (
            "negative-offset",
            "A chunk's offset in its file is negative.",
            "distributed.metadata",
            _chunked((2, 3), _rows(), offset=-5),
        ),
        (
            "chunk-of-other-dtype",
            "A chunk of a float32 tensor is int32.",
            chunks,
            _chunked((2, 3), _rows() | {(0, 0): tensor((1, 3), "int32")}),
        ),
        (
            "chunk-misplaced",
            "A chunk's slice begins in the middle of another.",
            chunks,
            _chunked((2, 3), _rows(), offset=100),
        ),
    ):
        yield twin.broken(f"bundles/distributed-{name}", description, rules, files, "")


def _dtype_codes() -> Iterator[Draft]:
    twin = frozen_corpus().case("bundles/distributed-hugging-face-dtypes")
    for letter in "FU":
        old, new = f'"{letter}64"'.encode(), f'"{letter}63"'.encode()
        files = {path.name: path.read_bytes().replace(old, new) for path in sorted(twin.path.iterdir())}
        name, description = f"bundles/safetensors-code-{letter.lower()}63", f"A tensor has the dtype code {letter}63."
        yield Draft(
            *(name, description, "bundles", "distributed.safetensors", files, None, "distributed", "reject"),
            twin=twin.id,
            writer=twin.data["provenance"]["writer"],
            synthesised="One code was changed.",
        )


def _nemo() -> Iterator[Draft]:
    def archive(members: dict[str, bytes]) -> bytes:
        return Tar(
            {f"./{name}": data for name, data in ({"model_config.yaml": b"name: small\n"} | members).items()}
        ).tobytes()

    fields: dict[str, Any] = {"suffix": ".nemo", "read_by": NEMO}
    reason = "The weights of a model that is split among processes are an optional form."
    ranks = {"mp_rank_00": {"weight": tensor()}, "mp_rank_01": {"weight": tensor(first=11)}}
    content = archive({f"{rank}/model_weights.ckpt": encoded(value) for rank, value in ranks.items()})
    yield holding(
        "bundles/nemo-all-ranks",
        "Two ranks have weights of their own.",
        "nemo.weights",
        "nemo",
        content,
        ranks,
        **fields,
    ).either(reason)
    files = {f"model_weights/{name}": data for name, data in _chunked((2, 3), _rows()).items()}
    description = "The weights are a distributed checkpoint."
    twin = holding(
        "bundles/nemo-distributed", description, "nemo.weights", "nemo", archive(files), {"weight": tensor()}, **fields
    )
    yield twin.either(reason)
    climbing = f"..\\{CHUNKS}"
    outside = {
        f"model_weights/{name}": data for name, data in _chunked((2, 3), _rows(), relative_path=climbing).items()
    }
    content = archive(outside | {f"model_weights/{climbing}": outside[f"model_weights/{CHUNKS}"]})
    description = "A chunk's file is named with two dots and a backslash, and the archive has a member of that name."
    yield twin.broken("bundles/nemo-chunk-climbs-by-backslash", description, "bundle.path", content, "")
    del files[f"model_weights/{CHUNKS}"]
    description = "The distributed checkpoint in a NeMo archive lacks its file of chunks."
    yield twin.broken("bundles/nemo-distributed-file-missing", description, "bundle.missing", archive(files), "")
    folder = tarfile.TarInfo(".")
    folder.type = tarfile.DIRTYPE
    content = folder.tobuf() + archive({"model_weights.ckpt": encoded(two_tensors())})
    description = "The archive begins with an entry for its own folder, as tar gives it."
    yield holding("bundles/nemo-folder-entry", description, "nemo.weights", "nemo", content, two_tensors(), **fields)


def _tars() -> Iterator[Draft]:
    twin = frozen("historic/tar-two-tensors")
    with tarfile.open(fileobj=io.BytesIO(twin.data)) as archive:
        members = {member.name: twin.data[member.offset_data :][: member.size] for member in archive}
    value = two_tensors()
    earliest = Tar({}, tarfile.USTAR_FORMAT)
    earliest.more = [({"name": name, "type": tarfile.AREGTYPE}, data) for name, data in tar(value).members.items()]
    description = "Each member's type is NUL, as the earliest tar programs marked a regular file."
    yield holding("historic/tar-nul-types", description, "tar.names", "tar", earliest.tobytes(), value)
    first_tensor, second_tensor = b"(K\x15K\x0b", b"(K\x16K\x0c"
    for name, description, rule, member, old, new in (
        (
            "view-of-two-items",
            "A storage view has two items, not four.",
            "storage.view",
            "storages",
            b"(l.",
            b"((K\x0dK\x0btl.",
        ),
        (
            "tensor-undescribed",
            "A tensor's description lacks its storage.",
            "tar.tensors",
            "tensors",
            first_tensor,
            b"(K\x15",
        ),
        ("key-is-none", "A tensor's key is None.", "tar.keys", "tensors", first_tensor, b"(NK\x0b"),
        (
            "tensor-as-storage",
            "A tensor's storage is another tensor.",
            "tar.keys",
            "tensors",
            second_tensor,
            b"(K\x16K\x15",
        ),
    ):
        content = Tar(members | {member: substituted(members[member], old, new)}).tobytes()
        yield twin.broken(f"historic/tar-{name}", description, rule, content, "")


def _model_json() -> Iterator[Draft]:
    stored = tensor((4,))
    table = stored, replace(stored, shape=(2,), strides=(2,), offset=1)
    entries = [
        {"dims": list(map(str, view.shape)), "strides": list(map(str, view.strides)), "offset": str(view.offset)}
        | {"dataType": "FLOAT", "data": {"key": "tensors/0"}, "device": "cpu", "requiresGrad": False}
        for view in table
    ]
    parameters = [{"isBuffer": True, "tensorId": str(number), "name": name} for number, name in enumerate("ab")]
    document = {"protoVersion": "1", "mainModule": {"name": "model", "parameters": parameters}, "tensors": entries}
    records = {"version": b"1\n", "tensors/0": stored.storage.data, "model.json": json.dumps(document).encode()}
    content, rule = archive_of(records, Style()).tobytes(), "model-json.tensors"
    description = "Two entries of the table view one record. The table is asked for, as a resource."
    twin = holding(
        "historic/model-json-table",
        description,
        rule,
        "model-json",
        content,
        table,
        resource="tensors",
        read_by="torch 1.0.0, as the module's buffers",
    )
    yield twin
    yield asking_for(twin, "historic/model-json-no-such-resource", "code/model.py")


def _package() -> Iterator[Draft]:
    reduced = Persistent(("reduce_package", fixture("record"), (4,)))
    archive, resource = package(then_control(reduced=reduced))
    description = "A reduce_package id in its older form, with no number."
    yield holding(
        "package/reduce-without-number",
        description,
        "package.reduce",
        "package",
        archive.tobytes(),
        then_control(),
        resource=resource,
    )


def _mangled() -> Iterator[Draft]:
    whole, twin = encoded(two_tensors()), "zip/two-records"
    description = "Git's line-end conversion has put a CR before every LF."
    yield faulty("zip/line-ends-converted", description, "zip.directory", twin, whole.replace(b"\n", b"\r\n"))
    lines = then_control(text=byte_vector(b"a\r\n" * 600))
    yield made("zip/line-ends-in-data", "A tensor's bytes have many CR LF pairs.", "zip.sizes", lines)
    description = "Line-end conversion has dropped the CR of every CR LF, and so shortened a storage."
    content = encoded(lines).replace(b"\r\n", b"\n")
    yield faulty("zip/line-ends-dropped", description, "zip.zip64 zip.directory", "zip/line-ends-in-data", content)
    empty = b"PK\3\4PK\5\6" + bytes(12) + b"\4\0\0\0\0\0"
    yield faulty(
        "zip/no-members",
        "An archive has a local signature, an end record and no members.",
        "checkpoint.pickle",
        twin,
        empty,
    )
    description = "The file begins with no signature and no opcode, and has no end record."
    yield faulty(
        "zip/unknown-first-bytes", description, "container.unknown", twin, b"\1\2\3\4" + whole[4:200], container="none"
    )
    text_form = pickle_bytes([fixture("Plain")], Encoding(protocol=0))
    description = "Line-end conversion has put a CR at the end of a global's module and name."
    content = substituted(text_form, b"fixtures\nPlain\n", b"fixtures\r\nPlain\r\n")
    yield faulty(
        "bare-pickle/global-with-cr",
        description,
        "pickle.global",
        "bare-pickle/global",
        content,
        container="pickle",
        suffix=".pkl",
    )

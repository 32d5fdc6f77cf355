"""The edges of checkpoints of several files: shards, distributed checkpoints and NeMo's."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ptformat_conformance.generator import model
from ptformat_conformance.generator.containers.checkpoint import checkpoint
from ptformat_conformance.generator.containers.distributed import Distributed, distributed, of_chunks
from ptformat_conformance.generator.containers.tar import Tar
from ptformat_conformance.generator.model import Call, Global, Tensor, tensor, tensor_of
from ptformat_conformance.generator.tables.archives import in_turn, whole
from ptformat_conformance.generator.tables.arguments import COO, DENSE, WRAPPER
from ptformat_conformance.generator.tables.dense import OTHER
from ptformat_conformance.generator.tables.rows import Edit, Row, fixture, without
from ptformat_conformance.generator.tables.scripts import malformed, setting
from ptformat_conformance.model.dtypes import DTYPES

SHARDS = Row("clauses", "shards with", "A shard index with {}.", "shards.index", containers=("shards",))
DISTRIBUTED = Row(
    "clauses",
    "distributed with",
    "A distributed checkpoint with {}.",
    "distributed.metadata",
    containers=("distributed",),
    layers=(),
)
CHUNKS = DISTRIBUTED.but(rule="distributed.chunks", is_root=True, value={"w": DENSE})
NEMO = Row(
    "clauses", "nemo with", "A NeMo archive with {}.", "nemo.sharded", containers=("nemo",), layers=(), is_root=True
)
TOP, BOTTOM = tensor((1, 3), first=21), tensor((1, 3), first=24)
Chunks = list[tuple[tuple[int, ...], Any]]
HALVES: Chunks = [((0, 0), TOP), ((1, 0), BOTTOM)]


def last_place(parts: Distributed) -> Any:
    return list((parts.places or {}).values())[-1].state


def chunked(chunks: Chunks, shape: tuple[int, ...] = (2, 3)) -> Edit:
    return lambda _: of_chunks("w", "float32", shape, chunks)


def instead(files: dict[str, bytes]) -> Edit:
    return lambda _: files


def _shards() -> Iterator[Row]:
    yield from malformed(SHARDS, lambda parts: parts.index, {"weight_map": (..., [], None)})
    yield SHARDS.refuses("a list as its map", edit=setting(lambda parts: parts.index, weight_map=[]))
    yield from malformed(SHARDS, lambda parts: parts.index["weight_map"], {"first": (1, None)})

    def first_shard(data: bytes) -> Edit:
        return lambda parts: parts.shards.update({parts.index["weight_map"]["first"]: data})

    row = SHARDS.but(rule="shards.complete")
    yield row.refuses("a shard that is a list of its names", edit=first_shard(checkpoint(["first"]).tobytes()))
    yield row.refuses("a shard that lacks its tensor", edit=first_shard(checkpoint({}).tobytes()))
    yield row.refuses("a shard that is empty", edit=first_shard(b""), rule="container.unknown")

    def with_a_stray(parts: Any) -> None:
        parts.index["weight_map"] = {"a": "named.bin"}
        parts.shards.clear()
        parts.shards.update(dict.fromkeys(("named.bin", "other.bin"), checkpoint({"a": DENSE}).tobytes()))

    stray = row.but(prepare=with_a_stray, is_root=True, value={"a": DENSE}, resource="named.bin", layers=())
    yield stray.refuses("a file that it does not name as the resource", asked="other.bin", rule="container.resource")
    yield row.refuses("a shard missing", edit=lambda parts: replace(parts, shards={}), rule="bundle.missing")


def _metadata() -> Iterator[Row]:
    def entry(parts: Distributed) -> Any:
        return parts.entries["control"].state

    yield DISTRIBUTED.refuses("no places", edit=whole(places=None))
    yield DISTRIBUTED.refuses("a list of entries", edit=whole(entries=[]))
    yield from malformed(DISTRIBUTED, entry, {"size": (...,), "chunks": (..., None), "properties": (...,)})
    yield from malformed(
        DISTRIBUTED, lambda parts: entry(parts)["chunks"][0].state, {"offsets": (...,), "sizes": (...,)}
    )
    yield from malformed(
        DISTRIBUTED,
        last_place,
        {"relative_path": (..., 0), "offset": (..., 0.0), "length": (...,), "transform_descriptors": ("a", [1])},
    )
    yield from malformed(DISTRIBUTED, lambda parts: list(parts.places)[-1].state, {"fqn": (...,)})
    listed = [Global("torch", "float32")]
    for words, state in {
        "empty properties": (),
        "properties that are text": "float32",
        "properties in a list": listed,
    }.items():
        yield DISTRIBUTED.refuses(
            words, edit=setting(entry, properties=Call(fixture("Recorder"), state=state, new=True))
        )
    yield DISTRIBUTED.refuses("a chunk with no state", edit=setting(entry, chunks=[Call(fixture("Plain"), new=True)]))
    yield DISTRIBUTED.refuses("an integer as a chunk", edit=setting(entry, chunks=[0]))
    yield DISTRIBUTED.refuses("no chunks at all", edit=setting(entry, chunks=[]), rule="distributed.chunks")
    yield DISTRIBUTED.refuses(
        "a file missing", edit=setting(last_place, relative_path="__9_0.distcp"), rule="bundle.missing"
    )
    yield DISTRIBUTED.refuses(
        "an unknown transform", edit=setting(last_place, transform_descriptors=["rot13/1"]), rule="container.other"
    )
    yield DISTRIBUTED.reads(
        "an empty list of transforms", edit=setting(last_place, transform_descriptors=[]), rule="distributed.layout"
    )


def _chunks() -> Iterator[Row]:
    row = CHUNKS.but(prepare=chunked(HALVES))
    columns: Chunks = [((0, 0), tensor((2, 2))), ((0, 1), tensor((2, 1)))]
    wrong: dict[str, Chunks] = {
        "a chunk at the offset -1": [((-1, 0), TOP), ((0, 0), BOTTOM)],
        "a chunk past the last row": [((0, 0), TOP), ((2, 0), BOTTOM)],
        "a chunk past the last column": [((0, 0), TOP), ((1, 1), BOTTOM)],
        "offsets of another rank": [((0, 0), TOP), ((1,), BOTTOM)],
        "a chunk of another rank": [((0, 0), TOP), ((1, 0), tensor((3,)))],
        "one chunk of the right length and another shape": [((0, 0), tensor((3, 2)))],
        "one chunk that is too small": [((0, 0), TOP)],
        "a chunk more than fills it": [*HALVES, ((0, 1), tensor((1, 1)))],
        "chunks that overlap and leave a gap": columns,
        "one chunk listed twice": [*HALVES, HALVES[0]],
    }
    for words, chunks in wrong.items():
        yield row.refuses(words, edit=chunked(chunks))

    def holding(value: Any) -> Edit:
        def edit(parts: Distributed) -> None:
            data, place = value if isinstance(value, bytes) else checkpoint(value).tobytes(), last_place(parts)
            parts.ranks[place["relative_path"]] = parts.ranks[place["relative_path"]][: place["offset"]] + data
            place["length"] = len(data)

        return edit

    held = {
        "a list": [1.0],
        "a tensor of int32": tensor((1, 3), "int32"),
        "a transposed tensor": tensor((3, 1)),
        "no zip": b"N.",
    }
    for words, value in held.items():
        yield row.refuses(f"a chunk that is {words}", edit=holding(value))
    empty: Chunks = [((2, 0), tensor((0, 3)))] * 2
    yield row.reads("two empty chunks at one place", edit=chunked([*HALVES, *empty]), rule="distributed.layout")

    def in_zstd(*transforms: str) -> Edit:
        """One frame of one block, which is not compressed."""
        data = checkpoint(BOTTOM).tobytes()
        frame = b"\x28\xb5\x2f\xfd\0\x58" + (len(data) << 3 | 1).to_bytes(3, "little") + data
        return in_turn(chunked(HALVES), holding(frame), setting(last_place, transform_descriptors=list(transforms)))

    packed = row.but(prepare=in_zstd("stream.zstd/1"), doubt="A chunk is compressed with zstd.", rule="container.other")
    yield packed.reads("a chunk in zstd", rule="distributed.zstd")
    yield packed.refuses("a chunk in zstd under another transform", edit=in_zstd("stream.zstd/2"))
    yield packed.refuses("a chunk in zstd and then in another transform", edit=in_zstd("stream.zstd/1", "rot13/1"))

    def wrapping(inner: Any, **more: Any) -> model.Meta:
        return replace(WRAPPER, shape=(1, 3), state={"inner": inner, **more})

    row = row.but(rule="distributed.wrappers")
    hidden = {
        "a list": [BOTTOM],
        "a dict": {"a": BOTTOM},
        "an object": Call(fixture("Plain"), state={"a": BOTTOM}, new=True),
        "two places": (BOTTOM, BOTTOM),
    }
    for words, inner in hidden.items():
        yield row.reads(f"a wrapper of its tensor in {words}", edit=chunked([HALVES[0], ((1, 0), wrapping(inner))]))
    row = row.but(doubt="Only their class can put the chunks together.", valid=row.value)
    odd = {
        "two tensors": wrapping(BOTTOM, scale=[tensor((1,))]),
        "a second tensor in an object": wrapping(
            BOTTOM, scale=Call(fixture("Plain"), state={"a": tensor((1,))}, new=True)
        ),
        "a tensor of another dtype": wrapping(tensor((1, 3), "int8")),
        "a tensor of another shape": wrapping(tensor((3,))),
    }
    for words, wrapper in odd.items():
        apart = {"w": {(0, 0): TOP, (1, 0): wrapper}}
        yield row.reads(f"a wrapper of {words}", value=apart, prepare=chunked([HALVES[0], ((1, 0), wrapper), empty[0]]))
    alone = replace(WRAPPER, shape=(2, 3))
    yield row.reads("a wrapper as its only chunk", value={"w": alone}, prepare=chunked([((0, 0), alone)]))
    sparse = replace(WRAPPER, state={"inner": COO})
    yield row.reads("a wrapper of a sparse tensor", value={"w": sparse}, prepare=chunked([((0, 0), sparse)]))
    same_corner: Chunks = [((0, 0), replace(WRAPPER, shape=(1, 2))), ((0, 0), tensor((2, 2)))]
    row = row.but(value=apart, prepare=chunked([HALVES[0], ((1, 0), wrapper), empty[0]]))
    yield row.refuses("a wrapper and a chunk at one offset", edit=chunked(same_corner), rule="distributed.chunks")


def by_rank(*parts: Distributed) -> Edit:
    def edit(_: Any) -> dict[str, bytes]:
        files: dict[str, bytes] = {}
        for rank, own in enumerate(parts):
            places = {
                index: replace(place, state=place.state | {"relative_path": f"__{rank}_0.distcp"})
                for index, place in (own.places or {}).items()
            }
            written = replace(own, places=places).files()
            files |= {f"__{rank}.metadata": written[".metadata"], f"__{rank}_0.distcp": written["__0_0.distcp"]}
        return files

    return edit


def _ranks() -> Iterator[Row]:
    top, bottom = (of_chunks("w", "float32", (2, 3), [half]) for half in HALVES)
    row = CHUNKS.but(
        prefix="ranks with",
        sentence="Metadata for each rank, with {}.",
        rule="distributed.ranks",
        prepare=by_rank(top, bottom),
    )
    yield row.reads("a half each")
    yield row.reads("one half on two of three", edit=by_rank(top, bottom, bottom))
    yield row.refuses(
        "the first rank's metadata missing", edit=lambda files: without(files, "__0.metadata"), rule="bundle.missing"
    )
    yield row.refuses(
        "the last rank's metadata missing", edit=lambda files: without(files, "__1.metadata"), rule="bundle.missing"
    )
    row = row.but(doubt="Each rank has a value of its own under one name.", valid=row.value)
    for words, other in {"other data on the third": OTHER, "another shape on the third": tensor((3,))}.items():
        ranks = [distributed({"w": one}) for one in (DENSE, DENSE, other)]
        yield row.reads(words, value={"w": {0: DENSE, 1: DENSE, 2: other}}, prepare=by_rank(*ranks))
    lower = tensor((1, 3), first=41)
    mixed = tensor_of([[21, 22, 23], [41, 42, 43]], "float32")
    ranks = [of_chunks("w", "float32", (2, 3), halves) for halves in (HALVES, [HALVES[0], ((1, 0), lower)])]
    yield row.reads("one chunk the same and one not", value={"w": {0: DENSE, 1: mixed}}, prepare=by_rank(*ranks))
    wrapper = replace(WRAPPER, shape=(1, 3))
    top, bottom, wide = (
        of_chunks("w", "float32", (3, 3), [chunk]) for chunk in (((0, 0), wrapper), ((1, 0), DENSE), ((0, 0), DENSE))
    )
    apart = row.but(value={"w": {(0, 0): wrapper, (1, 0): DENSE}}, prepare=by_rank(top, bottom))
    apart = apart.but(doubt="Only their class can put the chunks together.", rule="distributed.chunks")
    yield apart.refuses("a wrapper on one and a chunk at its offset on another", edit=by_rank(top, wide))


def safetensors(chunk: Tensor, corner: Any, length: int = 0, **fields: Any) -> bytes:
    """`length` is added to that of the header."""
    data = chunk.storage.data
    entry = {"dtype": DTYPES[chunk.dtype].safetensors, "shape": chunk.shape, "data_offsets": [0, len(data)]} | fields
    sharding = {"DCP_SHARDING_INFO": json.dumps({"w": {"saved_offsets": corner}})}
    header = json.dumps({"w": entry} | ({} if corner is None else {"__metadata__": sharding})).encode()
    return (len(header) + length).to_bytes(8, "little") + header + data


def for_hugging_face(*files: bytes) -> Edit:
    return instead({f"shard-{rank:05}-model-00001-of-00001.safetensors": data for rank, data in enumerate(files, 1)})


def _safetensors() -> Iterator[Row]:
    doubt, top = "The chunks are in safetensors.", safetensors(TOP, [0, 0])
    row = CHUNKS.but(
        prefix="safetensors with",
        sentence="Chunks in safetensors, with {}.",
        rule="distributed.safetensors",
        doubt=doubt,
    )
    row = row.but(prepare=for_hugging_face(top, safetensors(BOTTOM, [1, 0])))
    yield row.reads("a half each")
    wrong = {
        "an unknown dtype": safetensors(BOTTOM, [1, 0], dtype="F128"),
        "an end too early": safetensors(BOTTOM, [1, 0], data_offsets=[0, 8]),
        "an end too late": safetensors(BOTTOM, [1, 0], data_offsets=[0, 16]) + bytes(4),
        "three offsets for the data": safetensors(BOTTOM, [1, 0], data_offsets=[0, 12, 12]),
        "a float as an end": safetensors(BOTTOM, [1, 0], data_offsets=[0, 12.0]),
        "data that begins at -4": safetensors(BOTTOM, [1, 0], data_offsets=[-4, 8]),
        "a header longer than the file": safetensors(BOTTOM, [1, 0], length=13),
        "no offsets for the chunk": safetensors(BOTTOM, None),
        "a float as an offset of the chunk": safetensors(BOTTOM, [1.0, 0]),
        "a file that is a checkpoint": checkpoint({"w": BOTTOM}).tobytes(),
    }
    for words, data in wrong.items():
        yield row.refuses(words, edit=for_hugging_face(top, data))
    single = row.but(prepare=for_hugging_face(safetensors(DENSE, [0, 0])))
    for words, extent in {"a short extent": [0, 20], "an extent of three numbers": [0, 24, 24]}.items():
        yield single.refuses(
            f"one file, of {words}", edit=for_hugging_face(safetensors(DENSE, [0, 0], data_offsets=extent))
        )
    yield single.reads("spare bytes behind the data", edit=for_hugging_face(safetensors(DENSE, [0, 0]) + bytes(32)))
    unlike = {
        "offsets of another rank": safetensors(BOTTOM, [1]),
        "a chunk of another rank": safetensors(tensor((3,)), [1, 0]),
        "a chunk of int32": safetensors(tensor((1, 3), "int32"), [1, 0]),
    }
    for words, data in unlike.items():
        yield row.refuses(words, edit=for_hugging_face(top, data), rule="distributed.chunks")
    yield row.reads(
        "data behind a gap",
        edit=for_hugging_face(
            top, (data := safetensors(BOTTOM, [1, 0], data_offsets=[4, 16]))[:-12] + bytes(4) + data[-12:]
        ),
    )
    pairs = Tensor(model.Storage("float4_e2m1fn_x2", bytes(range(0x70, 0x73))), (3,), (1,))
    halves = row.but(value={"w": pairs}, prepare=for_hugging_face(safetensors(pairs, [0], shape=[6])))
    yield halves.reads("the code of float4_e2m1fn_x2", table="forms")
    yield halves.refuses("an odd number of F4", edit=for_hugging_face(safetensors(pairs, [0], shape=[7])))
    for dtype in (name for name, known in DTYPES.items() if known.safetensors not in (None, "F4")):
        elements = model.Storage(dtype, bytes(range(1, 17)) if dtype != "bool" else b"\1\0")
        vector = Tensor(elements, (elements.count,), (1,))
        yield row.reads(
            f"the code of {dtype}",
            value={"w": vector},
            prepare=for_hugging_face(safetensors(vector, [0])),
            table="forms",
        )

    def in_slices(name: str) -> Edit:
        def edit(parts: Distributed) -> None:
            parts.ranks["__0_0.distcp"] = safetensors(DENSE, None).replace(b'"w"', f'"{name}"'.encode())
            last_place(parts).update(offset=0, length=24)

        return edit

    row = row.but(prepare=in_slices("w"))
    yield row.reads("a .metadata")
    yield row.refuses("a .metadata that names another tensor", edit=in_slices("v"))


def _nemo() -> Iterator[Row]:
    sharded, common = distributed({"w": DENSE}).files(), {"step": OTHER}
    backend = {"metadata.json": b'{"sharded_backend": "torch_dist"}'}
    files = sharded | backend | {"common.pt": checkpoint(common).tobytes()}

    def packed(files: dict[str, bytes], folder: str = "model_weights/", config: bool = True) -> Edit:
        members = {"model_config.yaml": b"name: drawn\n"} if config else {}
        return lambda _: Tar(members | {folder + name: data for name, data in files.items()})

    row = NEMO.but(
        value={"w": DENSE} | common, prepare=packed(files), doubt="Its weights are sharded.", tensors_only=True
    )
    yield row.reads("sharded weights")
    yield row.reads("sharded weights in the folder weights", prepare=packed(files, "weights/", config=False))
    yield row.reads("sharded weights in no folder", prepare=packed(files, ""))
    yield row.reads("a .metadata alone", value={"w": DENSE}, prepare=packed(sharded))
    yield row.reads("common.pt and no metadata.json", prepare=packed(without(files, "metadata.json")))
    yield row.reads(
        "common.pt as the resource",
        value=common,
        valid=row.value,
        resource="model_weights/common.pt",
        doubt=None,
        rule="nemo.weights",
    )
    yield row.refuses("a list in common.pt", edit=packed(files | {"common.pt": checkpoint([OTHER]).tobytes()}))
    yield row.refuses("one name in both parts", edit=packed(files | {"common.pt": checkpoint({"w": OTHER}).tobytes()}))
    yield row.refuses("metadata.json and no common.pt", edit=packed(without(files, "common.pt")), rule="bundle.missing")
    yield row.refuses("common.pt alone", edit=packed({"common.pt": files["common.pt"]}), rule="nemo.weights")
    zarr = without(files, *sharded) | {"metadata.json": b'{"sharded_backend": "zarr"}'}
    yield row.refuses("another backend", edit=packed(zarr), rule="container.other")
    folder = CHUNKS.but(prefix="folder with", sentence="A distributed checkpoint's folder with {}.", as_folder=True)
    for name in ("common.pt", "metadata.json"):
        yield folder.reads(f"a stray {name}", edit=instead({name: files[name], **sharded}), rule="container.content")
    weights = {"model_weights.ckpt": checkpoint({"w": DENSE}).tobytes()}
    row = NEMO.but(value={"w": DENSE}, rule="nemo.weights")
    yield row.reads("no configuration", edit=packed(weights, "", config=False))
    yield row.refuses("no weights", edit=packed({}))
    ranks = {
        f"mp_rank_0{rank}/model_weights.ckpt": checkpoint({"w": one}).tobytes()
        for rank, one in ((1, OTHER), (0, DENSE))
    }
    split = {"mp_rank_00": {"w": DENSE}, "mp_rank_01": {"w": OTHER}}
    yield row.reads("two ranks", value=split, prepare=packed(ranks, ""), doubt="Its model is split.")
    yield row.reads("weights at the top and in a folder", edit=in_turn(packed(ranks | weights, "")))


ROWS = (*_shards(), *_metadata(), *_chunks(), *_ranks(), *_safetensors(), *_nemo())

"""Distributed checkpoints beyond the plain one: wrapped chunks, metadata for each rank, zstd and safetensors."""

import contextlib
import pickle
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from ptformat_conformance.drivers.python_worker.describe import describe
from ptformat_conformance.model.expectations import expectation
from recipes.by_torch.dense_tensors import COMMON, extremes
from recipes.by_torch.saving import WRITER, ramp
from recipes.drafts import Draft
from recipes.edits import replaced
from recipes.releases import use_extras

Files = dict[str, bytes]
CHANGED = "One file was then changed."
FIRST, SECOND = (f"shard-0000{number}-model-00001-of-00001.safetensors" for number in (1, 2))
DTYPES = (*COMMON, "uint16", "uint32", "uint64", "complex64", "float8_e4m3fn", "float8_e5m2")


def whole() -> dict[str, Any]:
    return {"rows": ramp(5, 2), "columns": ramp(2, 3, dtype=torch.bfloat16, start=21), "control": ramp(3, start=71)}


def own(rank: int) -> Any:
    return ramp(2, start=41 + 10 * rank)


def _rank(rank: int) -> None:
    """Each rank writes its part of every checkpoint, into a folder of the checkpoint's name."""
    from torch import distributed
    from torch.distributed import checkpoint
    from torch.distributed.checkpoint._extension import ZStandard
    from torch.distributed.checkpoint.filesystem import SerializationFormat
    from torch.distributed.tensor import DTensor, Shard, distribute_tensor, init_device_mesh
    from torch.testing._internal.subclasses import WrapperSubclass
    from torch.testing._internal.two_tensor import TwoTensor

    distributed.init_process_group("gloo", init_method=f"file://{Path.cwd()}/rendezvous", rank=rank, world_size=2)
    mesh = init_device_mesh("cpu", (2,))

    def split(values: dict[str, Any]) -> dict[str, Any]:
        axes = {"rows": 0, "columns": 1}
        return {n: distribute_tensor(t, mesh, [Shard(axes[n])]) if n in axes else t for n, t in values.items()}

    def halves(local: Any) -> dict[str, Any]:
        return {"weight": DTensor.from_local(local, mesh, [Shard(0)], run_check=False), "control": ramp(3, start=71)}

    half = ramp(2, 3, start=1 + 6 * rank)
    checkpoint.save(halves(WrapperSubclass(half)), checkpoint_id="wrapper-chunks")
    checkpoint.save(halves(TwoTensor(half, half + 20)), checkpoint_id="wrapper-of-two-in-chunks")
    for name, wrapper in ("wrapper-whole", WrapperSubclass(own(0))), ("wrapper-of-two", TwoTensor(own(0), own(1))):
        checkpoint.save({"weight": wrapper, "control": ramp(3, start=71)}, checkpoint_id=name)
    make: Callable[[], dict[str, Any]]
    for name, make in (
        ("per-rank", lambda: split(whole())),
        ("per-rank-own-names", lambda: {f"expert_{rank}": own(rank)}),
        ("per-rank-own-values", lambda: {"state": own(rank), "control": ramp(3, start=71)}),
    ):
        checkpoint.save(make(), checkpoint_id=name, use_collectives=False)
        distributed.barrier()
        loaded = {key: torch.zeros_like(tensor) for key, tensor in make().items()}
        checkpoint.load(loaded, checkpoint_id=name)
        if not all(torch.equal(loaded[key], tensor) for key, tensor in make().items()):
            raise RuntimeError(f"torch does not read back {name}")
    pairs = extremes("float4_e2m1fn_x2").view(torch.uint8).reshape(3, 2)[:, rank : rank + 1].contiguous()
    float4 = DTensor.from_local(pairs.view(torch.float4_e2m1fn_x2), mesh, [Shard(1)], run_check=False)
    hugging_face, files = checkpoint.HuggingFaceStorageWriter, checkpoint.FileSystemWriter
    for values, writer in (
        (split(whole()), files("zstd", _extensions=[ZStandard()])),
        (split(whole()) | {"epoch": 3}, files("safetensors", serialization_format=SerializationFormat.SAFETENSORS)),
        (split(whole()), hugging_face("hugging-face", save_distributed=True)),
        ({f"as_{name}": extremes(name) for name in DTYPES}, hugging_face("hugging-face-dtypes", save_distributed=True)),
        ({"weight": float4}, hugging_face("hugging-face-float4", save_distributed=True)),
    ):
        checkpoint.save(values, storage_writer=writer)
    distributed.destroy_process_group()


def _written() -> dict[str, Files]:
    use_extras()
    # By relative paths, because the metadata records them.
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        torch.multiprocessing.spawn(_rank, nprocs=2)
        folders = filter(Path.is_dir, Path().iterdir())
        return {path.name: {file.name: file.read_bytes() for file in sorted(path.iterdir())} for path in folders}


def cases() -> Iterator[Draft]:
    written, control = _written(), {"control": ramp(3, start=71)}

    def draft(name: str, description: str, rule: str, value: dict[str, Any]) -> Draft:
        expect = {"tensors": expectation(describe(value))["tensors"]}
        made = Draft(f"bundles/distributed-{name}", description, "bundles", rule, written[name], expect, "distributed")
        return replace(made, tags="distributed", writer=WRITER, varies=True)

    rule, by_class = "distributed.wrappers", "Only the wrapper's class knows what tensor it stands for."
    description = "Each of two chunks is a wrapper of one tensor, as in training with float8."
    yield draft("wrapper-chunks", description, rule, {"weight": ramp(4, 3), **control})
    yield draft("wrapper-whole", "The only chunk is a wrapper of one tensor.", rule, {"weight": own(0), **control})
    value = {"weight": {"a": own(0), "b": own(1)}, **control}
    yield draft("wrapper-of-two", "The only chunk is a wrapper of two tensors.", rule, value).either(by_class)
    apart = {(2 * n, 0): {"a": ramp(2, 3, start=1 + 6 * n), "b": ramp(2, 3, start=21 + 6 * n)} for n in (0, 1)}
    description = "Each of two chunks is a wrapper of two tensors, so they cannot be put together."
    yield draft("wrapper-of-two-in-chunks", description, rule, {"weight": apart, **control}).either(by_class)

    def per_rank(name: str, description: str, value: dict[str, Any]) -> Draft:
        return replace(draft(name, description, "distributed.ranks", value), read_by=f"{WRITER}, on two ranks")

    yield per_rank("per-rank", "Each rank has metadata of its own, and both saved the same control.", whole())
    value = {f"expert_{rank}": own(rank) for rank in (0, 1)}
    yield (experts := per_rank("per-rank-own-names", "Each rank's metadata has a name that the other lacks.", value))
    value = {"state": {rank: own(rank) for rank in (0, 1)}, **control}
    yield per_rank("per-rank-own-values", "Two ranks saved different values under one name.", value).either(
        "torch gives each rank its own, and has no one value for the name."
    )
    yield experts.broken(
        "bundles/distributed-per-rank-metadata-missing",
        "The second rank's chunks are there, and its metadata is not.",
        "bundle.missing distributed.ranks",
        _without(written["per-rank-own-names"], "__1.metadata"),
        "One file was then removed.",
    )

    optional = "It takes a format that a loader need not know."
    yield (zstd := draft("zstd", "Each slice is compressed with zstd.", "distributed.zstd", whole()).either(optional))
    for name, description, rule, field, change in (
        ("zstd-cut", "Each slice ends inside its zstd frame.", "distributed.zstd", "length", lambda old: old - 4),
        (
            "unknown-transform",
            "Each slice has passed through a second transform, which is not specified.",
            "container.other distributed.zstd",
            "transform_descriptors",
            lambda old: [*old, "stream.cipher/1"],
        ),
    ):
        metadata = pickle.loads(written["zstd"][".metadata"])
        for place in metadata.storage_data.values():
            setattr(place, field, change(getattr(place, field)))
        files = written["zstd"] | {".metadata": pickle.dumps(metadata)}
        yield replace(zstd.broken(f"bundles/distributed-{name}", description, rule, files, CHANGED), reason=None)

    rule, description = (
        "distributed.safetensors",
        "Each rank's file has its tensors as safetensors, after other values.",
    )
    yield draft("safetensors", description, rule, whole()).either("torch writes this, and does not read it.")
    description = "The layout for Hugging Face: a file of safetensors for each rank, and no metadata."
    yield (base := draft("hugging-face", description, rule, whole()).either(optional))
    value = {f"as_{name}": extremes(name) for name in DTYPES}
    yield draft("hugging-face-dtypes", "A tensor of each dtype, under its code.", rule, value).either(optional)
    description = "A float4 tensor in two columns, whose shapes count halves of bytes and whose offsets do not."
    value = {"weight": extremes("float4_e2m1fn_x2").reshape(3, 2)}
    yield draft("hugging-face-float4", description, rule, value).either(optional)
    files = written["hugging-face"]
    for name, description, rule, content in (
        ("first-missing", "The first rank's file is not there.", "distributed.chunks", _without(files, FIRST)),
        (
            "cut",
            "The second rank's file ends inside a tensor.",
            "distributed.safetensors",
            files | {SECOND: files[SECOND][:-2]},
        ),
        (
            "two-dtypes",
            "One chunk of a tensor is float32, and the other int32.",
            "distributed.chunks",
            files | {SECOND: replaced(files[SECOND], b'"rows":{"dtype":"F32"', b'"rows":{"dtype":"I32"')},
        ),
    ):
        yield replace(
            base.broken(f"bundles/distributed-hugging-face-{name}", description, rule, content, CHANGED), reason=None
        )


def _without(files: Files, name: str) -> Files:
    return {other: data for other, data in files.items() if other != name}

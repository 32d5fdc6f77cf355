"""Distributed checkpoints, written by one process and by two."""

import contextlib
import dataclasses
import pickle
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import distributed
from torch.distributed import checkpoint
from torch.distributed.tensor import Shard, distribute_tensor, init_device_mesh

from ptformat_conformance.drivers.python_worker.describe import describe
from ptformat_conformance.model.expectations import expectation
from recipes.by_torch.saving import WRITER, ramp, write
from recipes.drafts import Draft

Files = dict[str, bytes]


def sharded() -> dict[str, Any]:
    return {"rows": ramp(5, 2), "columns": ramp(2, 3, dtype=torch.bfloat16, start=21), "whole": ramp(3, start=41)}


def _rank(rank: int, folder: str, values: dict[str, Any], axes: dict[str, int]) -> None:
    distributed.init_process_group("gloo", init_method=f"file://{folder}/rendezvous", rank=rank, world_size=2)
    mesh = init_device_mesh("cpu", (2,))
    for name, axis in axes.items():
        values[name] = distribute_tensor(values[name], mesh, [Shard(axis)])
    checkpoint.save(values, checkpoint_id="checkpoint")
    distributed.destroy_process_group()


def _written(save: Callable[[str], object]) -> Files:
    # By a relative path, because the metadata records it.
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        save(folder)
        return {path.name: path.read_bytes() for path in sorted(Path("checkpoint").iterdir())}


def _by_two_ranks(values: dict[str, Any], **axes: int) -> Files:
    """`axes` names the tensors to split, and the axis of each."""
    return _written(lambda folder: torch.multiprocessing.spawn(_rank, (folder, values, axes), nprocs=2))


def _draft(name: str, description: str, files: Files, flat: dict[str, Any]) -> Draft:
    expect = {"tensors": expectation(describe(flat))["tensors"]}
    return Draft(
        f"bundles/distributed{name}",
        description,
        "bundles",
        "distributed.layout",
        files,
        expect,
        "distributed",
        tags="distributed",
        writer=WRITER,
        varies=True,
    )


def cases() -> Iterator[Draft]:
    nested = {"model": {"weight": ramp(3, 2).t(), "steps": torch.tensor(7)}, "epoch": 3}
    files = _written(lambda _: checkpoint.save(nested, checkpoint_id="checkpoint", no_dist=True))
    flat = {"model.weight": ramp(3, 2).t(), "model.steps": torch.tensor(7)}
    yield _draft("", "A distributed checkpoint from one process, with a value that is no tensor.", files, flat)
    mixed = {"betas": (0.5, 0.25), "control": ramp(2, 3)}
    files = _written(lambda _: checkpoint.save(dict(mixed), checkpoint_id="checkpoint", no_dist=True))
    draft = _draft("-plain-value", "A tuple of floats is part of the value, in a slice of its own.", files, mixed)
    yield replace(draft, expect=expectation(describe(mixed)))
    for name, description, tensor, axis in (
        ("-third-axis", "A tensor is split along its third axis.", ramp(2, 2, 3), 2),
        ("-empty-chunk", "One row is split between two ranks, so the second's chunk is empty.", ramp(1, 3), 0),
    ):
        yield _draft(name, description, _by_two_ranks({"weight": tensor}, weight=axis), {"weight": tensor})
    files = _by_two_ranks(sharded(), rows=0, columns=1)
    base = _draft(
        "-two-ranks", "Two ranks: one matrix is split unevenly by rows, another by columns.", files, sharded()
    )
    yield base

    def with_metadata(change: Callable[[Any], object]) -> Files:
        metadata = pickle.loads(files[".metadata"])
        change(metadata)
        return files | {".metadata": pickle.dumps(metadata)}

    def move_second_chunk(metadata: Any, row: int) -> None:
        chunk = metadata.state_dict_metadata["rows"].chunks[1]
        old = next(index for index in metadata.storage_data if (index.fqn, index.offset) == ("rows", chunk.offsets))
        chunk.offsets = torch.Size([row, 0])
        metadata.storage_data[dataclasses.replace(old, offset=chunk.offsets)] = metadata.storage_data.pop(old)

    def lead_outside(metadata: Any) -> None:
        for place in metadata.storage_data.values():
            place.relative_path = f"../{place.relative_path}"

    def share_a_row(metadata: Any) -> None:
        move_second_chunk(metadata, 2)
        metadata.state_dict_metadata["rows"].size = torch.Size([4, 2])

    second, how = "__1_0.distcp", "One file was then changed."
    flat_chunk = write(sharded()["rows"][3:].flatten().clone())

    def point_at_flat_chunk(metadata: Any) -> None:
        for index, place in metadata.storage_data.items():
            if (index.fqn, place.relative_path) == ("rows", second):
                place.offset, place.length = len(files[second]), len(flat_chunk)

    yield base.changed(
        "bundles/distributed-places-reversed",
        "The table of places lists the chunks in another order than the tensors do.",
        "distributed.layout",
        with_metadata(lambda m: setattr(m, "storage_data", dict(reversed(m.storage_data.items())))),
        how,
    )
    for name, description, rule, content in (
        (
            "file-missing",
            "The second rank's file is not there.",
            "bundle.missing",
            {n: d for n, d in files.items() if n != second},
        ),
        (
            "file-cut",
            "The second rank's file ends inside a chunk.",
            "distributed.chunks",
            files | {second: files[second][:-200]},
        ),
        (
            "chunk-missing",
            "The metadata lists only the first rows of a matrix.",
            "distributed.chunks",
            with_metadata(lambda m: m.state_dict_metadata["rows"].chunks.pop()),
        ),
        (
            "chunks-overlap",
            "Two chunks share a row, and the last row is in none.",
            "distributed.chunks",
            with_metadata(lambda m: move_second_chunk(m, 2)),
        ),
        (
            "row-twice",
            "Every row is in a chunk, and one is in two, with different values.",
            "distributed.chunks",
            with_metadata(share_a_row),
        ),
        (
            "chunk-of-other-shape",
            "A chunk of two rows by two is stored as a vector of four.",
            "distributed.chunks",
            with_metadata(point_at_flat_chunk) | {second: files[second] + flat_chunk},
        ),
        (
            "chunk-outside",
            "A chunk runs past the last row.",
            "distributed.chunks",
            with_metadata(lambda m: move_second_chunk(m, 4)),
        ),
        (
            "no-places",
            "The metadata does not say where any chunk lies.",
            "distributed.metadata",
            with_metadata(lambda m: setattr(m, "storage_data", None)),
        ),
    ):
        yield base.broken(f"bundles/distributed-{name}", description, rule, content, how)
    outside = with_metadata(lead_outside)
    outside["model/.metadata"] = outside.pop(".metadata")
    yield replace(
        base.broken(
            "bundles/distributed-outside-folder",
            "The metadata names files in the folder above its own.",
            "bundle.path",
            outside,
            how,
        ),
        entry="model",
    )

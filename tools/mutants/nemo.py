"""NeMo archives: a tar of a checkpoint and other files, perhaps gzipped."""

import gzip
import io
import zlib
from typing import Any

from mutants import distributed
from mutants.checkpoints import saved
from mutants.switches import bug, require

WEIGHTS = "model_weights.ckpt"
MOST_INFLATED = 1 << 26


def gunzip(data: bytes) -> bytes:
    if bug("nemo: inflates only the first member of a gzip file"):
        return zlib.decompressobj(31).decompress(data, MOST_INFLATED)
    inflated = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MOST_INFLATED)
    require(len(inflated) < MOST_INFLATED, "too large")
    return inflated


def read(members: dict[str, bytes], resource: str | None) -> Any:
    require(f"./{WEIGHTS}" in members or WEIGHTS not in members or not bug("nemo: names have to begin with ./"), "name")
    members = {name.removeprefix("./"): data for name, data in members.items()}
    if resource is not None:
        return weights(members[resource]) if resource.rpartition("/")[2] == WEIGHTS else members[resource]
    if WEIGHTS in members:
        first = next(name for name in members if name.endswith(".ckpt"))
        return weights(members[first if first != WEIGHTS and bug("nemo: takes the first .ckpt member") else WEIGHTS])
    if "model_weights/.metadata" in members:
        return distributed.read(members["model_weights/.metadata"], lambda name: members[f"model_weights/{name}"])
    ranks = [name.removesuffix(f"/{WEIGHTS}") for name in members if name.endswith(f"/{WEIGHTS}")]
    require(ranks, "no weights", unless="nemo: an archive without weights is an empty dict")
    if ranks and bug("nemo: takes one rank's weights for the model's"):
        return weights(members[f"{ranks[0]}/{WEIGHTS}"])
    ranks = ranks if ranks != sorted(ranks) and bug("nemo: keeps ranks in the archive's order") else sorted(ranks)
    return {rank: weights(members[f"{rank}/{WEIGHTS}"]) for rank in ranks}


def weights(data: bytes) -> Any:
    require(data.startswith(b"PK") or not bug("nemo: the weights have to be a zip"), "not a zip")
    return saved(data)

"""Shard indexes, and how one file names another."""

import json
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from mutants.checkpoints import saved
from mutants.switches import bug, require


def files_in(folder: Path) -> Callable[[str], bytes]:
    def read_file(name: str) -> bytes:
        require(".." not in name or not bug("bundle: refuses two dots anywhere in a name"), "outside")
        parts = name.replace("\\", "/").split("/")
        require(parts[0] != "..", "outside", unless="bundle: a name may begin with ..")
        require(".." not in parts[1:], "outside", unless="bundle: looks for .. only at the start of a name")
        require(parts[0], "absolute", unless="bundle: joins an absolute name to the folder")
        if len(parts) > 1 and parts[0] and ".." not in parts and bug("bundle: keeps only the last part of a name"):
            parts = parts[-1:]
        return folder.joinpath(*parts).read_bytes()

    return read_file


def read(data: bytes, read_file: Callable[[str], bytes], resource: str | None) -> Any:
    index, shard = json.loads(data), cache(lambda name: saved(read_file(name)))
    require("metadata" in index or not bug("shards: insists on metadata"), "no metadata")
    places, weights = index["weight_map"], {}
    files = list(dict.fromkeys(places.values()))
    if resource is not None:
        require(resource in files, "no such resource")
        return shard(resource)
    names = sorted(places, key=lambda name: files.index(places[name]))
    for name in names if names != list(places) and bug("shards: gives the tensors shard by shard") else places:
        try:
            holder = shard(places[name])
        except FileNotFoundError:
            require(bug("shards: skips a shard that is missing"), "missing")
            continue
        require(name in holder, "not in its shard")
        if bug("shards: the last shard that has a name wins"):
            holder = next((shard(file) for file in reversed(files) if name in shard(file)), holder)
        weights[name] = holder[name]
    return weights

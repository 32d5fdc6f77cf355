"""shards.md: a Hugging Face shard index: a JSON file that says which checkpoint beside it holds each tensor."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

from ptformat.containers.base import Container
from ptformat.containers.folders import Folder, require_plain_name
from ptformat.containers.json_documents import Document
from ptformat.errors import require
from ptformat.spans import Span

WHOLE_FILE, INDEX = "pytorch_model.bin", "pytorch_model.bin.index.json"
# A variant, such as fp16, stands before `json` or before `index`.
ANY_INDEX = re.compile(r"[^/]*\.(bin|pt|pth)(\.[^./]+)?\.index(\.[^./]+)?\.json")
NUMBERED_SHARD = re.compile(r"(?P<stem>[^/]+)-(?P<number>[0-9]{1,9})-of-(?P<count>[0-9]{1,9})\.(bin|pt|pth)")
# With these, an index can spell one file's name in any number of ways.
NEEDLESS_STEPS = re.compile(r"^(\./+)+|(?<=/)(\.?/)+")


def index_of(folder: Folder) -> str | None:  # Rule shards.folder
    """The usual one, or else the only one. An index is stale if the whole file is there."""
    indexes = [INDEX] if INDEX in folder.names else list(filter(ANY_INDEX.fullmatch, folder.names))
    if len(indexes) != 1 or WHOLE_FILE in folder.names or indexes[0].partition(".index")[0] in folder.names:
        return None
    return indexes[0]


def numbered_shards(folder: Folder) -> list[str]:
    """In a folder with no index and no whole file, the names that the usual or only set of shards must have."""
    sets: dict[tuple[str, str], list[re.Match[str]]] = {}
    for shard in filter(None, map(NUMBERED_SHARD.fullmatch, folder.names)):
        sets.setdefault((shard["stem"], shard[0][shard.end("number") :]), []).append(shard)
    chosen = [key for key in sets if key[0] == "pytorch_model"] or list(sets)
    if len(chosen) != 1 or any(name == WHOLE_FILE or ANY_INDEX.fullmatch(name) for name in folder.names):
        return []
    (stem, end), shards = chosen[0], sets[chosen[0]]
    first, width = min(1, *(int(shard["number"]) for shard in shards)), len(shards[0]["number"])
    count = min(int(shards[0]["count"]), len(shards) + 1)  # One that is missing is enough to refuse.
    return [f"{stem}-{number:0{width}}{end}" for number in range(first, first + count)]


class Shards(Container):  # Rule shards.weights
    name = "shards"

    def __init__(self, index: Span, load_file: Callable[[str], Any]) -> None:
        json = Document(index, "shards.index")
        is_index = isinstance(json.root, dict) and "weight_map" in json.root
        json.require(is_index, "this is JSON with no 'weight_map', so no shard index: it begins {!r}", index.head(60))
        weight_map = json.get(json.root, "weight_map", dict)
        self.files = {name: json.get(weight_map, name, str) for name in weight_map}
        self.load_file = load_file

    def load(self) -> dict[str, Any]:
        for file in self.resources():
            require_plain_name(file)
        load_once = cache(self.load_file)
        shards = {file: load_once(NEEDLESS_STEPS.sub("", file)) for file in self.resources()}
        for name, file in self.files.items():
            present = isinstance(shards[file], dict) and name in shards[file]
            require(present, "shards.complete", "the index puts {!r} in a shard that lacks it", name, record=file)
        return {name: shards[file][name] for name, file in self.files.items()}

    def resources(self) -> list[str]:
        return list(dict.fromkeys(self.files.values()))

    def load_resource(self, resource: str) -> Any:
        self.require_resource(resource in self.files.values(), resource)
        return self.load_file(resource)


class NumberedShards(Container):
    """A set of shards that has lost its index."""

    name = "shards"

    def __init__(self, files: list[str], load_file: Callable[[str], Any]) -> None:
        self.files, self.load_file = files, load_file

    def load(self) -> dict[Any, Any]:
        merged: dict[Any, Any] = {}
        for file in self.files:
            shard = self.load_file(file)
            require(isinstance(shard, dict), "shards.numbered", "a shard holds {!r}, not a dict", shard, record=file)
            for name, value in dict.items(shard):
                message = "{!r} is in several shards, so they may be ranks, which only the model's own code can join"
                require(name not in merged, "shards.numbered", message, name, record=file)
                merged[name] = value
        return merged

    def resources(self) -> list[str]:
        return self.files

    def load_resource(self, resource: str) -> Any:
        self.require_resource(resource in self.files, resource)
        return self.load_file(resource)

"""shards.md: a Hugging Face shard index: a JSON file that says which checkpoint beside it holds each tensor."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

from ptformat.containers.base import Container
from ptformat.containers.folders import Folder
from ptformat.containers.json_documents import Document
from ptformat.errors import require
from ptformat.spans import Span

INDEX = "pytorch_model.bin.index.json"
# A variant, such as fp16, stands before `json` or before `index`.
ANY_INDEX = re.compile(r"[^/]*\.(bin|pt|pth)(\.[^./]+)?\.index(\.[^./]+)?\.json")
# With these, an index can spell one file's name in any number of ways.
NEEDLESS_STEPS = re.compile(r"^(\./+)+|(?<=/)(\.?/)+")


def index_of(folder: Folder) -> str | None:
    """The usual one, or else the only one."""
    indexes = [INDEX] if INDEX in folder.names else list(filter(ANY_INDEX.fullmatch, folder.names))
    return indexes[0] if len(indexes) == 1 else None


class Shards(Container):
    name = "shards"

    def __init__(self, index: Span, load_file: Callable[[str], Any]) -> None:
        json = Document(index, "shards.index")
        is_index = isinstance(json.root, dict) and "weight_map" in json.root
        json.require(is_index, "this is JSON with no 'weight_map', so no shard index: it begins {!r}", index.head(60))
        weight_map = json.get(json.root, "weight_map", dict)
        self.files = {name: json.get(weight_map, name, str) for name in weight_map}
        self.load_file = load_file

    def load(self) -> dict[str, Any]:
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

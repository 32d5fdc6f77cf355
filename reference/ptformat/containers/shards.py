"""shards.md: a Hugging Face shard index: a JSON file that says which checkpoint beside it holds each tensor."""

from collections.abc import Callable
from typing import Any

from ptformat.containers.base import Container
from ptformat.containers.json_documents import Document
from ptformat.errors import FormatError, brief
from ptformat.spans import Span


class Shards(Container):
    name = "shards"

    def __init__(self, index: Span, load_file: Callable[[str], Any]) -> None:
        json = Document(index, "shards.index")
        if not isinstance(json.root, dict) or "weight_map" not in json.root:
            raise json.error(f"this is JSON with no 'weight_map', so no shard index: it begins {index.head(60)!r}")
        weight_map = json.get(json.root, "weight_map", dict)
        self.files = {name: json.get(weight_map, name, str) for name in weight_map}
        self.load_file = load_file

    def load(self) -> dict[str, Any]:
        shards = {file: self.load_file(file) for file in self.resources()}
        for name, file in self.files.items():
            if not isinstance(shards[file], dict) or name not in shards[file]:
                raise FormatError("shards.complete", f"the index puts {brief(name)} in a shard that lacks it", file)
        return {name: shards[file][name] for name, file in self.files.items()}

    def resources(self) -> list[str]:
        return list(dict.fromkeys(self.files.values()))

    def load_resource(self, resource: str) -> Any:
        if resource not in self.files.values():
            raise self.no_such(resource)
        return self.load_file(resource)

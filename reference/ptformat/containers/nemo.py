"""nemo.md: NeMo archives: a tar that holds a configuration and the weights."""

from collections.abc import Callable
from typing import Any

from ptformat.containers.base import Container, Context
from ptformat.containers.distributed import METADATA, Distributed
from ptformat.errors import require
from ptformat.spans import Span

CONFIG, WEIGHTS = "model_config.yaml", "model_weights.ckpt"


class Nemo(Container):
    name = "nemo"

    def __init__(self, members: dict[str, Span], load_file: Callable[[Span], Any], context: Context) -> None:
        self.members, self.load_file, self.context = members, load_file, context

    def load(self) -> Any:
        """The weights; for a model split among ranks, those of each rank under its folder's name."""
        if WEIGHTS in self.members:
            return self.load_resource(WEIGHTS)
        if f"model_weights/{METADATA}" in self.members:
            return Distributed(self._weights_file(METADATA), self._weights_file, self.context).load()
        ranks = sorted(name for name in self.members if name.endswith(f"/{WEIGHTS}"))
        require(ranks, "nemo.weights", "the NeMo archive has no {}", WEIGHTS)
        return {name.removesuffix(f"/{WEIGHTS}"): self.load_resource(name) for name in ranks}

    def resources(self) -> list[str]:
        return list(self.members)

    def load_resource(self, resource: str) -> Any:
        self.require_resource(resource in self.members, resource)
        member = self.members[resource]
        return self.load_file(member) if resource.endswith(WEIGHTS) else member.tobytes()

    def _weights_file(self, name: str) -> Span:
        present = f"model_weights/{name}" in self.members
        require(present, "bundle.missing", "the file {!r} is needed, and is not in the archive", name)
        return self.members[f"model_weights/{name}"]

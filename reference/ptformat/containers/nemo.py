"""nemo.md: NeMo archives: a tar or a folder that holds a configuration and the weights."""

from collections.abc import Callable
from typing import Any

from ptformat.containers.base import Container, Context
from ptformat.containers.distributed import METADATA, Distributed
from ptformat.containers.folders import Folder
from ptformat.containers.json_documents import Document
from ptformat.errors import require
from ptformat.spans import Span

CONFIG, WEIGHTS = "model_config.yaml", "model_weights.ckpt"
COMMON, BACKENDS = "common.pt", "metadata.json"


def sharded_folder(folder: Folder) -> str | None:
    """Where Megatron Core has written the weights, if it has."""
    for prefix in ("model_weights/", "weights/", ""):
        has_metadata = prefix and prefix + METADATA in folder.names
        if has_metadata or (prefix + COMMON in folder.names and prefix + BACKENDS in folder.names):
            return prefix
    return None


def is_nemo_tar(folder: Folder) -> bool:
    return CONFIG in folder.names or WEIGHTS in folder.names or sharded_folder(folder) is not None


def is_nemo_folder(folder: Folder) -> bool:
    has_ranks = CONFIG in folder.names and any(name.endswith(f"/{WEIGHTS}") for name in folder.names)
    return has_ranks or sharded_folder(folder) is not None


class Nemo(Container):
    name = "nemo"

    def __init__(self, folder: Folder, load_file: Callable[[Span], Any], context: Context) -> None:
        self.folder, self.load_file, self.context = folder, load_file, context

    def load(self) -> Any:
        """The weights; for a model split among ranks, those of each rank under its folder's name."""
        if WEIGHTS in self.folder.names:
            return self.load_resource(WEIGHTS)
        if (prefix := sharded_folder(self.folder)) is not None:
            return self._sharded(self.folder.below(prefix))
        ranks = sorted(name for name in self.folder.names if name.endswith(f"/{WEIGHTS}"))
        require(ranks, "nemo.weights", "the NeMo archive has no {}", WEIGHTS)
        return {name.removesuffix(f"/{WEIGHTS}"): self.load_resource(name) for name in ranks}

    def resources(self) -> list[str]:
        return list(self.folder.names)

    def load_resource(self, resource: str) -> Any:
        self.require_resource(resource in self.folder.names, resource)
        member = self.folder.file(resource)
        is_checkpoint = resource.endswith(WEIGHTS) or resource.rpartition("/")[2] == COMMON
        return self.load_file(member) if is_checkpoint else member.tobytes()

    def _sharded(self, folder: Folder) -> dict[Any, Any]:
        if METADATA not in folder.names:
            json = Document(folder.file(BACKENDS), "nemo.sharded")
            backend, message = json.get(json.root, "sharded_backend", str), "the weights are in {!r}, which is not read"
            json.span.require(backend == "torch_dist", "container.other", message, backend)
        sharded = Distributed([folder.file(METADATA)], folder, self.context).load()
        has_common = COMMON in folder.names or BACKENDS in folder.names
        common = self.load_file(folder.file(COMMON)) if has_common else {}
        require(isinstance(common, dict), "nemo.sharded", "this holds {!r}, not a dict", common, record=COMMON)
        for name in common:
            require(name not in sharded, "nemo.sharded", "{!r} is among the sharded values too", name, record=COMMON)
        return {**sharded, **common}

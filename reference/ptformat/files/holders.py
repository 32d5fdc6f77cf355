"""An ordinary archive or folder with checkpoints among its files, and the weights in it that go unread."""

from collections.abc import Callable, Iterable
from typing import Any

from ptformat.containers.base import Container
from ptformat.containers.folders import Folder
from ptformat.errors import FormatError, require
from ptformat.files.model_folders import TRAINING_STATE
from ptformat.files.wrappers import is_litter
from ptformat.wording import some

CHECKPOINT_SUFFIXES = (".pt", ".pth", ".ckpt", ".bin", ".ptl", ".pt2", ".nemo", ".pth.tar")
OTHER_FORMATS = {
    ".safetensors": "safetensors",
    ".gguf": "GGUF",
    ".onnx": "ONNX",
    ".h5": "HDF5",
    ".msgpack": "Flax's msgpack",
    ".pte": "ExecuTorch",
}
ARGUMENTS = "training_args.bin"


def checkpoints_among(names: Iterable[str]) -> list[str]:
    return _ending(names, CHECKPOINT_SUFFIXES)


def unread_weights(folder: Folder) -> list[str]:
    """The files that were not opened, though their names promise tensors."""
    names = _ending(folder.names, (*CHECKPOINT_SUFFIXES, *OTHER_FORMATS, ".distcp"))
    return [name for name in names if name not in folder.opened and name.rpartition("/")[2] != ARGUMENTS]


def weights_in_other_formats(names: Iterable[str]) -> str | None:
    """A sentence on where they are, if there are any."""
    for suffix, format in OTHER_FORMATS.items():
        if found := _ending(names, (suffix,)):
            return f"the weights here are in {format} ({some(found)}), which is no PyTorch format: use its own reader"
    return None


def outermost_folder(names: Iterable[str]) -> str:
    """Packing a folder puts its name before that of every file."""
    kept = [name for name in names if not is_litter(name)]
    first, last = (pick(kept, default="").split("/")[:-1] for pick in (min, max))
    depth = next((at for at, (a, b) in enumerate(zip(first, last, strict=False)) if a != b), min(len(first), len(last)))
    return "".join(f"{part}/" for part in first[:depth])


def _ending(names: Iterable[str], suffixes: tuple[str, ...]) -> list[str]:
    return [name for name in names if name.lower().endswith(suffixes) and not is_litter(name)]


class Holder(Container):  # Rule container.holder
    """containers.md, "Archives of checkpoints"."""

    name = "holder"

    def __init__(
        self, names: list[str], folder: Folder, load_file: Callable[[str], Any], weights: str | None = None
    ) -> None:
        """In a model's folder, `weights` is the checkpoint that stands for the whole."""
        self.names, self.folder, self.load_file, self.weights = names, folder, load_file, weights

    def load(self) -> Any:
        """The value of its one checkpoint; with several, a dict of their values by name."""
        elsewhere = all(map(TRAINING_STATE.fullmatch, self.names)) and weights_in_other_formats(self.folder.names)
        message = "{}. The rest is the state of training ({}): to read that, pick it as the resource"
        require(not elsewhere, "container.unknown", message, elsewhere, some(self.names))
        if self.weights or len(self.names) == 1:
            return self.load_file(self.weights or self.names[0])
        return {name: self._one_of_several(name) for name in self.names}

    def resources(self) -> list[str]:
        return self.names

    def load_resource(self, resource: str) -> Any:
        self.require_resource(resource in self.names, resource)
        return self.load_file(resource)

    def _one_of_several(self, name: str) -> Any:
        try:
            return self.load_file(name)
        except FormatError as error:
            advice = f"That is one of {len(self.names)} checkpoints ({some(self.names)}): pick another as the resource"
            raise FormatError(error.code, f"{error.message}. {advice}", error.record or name, error.offset) from None

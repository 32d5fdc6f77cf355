"""All that the suite knows of each container, under the name that cases and the reference give it."""

from dataclasses import dataclass

LOAD_MODES = ("plain", "weights_only", "mmap")


@dataclass(frozen=True)
class Container:
    profile: str
    rule: str
    """The rule that any file of it tests."""
    traits: str
    """Words that `having` explains."""
    torch_modes: tuple[str, ...] = ()
    """The ways in which the recipes put it to torch."""
    suffix: str = ".pt"
    entry: str | None = None
    """In a folder, the file that a loader is pointed at."""


def having(trait: str) -> tuple[str, ...]:
    """The containers with a trait.

    zip: made of zip archives. pickled: its pickles can be spelled in any way. keys: its storage keys are free.
    script: it holds a script module. state-dict: it holds one flat dict. dense, cpu: it holds only such tensors.
    """
    return tuple(name for name, container in CONTAINERS.items() if trait in container.traits.split())


CONTAINERS = {
    "checkpoint": Container("core", "checkpoint.pickle", "zip pickled keys", LOAD_MODES),
    "legacy": Container("legacy", "legacy.layout", "pickled keys", LOAD_MODES),
    "pickle": Container("bare-pickle", "bare-pickle.value", "pickled cpu", ("cpython",), suffix=".pkl"),
    "tar": Container("historic", "tar.layout", "pickled dense", LOAD_MODES),
    "flat": Container("historic", "flat.layout", ""),
    "model-json": Container("historic", "model-json.module", "zip script dense", ("jit",)),
    "torchscript": Container("torchscript", "torchscript.module", "zip script dense", ("jit",)),
    "package": Container("package", "package.resources", "zip pickled", ("package",)),
    "shards": Container(
        "bundles",
        "shards.weights",
        "zip pickled keys state-dict dense",
        suffix="",
        entry="pytorch_model.bin.index.json",
    ),
    "nemo": Container("bundles", "nemo.weights", "zip pickled keys", suffix=".nemo"),
    "export": Container("bundles", "export.weights", "zip state-dict dense cpu", ("export",), suffix=".pt2"),
    "distributed": Container("bundles", "distributed.layout", "zip state-dict dense cpu", ("distributed",), suffix=""),
}

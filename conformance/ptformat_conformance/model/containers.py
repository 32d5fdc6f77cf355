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
    not_for_torch_load: str | None = None
    """Why `torch.load(weights_only=True)` never takes it."""
    suffix: str = ".pt"
    entry: str | None = None
    """In a folder, the file that a loader is pointed at."""
    instead_of_reducing: str | None = None


def having(trait: str) -> tuple[str, ...]:
    """The containers with a trait.

    zip: made of zip archives. pickled: its pickles can be spelled in any way. keys: its storage keys are free.
    script: it holds a script module. state-dict: it holds one flat dict. dense, cpu: it holds only such tensors.
    checkpoints: what it holds is for `torch.load`. parts: a fault in one resource leaves the others readable.
    """
    return tuple(name for name, container in CONTAINERS.items() if trait in container.traits.split())


_HAS_CODE = "its code depends on its weights"
# fmt: off
CONTAINERS = {
    "checkpoint": Container("core", "checkpoint.pickle", "zip pickled keys checkpoints", LOAD_MODES),
    "legacy": Container("legacy", "legacy.layout", "pickled keys", LOAD_MODES),
    "pickle": Container("bare-pickle", "bare-pickle.value", "pickled cpu", ("cpython",),
        "a pickle with no container is for pickle.load, and torch.load finds no magic number in it", suffix=".pkl"),
    "tar": Container("historic", "tar.layout", "pickled dense", LOAD_MODES,
        "the tar container loads only with weights_only=False"),
    "flat": Container("historic", "flat.layout", "", (), "no release of torch reads the flat container"),
    "model-json": Container("historic", "model-json.module", "zip script dense", ("jit",),
        "this is a TorchScript archive of release 1.0 to 1.2, which current torch does not read",
        instead_of_reducing=_HAS_CODE),
    "torchscript": Container("torchscript", "torchscript.module", "zip script dense", ("jit",),
        "a TorchScript archive is for torch.jit.load", instead_of_reducing=_HAS_CODE),
    "package": Container("package", "package.resources", "zip pickled parts", ("package",),
        "a package is for torch.package.PackageImporter", instead_of_reducing=_HAS_CODE),
    "shards": Container("bundles", "shards.weights", "zip pickled keys state-dict dense checkpoints parts", (),
        "torch.load takes one shard at a time, and not their index", suffix="", entry="pytorch_model.bin.index.json",
        instead_of_reducing="reduce one of its shards"),
    "nemo": Container("bundles", "nemo.weights", "zip pickled keys checkpoints parts", (),
        "torch.load does not look inside a NeMo archive", suffix=".nemo",
        instead_of_reducing="unpack it with tar, and reduce model_weights.ckpt"),
    "export": Container("bundles", "export.weights", "zip state-dict dense cpu", ("export",),
        "an exported program is for torch.export.load", suffix=".pt2", instead_of_reducing=_HAS_CODE),
    "distributed": Container("bundles", "distributed.layout", "zip state-dict dense cpu", ("distributed",),
        "a distributed checkpoint is for torch.distributed.checkpoint.load", suffix=""),
}
# fmt: on

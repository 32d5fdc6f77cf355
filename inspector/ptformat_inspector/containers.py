"""Which containers are for `torch.load`, by the names that the reference gives them."""

FOR_TORCH_LOAD = ("checkpoint", "legacy")
# Why `torch.load(weights_only=True)` never takes each of the others.
NOT_FOR_TORCH_LOAD = {
    "pickle": "a pickle with no container is for pickle.load, and torch.load finds no magic number in it",
    "tar": "the tar container loads only with weights_only=False",
    "flat": "no release of torch reads the flat container",
    "model-json": "this is a TorchScript archive of release 1.0 to 1.2, which current torch does not read",
    "torchscript": "a TorchScript archive is for torch.jit.load",
    "package": "a package is for torch.package.PackageImporter",
    "shards": "torch.load takes one shard at a time, and not their index",
    "nemo": "torch.load does not look inside a NeMo archive",
    "export": "an exported program is for torch.export.load",
    "distributed": "a distributed checkpoint is for torch.distributed.checkpoint.load",
}

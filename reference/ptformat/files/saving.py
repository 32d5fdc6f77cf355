"""From a value to a file."""

from ptformat.files.quick import QuickZipOutput
from ptformat.files.sources import Target
from ptformat.files.targets import opened
from ptformat.limits import DEFAULT_LIMITS, Limits


def save(value: object, target: Target, *, container: str = "checkpoint", limits: Limits = DEFAULT_LIMITS) -> None:
    """Write NumPy arrays, ordinary Python values and whatever `load` returned to a path or a binary file object.

    `container` is "checkpoint" (the zip that `torch.save` writes), "legacy" or "package". A package is saved from
    a dict of resources by name. torch 2.16 refuses a legacy file unless it is given `weights_only=False`.
    If anything fails, a file already at `target` stays as it was.
    """
    from ptformat.writing import saving  # It needs NumPy, which a listing does not.

    if container not in ("checkpoint", "legacy", "package"):
        raise ValueError(f"the container is {container!r}, not one of checkpoint, legacy and package")
    with opened(target) as file:
        if container == "checkpoint":
            saving.write_checkpoint(value, QuickZipOutput(file), limits)
        elif container == "package":
            saving.write_package(value, QuickZipOutput(file), limits)
        else:
            saving.write_legacy(value, file, limits)

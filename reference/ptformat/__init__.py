"""The reference reader and writer for PyTorch's file formats. It needs no torch, and runs nothing that a file names.

What this module and `ptformat.records` export is the whole public interface.
"""

from typing import Any

from ptformat.canonical_form import canonical
from ptformat.containers.detection import opened as _opened
from ptformat.errors import FormatError, WriteError
from ptformat.limits import DEFAULT_LIMITS as _DEFAULT_LIMITS
from ptformat.limits import Limits
from ptformat.naming import Row, listing
from ptformat.sources import Source as _Source
from ptformat.sources import Target as _Target
from ptformat.speed import collector_paused as _collector_paused
from ptformat.tensors.kinds import Tensor
from ptformat.tensors.storages import Storage
from ptformat.values import Device, Global, Record, Size

__version__ = "0.1.0"
__all__ = [
    "Device",
    "FormatError",
    "Global",
    "Limits",
    "Record",
    "Row",
    "Size",
    "Storage",
    "Tensor",
    "WriteError",
    "canonical",
    "listing",
    "load",
    "resources",
    "save",
]


def load(source: _Source, *, resource: str | None = None, limits: Limits = _DEFAULT_LIMITS) -> Any:
    """Read a file, given as a path, as bytes or as a binary file object.

    The result is made of ordinary Python values, tensors and inert records. A tensor's data stays in the file
    until it is asked for. `resource` picks one of the parts that `resources` lists.
    """
    with _collector_paused(), _opened(source, limits) as container:
        return container.load() if resource is None else container.load_resource(resource)


def resources(source: _Source, *, limits: Limits = _DEFAULT_LIMITS) -> list[str]:
    """The names of the parts that `load` can read one at a time. A plain checkpoint has none."""
    with _opened(source, limits) as container:
        return container.resources()


def save(value: object, target: _Target, *, container: str = "checkpoint", limits: Limits = _DEFAULT_LIMITS) -> None:
    """Write NumPy arrays, ordinary Python values and whatever `load` returned to a path or a binary file object.

    `container` is "checkpoint" (the zip that `torch.save` writes), "legacy" or "package". A package is saved from
    a dict of resources by name. If anything fails, a file already at `target` stays as it was.
    """
    from ptformat.writing import saving  # It imports NumPy, which reading seldom needs.

    saving.save(value, target, container, limits)

"""The reference reader and writer for PyTorch's file formats. It needs no torch, and runs nothing that a file names.

What this module and `ptformat.records` export is the whole public interface.
"""

import contextlib as _contextlib

with _contextlib.suppress(ModuleNotFoundError):  # It changes no result, and may be deleted.
    import ptformat.speed as _speed  # noqa: F401

from ptformat.canonical_form import canonical
from ptformat.errors import FormatError, WriteError
from ptformat.limits import DEFAULT_LIMITS as _DEFAULT_LIMITS
from ptformat.limits import Limits
from ptformat.naming import Row, listing
from ptformat.reading import load, resources
from ptformat.sources import Target as _Target
from ptformat.tensors.kinds import Tensor
from ptformat.tensors.storages import Storage
from ptformat.values import Device, Global, Record, Size
from ptformat.writing import saving as _saving

__version__ = "0.2.0"
__all__ = ["Device", "FormatError", "Global", "Limits", "Record", "Row", "Size", "Storage", "Tensor", "WriteError"]
__all__ += ["canonical", "listing", "load", "resources", "save"]


def save(value: object, target: _Target, *, container: str = "checkpoint", limits: Limits = _DEFAULT_LIMITS) -> None:
    """Write NumPy arrays, ordinary Python values and whatever `load` returned to a path or a binary file object.

    `container` is "checkpoint" (the zip that `torch.save` writes), "legacy" or "package". A package is saved from
    a dict of resources by name. If anything fails, a file already at `target` stays as it was.
    """
    _saving.save(value, target, container, limits)

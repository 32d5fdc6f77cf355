"""The reference reader and writer for PyTorch's file formats. It needs no torch, and runs nothing that a file names.

What this module and `ptformat.records` export is the whole public interface.
"""

from ptformat import walk as _walk
from ptformat.errors import FormatError, WriteError
from ptformat.files.content_size import canonical
from ptformat.files.quick import collector_paused as _collector_paused
from ptformat.files.reading import load, resources
from ptformat.files.saving import save
from ptformat.limits import Limits
from ptformat.naming import Row
from ptformat.tensors.kinds import Tensor
from ptformat.tensors.storages import Storage
from ptformat.values import Device, Global, Record, Size

__version__ = "0.2.0"
__all__ = ["Device", "FormatError", "Global", "Limits", "Record", "Row", "Size", "Storage", "Tensor", "WriteError"]
__all__ += ["canonical", "listing", "load", "resources", "save"]

listing = _collector_paused()(_walk.listing)

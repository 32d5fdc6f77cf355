"""All that diagnosis may use of the reference. Unlike `ptformat` itself, this may change with any release.

To watch a reading, give `opened` a subclass of `Context`. To tell faults apart, use `FormatError.code`.
"""

from ptformat import Device, Global, Limits, Record, Row, Size, Storage, Tensor, canonical, listing, save
from ptformat.canonical_form import Writer, content_key, is_given_by_parts, written_by
from ptformat.containers import legacy as legacy_layout
from ptformat.containers import zip as zip_profile
from ptformat.containers.archive import DEFLATED, STORED, Archive, Member
from ptformat.containers.base import Container
from ptformat.containers.compression import METHODS as COMPRESSION_METHODS
from ptformat.containers.detection import BY_RECORDS, first_row
from ptformat.containers.safetensors import Safetensors, is_safetensors
from ptformat.containers.shards import NUMBERED_SHARD
from ptformat.containers.zip import ZipArchive
from ptformat.errors import FormatError, brief, filled, printable
from ptformat.files.content_size import ContentSize, enforce_expansion, within_limits
from ptformat.files.opening import opened
from ptformat.files.pieces import ONLY_ITS_CODE, why_a_rank
from ptformat.files.quick import QuickContext, QuickMachine
from ptformat.files.reading import read
from ptformat.files.sources import span_of, spooled
from ptformat.files.wrappers import FolderArchive
from ptformat.limits import DEFAULT_LIMITS
from ptformat.naming import COMPILED_MODULE, MODULE_TABLES, Path
from ptformat.pickle.costs import MeteredCalls
from ptformat.pickle.machine import OPCODE_NAMES, Operations
from ptformat.spans import Data, Span
from ptformat.tensors.dense import view
from ptformat.tensors.dtypes import DTYPES
from ptformat.tensors.early import CLASSES as EARLY_CLASSES
from ptformat.tensors.kinds import (
    DenseTensor,
    NestedTensor,
    PresumedTensor,
    SparseTensor,
    WrapperTensor,
    contiguous_strides,
    is_row_major,
    whole_storage,
)
from ptformat.tensors.numpy_values import Array
from ptformat.tensors.storages import PRINTED_ID, StorageId, is_key, parse_storage_id

Context = QuickContext
Machine = QuickMachine

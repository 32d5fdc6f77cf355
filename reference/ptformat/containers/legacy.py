"""legacy.md: the container of releases before 1.6: five pickles in a row, then each storage behind its count."""

import struct
from typing import Any

from ptformat.containers.base import Container
from ptformat.errors import FormatError, brief
from ptformat.limits import Limits
from ptformat.pickle.calls import Calls
from ptformat.spans import Span
from ptformat.tensors.dtypes import DTYPES
from ptformat.tensors.storages import Storage, StorageId, StorageTable, is_count, parse_storage_id
from ptformat.values import Global

MAGIC = 0x1950A86A20F9469CFC6C
VERSION = 1001
COUNT = struct.Struct("<q")


class Legacy(Container):
    name = "legacy"

    def __init__(self, span: Span, limits: Limits) -> None:
        self.span, self.limits = span, limits

    def load(self) -> Any:
        plain, storages = Calls(self.limits), _Storages()
        magic, rest = plain.unpickle(self.span)
        if magic != MAGIC:
            raise self.span.error("legacy.magic", f"the magic number is {brief(magic)}")
        version, after_version = plain.unpickle(rest)
        if version != VERSION:
            raise rest.error("legacy.version", f"the container's version is {brief(version)}, not {VERSION}")
        _system_info, rest = plain.unpickle(after_version)
        value, rest = Calls(self.limits, storages.resolve).unpickle(rest)
        keys, data = plain.unpickle(rest)
        if not isinstance(keys, list) or not all(isinstance(key, str) or is_count(key) for key in keys):
            raise rest.error("legacy.keys", f"the list of storage keys is {brief(keys)}")
        storages.locate([str(key) for key in keys], rest, data)
        return value


class _Storages:
    """The pickle comes before the data, so storages are made first and given their bytes afterwards."""

    def __init__(self) -> None:
        self.table = StorageTable(self._create)
        self.views: dict[str, Storage] = {}
        self.blocks: dict[str, Span] = {}

    def _create(self, identifier: StorageId) -> Storage:
        key = identifier.key
        return Storage(identifier.dtype.name, identifier.nbytes, identifier.location, lambda: self.blocks[key])

    def resolve(self, identifier: object) -> object:
        match identifier:
            case ("module", Global() as module_class, _, _):
                return module_class
        parsed = parse_storage_id(identifier)
        root = self.table.resolve(parsed)
        match parsed.view:
            case None:
                return root
            case (key, offset, count) if isinstance(key, str) or is_count(key):
                return self.views.setdefault(str(key), root.window(offset, count))
        raise FormatError("storage.view", f"a storage view is described by {brief(parsed.view)}")

    def locate(self, keys: list[str], key_list: Span, data: Span) -> None:
        at = 0
        for key in keys:
            storage = self.table.by_key.get(key)
            if storage is None or key in self.blocks:
                problem = "twice" if storage else "but the object does not use it"
                raise key_list.error("legacy.keys", f"storage {brief(key)} is listed {problem}")
            (count,) = data.unpack(COUNT, at, "legacy.data", f"the count of storage {brief(key)}")
            declared = storage.nbytes // DTYPES[storage.dtype].size
            if count != declared:
                message = f"storage {brief(key)} has {count} elements here, but {declared} in the pickle"
                raise data.error("legacy.count", message, at)
            self.blocks[key] = data.part(at + COUNT.size, storage.nbytes, "legacy.data", f"storage {brief(key)}")
            at += COUNT.size + storage.nbytes
        for key in self.table.by_key:
            if key not in self.blocks:
                raise key_list.error("legacy.keys", f"storage {brief(key)} is used but not listed")

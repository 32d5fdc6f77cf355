"""legacy.md: the container of releases before 1.6: five pickles in a row, then each storage behind its count."""

import struct
from typing import Any

from ptformat.containers.base import Container, Context
from ptformat.errors import brief, refuse, require
from ptformat.spans import Span
from ptformat.tensors.dtypes import DTYPES
from ptformat.tensors.storages import Storage, StorageId, StorageTable, is_key, parse_storage_id
from ptformat.values import Global, Record

MAGIC = 0x1950A86A20F9469CFC6C
VERSION = 1001
COUNT = struct.Struct("<q")


class Legacy(Container):
    name = "legacy"

    def __init__(self, span: Span, context: Context) -> None:
        self.span, self.context = span, context

    def load(self) -> Any:  # Rule legacy.layout
        magic, at_version = self.unpickle("magic", self.span)
        self.span.require(magic == MAGIC, "legacy.magic", "the magic number is {!r}", magic)
        version, at_system_info = self.unpickle("version", at_version)
        at_version.require(version == VERSION, "legacy.version", "the container's version is {!r}, not 1001", version)
        _, at_object = self.unpickle("system-info", at_system_info)  # Rule legacy.system-info
        storages = _Storages()
        value, at_keys = self.unpickle("object", at_object, storages.resolve)
        keys, blocks = self.unpickle("keys", at_keys)
        is_list = isinstance(keys, list) and all(map(is_key, keys))
        at_keys.require(is_list, "legacy.keys", "the list of storage keys is {!r}", keys)
        self.rest = storages.locate(keys, at_keys, blocks)
        return value


class _Storages:
    """The pickle comes before the data, so storages are made first and given their bytes afterwards."""

    def __init__(self) -> None:
        self.table = StorageTable(self._create)
        self.views: dict[str, Storage] = {}
        self.claims: dict[str, tuple[object, str]] = {}
        self.blocks: dict[str, Span] = {}

    def _create(self, identifier: StorageId) -> Storage:
        key = identifier.key
        return Storage(identifier.dtype.name, identifier.nbytes, identifier.location, lambda: self.blocks[key])

    def resolve(self, identifier: object) -> object:
        match identifier:
            case ("module", Global() | Record() as module_class, _, _):  # Rule legacy.module-id
                return module_class
        parsed = parse_storage_id(identifier)
        root = self.table.resolve(parsed)
        self._claim(identifier[2] if type(identifier) is tuple else parsed.key, "root")
        match parsed.view:
            case None:
                return root
            case (key, offset, count) if is_key(key):
                self._claim(key, "view")
                return self.views.setdefault(str(key), root.window(offset, count))
        refuse("storage.view", "a storage view is described by {!r}", parsed.view)

    def _claim(self, key: object, role: str) -> None:
        alike = self.claims.setdefault(str(key), (key, role)) == (key, role)
        require(alike, "legacy.one-key", "the key {!r} is a root's and a view's, or is both text and a count", key)

    def locate(self, keys: list[str | int], key_list: Span, data: Span) -> Span:  # Rule legacy.order
        """Gives what follows the last block."""
        at, used = 0, self.table.by_key
        for spelled in keys:
            key = str(spelled)
            key_list.require(key in used, "legacy.keys", "storage {!r} is listed but the object does not use it", key)
            self._claim(spelled, "root")
            key_list.require(key not in self.blocks, "legacy.keys:twice", "storage {!r} is listed twice", key)
            (count,) = data.unpack(COUNT, at, "legacy.data", f"the count of storage {brief(key)}")
            nbytes, declared = used[key].nbytes, used[key].nbytes // DTYPES[used[key].dtype].size
            message = "storage {!r} has {} elements here, but {} in the pickle"
            data.require(count == declared, "legacy.count", message, key, count, declared, at=at)
            self.blocks[key] = data.part(at + COUNT.size, nbytes, "legacy.data", f"storage {brief(key)}")
            at += COUNT.size + nbytes
        for key in used:
            key_list.require(key in self.blocks, "legacy.keys:unlisted", "storage {!r} is used but not listed", key)
        return data.after(at)

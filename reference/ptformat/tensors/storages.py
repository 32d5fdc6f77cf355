"""storages.md: storages: the flat runs of bytes that tensors view, and the persistent ids that name them."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeGuard

from ptformat.errors import NEWER, refuse, require
from ptformat.spans import Span
from ptformat.tensors.dtypes import DTYPES, STORAGE_CLASSES, DType
from ptformat.values import Global

# Protocol 0 can only hold text, so the writer prints the tuple.
# Rule storage.printed-id
PRINTED_ID = r"\('storage', <class '([\w.]+)\.(\w+)'>, '([^']*)', '([^']*)', ([0-9]{1,19})(?:, None)?\)"


@dataclass(eq=False, slots=True, repr=False)
class Storage:
    """Bytes that stay in the file until `read` is called. Tensors that share data share this object."""

    dtype: str
    nbytes: int
    device: str  # Rule storage.location
    fetch: Callable[[], Span]
    byteorder: str = "little"
    retypes: "Storage | None" = None
    """In a package: the storage whose bytes this one gives another dtype."""

    @staticmethod
    def of(dtype: str, data: Span, device: str = "cpu", byteorder: str = "little") -> "Storage":
        return Storage(dtype, len(data), device, lambda: data, byteorder)

    def read(self) -> memoryview:
        return self.span().view()

    def span(self) -> Span:
        """Its record can be longer."""
        try:
            return self.fetch().part(0, self.nbytes, "checkpoint.storage-size", "a storage")
        except RecursionError:
            refuse("limits.refuse", "a storage is made from another, hundreds of levels deep")

    def window(self, offset: Any, count: Any) -> "Storage":
        """A storage of its own over `count` elements of this one, as early releases could write."""
        size, counts = DTYPES[self.dtype].size, is_count(offset) and is_count(count)
        require(counts, "storage.view", "a view has offset {!r} and count {!r}", offset, count)
        whole, message = self.nbytes // size, "a view of {} elements at {} runs past a storage of {}"
        require(offset + count <= whole, "storage.view", message, count, offset, whole)
        return Storage(self.dtype, count * size, self.device, lambda: self.fetch().after(offset * size))

    def __repr__(self) -> str:
        return f"<Storage {self.dtype}, {self.nbytes} bytes, {self.device}>"


@dataclass(eq=False, slots=True, repr=False)
class StorageId:
    """A persistent id, once it has been checked."""

    dtype: DType
    key: str
    location: str
    nbytes: int
    view: object = None


def is_count(value: object) -> TypeGuard[int]:
    return type(value) is int and 0 <= value < 1 << 63


def is_key(value: object) -> bool:
    return type(value) is str or is_count(value)


def storage_dtype(cls: Any) -> DType:
    """As in torch, the name alone counts: torch.cuda.FloatStorage is torch.FloatStorage."""
    known = isinstance(cls, Global) and cls.name in STORAGE_CLASSES
    if not known and isinstance(cls, Global) and re.fullmatch(r"torch\.(?!Typed)[A-Z]\w*Storage", str(cls)):
        refuse("storage.class:newer", NEWER, str(cls), "storage class")
    require(known, "storage.class", "{!r} is not a storage class", str(cls) if isinstance(cls, Global) else cls)
    return STORAGE_CLASSES[cls.name]


def parse_storage_id(identifier: Any) -> StorageId:
    if type(identifier) is str and len(identifier) < 1000 and (printed := re.fullmatch(PRINTED_ID, identifier)):
        module, name, key, location, digits = printed.groups()
        identifier = ("storage", Global(module, name), key, location, int(digits))
    is_id = type(identifier) is tuple and len(identifier) in (5, 6) and identifier[0] == "storage"
    require(is_id, "storage.id", "a persistent id is {!r}, not a storage's tuple", identifier)
    _, cls, key, location, count, *view = identifier
    named = is_key(key) and type(location) is str
    require(named, "storage.id", "a storage has key {!r} and location {!r}", key, location)
    require(is_count(count), "storage.id", "storage {!r} has {!r} as its element count", key, count)
    dtype = storage_dtype(cls)
    return StorageId(dtype, str(key), location, count * dtype.size, *view)


class StorageTable:
    """The storages of one file, by key. `create` is called at the first mention of each."""

    def __init__(self, create: Callable[[StorageId], Storage]) -> None:
        self.create = create
        self.by_key: dict[str, Storage] = {}

    def resolve(self, identifier: StorageId) -> Storage:  # Rule storage.sharing
        key, dtype, nbytes = identifier.key, identifier.dtype.name, identifier.nbytes
        if key not in self.by_key:
            self.by_key[key] = self.create(identifier)
        first = self.by_key[key]
        if (first.dtype, first.nbytes) == (dtype, nbytes):
            return first
        message = "storage {!r} is first {} bytes of {}, then {} bytes of {}"
        empty = first.nbytes == nbytes == 0
        require(empty, "storage.consistent", message, key, first.nbytes, first.dtype, nbytes, dtype)
        return self.create(identifier)  # Each mention of an empty storage keeps its own dtype.

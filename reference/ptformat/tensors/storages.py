"""storages.md: storages: the flat runs of bytes that tensors view, and the persistent ids that name them."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeGuard

from ptformat.errors import FormatError, brief
from ptformat.spans import Span
from ptformat.tensors.dtypes import DTYPES, STORAGE_CLASSES, DType
from ptformat.values import Global

# Protocol 0 can only hold text, so the writer prints the tuple.
PRINTED_ID = r"\('storage', <class '([\w.]+)\.(\w+)'>, '([^']*)', '([^']*)', ([0-9]{1,19})(?:, None)?\)"


@dataclass(eq=False, slots=True, repr=False)
class Storage:
    """Bytes that stay in the file until `read` is called. Tensors that share data share this object."""

    dtype: str
    nbytes: int
    device: str
    fetch: Callable[[], Span]
    byteorder: str = "little"
    retypes: "Storage | None" = None
    """In a package: the storage whose bytes this one gives another dtype."""

    @staticmethod
    def of(dtype: str, data: Span, device: str = "cpu", byteorder: str = "little") -> "Storage":
        return Storage(dtype, len(data), device, lambda: data, byteorder)

    def read(self) -> memoryview:
        try:
            return self.fetch().view()[: self.nbytes]
        except RecursionError:
            raise FormatError("limits.refuse", "a storage is made from another, hundreds of levels deep") from None

    def window(self, offset: object, count: object) -> "Storage":
        """A storage of its own over `count` elements of this one, as early releases could write."""
        if not is_count(offset) or not is_count(count):
            raise FormatError("storage.view", f"a view has offset {brief(offset)} and count {brief(count)}")
        size = DTYPES[self.dtype].size
        if (offset + count) * size > self.nbytes:
            message = f"a view of {count} elements at {offset} runs past a storage of {self.nbytes // size}"
            raise FormatError("storage.view", message)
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
    view: object


def is_count(value: object) -> TypeGuard[int]:
    return type(value) is int and 0 <= value < 1 << 63


def storage_dtype(storage_class: object) -> DType:
    """As in torch, the name alone counts: torch.cuda.FloatStorage is torch.FloatStorage."""
    if type(storage_class) is not Global or storage_class.name not in STORAGE_CLASSES:
        name = str(storage_class) if isinstance(storage_class, Global) else storage_class
        raise FormatError("storage.class", f"{brief(name)} is not a storage class")
    return STORAGE_CLASSES[storage_class.name]


def parse_storage_id(identifier: object) -> StorageId:
    """('storage', class, key, location, count), with a sixth item in some containers."""
    if type(identifier) is str and len(identifier) < 1000 and (printed := re.fullmatch(PRINTED_ID, identifier)):
        module, name, key, location, count = printed.groups()
        identifier = ("storage", Global(module, name), key, location, int(count))
    if type(identifier) is not tuple or len(identifier) not in (5, 6) or identifier[0] != "storage":
        raise FormatError("storage.id", f"a persistent id is {brief(identifier)}, not a storage's tuple")
    key, location, count = identifier[2:5]
    if not (type(key) is str or is_count(key)) or type(location) is not str:
        raise FormatError("storage.id", f"a storage has key {brief(key)} and location {brief(location)}")
    if not is_count(count):
        raise FormatError("storage.id", f"storage {brief(key)} has {brief(count)} as its element count")
    dtype = storage_dtype(identifier[1])
    return StorageId(dtype, str(key), location, count * dtype.size, identifier[5] if len(identifier) == 6 else None)


class StorageTable:
    """The storages of one file, by key. `create` is called at the first mention of each."""

    def __init__(self, create: Callable[[StorageId], Storage]) -> None:
        self.create = create
        self.by_key: dict[str, Storage] = {}

    def resolve(self, identifier: StorageId) -> Storage:
        storage = self.by_key.get(identifier.key)
        if storage is None:
            storage = self.by_key[identifier.key] = self.create(identifier)
        elif (storage.dtype, storage.nbytes) != (identifier.dtype.name, identifier.nbytes):
            # torch lets empty tensors of different dtypes share a key.
            if storage.nbytes == identifier.nbytes == 0:
                return self.create(identifier)
            raise FormatError(
                "storage.consistent",
                f"storage {brief(identifier.key)} is first {storage.nbytes} bytes of {storage.dtype}, "
                f"then {identifier.nbytes} bytes of {identifier.dtype.name}",
            )
        return storage

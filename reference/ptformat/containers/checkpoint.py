"""checkpoint.md: what `torch.save` writes by default: a zip with one pickle, and a record for each storage."""

from collections.abc import Callable
from functools import cache
from types import MethodType
from typing import Any

from ptformat.containers.archive import STORED, Archive
from ptformat.containers.base import Container
from ptformat.errors import FormatError, brief
from ptformat.pickle.calls import Calls
from ptformat.spans import Span
from ptformat.tensors.storages import Storage, StorageId, StorageTable, parse_storage_id


class Checkpoint(Container):
    name = "checkpoint"

    def __init__(self, archive: Archive) -> None:
        self.archive = archive

    def load(self) -> Any:
        # Release 1.4 kept storages under tensors/.
        early = any("tensors/" in member.name for member in self.archive.members)
        storages = ArchiveStorages(self.archive, self._either_folder if early else "data/{}".format)
        return unpickle_record(self.archive, "data.pkl", storages.resolve)

    def _either_folder(self, key: str) -> str:
        early = f"tensors/{key}" in self.archive and f"data/{key}" not in self.archive
        return f"tensors/{key}" if early else f"data/{key}"


class ArchiveStorages:
    """Gives persistent ids their storages, from the record that `record_name` gives each key."""

    def __init__(self, archive: Archive, record_name: Callable[[str], str]) -> None:
        self.archive, self.record_name = archive, record_name
        self.byteorder = byte_order(archive)
        self.table = StorageTable(self._create)

    def resolve(self, identifier: object) -> Storage:
        parsed = parse_storage_id(identifier)
        if parsed.view is not None:
            raise FormatError("storage.id", "a storage in a zip archive is a view of another")
        return self.table.resolve(parsed)

    def _create(self, identifier: StorageId) -> Storage:
        name = self.record_name(identifier.key)
        size, fetch = lazy_record(self.archive, name)
        if size < identifier.nbytes:
            message = f"record {brief(name)} holds {size} bytes, but its storage has {identifier.nbytes}"
            raise FormatError("checkpoint.storage-size", message)
        return Storage(identifier.dtype.name, identifier.nbytes, identifier.location, fetch, self.byteorder)


def lazy_record(archive: Archive, name: str) -> tuple[int, Callable[[], Span]]:
    """The size of a storage's record, and a function that opens it."""
    member = archive.member(name, "checkpoint.storage-record")
    fetch = MethodType(archive.open, member)  # As `partial` would, with half the objects.
    return member.size, fetch if member.method == STORED else cache(fetch)


def byte_order(archive: Archive) -> str:
    if "byteorder" not in archive:
        return "little"
    record = archive.record("byteorder")
    text = record.head(16).strip()
    if text not in (b"little", b"big"):
        raise record.error("checkpoint.byteorder", f"the byte order is {brief(text)}, not little or big")
    return text.decode()


def unpickle_record(
    archive: Archive,
    name: str,
    persistent: Callable[[object], object],
    extra: dict[str, Callable[..., object]] | None = None,
) -> Any:
    member = archive.member(name, "checkpoint.pickle")
    archive.limits.enforce("pickle_bytes", member.size)
    # Each byte of a pickle can become an object.
    archive.limits.enforce_inflation(member.size, 2 * member.stored_size, weight=256)
    return Calls(archive.limits, persistent, extra).unpickle(archive.open(member))[0]

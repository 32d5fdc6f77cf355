"""checkpoint.md: from a storage's persistent id to the record of an archive that holds its bytes."""

from collections.abc import Callable
from functools import cache, partial

from ptformat.containers.archive import STORED, Archive
from ptformat.errors import require
from ptformat.spans import Span
from ptformat.tensors.storages import Storage, StorageId, StorageTable, parse_storage_id


class ArchiveStorages:
    """Gives persistent ids their storages, from the record that `record_name` gives each key."""

    def __init__(self, archive: Archive, record_name: Callable[[str], str]) -> None:
        self.archive, self.record_name = archive, record_name
        self.byteorder = byte_order(archive)
        self.table = StorageTable(self._create)

    def resolve(self, identifier: object) -> Storage:
        parsed = parse_storage_id(identifier)
        require(parsed.view is None, "storage.id", "a storage in a zip archive is a view of another")
        return self.table.resolve(parsed)

    def _create(self, identifier: StorageId) -> Storage:
        name, nbytes = self.record_name(identifier.key), identifier.nbytes
        size, fetch = lazy_record(self.archive, name)
        message = "record {!r} holds {} bytes, but its storage has {}"
        require(size >= nbytes, "checkpoint.storage-size", message, name, size, nbytes)
        return Storage(identifier.dtype.name, nbytes, identifier.location, fetch, self.byteorder)


def lazy_record(archive: Archive, name: str) -> tuple[int, Callable[[], Span]]:
    """The size of a storage's record, and a function that opens it. It is inflated once, for all its tensors."""
    member = archive.member(name, "checkpoint.storage-record")
    fetch = partial(archive.open, member)
    return member.size, fetch if member.method == STORED else cache(fetch)


def byte_order(archive: Archive) -> str:
    if "byteorder" not in archive:
        return "little"
    record = archive.record("byteorder")
    text, message = record.head(16).strip(), "the byte order is {!r}, not little or big"
    record.require(len(record) <= 16 and text in (b"little", b"big"), "checkpoint.byteorder", message, text)
    return text.decode()

"""tar.md: the container of the 0.1 releases: a tar of four members, and tar members in general."""

import struct
import tarfile
from typing import Any

from ptformat.containers.base import Container, Context
from ptformat.containers.legacy import COUNT
from ptformat.errors import brief, require
from ptformat.limits import Limits
from ptformat.spans import Span
from ptformat.tensors.early import EARLY_DTYPES, rebuild_tensor, tensor_of_numbers
from ptformat.tensors.storages import Storage, is_count, is_key, storage_dtype
from ptformat.values import Global

RANK = struct.Struct("<i4x")


def is_header(block: bytes) -> bool:
    try:
        return bool(tarfile.TarInfo.frombuf(block, "utf-8", "surrogateescape"))
    except tarfile.HeaderError:
        return False


def tar_members(span: Span, limits: Limits) -> dict[str, Span]:
    """The regular files of a tar archive. Links are left out, so no name leads outside it."""
    members: dict[str, Span] = {}
    spellings: dict[str, str] = {}
    try:
        with tarfile.open(fileobj=span.file(), mode="r:") as archive:
            for count, member in enumerate(archive, 1):
                limits.enforce("members", count)
                if member.size < 0:  # Some releases of tarfile would go round in circles.
                    raise ValueError("a member's size is negative")
                name = member.name.removeprefix("./")
                alike = member.isdir() or spellings.setdefault(name, member.name) == member.name
                span.require(alike, "tar.names", "the member {!r} is there both with and without './'", name)
                members.pop(name, None)  # The last of a name counts, whatever it is.
                if member.isreg() and not member.issparse():
                    members[name] = span.part(member.offset_data, member.size, "tar.archive", brief(name)).named(name)
            # After the first member, tarfile takes a damaged header for the end of the archive.
            if any(span.after(archive.offset).head(tarfile.BLOCKSIZE)):
                raise ValueError(f"the header at byte {archive.offset} is not valid")
    except (tarfile.TarError, ValueError, OverflowError, LookupError, RecursionError) as error:
        span.refuse("tar.archive", "the tar archive is damaged: {}", error)
    return members


class Tar(Container):
    name = "tar"

    def __init__(self, members: dict[str, Span], context: Context) -> None:
        for name in ("storages", "tensors", "pickle"):
            require(name in members, "tar.members", "the tar archive is no checkpoint: it has no member {!r}", name)
        self.members, self.context = members, context

    def load(self) -> Any:  # Rule tar.layout
        self.objects: dict[str, tuple[object, Any]] = {}
        """Each storage and tensor, with its key as that was spelled."""
        self._read_storages(self.members["storages"])
        self._read_tensors(self.members["tensors"])

        def resolve(identifier: object) -> object:
            match identifier:
                case (Global() as module_class, _, _):
                    return module_class
            return self._find(identifier)

        return self.unpickle("pickle", self.members["pickle"], resolve)[0]

    def _count(self, span: Span, rule: str) -> tuple[int, Span]:
        count, rest = self.unpickle("count", span)
        span.require(is_count(count), rule, "the count is {!r}", count)
        return count, rest

    def _read_storages(self, span: Span) -> None:
        count, span = self._count(span, "tar.storages")
        for _ in range(count):
            match self.unpickle("storage", span):
                case (key, str(location), storage_class), span:
                    pass
                case (key, storage_class), span:  # The earliest files have no location.
                    location = "cpu"
                case _:
                    span.refuse("tar.storages", "a storage is not described by its key, location and class")
            dtype = storage_dtype(storage_class)
            (elements,) = span.unpack(COUNT, 0, "tar.storages", "a storage's count")
            data = span.part(COUNT.size, elements * dtype.size, "tar.storages", "a storage")
            self._define(key, Storage.of(dtype.name, data, location))
            span = span.after(COUNT.size + len(data))
        views = self.unpickle("views", span)[0] if len(span) else []
        for view in views if isinstance(views, list) else [None]:
            match view:
                case (key, root_key, offset, elements):
                    self._define(key, self._find_storage(root_key).window(offset, elements))
                case _:
                    span.refuse("storage.view", "a storage view is described by {!r}", view)

    def _read_tensors(self, span: Span) -> None:
        count, span = self._count(span, "tar.tensors")
        for _ in range(count):
            match self.unpickle("tensor", span):
                case (key, storage_key, Global(_, class_name)), span:
                    pass
                case _:
                    span.refuse("tar.tensors", "a tensor is not described by its key, storage and class")
            (rank,) = span.unpack(RANK, 0, "tar.tensors", "a tensor's rank")
            fields = span.part(RANK.size, (2 * rank + 1) * COUNT.size, "tar.tensors", "a tensor's geometry")
            *geometry, offset = (number for (number,) in COUNT.iter_unpack(fields.view()))
            if storage_key is None and (dtype := EARLY_DTYPES.get(class_name.removesuffix("Tensor"))):
                self._define(key, tensor_of_numbers(dtype))
            else:
                storage = self._find_storage(storage_key)
                self._define(key, rebuild_tensor(storage, offset, tuple(geometry[:rank]), tuple(geometry[rank:])))
            span = span.after(RANK.size + len(fields))

    def _define(self, key: object, made: object) -> None:
        alike = is_key(key) and self.objects.get(str(key), (key, None))[0] == key
        require(alike, "tar.keys", "{!r} is not a key, or is one both as text and as a count", key)
        self.objects[str(key)] = key, made

    def _find(self, key: object) -> Any:
        require(is_key(key) and str(key) in self.objects, "tar.keys", "no storage or tensor has the key {!r}", key)
        return self.objects[str(key)][1]

    def _find_storage(self, key: object) -> Storage:
        storage: Storage = self._find(key)
        require(isinstance(storage, Storage), "tar.keys", "the key {!r} is a tensor's, not a storage's", key)
        return storage

"""tar.md: the container of the 0.1 releases: a tar of four members, and tar members in general."""

import struct
import tarfile
from typing import Any

from ptformat.containers.base import Container
from ptformat.containers.legacy import COUNT
from ptformat.errors import FormatError, brief
from ptformat.limits import Limits
from ptformat.pickle.calls import Calls
from ptformat.spans import Span
from ptformat.tensors.early import EARLY_DTYPES, rebuild_tensor, tensor_of_numbers
from ptformat.tensors.storages import Storage, is_count, storage_dtype
from ptformat.values import Global

RANK = struct.Struct("<i4x")


def tar_members(span: Span, limits: Limits) -> dict[str, Span]:
    """The regular files of a tar archive. Links are left out, so no name leads outside it."""
    members: dict[str, Span] = {}
    try:
        with tarfile.open(fileobj=span.file(), mode="r:") as archive:
            for count, member in enumerate(archive, 1):
                limits.enforce("members", count)
                if member.size < 0:  # Some releases of tarfile would go round in circles.
                    raise ValueError("a member's size is negative")
                if member.isreg() and not member.issparse():
                    name = member.name.removeprefix("./")
                    members[name] = span.part(member.offset_data, member.size, "tar.archive", brief(name)).named(name)
            # After the first member, tarfile takes a damaged header for the end of the archive.
            if any(span.view()[archive.offset : archive.offset + tarfile.BLOCKSIZE]):
                raise ValueError(f"the header at byte {archive.offset} is not valid")
    except (tarfile.TarError, ValueError, OverflowError, LookupError, RecursionError) as error:
        raise span.error("tar.archive", f"the tar archive is damaged: {error}") from None
    return members


class Tar(Container):
    name = "tar"

    def __init__(self, members: dict[str, Span], limits: Limits) -> None:
        for name in ("storages", "tensors", "pickle"):
            if name not in members:
                raise FormatError("tar.members", f"the tar archive is no checkpoint: it has no member '{name}'")
        self.members, self.limits = members, limits

    def load(self) -> Any:
        objects: dict[str, object] = {}
        self._read_storages(self.members["storages"], objects)
        self._read_tensors(self.members["tensors"], objects)

        def resolve(identifier: object) -> object:
            match identifier:
                case (Global() as module_class, _, _):
                    return module_class
            return _find(objects, identifier)

        return Calls(self.limits, resolve).unpickle(self.members["pickle"])[0]

    def _count(self, span: Span, rule: str) -> tuple[int, Span]:
        count, rest = Calls(self.limits).unpickle(span)
        if not is_count(count):
            raise span.error(rule, f"the count is {brief(count)}")
        return count, rest

    def _read_storages(self, span: Span, objects: dict[str, object]) -> None:
        plain = Calls(self.limits)
        count, span = self._count(span, "tar.storages")
        for _ in range(count):
            match plain.unpickle(span):
                case (key, str(location), storage_class), span:
                    pass
                case (key, storage_class), span:  # The earliest files have no location.
                    location = "cpu"
                case _:
                    raise span.error("tar.storages", "a storage is not described by its key, location and class")
            dtype = storage_dtype(storage_class)
            (elements,) = span.unpack(COUNT, 0, "tar.storages", "a storage's count")
            data = span.part(COUNT.size, elements * dtype.size, "tar.storages", "a storage")
            objects[_key(key)] = Storage.of(dtype.name, data, location)
            span = span.after(COUNT.size + len(data))
        views = plain.unpickle(span)[0] if len(span) else []
        for view in views if isinstance(views, list) else [None]:
            match view:
                case (key, root_key, offset, elements):
                    objects[_key(key)] = _find_storage(objects, root_key).window(offset, elements)
                case _:
                    raise span.error("storage.view", f"a storage view is described by {brief(view)}")

    def _read_tensors(self, span: Span, objects: dict[str, object]) -> None:
        plain = Calls(self.limits)
        count, span = self._count(span, "tar.tensors")
        for _ in range(count):
            match plain.unpickle(span):
                case (key, storage_key, Global(_, class_name)), span:
                    pass
                case _:
                    raise span.error("tar.tensors", "a tensor is not described by its key, storage and class")
            (rank,) = span.unpack(RANK, 0, "tar.tensors", "a tensor's rank")
            fields = span.part(RANK.size, (2 * rank + 1) * COUNT.size, "tar.tensors", "a tensor's geometry")
            *geometry, offset = (number for (number,) in COUNT.iter_unpack(fields.view()))
            if storage_key is None and (dtype := EARLY_DTYPES.get(class_name.removesuffix("Tensor"))):
                objects[_key(key)] = tensor_of_numbers(dtype)
            else:
                storage = _find_storage(objects, storage_key)
                objects[_key(key)] = rebuild_tensor(storage, offset, tuple(geometry[:rank]), tuple(geometry[rank:]))
            span = span.after(RANK.size + len(fields))


def _key(key: object) -> str:
    if not isinstance(key, str) and not is_count(key):
        raise FormatError("tar.keys", f"{brief(key)} is not a key")
    return str(key)


def _find(objects: dict[str, object], key: object) -> object:
    if _key(key) not in objects:
        raise FormatError("tar.keys", f"no storage or tensor has the key {brief(key)}")
    return objects[_key(key)]


def _find_storage(objects: dict[str, object], key: object) -> Storage:
    storage = _find(objects, key)
    if not isinstance(storage, Storage):
        raise FormatError("tar.keys", f"the key {brief(key)} is a tensor's, not a storage's")
    return storage

"""package.md: `torch.package` archives: any number of pickles and other resources, with storages shared among them."""

from dataclasses import replace
from functools import partial
from typing import Any

from ptformat.containers.archive import Archive, fold
from ptformat.containers.base import Context
from ptformat.containers.checkpoint import Zipped
from ptformat.containers.torchscript import with_constants
from ptformat.errors import refuse, require
from ptformat.tensors.storages import Storage, is_count, parse_storage_id
from ptformat.values import Global, PackageCall

EXTERN_MODULES = ".data/extern_modules"  # Rule package.extern
SCRIPT_MODULE = Global("torch.jit._script", "unpackage_script_module")


class Package(Zipped):
    name = "package"

    def __init__(self, archive: Archive, context: Context) -> None:
        super().__init__(archive, context)
        self.namesakes = archive.duplicates
        if self.namesakes:
            archive.enter(archive.prefix, _key)
        self.scripts: dict[str, object] = {}
        # A script module's keys have the suffix already.
        self.storages = context.storages_class(archive, lambda key: f".data/{key.removesuffix('.storage')}.storage")

    def load(self) -> dict[str, Any]:
        """Every resource, by name."""
        return {name: self._load(name) for name in self.resources()}

    def resources(self) -> list[str]:
        return list(filter(_is_resource, self.archive.names()))

    def load_resource(self, resource: str) -> Any:
        self.require_resource(resource in self.resources(), resource)
        return self._load(resource)

    def _load(self, name: str) -> Any:  # Rule package.resources
        """Nothing in a package says which resources are pickles, but torch's always begin with PROTO."""
        record = self.archive.record(name)
        if fold(name) in self.namesakes:
            message = "{!r} differs from another resource only in case, and torch reads one for both"
            self.context.warn("namesakes", message, name)
        begins_as_pickle = record.head(2) in (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")
        ends_as_pickle = record.after(max(0, len(record) - 1)).head(1) == b"."
        if begins_as_pickle and (ends_as_pickle or name.endswith((".pkl", ".pickle"))):
            return self.unpickle_record(name, partial(self._resolve, {}))
        return record.tobytes().decode("utf-8", "replace") if _is_text(name) else record.tobytes()

    def _resolve(self, reduced: dict[int, object], identifier: object) -> object:
        match identifier:
            case ("reduce_package", int(number), Global() as function, tuple(args)) if is_count(number):
                if number not in reduced:
                    reduced[number] = self._reduce(function, args)
                return reduced[number]
            case ("reduce_package", Global() as function, tuple(args)):
                return self._reduce(function, args)
            case ("reduce_package", *_):
                refuse("package.reduce", "a reduce_package id does not give a function and its arguments")
        return self._storage(identifier)

    def _storage(self, identifier: object) -> Storage:  # Rule package.storages
        """Unlike `torch.save`, the exporter lets tensors of different dtypes view one storage."""
        mention = parse_storage_id(identifier)
        twice = "data.pkl" in self.archive and f"data/{mention.key}" in self.archive
        require(not twice, "container.ambiguous", "storage {!r} is both a package's and a checkpoint's", mention.key)
        first, dtype = self.storages.table.by_key.get(mention.key), mention.dtype
        whole = first and mention.view is None and mention.nbytes == first.nbytes - first.nbytes % dtype.size
        if first and whole and first.dtype != dtype.name:
            return replace(first, dtype=dtype.name, nbytes=mention.nbytes, retypes=first)
        return self.storages.resolve(identifier)

    def _reduce(self, function: Global, args: tuple[Any, ...]) -> object:
        match args:
            case (str(number),) if function == SCRIPT_MODULE:
                if number.lower() not in self.scripts:
                    self.scripts[number.lower()] = self._script(f".data/ts_code/{number}")
                return self.scripts[number.lower()]
        return PackageCall(function, args)

    def _script(self, folder: str) -> object:  # Rule package.script
        read = partial(self.unpickle_record, persistent=self._storage, binary_text=True)
        module, constants = read(f"{folder}/data.pkl"), f"{folder}/constants.pkl"
        return with_constants(module, read(constants) if constants in self.archive else ())


def _key(name: str) -> bytes:  # Rule package.case
    """Case counts in the names that the package's author chose."""
    is_chosen = _is_resource(name.lower()) and name.lower() != EXTERN_MODULES
    return name.encode("utf-8", "surrogatepass") if is_chosen else fold(name)


def _is_resource(name: str) -> bool:
    return name not in ("byteorder", "version") and (not name.startswith(".data/") or _is_text(name))


def _is_text(name: str) -> bool:
    return name == EXTERN_MODULES or name.endswith(".py")

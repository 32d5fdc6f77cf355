"""What `torch.package` writes: many pickles on one set of storages."""

from typing import Any

from mutants.archive import Archive
from mutants.checkpoints import is_big_endian
from mutants.opcodes import unpickle
from mutants.storages import block_of
from mutants.switches import bug, require
from mutants.torchscript import filled
from mutants.views import Block
from ptformat import Global, Record


def read(archive: Archive, resource: str | None) -> Any:
    package, names = Package(archive), list(filter(is_resource, archive.records()))
    if resource is None:
        return {name: package.resource(name) for name in names}
    require(resource in names, "no such resource")
    return package.resource(resource)


def is_resource(name: str) -> bool:
    if name.startswith(".data/"):
        return name == ".data/extern_modules" or name.endswith(".py")
    return name not in ("version", "byteorder")


class Package:
    def __init__(self, archive: Archive) -> None:
        self.archive = archive
        self.blocks: dict[str, Block] = {}
        self.reduced: dict[Any, Any] = {}
        self.big_endian = is_big_endian(archive) and not bug("package: ignores the byte order")

    def resource(self, name: str) -> Any:
        data, named = self.archive.record(name), name.endswith((".pkl", ".pickle"))
        if data[:2] in (b"\x80\2", b"\x80\3", b"\x80\4", b"\x80\5"):
            if named or (data.endswith(b".") and not bug("package: knows pickles by their extension alone")):
                return self.unpickle(data)
            if not data.endswith(b".") and bug("package: takes whatever begins with PROTO for a pickle"):
                return self.unpickle(data)
        return data.decode() if name == ".data/extern_modules" or name.endswith(".py") else data

    def unpickle(self, data: bytes) -> Any:
        reduced = self.reduced if bug("package: pickles share the numbers of reduce_package") else {}
        blocks = {} if bug("package: each pickle has its own table of storages") else self.blocks

        def persistent(identifier: Any) -> Any:
            if identifier[0] != "reduce_package":
                key = str(identifier[2])
                bare = not key.endswith(".storage") or bug("package: adds .storage to every key")
                record = f".data/{key}.storage" if bare else f".data/{key}"
                identifier = (*identifier[:2], record, *identifier[3:])
                block, first = block_of(identifier, {}), blocks.get(record)
                retyped = (
                    first and first.dtype != block.dtype and first.count * first.width // block.width == block.count
                )
                if not retyped or bug("package: refuses one storage under two dtypes"):
                    block = block_of(identifier, blocks)
                return filled(block, self.archive, record, self.big_endian)
            if len(identifier) == 3:
                require(not bug("package: a reduce_package id has to have a number"), "id")
                return self.reduce(*identifier[1:])
            if identifier[1] not in reduced or bug("package: makes a new object for each mention of a number"):
                reduced[identifier[1]] = self.reduce(*identifier[2:])
            return reduced[identifier[1]]

        return unpickle(data, persistent)

    def reduce(self, function: Any, args: Any) -> Any:
        require(isinstance(function, Global) and type(args) is tuple, "id")
        if str(function) != "torch.jit._script.unpackage_script_module":
            return Record(function, args)
        number = "0" if args != ("0",) and bug("package: every script module is number 0") else args[0]
        return self.unpickle(self.archive.record(f".data/ts_code/{number}/data.pkl"))

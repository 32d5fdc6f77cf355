"""TorchScript archives, in which each pickle has a folder of storages."""

from typing import Any

from mutants.archive import Archive
from mutants.checkpoints import is_big_endian
from mutants.opcodes import unpickle
from mutants.storages import block_of
from mutants.switches import bug, require
from mutants.views import Block

PICKLES = ("data.pkl", "constants.pkl", "traced_inputs.pkl", "bytecode.pkl")


def read(archive: Archive, resource: str) -> Any:
    if resource.startswith("extra/"):
        return archive.record(resource)
    if resource.startswith("code/") and resource.endswith(".py"):
        return archive.record(resource).decode()
    require(resource in PICKLES, "no such resource")
    blocks: dict[str, Block] = {}
    if resource == "data.pkl" and bug("torchscript: the constants and the module share one table of keys"):
        value_of(archive, "constants", blocks)
    return value_of(archive, resource.removesuffix(".pkl"), blocks)


def value_of(archive: Archive, stem: str, blocks: dict[str, Block]) -> Any:
    big_endian = is_big_endian(archive) and not bug("torchscript: ignores the byte order")

    def persistent(identifier: Any) -> Block:
        require(len(identifier) == 5 or not bug("torchscript: an id has to have five items"), "id")
        require(identifier[5:] in ((), (None,)), "id")
        key, folder = str(identifier[2]), stem
        if stem == "bytecode" and (key.endswith(".storage") or bug("torchscript: all bytecode uses constants/")):
            folder = "constants"
        if stem == "traced_inputs" and bug("torchscript: takes a trace's inputs from data/"):
            folder = "data"
        return filled(block_of(identifier, blocks), archive, f"{folder}/{key}", big_endian)

    return unpickle(archive.record(f"{stem}.pkl"), persistent)


def filled(block: Block, archive: Archive, record: str, big_endian: bool) -> Block:
    if not block.data:
        block.data, block.big_endian = archive.record(record), big_endian
    whole = len(block.data) >= block.count * block.width
    require(whole, "short record", unless="torchscript: does not check the length of a record")
    return block

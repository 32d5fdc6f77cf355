"""Tar archives, and the container of the 0.1 releases."""

import io
import struct
import tarfile
from collections.abc import Iterator
from typing import Any

from mutants.opcodes import Machine, unpickle
from mutants.switches import bug, require
from mutants.views import Block, View, class_dtype
from ptformat import Global


def members_of(data: bytes) -> dict[str, bytes]:
    members = {}
    with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as archive:
        for member in archive:
            name = member.name
            if len(name) > 100 and bug("tar: reads only the name field of a header"):
                name = name[:100]
            if member.isreg() and (file := archive.extractfile(member)):
                members[name] = file.read()
        # tarfile stops without a word at a header that it cannot read.
        ended = data[archive.offset : archive.offset + 512] == bytes(512)
    require(ended, "damaged", unless="tar: takes a damaged or missing header for the end")
    return members


def read(members: dict[str, bytes]) -> Any:
    blocks = read_storages(io.BytesIO(members["storages"]))
    tensors = dict(read_tensors(io.BytesIO(members["tensors"]), blocks))
    objects = tensors if bug("tar: an id can name only a tensor") else blocks | tensors

    def persistent(identifier: Any) -> Any:
        if type(identifier) is tuple:
            require(not bug("tar: does not know the id of a class"), "id")
            return identifier[0]
        require(str(identifier) in objects, "no such key", unless="tar: gives None for an unknown key")
        return objects.get(str(identifier))

    return unpickle(members["pickle"], persistent)


def read_storages(stream: io.BytesIO) -> dict[str, Block]:
    blocks = {}
    for _ in range(Machine(stream).load()):
        key, location, storage_class = Machine(stream).load()
        (count,) = struct.unpack("<q", stream.read(8))
        block = blocks[str(key)] = Block(class_dtype(storage_class), count, location)
        block.data = stream.read(count * block.width)
        require(len(block.data) == count * block.width, "cut short")
    for key, root_key, start, length in Machine(stream).load():
        root = blocks[str(root_key)]
        require(0 <= start <= start + length <= root.count, "view", unless="tar: a view may run past its storage")
        start = 0 if start and bug("tar: a view is another name for its root") else start
        blocks[str(key)] = Block(root.dtype, length, root.device, root=root, start=start)
    return blocks


def read_tensors(stream: io.BytesIO, blocks: dict[str, Block]) -> Iterator[tuple[str, View]]:
    for _ in range(Machine(stream).load()):
        key, storage_key, tensor_class = Machine(stream).load()
        rank, padding = struct.unpack("<ii", stream.read(8))
        require(not padding or not bug("tar: reads the rank and its padding as one number"), "rank")
        *numbers, offset = struct.unpack(f"<{2 * rank + 1}q", stream.read(16 * rank + 8))
        dtype = class_dtype(Global("torch", tensor_class.name.replace("Tensor", "Storage")))
        block = Block(dtype, 0, "cpu") if storage_key is None else blocks[str(storage_key)]
        if dtype != block.dtype and not bug("tar: takes the dtype from the tensor's class"):
            dtype = block.dtype
        offset = 0 if offset and bug("tar: ignores the offset of a tensor") else offset
        shape, strides = (numbers[:rank], numbers[rank:]) if rank or block.count else ((0,), (1,))
        yield str(key), View(block, offset, shape, strides, dtype)

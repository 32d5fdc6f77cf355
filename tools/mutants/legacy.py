"""The legacy container."""

import io
import struct
from typing import Any

from mutants.machine import Memo
from mutants.opcodes import Machine
from mutants.storages import block_of
from mutants.switches import bug, require
from mutants.views import Block

MAGIC = 0x1950A86A20F9469CFC6C


def is_legacy(data: bytes) -> bool:
    return MAGIC.to_bytes(10, "little") in data[:32] or str(MAGIC).encode() in data[:32]


def legacy(stream: io.BytesIO, memo: Memo | None = None) -> Any:
    blocks: dict[str, Block] = {}
    windows: dict[str, Block] = {}
    if bug("legacy: keeps the memo from one pickle to the next"):
        memo = {}

    def persistent(identifier: Any) -> Any:
        if identifier[0] == "module":
            require(not bug("legacy: does not know module ids"), "id")
            return identifier[1]
        block, window = block_of(identifier, blocks), identifier[5]
        if window is None or bug("legacy: ignores storage views"):
            return block
        key, start, length = window
        require(0 <= start <= start + length <= block.count, "view")
        key = identifier[2] if bug("legacy: caches a view under its root's key") else key
        return windows.setdefault(str(key), Block(block.dtype, length, block.device, root=block, start=start))

    _, version, system = (Machine(stream, memo=memo).load() for _ in range(3))
    system = system if isinstance(system, dict) else {}
    require(version == 1001, "version", unless="legacy: accepts any version")
    value, keys = Machine(stream, persistent, memo).load(), Machine(stream, memo=memo).load()
    require(type(keys) is list, "no list of keys")
    keys = list(map(str, keys))
    require(len(set(keys)) == len(keys), "listed twice")
    require(set(keys) >= set(blocks), "unlisted", unless="legacy: gives zeros for a storage that is not listed")
    for key in set(blocks) - set(keys):
        blocks[key].data = bytes(blocks[key].count * blocks[key].width)
    if keys != list(blocks) and bug("legacy: reads storages in the order of first mention"):
        keys = list(blocks)
    if keys != sorted(keys) and bug("legacy: reads storages in sorted order"):
        keys = sorted(keys)
    for block in map(blocks.__getitem__, keys):
        if not block.count and bug("legacy: expects no block for an empty storage"):
            continue
        (count,) = struct.unpack("<q", stream.read(8))
        require(count == block.count, "count", unless="legacy: ignores the count before the data")
        length = block.count * (1 if bug("legacy: the count is in bytes") else block.width)
        if block.dtype == "int64" and "type_sizes" in system and bug("legacy: takes the size of a long from the file"):
            length = block.count * system["type_sizes"]["long"]
        block.data = stream.read(length)
        require(len(block.data) == length, "cut short", unless="legacy: accepts data that is cut short")
    if system.get("little_endian") is False and bug("legacy: swaps the elements of a big-endian machine"):
        for block in (*blocks.values(), *windows.values()):
            block.big_endian = True
    return value

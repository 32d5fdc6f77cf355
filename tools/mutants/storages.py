"""The persistent ids of storages."""

from typing import Any

from mutants.switches import bug, require
from mutants.views import Block, class_dtype


def block_of(identifier: Any, blocks: dict[str, Block]) -> Block:
    """The storage that a persistent id names. `blocks` holds those seen so far."""
    tag, storage_class, key, location, count = identifier[:5]
    require(tag == "storage", "tag", unless="storages: does not look at the tag of an id")
    require(type(key) is str or not bug("storages: keys have to be text"), "key")
    require(count >= 0, "count")
    if count >= 2**32 and bug("storages: keeps 32 bits of a count"):
        count %= 2**32
    if location != "cpu":
        require(not bug("devices: refuses all but the CPU"), "device")
        require(location.startswith("cuda") or not bug("devices: knows only cpu and cuda"), "device")
        require(":" in location or not bug("devices: a location needs an index"), "device")
        if location[-2:].isdigit() and bug("devices: reads one digit of the index"):
            location = location[:-1]
        location = "cpu" if bug("devices: reports every tensor on the CPU") else location
    block = Block(class_dtype(storage_class), count, location, key=str(key))
    known = blocks.setdefault(str(key), block)
    if known.device != location and bug("storages: the last mention gives the location"):
        known.device = location
    agrees = (known.dtype, known.count) == (block.dtype, count) or count == known.count == 0
    require(agrees, "two sizes", unless="storages: the first mention of a key wins")
    return (
        block if count == 0 and block.dtype != known.dtype and not bug("storages: empty ones share a dtype") else known
    )

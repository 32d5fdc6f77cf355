"""What `torch.save` writes: checkpoints and the legacy container."""

import io
import struct

from mutants.archive import Archive
from mutants.opcodes import Machine, unpickle
from mutants.switches import bug, require
from mutants.views import Block, class_dtype

MAGIC = 0x1950A86A20F9469CFC6C


def saved(data):
    if data.startswith(b"PK\3\4"):
        return checkpoint(Archive(data))
    if MAGIC.to_bytes(10, "little") in data[:32] or str(MAGIC).encode() in data[:32]:
        return legacy(io.BytesIO(data))
    return unpickle(data)


def block_of(identifier, blocks):
    """The storage that a persistent id names. `blocks` holds those seen so far."""
    tag, storage_class, key, location, count = identifier[:5]
    require(tag == "storage", "tag", unless="storages: does not look at the tag of an id")
    require(type(key) is str or not bug("storages: keys have to be text"), "key")
    require(count >= 0, "count")
    if location != "cpu":
        require(not bug("devices: refuses all but the CPU"), "device")
        require(location.startswith("cuda") or not bug("devices: knows only cpu and cuda"), "device")
        require(":" in location or not bug("devices: a location needs an index"), "device")
        if location[-2:].isdigit() and bug("devices: reads one digit of the index"):
            location = location[:-1]
        location = "cpu" if bug("devices: reports every tensor on the CPU") else location
    block = Block(class_dtype(storage_class), count, location)
    known = blocks.setdefault(str(key), block)
    agrees = (known.dtype, known.count) == (block.dtype, count) or count == known.count == 0
    require(agrees, "two sizes", unless="storages: the first mention of a key wins")
    return (
        block if count == 0 and block.dtype != known.dtype and not bug("storages: empty ones share a dtype") else known
    )


def is_big_endian(archive):
    order = archive.find("byteorder")
    require(order or not bug("byteorder: insists on the record"), "no byteorder")
    order = archive.read(order) if order else b"little"
    require(order in (b"little", b"big"), "order", unless="byteorder: takes an unknown order for little")
    return order == b"big"


def checkpoint(archive):
    big_endian, blocks = is_big_endian(archive), {}

    def persistent(identifier):
        seen = str(identifier[2]) in blocks
        block = block_of(identifier, blocks)
        if seen and bug("storages: hands out a storage's bytes only once"):
            return Block(block.dtype, block.count, block.device, bytes(len(block.data)))
        block.data = storage_bytes(archive, str(identifier[2]), list(blocks), block)
        block.big_endian = big_endian and not bug("byteorder: is ignored")
        return block

    pickled = archive.find("data.pkl")
    if pickled is not archive.members[0] and bug("lookup: takes the first member for the pickle"):
        pickled = archive.members[0]
    first = next((member for member in archive.members if member.name.endswith(".pkl")), None)
    if pickled is not first and bug("lookup: takes the first .pkl record for the pickle"):
        pickled = first
    return unpickle(archive.read(pickled), persistent)


def storage_bytes(archive, key, mentioned, block):
    number, length = mentioned.index(key), block.count * block.width
    records = [member for member in archive.members if member.name.startswith(f"{archive.prefix}data/")]
    if key != str(number) and bug("storages: numbers keys by first mention"):
        key = str(number)
    if not key.isdigit():
        require(not bug("storages: keys have to be numbers"), "key")
    elif str(int(key)) != key and bug("storages: parses keys as numbers"):
        key = str(int(key))
    elif int(key) >= 2**32 and bug("storages: keeps 32 bits of a key"):
        key = str(int(key) % 2**32)
    member = archive.find(f"data/{key}")
    if member and records[number : number + 1] != [member] and bug("storages: takes records in the archive's order"):
        member = records[number]
    if len(records) > 10 and bug("storages: takes records in the order of their names"):
        member = sorted(records, key=lambda record: record.name)[number]
    if member is None and bug("storages: gives zeros for a missing record"):
        return bytes(min(length, 1 << 20))
    data = archive.read(member)
    require(data or not bug("storages: takes an empty record for a missing one"), "missing")
    if len(data) < length and length > 1 << 30 and bug("safety: allocates what a storage's count declares"):
        data = data.ljust(1 << 32, b"\1")
    require(len(data) >= length, "short record", unless="storages: does not check the length of a record")
    return data


def legacy(stream):
    blocks = {}

    def persistent(identifier):
        if identifier[0] == "module":
            require(not bug("legacy: does not know module ids"), "id")
            return identifier[1]
        block, window = block_of(identifier, blocks), identifier[5]
        if window is None or bug("legacy: ignores storage views"):
            return block
        return Block(block.dtype, window[2], block.device, root=block, start=window[1])

    _, version, _ = (Machine(stream).load() for _ in range(3))
    require(version == 1001, "version", unless="legacy: accepts any version")
    value, keys = Machine(stream, persistent).load(), Machine(stream).load()
    require(set(keys) >= set(blocks), "unlisted", unless="legacy: gives zeros for a storage that is not listed")
    for key in set(blocks) - set(keys):
        blocks[key].data = bytes(blocks[key].count * blocks[key].width)
    if keys != list(blocks) and bug("legacy: reads storages in the order of first mention"):
        keys = list(blocks)
    if keys != sorted(keys) and bug("legacy: reads storages in sorted order"):
        keys = sorted(keys)
    for block in map(blocks.__getitem__, keys):
        (count,) = struct.unpack("<q", stream.read(8))
        require(count == block.count, "count", unless="legacy: ignores the count before the data")
        length = block.count * (1 if bug("legacy: the count is in bytes") else block.width)
        block.data = stream.read(length)
        require(len(block.data) == length, "cut short", unless="legacy: accepts data that is cut short")
    return value

"""What `torch.save` writes."""

import io
import re
from typing import Any

from mutants.archive import Archive, Member
from mutants.bare import BareMachine
from mutants.legacy import is_legacy, legacy
from mutants.opcodes import unpickle
from mutants.storages import block_of
from mutants.switches import bug, require
from mutants.views import Block


def saved(data: bytes) -> Any:
    if data.startswith(b"PK\3\4"):
        return checkpoint(Archive(data))
    if is_legacy(data):
        return legacy(io.BytesIO(data))
    require(not re.match(rb"\x80.\x8a\x0a.{10}\.\x80.M\xe9\x03\.", data, re.DOTALL), "wrong magic number")
    return unpickle(data, machine=BareMachine)


def is_big_endian(archive: Archive) -> bool:
    record = archive.find("byteorder")
    require(record or not bug("byteorder: insists on the record"), "no byteorder")
    passed = archive.members[: archive.members.index(record)] if record else ()
    late = any(member.name.startswith(f"{archive.prefix}data/") for member in passed)
    if late and bug("byteorder: counts only if its record comes before the storages"):
        record = None
    order = archive.read(record) if record else b"little"
    require(order in (b"little", b"big"), "order", unless="byteorder: takes an unknown order for little")
    return order == b"big"


def checkpoint(archive: Archive) -> Any:
    big_endian = is_big_endian(archive)
    blocks: dict[str, Block] = {}

    def persistent(identifier: Any) -> Block:
        require(identifier[5:] in ((), (None,)), "id")
        seen = str(identifier[2]) in blocks
        block = block_of(identifier, blocks)
        if seen and bug("storages: hands out a storage's bytes only once"):
            return Block(block.dtype, block.count, block.device, bytes(len(block.data)))
        block.data = storage_bytes(archive, str(identifier[2]), list(blocks), block)
        block.big_endian = big_endian and not bug("byteorder: is ignored")
        block.mentions += 1
        if big_endian and seen and bug("byteorder: swaps a storage again at each mention"):
            block.big_endian = block.mentions % 2 == 1
        if len(block.data) > block.count * block.width and bug("storages: takes the count from the record's length"):
            return Block.whole(block.dtype, block.data, block.device, block.big_endian)
        return block

    pickled = archive.find("data.pkl")
    if pickled is not archive.members[0] and bug("lookup: takes the first member for the pickle"):
        pickled = archive.members[0]
    first = next((member for member in archive.members if member.name.endswith(".pkl")), None)
    if pickled is not first and bug("lookup: takes the first .pkl record for the pickle"):
        pickled = first
    return unpickle(archive.read(pickled), persistent)


def storage_member(archive: Archive, key: str) -> Member | None:
    """Release 1.4 kept storages under another name."""
    usual, early = archive.find(f"data/{key}"), archive.find(f"tensors/{key}")
    if usual and early and bug("dialect: looks in tensors/ before data/"):
        return early
    version = archive.find("version")
    if version and bug("dialect: is told by a version of 1"):
        return early if archive.read(version).strip() == b"1" else usual
    return usual or early


def storage_bytes(archive: Archive, key: str, mentioned: list[str], block: Block) -> bytes:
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
    member = storage_member(archive, key)
    alike = (record for record in records if member and (record.size, record.crc) == (member.size, member.crc))
    if (first := next(alike, member)) is not member and bug("storages: caches records by their size and CRC"):
        member = first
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
    if block.count <= len(data) < length and bug("storages: compares a record's bytes with the count of elements"):
        return data
    require(len(data) >= length, "short record", unless="storages: does not check the length of a record")
    return data

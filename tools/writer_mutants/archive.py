"""The zip of the writer with a switch for each bug."""

import struct
import zlib

WIDE = 0xFFFFFFFF


def archive(folder: bytes, records: list[tuple[str, bytes]], bug: str) -> list[bytes]:
    parts, directory, at = [], bytearray(), 0
    for record, data in records:
        name, deflated = folder + record.encode(), bug == "storages_deflated" and record.startswith("data/")
        stored = zlib.compress(data, wbits=-15) if deflated else data
        crc = 0 if bug == "crc_zero" else (zlib.adler32 if bug == "crc_wrong" else zlib.crc32)(data)
        sizes = min(len(stored), WIDE), min(len(data), WIDE)
        shared = struct.pack("<HHHHHIIIH", 20, 0x800, 8 * deflated, 0, 33, crc, *sizes, len(name))
        padding = -(at + 34 + len(name)) % 64
        stated = padding + 4 * (bug == "padding_overstated")
        extra = b"" if bug == "unaligned" else b"FB" + struct.pack("<H", stated) + bytes(padding)
        is_left_out = bug == "padding_announced_when_aligned" and not padding and record.startswith("data/")
        offset = at & WIDE if bug == "zip64_only_for_large_members" and len(data) < WIDE else at
        wide = [number for number in (len(data), len(stored), offset) if number >= WIDE]
        zip64 = struct.pack(f"<HH{len(wide)}Q", 1, 8 * len(wide), *wide) if wide else b""
        directory += b"PK\1\2\x14\0" + shared + struct.pack("<H10xI", len(zip64), min(offset, WIDE)) + name + zip64
        parts += [b"PK\3\4" + shared + struct.pack("<H", len(extra)) + name + extra * (not is_left_out), stored]
        at += len(parts[-2]) + len(stored)
    return [*parts, bytes(directory), _end(len(records), len(directory), at, bug)]


def _end(count: int, size: int, at: int, bug: str) -> bytes:
    wraps, records = bug == "entry_count_wraps", b""
    if at >= WIDE or (count >= 0xFFFF and not wraps):
        records = struct.pack("<4sQHH8xQQQQ", b"PK\6\6", 44, 45, 45, count, count, size, at)
        records += struct.pack("<4s4xQI", b"PK\6\7", at + size, 1)
    short = count & 0xFFFF if wraps else min(count, 0xFFFF)
    return records + struct.pack("<4s4xHHIIH", b"PK\5\6", short, short, size, min(at, WIDE), 0)

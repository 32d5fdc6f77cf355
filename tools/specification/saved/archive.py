"""The terminals of the grammars for the archive and for its records."""

import io
import re
import zipfile
import zlib
from bisect import bisect_right
from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import Any

from specification.grammar import State, Terminal

ALIGNMENT, LOCAL_SIZE, ENTRY_SIZE = 64, 30, 46


class Archive(bytes):
    """A file's bytes, with what Python's `zipfile` finds in its directory."""

    def __init__(self, content: bytes) -> None:
        with zipfile.ZipFile(io.BytesIO(content)) as opened:
            self.members, self.directory = opened.infolist(), opened.start_dir
        self.names = [member.orig_filename.encode() for member in self.members]
        *entries, self.end64 = accumulate((ENTRY_SIZE + len(name) for name in self.names), initial=self.directory)
        self.starts = [member.header_offset for member in self.members] + entries

    def part(self, at: int) -> int:
        """The index of the member or the entry that holds this byte. The entries come after the members."""
        return bisect_right(self.starts, at) - 1

    def member(self, at: int) -> zipfile.ZipInfo:
        return self.members[self.part(at) % len(self.members)]

    def name(self, at: int) -> bytes:
        return self.names[self.part(at) % len(self.members)]

    def data(self, at: int) -> bytes:
        member = self.member(at)
        start = member.header_offset + LOCAL_SIZE + len(self.name(at))
        start += int.from_bytes(self[member.header_offset + 28 : member.header_offset + 30], "little")
        return self[start : start + member.file_size]


class Records(bytes):
    """The name and the content of each record, one after another."""

    ends: dict[int, int]
    """Where each content ends, by where it begins."""
    sizes: dict[str, int]
    """The bytes of each storage that the pickle mentions, by key, in the order of first mention."""

    @classmethod
    def of(cls, records: list[tuple[bytes, bytes]], sizes: dict[str, int]) -> "Records":
        joined = cls(b"".join(name + content for name, content in records))
        edges = list(accumulate(len(part) for record in records for part in record))
        joined.ends, joined.sizes = dict(zip(edges[::2], edges[1::2], strict=True)), sizes
        return joined


def exactly(expected: Callable[[Any, int], bytes | None]) -> Terminal:
    """The terminal for the bytes that belong at a place. None means that nothing matches there."""

    def terminal(subject: bytes, state: State) -> list[tuple[State, None]]:
        wanted = expected(subject, state.at)
        if wanted is None or not subject.startswith(wanted, state.at):
            return []
        return [(State(state.at + len(wanted), state.fields), None)]

    return terminal


def constant(wanted: bytes) -> Terminal:
    return exactly(lambda subject, at: wanted)


def integer(width: int, value: Callable[[Archive, int], int]) -> Terminal:
    return exactly(lambda file, at: value(file, at).to_bytes(width, "little"))


def u16(file: bytes, state: State) -> list[tuple[State, int]]:
    return [(State(state.at + 2, state.fields), int.from_bytes(file[state.at : state.at + 2], "little"))]


def name(file: Archive, at: int) -> bytes | None:
    return file.name(at) if at - file.starts[file.part(at)] in (LOCAL_SIZE, ENTRY_SIZE) else None


def size(file: Archive, at: int) -> bytes | None:
    length = file.member(at).file_size
    return length.to_bytes(4, "little") if length else None


def extra_length(file: Archive, at: int) -> int:
    """Four bytes for the field's id and length, and the shortest padding."""
    return 4 + -(file.member(at).header_offset + LOCAL_SIZE + len(file.name(at)) + 4) % ALIGNMENT


def aligned(file: Archive, at: int) -> bytes | None:
    last = at - 1  # If the record is empty, `at` lies in the next member.
    header = LOCAL_SIZE + len(file.name(last)) + extra_length(file, last)
    return b"" if at == file.member(last).header_offset + header else None


BYTES = {f"{byte:02X}": constant(bytes([byte])) for byte in range(256)}
ARCHIVE = BYTES | {
    "u16": u16,
    "name": exactly(name),
    "data": exactly(Archive.data),
    "size": exactly(size),
    "aligned": exactly(aligned),
    "name-length": integer(2, lambda file, at: len(file.name(at))),
    "extra-length": integer(2, extra_length),
    "crc": integer(4, lambda file, at: zlib.crc32(file.data(at))),
    "offset": integer(4, lambda file, at: file.member(at).header_offset),
    "count": integer(2, lambda file, at: len(file.members)),
    "count64": integer(8, lambda file, at: len(file.members)),
    "directory-size": integer(4, lambda file, at: file.end64 - file.directory),
    "directory-size64": integer(8, lambda file, at: file.end64 - file.directory),
    "directory-offset": integer(4, lambda file, at: file.directory),
    "directory-offset64": integer(8, lambda file, at: file.directory),
    "end64-offset": integer(8, lambda file, at: file.end64),
}


def next_key(ordered: Callable[[dict[str, int]], list[str]]) -> Terminal:
    def terminal(records: Records, state: State) -> Iterator[tuple[State, None]]:
        done = state.fields.get("storages", 0)
        for key in ordered(records.sizes)[done : done + 1]:
            fields = {**state.fields, "storages": done + 1, "size": records.sizes[key]}
            yield from constant(key.encode())(records, State(state.at, fields))

    return terminal


def arrow(records: Records, state: State) -> list[tuple[State, None]]:
    if state.at not in records.ends:
        return []
    return [(State(state.at, {**state.fields, "end": records.ends[state.at]}), None)]


def semicolon(records: Records, state: State) -> list[tuple[State, None]]:
    return [(state, None)] if state.at == state.fields["end"] else []


RECORDS: dict[str, Terminal] = (
    BYTES
    | {
        "→": arrow,
        ";": semicolon,
        "pickle": lambda records, state: [(State(state.fields["end"], state.fields), None)],  # It has its own grammar.
        "elements": lambda records, state: [(State(state.at + state.fields["size"], state.fields), None)],
        "digit": exactly(lambda records, at: records[at : at + 1] if re.match(rb"\d", records[at : at + 1]) else None),
        "key-by-mention": next_key(list),
        "key-by-text": next_key(sorted),
    }
)

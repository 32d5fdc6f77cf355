"""`containers.json` as a program, so that the data can be compared with the reference and with torch's own files."""

import io
import pickletools
import re
import tarfile
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from ptformat_inspector.spec_data import facts

Row = dict[str, Any]

OPCODES = {opcode.code.encode("latin-1") for opcode in pickletools.opcodes if opcode.name != "STOP"}
"""Those that a pickle can begin with: STOP needs a value."""


def by_first_bytes(data: bytes) -> str | None:
    return next((row["container"] for row in facts("containers")["by_first_bytes"] if _fits(row, data)), None)


def compression(data: bytes) -> str | None:
    return next((row["method"] for row in facts("containers")["compression"] if _begins(data, row["any_of"])), None)


def by_records(names: Collection[str]) -> str | None:
    for row in facts("containers")["by_records"]:
        present = set(names) if row.get("exact_case") else {name.lower() for name in names}
        if present.intersection(row["any_of"]) and not ("unless_all" in row and present.issuperset(row["unless_all"])):
            return str(row["container"])
    return None


def by_names(table: str, names: Collection[str]) -> str | None:
    """`table` is `by_files` or `by_tar_members`."""

    def is_there(pattern: str) -> bool:
        return any(re.fullmatch(pattern, name) for name in names)

    for row in facts("containers")[table]:
        if any(all(map(is_there, files)) for files in row["any_of"]) and not any(map(is_there, row.get("unless", ()))):
            return str(row["container"])
    return None


def _begins(data: bytes, hexes: list[str]) -> bool:
    return data.startswith(tuple(map(bytes.fromhex, hexes)))


def _fits(row: Row, data: bytes) -> bool:
    match row["test"]:
        case "bytes":
            return _begins(data[row["offset"] :], row["any_of"]) and not _is_excepted(row, data)
        case "tar_checksum":
            with suppress(tarfile.HeaderError):
                return bool(tarfile.TarInfo.frombuf(data[: tarfile.BLOCKSIZE], "utf-8", "surrogateescape"))
            return False
        case "compression":
            return compression(data) is not None
        case "json_object":
            return data.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"{")
        case "first_global":
            return " ".join(map(str, _operands(data[:100])[0])).startswith(f"{row['module']} {row['name']}")
        case "pickled_integer":
            return _operands(data[: row["within"]]) == ([int(row["integer"], 16)], True)
    return data[:1] in OPCODES


def _is_excepted(row: Row, data: bytes) -> bool:
    _, is_a_pickle = _operands(data[: row.get("unless_pickle_within", 0)])
    return is_a_pickle or _begins(data, row.get("unless_begins", []))


def _operands(data: bytes) -> tuple[list[object], bool]:
    """Those that make up the value of the pickle that `data` begins with, and whether it is whole."""
    found: list[object] = []
    try:
        for opcode, operand, _ in pickletools.genops(io.BytesIO(data)):
            if operand is not None and opcode.stack_after:
                found.append(operand)
    except ValueError:
        return found, False
    return found, data[:1] in OPCODES

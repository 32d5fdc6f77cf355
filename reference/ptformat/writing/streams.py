"""Writing to a file object."""

from typing import IO


def write_all(file: IO[bytes], data: bytes | bytearray | memoryview) -> None:
    """Write all of `data`. An unbuffered file may take only a part of what it is given."""
    rest = memoryview(data)
    while len(rest):
        written: int | None = file.write(rest)
        rest = rest[len(rest) if written is None else written :]

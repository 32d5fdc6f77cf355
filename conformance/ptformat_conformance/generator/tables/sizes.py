"""Each container past 64 KiB and past 1 MiB, and each protocol with a memo past 16 bits."""

from collections.abc import Callable, Iterator
from random import Random
from typing import Any

from ptformat_conformance.generator.model import Storage, Tensor
from ptformat_conformance.generator.tables.rows import Row
from ptformat_conformance.model.containers import CONTAINERS
from ptformat_inspector.encoders.zip_builder import Archive, Member

SIZES = {"64 KiB": 1 << 16, "1 MiB": 1 << 20}
MEMO_ENTRIES = (1 << 16) + 100


def _long(nbytes: int) -> Tensor:
    """A little over `nbytes`, which do not compress."""
    count = nbytes // 4 + 3
    data = bytearray(Random(nbytes).randbytes(4 * count))
    data[3::4] = b"\x3f" * count  # So that none is a NaN.
    return Tensor(Storage("float32", bytes(data)), (count,), (1,))


def _subject(container: str, nbytes: int) -> Callable[[Tensor], Any]:
    if container == "flat":
        return lambda _: [_long(nbytes).storage.data, b"index"]
    return lambda _: _long(nbytes)


def _long_memo(_: Tensor) -> dict[str, Any]:
    """Each of the tuples is an entry. The list is stored behind them, and fetched again."""
    return {"filler": tuple((number,) for number in range(MEMO_ENTRIES)), "shared": (shared := [1]), "again": shared}


def _crowded(archive: Archive) -> None:
    archive.members[1:1] = [Member(f"archive/{number}", b"", alignment=None) for number in range(1 << 15)]
    archive.zip64 = False


def _rows() -> Iterator[Row]:
    row = Row("sizes", "", "A file of {}.", "", "zip")
    for words, nbytes in SIZES.items():
        for name, container in CONTAINERS.items():
            own = row.but(
                containers=(name,), rule=container.rule, is_root=name == "flat", tensors_only=name != "flat", layers=()
            )
            yield own.reads(f"over {words} in the container {name}", value=_subject(name, nbytes), cell=(name, words))
        for how, choices in (("deflated", {"compression": "deflated"}), ("big-endian", {"byteorder": "big"})):
            rule = "zip.deflate" if how == "deflated" else "checkpoint.byteorder"
            own = row.but(rule=rule, choices=choices, layers=(), cell=(f"checkpoint, {how}", words))
            yield own.reads(f"over {words} that is {how}", value=_subject("checkpoint", nbytes))
    crowded = row.but(rule="zip.directory", layers=(), cell=("checkpoint", "32,768 members"), edit=_crowded)
    yield crowded.reads("over 32768 members and no zip64 end record")
    for protocol in range(6):
        own = row.but(rule="pickle.memo", profile="pickle", layers=(), choices={"protocol": protocol})
        own = own.but(
            containers=("checkpoint" if protocol else "pickle",), cell=(f"protocol {protocol}", "65,536 memo entries")
        )
        yield own.reads(f"over 65536 memo entries at protocol {protocol}", value=_long_memo)


ROWS = tuple(_rows())

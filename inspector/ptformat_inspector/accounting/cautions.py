"""Signs that the tensors which are listed are not the model's weights, or not all of them."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

from ptformat import FormatError, Row
from ptformat.containers.archive import STORED
from ptformat.containers.zip import ZipArchive
from ptformat.errors import brief
from ptformat.naming import Path
from ptformat.wording import counted, some
from ptformat_inspector.accounting.in_values import Unknown
from ptformat_inspector.accounting.own_classes import packed
from ptformat_inspector.accounting.ranks import GATHER_ZERO
from ptformat_inspector.accounting.walk import dotted, field, storages_of
from ptformat_inspector.reading import Reading, Remark

Key = TypeVar("Key")

SAMPLED_BYTES = 1 << 12


class Doubt(NamedTuple):
    """Rows that may not be the weights which they seem."""

    rows: Sequence[Row]
    why: str
    """It follows the words '3 tensors'."""


class Caution(NamedTuple):
    id: str
    rule: str
    message: str
    doubt: Doubt | None = None
    incomplete: bool = False
    """Whether tensors may be missing from the listing."""


def cautions(reading: Reading, unknown: Unknown) -> Iterator[Caution]:
    by_first_step = _grouped(reading.rows if reading.warnings else (), lambda row: row.path[:1])
    for message, remark in reading.warnings.items():
        yield _of_container(message, remark, reading, by_first_step)
    presumed = (row for row in reading.rows if row.kind == "presumed")
    for function, rows in _grouped(presumed, lambda row: str(getattr(row.tensor, "reconstructor", ""))).items():
        message = (
            f"{counted(len(rows), 'tensor')} made by {brief(function)}, which is unknown: each is presumed to be the "
            "view that it was given, though its other arguments may mean another order of the elements"
        )
        doubt = Doubt(rows, f"made by {brief(function)}, which is unknown, and may order their elements in another way")
        yield Caution("unknown-reconstructor", "storage.bare", message, doubt)
    for function, storages in unknown.storages.items():
        message = (
            f"{counted(len(storages), 'storage')} given to {brief(function)}, which is unknown, so listed flat and not "
            "with a tensor's shape or dtype: ptformat dump shows the other arguments"
        )
        yield Caution("unknown-reconstructor", "storage.bare", message)
    yield from _of_own_classes(reading, unknown)
    if names := _placeholders(reading):
        message = (
            f"{counted(len(names), 'parameter')} with no elements ({some(names)}), as ZeRO-3 leaves them: the weights "
            f"are partitioned among the *_optim_states.pt files of all ranks, and {GATHER_ZERO}"
        )
        yield Caution("zero3-placeholders", "tensor.shape", message)
    if unfilled := _unfilled(reading):
        message = (
            "the storages have no CRC and each begins with zeros, as torch.serialization.skip_data leaves them: "
            "the file has the shapes of its tensors, and not their values"
        )
        doubt = Doubt(_rows_in(unfilled, reading), "of zeros, as torch.serialization.skip_data leaves them")
        yield Caution("skip-data", "writer.crc", message, doubt)


def _of_own_classes(reading: Reading, unknown: Unknown) -> Iterator[Caution]:
    if given := unknown.tensors:
        functions, names = some(each.function for each in given), some(dotted(each.path) for each in given)
        why = f"given to {functions}, which is unknown, to make {names}"
        message = f"{counted(len(given), 'tensor')} {why}: what is listed is the argument, and may not be the weight"
        yield Caution("unknown-reconstructor", "name.path", message, Doubt([each.row for each in given], why))
    if rows := packed(reading.rows):
        why = "of a subclass that seems to keep a weight packed or scaled, which only its own code can undo"
        message = f"{counted(len(rows), 'tensor')} {why}: {some(row.name for row in rows)}"
        yield Caution("packed-subclass", "tensor.state", message, Doubt(rows, why))


def _grouped(rows: Iterable[Row], key: Callable[[Row], Key]) -> dict[Key, list[Row]]:
    groups: dict[Key, list[Row]] = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return groups


def _of_container(message: str, remark: Remark, reading: Reading, by_first_step: dict[Path, list[Row]]) -> Caution:
    """The caution for a container's warning. One that is not named here is taken to mean that tensors are missing."""
    caution = partial(Caution, "container", "container.content", message)
    if remark.code == "chunks-apart":
        rows = by_first_step.get((str(remark.values[0]),), reading.rows)
        return caution(Doubt(rows, "from chunks that only their own class can put together"))
    if remark.code == "chunks-unwrapped":
        return caution(Doubt(reading.rows, f"from a checkpoint with chunks that a {brief(remark.values[0])} wraps"))
    return caution(incomplete=remark.code not in ("no-data", "other-copies", "xla"))


def _rows_in(archives: set[ZipArchive], reading: Reading) -> list[Row]:
    """The rows whose data may lie in these archives, as that of a storage which no pickle names may."""
    others = (pickle for pickle in reading.pickles if getattr(pickle.container, "archive", None) not in archives)
    elsewhere = {storage for pickle in others for storage in pickle.storages}
    rows = (row for row in reading.rows if row.kind not in ("numpy_array", "numpy_scalar"))
    return [row for row in rows if not elsewhere.issuperset(storages_of(row.tensor))]


def _placeholders(reading: Reading) -> list[str]:
    """The names of ZeRO-3's empty parameters: those that DeepSpeed marks, or else several empty weights."""
    empty = [row for row in reading.rows if row.tensor.shape == (0,) and "float" in row.tensor.dtype]
    values = reading.values_by_file().values()
    by_deepspeed = any(
        isinstance(value, dict) and "param_shapes" in value and "ds_version" in value for value in values
    )
    marked = [row for row in empty if (by_deepspeed and "module" in row.path[:2]) or field(row.tensor, "ds_shape")]
    named = [row for row in empty if re.search(r"(^|\.)(weight|bias)$", row.name)]
    return [row.name for row in marked or (named if len(named) > 1 else [])]


def _unfilled(reading: Reading) -> set[ZipArchive]:
    """The archives that `skip_data` wrote. In a distributed checkpoint all must look so: a chunk may well be zeros."""
    unfilled = set(filter(_is_unfilled, reading.archives))
    has_chunks = any(container.name == "distributed" for container in reading.containers())
    return set() if has_chunks and len(unfilled) < len(reading.archives) else unfilled


def _is_unfilled(archive: ZipArchive) -> bool:
    """Whether each storage begins with zeros and has no CRC. One that really is all zeros has a CRC."""
    storages = [
        member for member in archive.members if member.size and member.name.startswith(f"{archive.prefix}data/")
    ]
    if not storages or any(member.crc or member.method != STORED for member in storages):
        return False
    try:
        return not any(archive.open(member).head(SAMPLED_BYTES).strip(b"\0") for member in storages)
    except FormatError:
        return False

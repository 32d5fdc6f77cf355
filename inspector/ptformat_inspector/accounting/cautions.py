"""Signs that the tensors which are listed are not the model's weights, or not all of them."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

from ptformat.inspection import STORED, FormatError, Path, Row, ZipArchive, brief
from ptformat_inspector.accounting.in_values import Unknown
from ptformat_inspector.accounting.ledger import Ledger, Remark
from ptformat_inspector.accounting.omission import counted, some
from ptformat_inspector.accounting.own_classes import packed
from ptformat_inspector.accounting.ranks import GATHER_ZERO
from ptformat_inspector.accounting.walk import dotted, field, storages_of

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


def cautions(ledger: Ledger, unknown: Unknown) -> Iterator[Caution]:
    by_first_step = _grouped(ledger.rows if ledger.warnings else (), lambda row: row.path[:1])
    for message, remark in ledger.warnings.items():
        yield _of_container(message, remark, ledger, by_first_step)
    presumed = (row for row in ledger.rows if row.kind == "presumed")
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
    yield from _of_own_classes(ledger, unknown)
    if names := _placeholders(ledger):
        message = (
            f"{counted(len(names), 'parameter')} with no elements ({some(names)}), as ZeRO-3 leaves them: the weights "
            f"are partitioned among the *_optim_states.pt files of all ranks, and {GATHER_ZERO}"
        )
        yield Caution("zero3-placeholders", "tensor.shape", message)
    if unfilled := _unfilled(ledger):
        message = (
            "the storages have no CRC and each begins with zeros, as torch.serialization.skip_data leaves them: "
            "the file has the shapes of its tensors, and not their values"
        )
        doubt = Doubt(_rows_in(unfilled, ledger), "of zeros, as torch.serialization.skip_data leaves them")
        yield Caution("skip-data", "writer.crc", message, doubt)


def _of_own_classes(ledger: Ledger, unknown: Unknown) -> Iterator[Caution]:
    if given := unknown.tensors:
        functions, names = some(each.function for each in given), some(dotted(each.path) for each in given)
        why = f"given to {functions}, which is unknown, to make {names}"
        message = f"{counted(len(given), 'tensor')} {why}: what is listed is the argument, and may not be the weight"
        yield Caution("unknown-reconstructor", "name.path", message, Doubt([each.row for each in given], why))
    if rows := packed(ledger.rows):
        why = "of a subclass that seems to keep a weight packed or scaled, which only its own code can undo"
        message = f"{counted(len(rows), 'tensor')} {why}: {some(row.name for row in rows)}"
        yield Caution("packed-subclass", "tensor.state", message, Doubt(rows, why))


def _grouped(rows: Iterable[Row], key: Callable[[Row], Key]) -> dict[Key, list[Row]]:
    groups: dict[Key, list[Row]] = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return groups


def _of_container(message: str, remark: Remark, ledger: Ledger, by_first_step: dict[Path, list[Row]]) -> Caution:
    """A warning that is not named here is taken to mean that tensors are missing."""
    caution = partial(Caution, "container", "container.content", message)
    if remark.code == "chunks-apart":
        rows = by_first_step.get((str(remark.values[0]),), ledger.rows)
        return caution(Doubt(rows, "from chunks that only their own class can put together"))
    if remark.code == "chunks-unwrapped":
        return caution(Doubt(ledger.rows, f"from a checkpoint with chunks that a {brief(remark.values[0])} wraps"))
    return caution(incomplete=remark.code not in ("no-data", "other-copies", "xla"))


def _rows_in(archives: set[ZipArchive], ledger: Ledger) -> list[Row]:
    """A storage that no pickle names, such as one put together from chunks, may come from any archive."""
    runs = (run for run in ledger.runs if getattr(run.container, "archive", None) not in archives)
    elsewhere = {storage for run in runs for storage in run.storages}
    rows = (row for row in ledger.rows if row.kind not in ("numpy_array", "numpy_scalar"))
    return [row for row in rows if not elsewhere.issuperset(storages_of(row.tensor))]


def _placeholders(ledger: Ledger) -> list[str]:
    """DeepSpeed's own files and parameters say so. A state dict that was taken without gathering can only look so."""
    empty = [row for row in ledger.rows if row.tensor.shape == (0,) and "float" in row.tensor.dtype]
    values = ledger.values_by_file().values()
    by_deepspeed = any(
        isinstance(value, dict) and "param_shapes" in value and "ds_version" in value for value in values
    )
    marked = [row for row in empty if (by_deepspeed and "module" in row.path[:2]) or field(row.tensor, "ds_shape")]
    named = [row for row in empty if re.search(r"(^|\.)(weight|bias)$", row.name)]
    return [row.name for row in marked or (named if len(named) > 1 else [])]


def _unfilled(ledger: Ledger) -> set[ZipArchive]:
    """In a distributed checkpoint each chunk is an archive, and one chunk may well be zeros."""
    unfilled = set(filter(_is_unfilled, ledger.archives))
    has_chunks = any(container.name == "distributed" for container in ledger.containers())
    return set() if has_chunks and len(unfilled) < len(ledger.archives) else unfilled


def _is_unfilled(archive: ZipArchive) -> bool:
    """A storage that really is all zeros has a CRC, unless torch was told to sum nothing."""
    storages = [
        member for member in archive.members if member.size and member.name.startswith(f"{archive.prefix}data/")
    ]
    if not storages or any(member.crc or member.method != STORED for member in storages):
        return False
    try:
        return not any(archive.open(member).head(SAMPLED_BYTES).strip(b"\0") for member in storages)
    except FormatError:
        return False

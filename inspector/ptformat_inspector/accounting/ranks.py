"""Whether a file holds only a share of a model: one shard, or the slices of one rank."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice

from ptformat import Row
from ptformat.containers.shards import NUMBERED_SHARD
from ptformat.errors import brief
from ptformat.files.pieces import ONLY_ITS_CODE, why_a_rank
from ptformat_inspector.accounting.walk import field
from ptformat_inspector.reading import Reading

ZERO_PARTITIONS = {"fp32_flat_groups", "single_partition_of_fp32_groups"}
GATHER_ZERO = "DeepSpeed's zero_to_fp32.py, in the checkpoint's folder, gathers them"
# Where Megatron, DeepSpeed and metaseq say among how many ranks the model is split.
RANK_COUNTS = (
    ("args", "tensor_model_parallel_size"),
    ("args", "pipeline_model_parallel_size"),
    ("args", "model_parallel_size"),
    ("mp_world_size",),
    ("cfg", "common", "model_parallel_size"),
)
MOST_COMPARED = 200


def file_is_a_shard(reading: Reading, rows: Sequence[Row] | None = None) -> str | None:
    """Why `rows`, or else all rows, seem to be one share of a model, and what to do."""
    rows = reading.rows if rows is None else rows
    if any(ZERO_PARTITIONS.intersection(row.path[:3]) for row in rows):
        return f"it has one rank's partition of the weights, flattened by ZeRO, and {GATHER_ZERO}"
    values, used = reading.values_by_file(), {row.path[0] for row in rows if row.path}
    if len(values) > 1:
        values = {name: value for name, value in values.items() if name in used or name.partition("/")[0] in used}
    others = list(_names_around(reading))
    for name, value in islice(values.items(), MOST_COMPARED):
        if why := _why_a_shard(name):
            return why
        if why := why_a_rank(_with_its_folder(reading, name), others) or _why_split(value):
            return f"{why}. It has slices of the weights, and {ONLY_ITS_CODE}"
    return None


def _why_a_shard(name: str) -> str | None:
    if (shard := NUMBERED_SHARD.fullmatch(name.rpartition("/")[2])) and int(shard["count"]) > 1:
        place = f"{int(shard['number'])} of {int(shard['count'])}"
        return f"its name says that it is shard {place}: give the folder or its index instead"
    if name.endswith(".distcp"):
        return "it is one rank's file of a distributed checkpoint: give the folder instead"
    return None


def _why_split(value: object) -> str | None:
    for steps in RANK_COUNTS:
        count = value
        for step in steps:
            count = dict.get(count, step) if isinstance(count, dict) else field(count, step)
        if type(count) is int and 1 < count < 1 << 32:
            return f"its {brief('.'.join(steps))} is {count}"
    return None


def _folder_of(reading: Reading) -> str | None:
    if reading.path is None:
        return None
    return os.path.abspath(reading.path if os.path.isdir(reading.path) else os.path.dirname(reading.path))


def _with_its_folder(reading: Reading, name: str) -> str:
    folder = _folder_of(reading)
    return f"{os.path.basename(folder)}/{name}" if folder else name


def _names_around(reading: Reading) -> Iterator[str]:
    """The files beside those that were read, and their namesakes in the folders beside theirs."""
    folder, read = _folder_of(reading), list(islice(reading.values_by_file(), MOST_COMPARED))
    members = getattr(getattr(reading.container, "folder", None), "names", ())
    yield from (_with_its_folder(reading, name) for name in (*members, *_listed(folder)))
    if folder and re.search("[0-9]", os.path.basename(folder)):
        above = os.path.dirname(folder)
        for other in islice(_listed(above), 10_000):
            yield from (f"{other}/{name}" for name in read if os.path.isfile(os.path.join(above, other, name)))


def _listed(folder: str | None) -> Iterable[str]:
    with suppress(OSError):
        return os.listdir(folder) if folder else ()
    return ()

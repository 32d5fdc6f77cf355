"""torch_xla's `save`, which puts each tensor into a file of its own, in the folder FILE.tensors."""

import os
from collections.abc import Iterator
from functools import cache
from typing import Any, TypeGuard

from ptformat import Record
from ptformat.errors import brief
from ptformat.files.reading import read
from ptformat.files.sources import span_of
from ptformat.wording import counted, some
from ptformat_inspector.accounting.omission import Omission
from ptformat_inspector.accounting.walk import Visits, field, walk
from ptformat_inspector.reading import Reading

REFERENCE = "torch_xla.utils.serialization.TensorReference"


def is_reference(value: object) -> TypeGuard[Record]:
    return isinstance(value, Record) and value.name == REFERENCE


def fetch_tensors(reading: Reading) -> None:
    """Put each tensor in the place of its reference. One whose file is missing stays a reference."""
    if not (reading.path and os.path.isfile(reading.path) and os.path.isdir(folder := f"{reading.path}.tensors")):
        return

    folder_name = os.path.basename(folder)

    @cache
    def stored(number: int) -> Any:
        name = f"tensor_{number}.pt"
        if not os.path.isfile(path := os.path.join(folder, name)):
            return None
        return read(span_of(path).named(f"{folder_name}/{name}"), reading.context, None)[1]

    def fetched(value: Any) -> Any:
        number = field(value, "tid") if is_reference(value) else None
        tensor = stored(number) if type(number) is int and 0 <= number < 1 << 63 else None
        return value if tensor is None else tensor

    for holder, _ in list(walk(reading.value)):
        if isinstance(items := holder.items if isinstance(holder, Record) else holder, list):
            items[:] = map(fetched, items)
        elif isinstance(holder, dict):
            for key, item in list(dict.items(holder)):
                holder[key] = fetched(item)
    reading.value = fetched(reading.value)
    if stored.cache_info().currsize:
        reading.on_warning(
            "xla", "torch_xla saved the tensors in the folder {!r}, and they are read from there", (folder_name,)
        )


def omissions(reading: Reading, visits: Visits) -> Iterator[Omission]:
    if references := [(value, place) for value, place in visits if is_reference(value)]:
        is_file = reading.path and reading.kind != "holder"
        folder = f"{os.path.basename(reading.path or '') if is_file else 'FILE'}.tensors"
        names = some(place.name for _, place in references)
        what = f"{counted(len(references), 'tensor')} that torch_xla saved in the folder {brief(folder)}: {names}"
        advice = "ls and convert read them if the whole folder is next to the file, and you give the file's path"
        yield Omission("value.record", what, advice=advice, values=tuple(value for value, _ in references))

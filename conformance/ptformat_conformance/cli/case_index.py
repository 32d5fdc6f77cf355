"""index.json: what a test in any language needs to judge a loader at the tensors level. See docs/corpus.md."""

import json
from collections.abc import Sequence
from math import inf
from pathlib import PurePosixPath

import ptformat
from ptformat_conformance.fixtures import MARK_VARIABLE
from ptformat_conformance.judge.tensors import SURROGATE, Wanted, within_reach
from ptformat_conformance.model.corpus import Case, Corpus, Json

FORMAT = 1
COMPACT = 256
"""The bytes of data up to which the index in the source spells a case's tensors out."""


def index_text(corpus: Corpus, cases: Sequence[Case], folder: str = "", most_data: float = inf) -> str:
    """The cases lie in `folder`. Each has one line, so that changes to different cases merge."""
    present = {case.profile for case in cases}
    head = {
        "format": FORMAT,
        "ptformat": ptformat.__version__,
        "corpus": corpus.version,
        "mark_variable": MARK_VARIABLE,
        "profiles": {name: profile["description"] for name, profile in corpus.profiles.items() if name in present},
    }
    lines = ",\n".join(_line(_entry(case, folder, most_data)) for case in cases)
    return f'{_line(head)[:-1]},"cases":[\n{lines}\n]}}\n'


def _line(value: Json) -> str:
    return json.dumps(value, separators=(",", ":"))


def _entry(case: Case, folder: str, most_data: float) -> Json:
    entry = {key: case.data[key] for key in ("id", "description", "profile", "verdict", "rules", "tags", "since")}
    entry["path"] = str(PurePosixPath(folder, case.id).parent / case.entry.relative_to(case.folder).as_posix())
    entry |= {"resource": case.resource} if case.resource is not None else {}
    entry |= {key: case.data[key] for key in ("twin", "root_key") if key in case.data}
    rows = case.expect.get("tensors", [])
    listed = {id(row) for row in rows}
    wanted = [tensor for tensor in within_reach(rows, "everything", None) if id(tensor.row) in listed]
    entry["tensors"] = [_tensor(tensor) for tensor in wanted]
    if extras := [extra for position, tensor in enumerate(wanted) for extra in _extras(position, tensor)]:
        entry["extras"] = extras
    if sum(len(row.get("data") or "") for row in rows) > 2 * most_data:
        entry["data_in"] = str(PurePosixPath(folder, f"{case.id}.json"))
        for tensor in entry["tensors"]:
            tensor.pop("data", None)
    return entry


def _tensor(tensor: Wanted) -> Json:
    kept = ("reach", "kind", "dtype", "shape", "data", "sha256", "view", "optional", "also_through")
    # Some parsers refuse a whole document for one surrogate.
    name = SURROGATE.sub("\ufffd", tensor.row.get("name", ""))
    fields = {"name": name} | {key: tensor.row[key] for key in kept if key in tensor.row}
    return fields if tensor.top_level else fields | {"any_name": True}


def _extras(position: int, tensor: Wanted) -> list[Json]:
    free = {"reach": "everything", "optional": True}
    parts = [_tensor(part) | free | {"part_of": position} for part in tensor.parts]
    return parts + [_tensor(table) | free for table in tensor.tables]

"""containers.md: telling containers apart, by their content alone. In each table, the first row that fits applies."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ptformat.containers import distributed, flat, gzip, legacy, nemo, shards, tar
from ptformat.containers.archive import Archive
from ptformat.containers.bare_pickle import BarePickle, first_value
from ptformat.containers.base import Container, Context
from ptformat.containers.checkpoint import Checkpoint, Zipped
from ptformat.containers.export import Export
from ptformat.containers.model_json import ModelJson
from ptformat.containers.package import Package
from ptformat.containers.torchscript import TorchScript
from ptformat.containers.zip import LOCAL_SIGNATURE
from ptformat.pickle.machine import TRANSITIONS
from ptformat.sources import sibling
from ptformat.spans import Span

PROTO = rb"\x80[\0-\5]"
JSON_OBJECT = rb"(\xef\xbb\xbf|\xff\xfe)?[\s\0]*\{[\s\0]*[\"}]"  # In UTF-16 too.
FLATBUFFER = "this is a mobile flatbuffer, which ptformat does not read: save the module in the zip format"


class Row(NamedTuple):
    name: str
    fits: Callable[[Span], object]
    open: Callable[["Detector", Span], Container]


def begins(pattern: bytes) -> Callable[[Span], object]:
    return lambda span: re.match(pattern, span.head(512), re.DOTALL)


def is_tar(span: Span) -> bool:
    return bool(begins(rb"[^\x80].{256}ustar[\0 ]")(span)) and first_value(span) is None


def is_metadata(span: Span) -> bool:
    head = span.head(80)
    return head[:1] == b"\x80" and b"torch.distributed.checkpoint.metadata" in head[:64] and b"Metadata" in head


BY_FILES_OF_A_FOLDER = (distributed.METADATA, shards.INDEX)
BY_FIRST_BYTES = (
    Row("gzip", begins(b"\x1f\x8b\x08"), lambda d, span: d.open_gzip(span)),
    Row("zip", begins(LOCAL_SIGNATURE), lambda d, span: d.open_archive(d.context.open_zip(span))),
    Row("tar", is_tar, lambda d, span: d.open_tar(tar.tar_members(span, d.context.limits))),
    Row("shards", begins(JSON_OBJECT), lambda d, span: shards.Shards(span, lambda name: d.load_part(d.sibling(name)))),
    Row("distributed", is_metadata, lambda d, span: distributed.Distributed(span, d.sibling, d.context)),
    Row("flat", begins(flat.MAGIC), lambda d, span: flat.Flat(span)),
    Row("flatbuffer", begins(rb"(?!%b)....PTMF" % PROTO), lambda d, span: span.refuse("container.other", FLATBUFFER)),
    Row("legacy", lambda span: first_value(span) == legacy.MAGIC, lambda d, span: legacy.Legacy(span, d.context)),
    Row("pickle", lambda span: span and span.head(1)[0] in TRANSITIONS, lambda d, span: BarePickle(span, d.context)),
    Row("unknown", lambda span: True, lambda d, span: refuse_unknown(span)),
)
# A shard, or the weights in a NeMo archive, is a complete file: it neither holds nor names others.
OF_A_PART = tuple(row for row in BY_FIRST_BYTES if row.name not in ("gzip", "tar", "shards", "distributed"))
BY_RECORDS: dict[str, type[Zipped]] = {
    ".data/extern_modules": Package,
    "constants.pkl": TorchScript,
    "data.pkl": Checkpoint,
    "model.json": ModelJson,
    "archive_format": Export,
    "serialized_state_dict.pt": Export,
}


def first_row(span: Span, rows: Sequence[Row] = BY_FIRST_BYTES) -> Row:
    return next(row for row in rows if row.fits(span))


def refuse_unknown(span: Span) -> Container:
    span.refuse("container.unknown", "this is not a PyTorch file: it begins with {!r}", span.head(16))


@dataclass(frozen=True)
class Detector:
    context: Context
    folder: str | None
    """Where the files lie that a file names."""
    in_a_part: bool = False

    def open_folder(self) -> Container | None:
        present = (name for name in BY_FILES_OF_A_FOLDER if os.path.isfile(os.path.join(str(self.folder), name)))
        return next((self.open(self.sibling(name)) for name in present), None)

    def open(self, span: Span, rows: Sequence[Row] = BY_FIRST_BYTES) -> Container:
        return first_row(span, rows).open(self, span)

    def open_gzip(self, span: Span) -> Container:
        return self.open(gzip.gunzip(span, self.context.limits), BY_FIRST_BYTES[1:])

    def open_archive(self, archive: Archive) -> Container:
        """With none of the records, it is a checkpoint that lacks its pickle."""
        return next((BY_RECORDS[name] for name in BY_RECORDS if name in archive), Checkpoint)(archive, self.context)

    def open_tar(self, members: dict[str, Span]) -> Container:
        if nemo.CONFIG in members or nemo.WEIGHTS in members:
            return nemo.Nemo(members, self.load_part, self.context)
        return tar.Tar(members, self.context)

    def sibling(self, name: str) -> Span:
        return sibling(self.folder, name)

    def load_part(self, span: Span) -> Any:
        return replace(self, in_a_part=True).open(span, OF_A_PART).load()

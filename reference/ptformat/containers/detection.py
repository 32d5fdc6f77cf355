"""containers.md: telling containers apart, by their content alone. In each table, the first row that fits applies."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ptformat.containers import distributed, flat, legacy, nemo, shards, tar
from ptformat.containers.archive import Archive
from ptformat.containers.bare_pickle import NO_PICKLE, BarePickle, first_value
from ptformat.containers.base import Container, Context
from ptformat.containers.checkpoint import Checkpoint, Zipped
from ptformat.containers.compression import METHODS, inflating, within
from ptformat.containers.export import Export
from ptformat.containers.folders import Folder
from ptformat.containers.model_json import ModelJson
from ptformat.containers.package import Package
from ptformat.containers.torchscript import TorchScript
from ptformat.containers.zip import LOCAL_SIGNATURE
from ptformat.pickle.machine import TRANSITIONS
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


def has_tar_header(span: Span) -> bool:
    return len(span) >= 512 and tar.is_header(span.head(512))


def has_tar_magic(span: Span) -> bool:
    return bool(begins(rb"[^\x80].{256}ustar[\0 ]")(span)) and first_value(span) is NO_PICKLE


def is_metadata(span: Span) -> bool:
    head = span.head(80)
    return head[:1] == b"\x80" and b"torch.distributed.checkpoint.metadata" in head[:64] and b"Metadata" in head


def compressed(method: str) -> Row:
    return Row(method, begins(METHODS[method].magic), lambda d, span: d.open_compressed(span, method))


# Rule container.content
BY_FIRST_BYTES = (
    Row("zip", begins(LOCAL_SIGNATURE), lambda d, span: d.open_archive(d.context.open_zip(span))),
    Row("tar", has_tar_header, lambda d, span: d.open_tar_file(span)),
    *map(compressed, METHODS),
    Row("tar", has_tar_magic, lambda d, span: d.open_tar_file(span)),
    Row("shards", begins(JSON_OBJECT), lambda d, span: shards.Shards(span, d.load_sibling)),
    Row("distributed", is_metadata, lambda d, span: distributed.Distributed([span], d.folder, d.context)),
    Row("flat", begins(flat.MAGIC), lambda d, span: flat.Flat(span)),
    Row("flatbuffer", begins(rb"(?!%b)....PTMF" % PROTO), lambda d, span: span.refuse("container.other", FLATBUFFER)),
    Row("legacy", lambda span: first_value(span) == legacy.MAGIC, lambda d, span: legacy.Legacy(span, d.context)),
    Row("pickle", lambda span: span and span.head(1)[0] in TRANSITIONS, lambda d, span: BarePickle(span, d.context)),
    Row("unknown", lambda span: True, lambda d, span: refuse_unknown(span)),
)
UNCOMPRESSED = tuple(row for row in BY_FIRST_BYTES if row.name not in METHODS)
OF_AN_INDEX = tuple(row for row in BY_FIRST_BYTES if row.name in ("shards", "distributed", "unknown"))
# A shard, or the weights in a NeMo archive, is a complete file: it neither holds nor names others.
OF_A_PART = tuple(row for row in UNCOMPRESSED if row.name not in ("tar", "shards", "distributed"))
BY_RECORDS: dict[str, type[Zipped]] = {
    ".data/extern_modules": Package,
    "constants.pkl": TorchScript,
    "data.pkl": Checkpoint,
    "model.json": ModelJson,
    "archive_format": Export,
    "serialized_state_dict.pt": Export,
    "serialized_state_dict.json": Export,
}


def is_marked(archive: Archive, mark: str) -> bool:
    if mark == ".data/extern_modules":
        return mark in archive and not ("data.pkl" in archive and "version" in archive)
    return mark in archive and (mark != "constants.pkl" or mark in archive.names())


def first_row(span: Span, rows: Sequence[Row] = BY_FIRST_BYTES) -> Row:
    return next(row for row in rows if row.fits(span))


def refuse_unknown(span: Span) -> Container:
    span.refuse("container.unknown", "this is not a PyTorch file: it begins with {!r}", span.head(16))


@dataclass(frozen=True)
class Detector:
    context: Context
    folder: Folder
    """Where the files lie that a file names."""
    in_a_part: bool = False

    def open_folder(self) -> Container | None:
        folder = self.folder
        if nemo.sharded_folder(folder) == "":
            return nemo.Nemo(folder, self.load_part, self.context)
        if distributed.METADATA in folder.names:
            return self.open(folder.file(distributed.METADATA), OF_AN_INDEX)
        if ranks := distributed.metadata_of_ranks(folder):
            return distributed.Distributed(ranks, folder, self.context)
        if index := shards.index_of(folder):
            return self.open(folder.file(index), OF_AN_INDEX)
        if files := shards.numbered_shards(folder):
            return shards.NumberedShards(files, self.load_sibling)
        if any(map(distributed.HUGGING_FACE_FILE.fullmatch, folder.names)):
            return distributed.HuggingFaceDistributed(folder, self.context)
        return nemo.Nemo(folder, self.load_part, self.context) if nemo.is_nemo_folder(folder) else None

    def open(self, span: Span, rows: Sequence[Row] = BY_FIRST_BYTES) -> Container:
        return first_row(span, rows).open(self, span)

    def open_compressed(self, span: Span, method: str) -> Container:  # Rule nemo.gzip
        blocks = within(self.context.limits, len(span), inflating(span, method, "container.compressed"))
        inflated = self.context.collect(blocks)
        self.context.budget.allow_for_inflated(len(inflated))
        return self.open(replace(inflated, record=span.record), UNCOMPRESSED)

    def open_archive(self, archive: Archive) -> Container:
        """With none of the records, it is a checkpoint that lacks its pickle."""
        marks = (name for name in BY_RECORDS if is_marked(archive, name))
        return BY_RECORDS[next(marks, "data.pkl")](archive, self.context)

    def open_tar_file(self, span: Span) -> Container:
        message = "this is both a legacy file and a tar archive, and torch's modes differ on which to read"
        span.require(first_value(span) != legacy.MAGIC, "container.ambiguous", message)
        return self.open_tar(tar.tar_members(span, self.context.limits))

    def open_tar(self, members: dict[str, Span]) -> Container:
        folder = Folder.in_archive(members, members.__getitem__)
        if nemo.is_nemo_tar(folder):
            return nemo.Nemo(folder, self.load_part, self.context)
        return tar.Tar(members, self.context)

    def load_sibling(self, name: str) -> Any:
        return self.load_part(self.folder.file(name))

    def load_part(self, span: Span) -> Any:
        return replace(self, in_a_part=True).open(span, OF_A_PART).load()

"""The way in: the specification's detection, and what is tried where that alone would give up."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from ptformat.containers import nemo
from ptformat.containers.archive import Archive
from ptformat.containers.base import Container, Context
from ptformat.containers.detection import BY_FIRST_BYTES, BY_RECORDS, PROTO, Detector, Row, begins, first_row
from ptformat.containers.distributed import METADATA, is_safetensors
from ptformat.errors import FormatError, refuse
from ptformat.recovery import other_files, wrappers
from ptformat.sources import Source, span_of
from ptformat.spans import Span


@contextmanager
def opened(source: Source, context: Context, resource: str | None = None) -> Iterator[Container]:
    """An error inside the `with` block is given its likely cause."""
    path = os.fspath(source) if isinstance(source, str | os.PathLike) else None
    folder = None if path is None else os.path.dirname(path) or "."
    if path and folder and os.path.basename(path) == "data.pkl" and os.path.isdir(os.path.join(folder, "data")):
        path = folder
    if path and os.path.isdir(path):
        yield LenientDetector(context, path).open_any_folder(path, resource)
        return
    span = span_of(source)
    try:
        yield LenientDetector(context, folder).open(span)
    except FormatError as error:
        raise other_files.with_likely_cause(error, span) from None


class LenientDetector(Detector):
    def open_any_folder(self, folder: str, resource: str | None) -> Container:
        files = sorted(name for name in os.listdir(folder) if os.path.isfile(os.path.join(folder, name)))
        indexes = [name for name in files if name == METADATA or name.endswith((".bin.index.json", ".pt.index.json"))]
        if resource not in indexes and (container := self.open_folder()):
            return container
        if len(indexes) == 1:
            return self.open(self.sibling(indexes[0]))
        if wrappers.is_unzipped(folder):
            return replace(self, in_a_part=True).open_archive(wrappers.FolderArchive(folder, self.context.limits))
        if held := indexes or wrappers.checkpoints_among(files):
            return wrappers.Holder(held, lambda name: self.open(self.sibling(name)).load())
        refuse("container.unknown", "this folder holds no checkpoint, shard index, .metadata or data.pkl")

    def open(self, span: Span, rows: Sequence[Row] = BY_FIRST_BYTES) -> Container:
        row = first_row(span, rows)
        is_doubtful = row.name in ("pickle", "unknown") and not begins(PROTO)(span)
        if is_doubtful or (row.name in ("pickle", "shards") and is_safetensors(span)):
            other_files.refuse_other_files(span)
        return row.open(self, span)

    def open_archive(self, archive: Archive) -> Container:
        if not any(name in archive for name in BY_RECORDS) and not wrappers.enter_real_folder(archive):
            held = wrappers.checkpoints_among(member.name for member in archive.members)
            if held and not self.in_a_part:
                archive.enter("")
                return wrappers.Holder(held, lambda name: self.load_part(archive.record(name)))
        return super().open_archive(archive)

    def open_tar(self, members: dict[str, Span]) -> Container:
        held = wrappers.checkpoints_among(members)
        if held and members.keys().isdisjoint((nemo.CONFIG, nemo.WEIGHTS, "pickle")):
            return wrappers.Holder(held, lambda name: self.load_part(members[name]))
        return super().open_tar(members)

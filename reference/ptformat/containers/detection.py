"""containers.md: telling containers apart, by content alone."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ptformat.containers import flat
from ptformat.containers.archive import Archive
from ptformat.containers.bare_pickle import BarePickle, first_value
from ptformat.containers.base import Container
from ptformat.containers.checkpoint import Checkpoint
from ptformat.containers.legacy import MAGIC, Legacy
from ptformat.containers.zip import LOCAL_SIGNATURE, ZipArchive
from ptformat.errors import FormatError
from ptformat.limits import Limits
from ptformat.pickle.machine import STEPS
from ptformat.recovery import other_files, wrappers
from ptformat.sources import Source, sibling, span_of
from ptformat.spans import Span

JSON_OBJECT = rb"(\xef\xbb\xbf|\xff\xfe)?[\s\0]*\{[\s\0]*[\"}]"


def open_source(source: Source, limits: Limits) -> Container:
    with opened(source, limits) as container:
        return container


@contextmanager
def opened(source: Source, limits: Limits) -> Iterator[Container]:
    """An error inside the `with` block is given its likely cause."""
    path = os.fspath(source) if isinstance(source, str | os.PathLike) else None
    folder = None if path is None else os.path.dirname(path) or "."
    if path and folder and os.path.basename(path) == "data.pkl" and os.path.isdir(os.path.join(folder, "data")):
        path = folder
    if path and os.path.isdir(path):
        yield open_folder(path, limits)
        return
    span = span_of(source)
    try:
        yield open_span(span, folder, limits)
    except FormatError as error:
        raise other_files.with_likely_cause(error, span) from None


def open_folder(folder: str, limits: Limits) -> Container:
    files = sorted(name for name in os.listdir(folder) if os.path.isfile(os.path.join(folder, name)))
    indexes = [name for name in files if name == ".metadata" or name.endswith((".bin.index.json", ".pt.index.json"))]
    if len(indexes) == 1:
        return open_span(sibling(folder, indexes[0]), folder, limits)
    if wrappers.is_unzipped(folder):
        return open_archive(wrappers.FolderArchive(folder, limits))
    if held := indexes or wrappers.checkpoints_among(files):
        return wrappers.Holder(held, lambda name: open_span(sibling(folder, name), folder, limits).load())
    raise FormatError("container.unknown", "this folder holds no checkpoint, shard index, .metadata or data.pkl")


def open_span(span: Span, folder: str | None, limits: Limits) -> Container:
    """Any container, and those that hold or name other files too."""
    if span.head(3) == b"\x1f\x8b\x08":
        from ptformat.containers.gzip import gunzip

        span = gunzip(span, limits)

    def load_file(file: Span) -> Any:
        return open_single(file, limits).load()

    head = span.head(512)
    if head.startswith(LOCAL_SIGNATURE):
        return open_archive(ZipArchive(span, limits), load_file)
    if head[257:263] in (b"ustar\0", b"ustar ") and head[0] != 0x80 and first_value(span, limits) is None:
        from ptformat.containers import nemo, tar

        members = tar.tar_members(span, limits)
        if nemo.CONFIG in members or nemo.WEIGHTS in members:
            return nemo.Nemo(members, load_file, limits)
        if "pickle" not in members and (held := wrappers.checkpoints_among(members)):
            return wrappers.Holder(held, lambda name: load_file(members[name]))
        return tar.Tar(members, limits)
    if re.match(JSON_OBJECT, head) and not other_files.is_safetensors(span):
        from ptformat.containers.shards import Shards

        return Shards(span, lambda name: load_file(sibling(folder, name)))
    if head[:1] == b"\x80" and b"torch.distributed.checkpoint.metadata" in head[:64] and b"Metadata" in head[:80]:
        from ptformat.containers.distributed import Distributed

        return Distributed(span, lambda name: sibling(folder, name), limits)
    return open_single(span, limits)


def open_single(span: Span, limits: Limits) -> Container:
    """A container that is complete in itself."""
    head = span.head(16)
    if head.startswith(LOCAL_SIGNATURE):
        return open_archive(ZipArchive(span, limits))
    if head.startswith(flat.MAGIC):
        return flat.Flat(span)
    if first_value(span, limits) == MAGIC:
        return Legacy(span, limits)
    if head[:1] != b"\x80" or head[1:2] > b"\5" or other_files.is_safetensors(span):
        other_files.refuse_other_files(span)
    if head[0] not in STEPS:
        raise span.error("container.unknown", f"this is not a PyTorch file: it begins with {head!r}")
    return BarePickle(span, limits)


def open_archive(archive: Archive, load_file: Callable[[Span], Any] | None = None) -> Container:
    """With `load_file`, an ordinary zip that merely holds checkpoints is opened too."""
    if not any(name in archive for name in wrappers.LANDMARKS) and not wrappers.enter_real_folder(archive):
        held = wrappers.checkpoints_among(member.name for member in archive.members)
        if load_file and held:
            archive.enter("")
            return wrappers.Holder(held, lambda name: load_file(archive.record(name)))
    if ".data/extern_modules" in archive:
        from ptformat.containers.package import Package

        return Package(archive)
    if "constants.pkl" in archive:
        from ptformat.containers.torchscript import TorchScript

        return TorchScript(archive)
    if "data.pkl" not in archive and "model.json" in archive:
        from ptformat.containers.model_json import ModelJson

        return ModelJson(archive)
    if "data.pkl" not in archive and ("archive_format" in archive or "serialized_state_dict.pt" in archive):
        from ptformat.containers.export import Export

        return Export(archive)
    return Checkpoint(archive)

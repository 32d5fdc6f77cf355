"""The way in: the specification's detection, and what is tried where that alone would give up."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from ptformat.containers import distributed, nemo, shards
from ptformat.containers.archive import Archive
from ptformat.containers.base import Container, Context
from ptformat.containers.detection import BY_FIRST_BYTES, BY_RECORDS, PROTO, Detector, Row, begins, first_row
from ptformat.containers.folders import Folder
from ptformat.containers.safetensors import is_safetensors
from ptformat.errors import FormatError, refuse, require
from ptformat.files import holders, model_folders, other_files, pieces, wrappers
from ptformat.files.folders import folder_on_disk
from ptformat.files.sources import Source, span_of
from ptformat.spans import Span
from ptformat.wording import some


@contextmanager
def opened(source: Source | Span, context: Context, resource: str | None = None) -> Iterator[Container]:
    """An error inside the `with` block is given its likely cause. After it, `context` is warned of unread files."""
    path = _whole(os.fspath(source)) if isinstance(source, str | os.PathLike) else None
    is_folder = path is not None and os.path.isdir(path)
    beside = path if is_folder or path is None else os.path.dirname(path) or "."
    detector = LenientDetector(context, folder_on_disk(beside, context.budget), resource=resource)
    span = None if is_folder else span_of(source)
    try:
        if span is None:
            yield detector.open_any_folder(str(path))
        else:
            context.budget.allow_for(len(span))
            yield detector.open(span)
    except FormatError as error:
        if advice := detector.how_to_join(error, None if is_folder else os.path.basename(path or "")):
            raise FormatError(error.code, advice) from None
        raise (error if span is None else other_files.with_likely_cause(error, span)) from None
    if resource is None:
        detector.warn_of_unread_files()


def _whole(path: str) -> str:
    """The folder, if `path` is a file that is incomplete without the rest of it."""
    folder, name = os.path.dirname(path) or ".", os.path.basename(path)
    is_part = (
        (name == "data.pkl" and os.path.isdir(os.path.join(folder, "data")))
        or (name.endswith(distributed.METADATA) and distributed.FILE_OF_A_RANK.fullmatch(name))
        or (name == distributed.METADATA and os.path.isfile(os.path.join(folder, nemo.COMMON)))
    )
    return folder if is_part and os.path.isfile(path) else path


@dataclass(frozen=True)
class LenientDetector(Detector):
    resource: str | None = None
    searched: list[tuple[Folder, str]] = field(default_factory=list)
    """Each folder that was taken as a whole, with the way to get at a file of it."""

    def open_any_folder(self, path: str) -> Container:
        self.searched.append((self.folder, "give its own path"))
        files = [name for name in self.folder.names if "/" not in name]
        indexes = [name for name in files if name == distributed.METADATA or shards.ANY_INDEX.fullmatch(name)]
        checkpoints = holders.checkpoints_among(files)

        def load_file(name: str) -> Any:
            return replace(self, resource=None).open(self.folder.file(name)).load()

        if self.resource in indexes:
            return holders.Holder(indexes, self.folder, load_file)
        if self.resource in checkpoints and not wrappers.is_unzipped(path):
            return holders.Holder(checkpoints, self.folder, load_file)
        if container := self.open_folder():
            return container
        if weights := model_folders.weights_file(files):
            return holders.Holder(checkpoints, self.folder, load_file, weights)
        if wrappers.is_unzipped(path):
            archive = wrappers.FolderArchive(path, self.context.limits)
            self.context.budget.allow_for(sum(member.size for member in archive.members))
            container = replace(self, in_a_part=True).open_archive(archive)
            self.folder.opened.update(archive.prefix + name for name in container.resources())
            return container
        if held := indexes or checkpoints:
            return holders.Holder(held, self.folder, load_file)
        self._refuse_other_weights(self.folder)
        message = "this folder holds no checkpoint, shard index, .metadata or data.pkl"
        refuse("container.unknown", message + ": give the folder or the file further down, if there is one")

    def open(self, span: Span, rows: Sequence[Row] = BY_FIRST_BYTES) -> Container:
        row = first_row(span, rows)
        is_doubtful = row.name in ("pickle", "unknown") and not begins(PROTO)(span)
        if is_doubtful or (row.name in ("pickle", "shards") and is_safetensors(span)):
            other_files.refuse_other_files(span)
        return other_files.PickleButNotJoblib(span, self.context) if row.name == "pickle" else row.open(self, span)

    def open_archive(self, archive: Archive) -> Container:
        has_records = any(name in archive for name in BY_RECORDS) or wrappers.enter_real_folder(archive)
        if not has_records and not self.in_a_part:
            archive.enter("")
            names = (member.name for member in archive.members if not member.name.endswith("/"))
            if container := self._open_packed(Folder.in_archive(names, archive.record)):
                return container
        return super().open_archive(archive)

    def open_tar(self, members: dict[str, Span]) -> Container:
        folder = Folder.in_archive(members, members.__getitem__)
        if nemo.is_nemo_tar(folder):
            self.searched.append((folder, "take it out of the archive"))
            return nemo.Nemo(folder, self.load_part, self.context)
        return ("pickle" not in members and self._open_packed(folder)) or super().open_tar(members)

    def _open_packed(self, folder: Folder) -> Container | None:
        """An archive of a folder is read as the folder would be."""
        held, above = holders.checkpoints_among(folder.names), holders.outermost_folder(folder.names)
        inner = folder.below(above)
        self.searched.append((inner, "take it out of the archive"))
        if self.resource not in held and (container := replace(self, folder=inner).open_folder()):
            return container
        if held:
            weights = model_folders.weights_file(inner.names)

            def load_file(name: str) -> Any:
                return self.load_part(inner.file(name.removeprefix(above)))

            return holders.Holder(held, folder, load_file, weights and above + weights)
        self._refuse_other_weights(inner)
        return None

    def _refuse_other_weights(self, folder: Folder) -> None:
        elsewhere = holders.weights_in_other_formats(name for name in folder.names if "/" not in name)
        require(not elsewhere, "container.unknown", "{}", elsewhere)
        if deeper := holders.unread_weights(folder):
            message = "this is no whole checkpoint, but has {}, and no index to them; {}"
            refuse("container.unknown", message, some(deeper), _way_to_read(deeper, self.searched[-1][1]))

    def how_to_join(self, error: FormatError, name: str | None) -> str | None:
        """If what failed is a part of a split file: the file `name`, or one in a folder that was searched."""
        if not error.rule.startswith(other_files.OF_A_PIECE):
            return None
        searched = (pieces.how_to_join(folder) for folder, _ in self.searched)
        return next(filter(None, searched), None) or (pieces.how_to_join(self.folder, name) if name else None)

    def warn_of_unread_files(self) -> None:
        for folder, way in self.searched:
            unread = holders.unread_weights(folder)
            if weights := model_folders.weights_read(folder):
                unread = self._warn_beside_a_model(weights, unread, way)
            if unread:
                message = "other files here may hold weights, and were not read: {}; {}"
                self.context.warn("unread-files", message, some(unread), _way_to_read(unread, way))

    def _warn_beside_a_model(self, weights: str, unread: list[str], way: str) -> list[str]:
        """Gives the files that may be further parts of the model."""
        if preferred := list(filter(model_folders.PREFERRED_SAFETENSORS.fullmatch, unread)):
            message = "Hugging Face's libraries would load {}, which may be newer than {!r}; to read the latter, {}"
            self.context.warn("unread-files", message, some(preferred), weights, way)
        if copies := list(filter(model_folders.OTHER_COPY.fullmatch, unread)):
            message = "the model is in {!r}; these seem to be other copies of it, and were not read: {}"
            self.context.warn("other-copies", message, weights, some(copies))
        known = {*preferred, *copies}
        return [name for name in unread if name not in known and not model_folders.TRAINING_STATE.fullmatch(name)]


def _way_to_read(names: list[str], way: str) -> str:
    if why := pieces.why_a_rank(names[0], names):
        return f"{why}, and {pieces.ONLY_ITS_CODE}"
    return f"to read one, {way}"

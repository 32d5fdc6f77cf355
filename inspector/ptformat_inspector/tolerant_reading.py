"""A reading that notes all that each pickle does, and goes on past a call that fails, so that it finds every fault."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from ptformat import FormatError, Limits, listing
from ptformat.containers.base import Container
from ptformat.containers.compression import METHODS as COMPRESSION_METHODS
from ptformat.containers.detection import first_row
from ptformat.files.sources import span_of
from ptformat.files.wrappers import FolderArchive
from ptformat.limits import DEFAULT_LIMITS
from ptformat.spans import Span
from ptformat_inspector.accounting import joined_saves, xla
from ptformat_inspector.accounting.account import Account, account_of
from ptformat_inspector.pickles import Pickle
from ptformat_inspector.reading import Reading


class TolerantReading(Reading):
    def __init__(self, limits: Limits, span: Span | None = None, traced: bool = False) -> None:
        super().__init__(limits, ignore_crc=True)  # Checking compares them, and goes on past a wrong one.
        self.traced = traced
        self.span = span
        """The bytes as they were given. A folder has none."""
        self.faults: list[FormatError] = []
        self.account: Account | None = None
        """A broken file has none."""

    @property
    def wrapper(self) -> str | None:
        """The compression or the folder that the reference saw through, though torch would not."""
        if isinstance(getattr(self.container, "archive", None), FolderArchive):
            return "folder"
        method = None if self.span is None else first_row(self.span).name
        return method if method in COMPRESSION_METHODS and self.kind not in ("unknown", "nemo") else None

    @contextmanager
    def noting_faults(self) -> Iterator[None]:
        try:
            yield
        except FormatError as fault:
            self.faults.append(fault)

    def new_pickle(self, span: Span, container: Container, part: str) -> Pickle:
        plain = super().new_pickle(span, container, part)
        return replace(plain, detailed=True, faults=self.faults, trace=[] if self.traced else None)


def read_tolerantly(
    source: Any, resource: str | None = None, limits: Limits = DEFAULT_LIMITS, traced: bool = False
) -> TolerantReading:
    """Read whatever `ptformat.load` takes. No storage is read, but for the tables of a nested tensor."""
    is_path = isinstance(source, str | os.PathLike)
    if is_path and os.path.isdir(source):
        found = TolerantReading(limits, None, traced)
    else:
        found = TolerantReading(limits, span_of(source), traced)
        if not (is_path and os.path.isfile(source)):
            source = found.span  # A pipe can be read only once.
    with found.noting_faults():
        found.read(source, resource)
        found.rows = listing(found.value, limits)
    if found.faults and found.span is not None:
        found.faults[0] = joined_saves.named_in(found.faults[0], found.span, limits)
    if not found.faults and not traced:
        with suppress(FormatError):  # Now, since checking will look up every record.
            found.account = Account(found)
            if any(xla.is_reference(value) for value, _ in found.account.visits):
                found.account = account_of(source, resource, limits, ignore_crc=True)
    if found.container and found.kind in ("package", "shards", "nemo") and found.faults and resource is None:
        for part in found.container.resources():
            with found.noting_faults():
                found.container.load_resource(part)
    if any(fault.rule.startswith("storage.") for fault in found.faults):
        # A storage whose id is broken looks unused.
        found.faults = [fault for fault in found.faults if fault.rule != "legacy.keys"]
    return found

"""Every finding on a file: the reader's faults, those in the data, and the rules for writers."""

import zlib
from collections.abc import Callable, Iterator
from functools import partial
from math import prod

from ptformat import FormatError, Storage, Tensor
from ptformat.containers import zip as zip_profile
from ptformat.containers.archive import STORED, Member
from ptformat.containers.zip import ZipArchive
from ptformat.spans import Span
from ptformat.tensors.kinds import DenseTensor, SparseTensor
from ptformat_inspector.archive_rules import archive_findings
from ptformat_inspector.findings import (
    ERROR,
    WARNING,
    Finding,
    of_fault,
    of_storage_fault,
    refusal,
    warning,
)
from ptformat_inspector.members import record_name
from ptformat_inspector.pickle_rules import pickle_findings
from ptformat_inspector.release_rules import release_findings
from ptformat_inspector.tolerant_reading import TolerantReading
from ptformat_inspector.torch_releases import NEWEST, Torch

Advance = Callable[[int], None]

# A file up to this size is read whole even for a quick answer.
QUICKLY_READ = 1 << 24
UNSORTED_INDICES = refusal("writer.tensor", "a compressed sparse tensor has indices that repeat or are out of order")


def check(reading: TolerantReading, advance: Advance = lambda count: None, torch: Torch = NEWEST) -> list[Finding]:
    """Every finding. It reads every byte, and tells `advance` of them, up to `bytes_to_sum`."""
    if too_much := [finding for archive in reading.archives for finding in _attempt(partial(_limit_work, archive))]:
        return _in_order([*check_quickly(reading, torch), *too_much])
    found = [*map(of_fault, reading.faults), *_data_findings(reading)]
    known = {finding.message for finding in found}
    for archive in reading.archives:
        for member in archive.members:
            found += [finding for finding in _member_findings(archive, member, advance) if finding.message not in known]
    of_account = list(_of_account(reading))
    # These say more of the bytes behind an archive than the rule on archives does.
    places = {(finding.rule, finding.record, finding.offset) for finding in of_account}
    of_archives = [
        f for f in archive_findings(reading) if f.offset is None or (f.rule, f.record, f.offset) not in places
    ]
    return _in_order([*found, *of_account, *of_archives, *release_findings(reading, torch), *pickle_findings(reading)])


def check_quickly(reading: TolerantReading, torch: Torch = NEWEST) -> list[Finding]:
    """The findings without CRCs, and in a large file without any fault that only the storages would show."""
    data = _data_findings(reading) if is_quickly_read(reading) else ()
    for_writers = [*archive_findings(reading), *release_findings(reading, torch), *pickle_findings(reading)]
    return _in_order([*map(of_fault, reading.faults), *data, *for_writers])


def is_quickly_read(reading: TolerantReading) -> bool:
    return max(sum(storage.nbytes for storage in _storages(reading)), bytes_to_sum(reading)) <= QUICKLY_READ


def crc_findings(reading: TolerantReading) -> Iterator[Finding]:
    """The errors in the archives' members. In a large file, only the pickles are read."""
    everything, pickles = is_quickly_read(reading), {pickle.span.record for pickle in reading.pickles}
    for archive in reading.archives:
        for member in archive.members:
            if everything or (member.name.endswith(".pkl") and record_name(archive, member) in pickles):
                findings = _member_findings(archive, member, lambda count: None)
                yield from (finding for finding in findings if finding.severity == ERROR)


def bytes_to_sum(reading: TolerantReading) -> int:
    return sum(member.size for archive in reading.archives for member in archive.members)


def _of_account(reading: TolerantReading) -> Iterator[Finding]:
    if account := reading.account:
        yield from (warning(caution.rule, caution.message) for caution in account.cautions)
        for omission, _, message in account.unlisted():
            if not omission.usual:
                yield warning(omission.rule, f"not listed: {message}", omission.record, omission.offset)


def _limit_work(archive: ZipArchive) -> None:
    """Refuse an archive whose members, which can overlap, would take too much inflating and summing."""
    sizes = (
        min(member.size, zip_profile.GREATEST_INFLATION * min(member.stored_size, len(archive.span)))
        for member in archive.members
    )
    archive.limits.enforce_inflation(sum(sizes), len(archive.span))


def _in_order(findings: list[Finding]) -> list[Finding]:
    return sorted(dict.fromkeys(findings), key=lambda finding: finding.severity != ERROR)


def _tensors(reading: TolerantReading) -> list[Tensor]:
    made = (tensor for pickle in reading.pickles for tensor, _ in pickle.tensors())
    return list(dict.fromkeys([*(row.tensor for row in reading.rows), *made]))


def _storages(reading: TolerantReading) -> list[Storage]:
    mentioned = (mention.storage for pickle in reading.pickles for mention in pickle.mentions)
    viewed = (tensor.storage for tensor in _tensors(reading) if isinstance(tensor, DenseTensor))
    return list(dict.fromkeys([*mentioned, *viewed]))


def _data_findings(reading: TolerantReading) -> Iterator[Finding]:
    if reading.faults and any(pickle.role != "checkpoint" for pickle in reading.pickles):
        return  # A legacy file's storages have no bytes until all of it has been read.
    for storage in _storages(reading):
        yield from _attempt(storage.fetch, partial(_of_storage, storage, len(reading.span or b"")))
        getattr(storage.fetch, "cache_clear", lambda: None)()  # Or a deflated file would end up in memory whole.
    for tensor in _tensors(reading):
        if isinstance(tensor, SparseTensor) and 0 not in tensor.shape:
            faults = list(_attempt(partial(tensor.check_indices, reading.limits)))
            yield from faults or _unsorted_indices(tensor)


def _unsorted_indices(tensor: SparseTensor) -> Iterator[Finding]:
    if tensor.layout == "sparse_coo":
        return
    starts, indices = (part.numpy() for part in list(tensor.parts.values())[:2])
    matrices = prod(starts.shape[:-1])
    for begins, minor in zip(starts.reshape(matrices, -1), indices.reshape(matrices, indices.shape[-1]), strict=True):
        if not {*((minor[1:] <= minor[:-1]).nonzero()[0] + 1)} <= {*begins}:
            yield UNSORTED_INDICES
            return


def _of_storage(storage: Storage, file_size: int, fault: FormatError) -> Finding:
    return of_storage_fault(fault, inside_file=(fault.offset or 0) + storage.nbytes <= file_size)


def _attempt(read: Callable[[], object], judge: Callable[[FormatError], Finding] = of_fault) -> Iterator[Finding]:
    try:
        read()
    except FormatError as fault:
        if fault.rule == "limits.refuse":
            yield warning(fault.rule, f"some data was not checked, since {fault.message}", fault.record, fault.offset)
        else:
            yield judge(fault)


def _member_findings(archive: ZipArchive, member: Member, advance: Advance) -> Iterator[Finding]:
    name, record = member.name.removeprefix(archive.prefix), record_name(archive, member)
    try:
        if name not in archive or not member.name.startswith(archive.prefix):
            return advance(member.size)
        archive.member(name)
        data = archive.open(member) if member.crc or member.method != STORED else Span.of(b"")
    except FormatError as fault:
        # Had a loader needed this record, the fault would be among the errors already.
        yield Finding(WARNING, fault.rule, fault.message, fault.record, fault.offset)
        return advance(member.size)
    crc = 0
    for block in data.blocks():
        crc = zlib.crc32(block, crc)
        advance(len(block))
    advance(member.size - len(data))
    if member.crc and crc != member.crc:
        message = f"the record is damaged: its CRC is {crc:08x}, and the directory says {member.crc:08x}"
        yield Finding(ERROR, "zip.crc", message, record)

"""Every finding on a file: the reader's faults, those in the data, and the rules for writers."""

import zlib
from collections.abc import Callable, Iterator
from functools import partial
from math import prod

from ptformat.inspection import (
    STORED,
    DenseTensor,
    FormatError,
    Member,
    Span,
    SparseTensor,
    Storage,
    Tensor,
    ZipArchive,
    zip_profile,
)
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
from ptformat_inspector.survey import Survey

Advance = Callable[[int], None]

# A file up to this size is read whole even for a quick answer.
QUICKLY_READ = 1 << 24


def check(survey: Survey, advance: Advance = lambda count: None) -> list[Finding]:
    """Reads every byte. `advance` is told of them as they are summed; `bytes_to_sum` is their number."""
    if too_much := [finding for archive in survey.archives for finding in _attempt(partial(_limit_work, archive))]:
        return _in_order([*check_quickly(survey), *too_much])
    found = [*map(of_fault, survey.faults), *_data_findings(survey)]
    known = {finding.message for finding in found}
    for archive in survey.archives:
        for member in archive.members:
            found += [finding for finding in _member_findings(archive, member, advance) if finding.message not in known]
    unsaid = list(_unsaid(survey))
    # These say more of the bytes behind an archive than the rule on archives does.
    places = {(finding.rule, finding.record, finding.offset) for finding in unsaid}
    of_archives = [
        f for f in archive_findings(survey) if f.offset is None or (f.rule, f.record, f.offset) not in places
    ]
    return _in_order([*found, *unsaid, *of_archives, *pickle_findings(survey)])


def check_quickly(survey: Survey) -> list[Finding]:
    """Without CRCs, and in a large file without any fault that only the storages would show."""
    data = _data_findings(survey) if is_quickly_read(survey) else ()
    return _in_order([*map(of_fault, survey.faults), *data, *archive_findings(survey), *pickle_findings(survey)])


def is_quickly_read(survey: Survey) -> bool:
    return max(sum(storage.nbytes for storage in _storages(survey)), bytes_to_sum(survey)) <= QUICKLY_READ


def crc_findings(survey: Survey) -> Iterator[Finding]:
    """In a large file, those of the pickles alone."""
    everything, pickles = is_quickly_read(survey), {pickle.span.record for pickle in survey.pickles}
    for archive in survey.archives:
        for member in archive.members:
            if everything or (member.name.endswith(".pkl") and record_name(archive, member) in pickles):
                findings = _member_findings(archive, member, lambda count: None)
                yield from (finding for finding in findings if finding.severity == ERROR)


def bytes_to_sum(survey: Survey) -> int:
    return sum(member.size for archive in survey.archives for member in archive.members)


def _unsaid(survey: Survey) -> Iterator[Finding]:
    if account := survey.account:
        yield from (warning(caution.rule, caution.message) for caution in account.cautions)
        for omission, _, message in account.unlisted():
            if not omission.usual:
                yield warning(omission.rule, f"not listed: {message}", omission.record, omission.offset)


def _limit_work(archive: ZipArchive) -> None:
    """Members can overlap, so a small archive can ask for any amount of inflating and summing."""
    sizes = (
        min(member.size, zip_profile.GREATEST_INFLATION * min(member.stored_size, len(archive.span)))
        for member in archive.members
    )
    archive.limits.enforce_inflation(sum(sizes), len(archive.span))


def _in_order(findings: list[Finding]) -> list[Finding]:
    return sorted(dict.fromkeys(findings), key=lambda finding: finding.severity != ERROR)


def _tensors(survey: Survey) -> list[Tensor]:
    made = (tensor for pickle in survey.pickles for tensor, _ in pickle.tensors())
    return list(dict.fromkeys([*(row.tensor for row in survey.rows), *made]))


def _storages(survey: Survey) -> list[Storage]:
    mentioned = (mention.storage for pickle in survey.pickles for mention in pickle.mentions)
    viewed = (tensor.storage for tensor in _tensors(survey) if isinstance(tensor, DenseTensor))
    return list(dict.fromkeys([*mentioned, *viewed]))


def _data_findings(survey: Survey) -> Iterator[Finding]:
    if survey.faults and any(pickle.role != "checkpoint" for pickle in survey.pickles):
        return  # A legacy file's storages have no bytes until all of it has been read.
    for storage in _storages(survey):
        yield from _attempt(storage.fetch, partial(_of_storage, storage, len(survey.span or b"")))
        getattr(storage.fetch, "cache_clear", lambda: None)()  # Or a deflated file would end up in memory whole.
    for tensor in _tensors(survey):
        if isinstance(tensor, SparseTensor) and 0 not in tensor.shape:
            faults = list(_attempt(partial(tensor.check_indices, survey.limits)))
            yield from faults or _unsorted_indices(tensor)


def _unsorted_indices(tensor: SparseTensor) -> Iterator[Finding]:
    if tensor.layout == "sparse_coo":
        return
    starts, indices = (part.numpy() for part in list(tensor.parts.values())[:2])
    matrices = prod(starts.shape[:-1])
    for begins, minor in zip(starts.reshape(matrices, -1), indices.reshape(matrices, indices.shape[-1]), strict=True):
        if not {*((minor[1:] <= minor[:-1]).nonzero()[0] + 1)} <= {*begins}:
            yield refusal("writer.tensor", "a compressed sparse tensor has indices that repeat or are out of order")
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

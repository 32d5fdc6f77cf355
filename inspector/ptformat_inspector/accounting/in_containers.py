"""What the containers hold, and no pickle asks for: other records and members, and bytes that belong to none."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import pairwise

from ptformat import FormatError, Storage
from ptformat.containers import zip as profile
from ptformat.containers.archive import Archive, Member
from ptformat.containers.base import Container
from ptformat.containers.zip import ZipArchive
from ptformat.errors import brief
from ptformat.spans import Span
from ptformat.wording import counted, some
from ptformat_inspector.accounting import joined_saves
from ptformat_inspector.accounting.omission import Omission, as_argument, as_bytes
from ptformat_inspector.members import ending, local_header
from ptformat_inspector.pickles import Pickle
from ptformat_inspector.reading import Reading

LITTER = r"__MACOSX/.*|(.*/)?(\._[^/]*|\.DS_Store|Thumbs\.db)"
NOTES = r"(?i)(.*/)?(readme|license|[^/]*\.(txt|md|json|ya?ml))"
BOOKKEEPING = r"version|byteorder|\.format_version|\.storage_alignment|\.data/(version|serialization_id)"
STORAGE_RECORD = r"(data|tensors|constants|traced_inputs|bytecode|data/weights|data/constants)/[^/]+|.*\.storage"
WEIGHTS_FILE = r".*\.(pt|pth|ckpt|bin|safetensors|npz|npy|gguf|onnx|h5)"
EXAMPLE_INPUTS = r"traced_inputs\.pkl|data/sample_inputs/.*|serialized_example_inputs\.pt"
DESCRIPTOR = 24
# The most that torch puts between two records beyond a header and a name: padding, zip64 sizes and a descriptor.
USUAL_GAP = 68 + 28 + DESCRIPTOR
# In a larger archive, only a suspect's local header is read: each would bring in a page of the file.
SMALL_ARCHIVE = 1 << 20


def omissions(reading: Reading) -> Iterator[Omission]:
    for pickle in reading.pickles:
        yield from _after_a_pickle(pickle, reading)
    for zipped in reading.archives:
        yield from _between_members(zipped)
        yield from _after_an_archive(zipped, reading)
    owners = {archive: each for each in reading.containers() if (archive := getattr(each, "archive", None))}
    for archive, owner in owners.items():
        # With one resource picked, the others are left out on request.
        if reading.resource is None or owner is not reading.container:
            yield from _unused_members(archive, owner, reading)
    if reading.container and reading.container.name == "flat" and reading.resource is None:
        yield from _flat_records(reading.container)


def _after_an_archive(archive: ZipArchive, reading: Reading) -> Iterator[Omission]:
    rest = archive.span.after(len(archive.span) - ending(archive).trailing)
    return joined_saves.following(rest, "zip.irregular", reading.limits)


def _after_a_pickle(pickle: Pickle, reading: Reading) -> Iterator[Omission]:
    if pickle.part == "keys" and (rest := getattr(pickle.container, "rest", None)):
        yield from joined_saves.following(rest, "legacy.layout", reading.limits)
    if pickle.rest and (pickle.container.name == "pickle" or hasattr(pickle.container, "archive")):
        yield from joined_saves.following(pickle.rest, "pickle.stop", reading.limits)
    if pickle.part == "data.pkl" and (archive := getattr(pickle.container, "archive", None)):
        yield from _longer_records(pickle, archive)


def _longer_records(pickle: Pickle, archive: Archive) -> Iterator[Omission]:
    members = {member.name: member for member in archive.members}
    longer = [
        member
        for storage, identifier in pickle.storages.items()
        if isinstance(identifier, tuple)
        and (member := members.get(f"{archive.prefix}data/{identifier[2]}"))
        and member.size > storage.nbytes
    ]
    if longer:
        records = _as_storages(archive, longer)
        yield Omission("writer.storage-size", f"the bytes beyond the storage in {some(records)}", records)


def _between_members(archive: ZipArchive) -> Iterator[Omission]:
    """Bytes that belong to no member, such as one that was taken out of the directory."""
    members, body = sorted(archive.members, key=lambda member: member.header_offset), archive.body
    starts = [*(min(member.header_offset, len(body)) for member in members), len(body)]
    gaps = [(0, starts[0])] if starts[0] else []
    for member, (start, following) in zip(members, pairwise(starts), strict=True):
        slack = following - start - profile.LOCAL.size - len(member.name) - member.stored_size
        is_suspect = slack > (USUAL_GAP if len(body) > SMALL_ARCHIVE else DESCRIPTOR)
        local = local_header(archive, member) if is_suspect else None
        if local and following - local.start - member.stored_size > DESCRIPTOR:
            gaps.append((local.start + member.stored_size, following))
    spans = {str(start): body.part(start, end - start, "zip.extent", "a gap") for start, end in gaps}
    if spans := {start: span for start, span in spans.items() if re.search(rb"[^\0]", span.view()[DESCRIPTOR:])}:
        what = f"{counted(sum(map(len, spans.values())), 'byte')} of the archive that belong to no member"
        content = {start: as_bytes(span) for start, span in spans.items()}
        yield Omission("zip.irregular", what, content, record=archive.span.record, offset=int(next(iter(spans))))


def _unused_members(archive: Archive, owner: Container, reading: Reading) -> Iterator[Omission]:
    """The members that nothing read. Outside a checkpoint, only those whose names suggest weights."""
    unused = {
        member.name.removeprefix(archive.prefix): member
        for member in archive.members
        if member.size and member.name not in archive.needed and not re.fullmatch(LITTER, member.name)
    }
    resources = set(owner.resources() if owner is reading.container and unused else ())
    groups: dict[str | None, list[Member]] = {}
    for name, member in unused.items():
        if owner.name == "checkpoint":
            if not re.fullmatch(BOOKKEEPING, name, re.IGNORECASE):
                groups.setdefault(None, []).append(member)
        elif re.fullmatch(f"{STORAGE_RECORD}|{WEIGHTS_FILE}", name, re.DOTALL):
            pickle = f"{name.partition('/')[0]}.pkl"
            is_unread = pickle in resources and archive.prefix + pickle not in archive.needed
            is_readable = name in resources and name.endswith(".pt")
            groups.setdefault(pickle if is_unread else name if is_readable else None, []).append(member)
    for resource, members in groups.items():
        size, outer = counted(sum(member.size for member in members), "byte"), getattr(archive, "span", None)
        if resource is None:
            records = _as_storages(archive, members)
            what = f"{counted(len(members), 'record')} of {size} that no pickle mentions: {some(records)}"
            record, are_notes = outer.record if outer else None, all(re.fullmatch(NOTES, name) for name in records)
            yield Omission("checkpoint.other-records", what, records, record=record, harmless=are_notes)
        else:
            usual = bool(re.fullmatch(EXAMPLE_INPUTS, resource))
            kind = "example inputs, which are not weights," if usual else "tensors"
            what = f"the {kind} in {brief(resource)}, of {size}"
            yield Omission("container.resource", what, advice=f"use --resource {as_argument(resource)}", usual=usual)


def _as_storages(archive: Archive, members: list[Member]) -> dict[str, Storage]:
    def fetch(member: Member) -> Span:
        archive.check(member, member.name)
        return archive.open(member)

    return {m.name.removeprefix(archive.prefix): Storage("uint8", m.size, "cpu", partial(fetch, m)) for m in members}


def _flat_records(container: Container) -> Iterator[Omission]:
    with suppress(FormatError):
        if records := container.resources()[:-1]:
            advice = "ls --resources names them, and dump --resource gives each"
            yield Omission("flat.layout", f"{counted(len(records), 'record')} before the index", advice=advice)

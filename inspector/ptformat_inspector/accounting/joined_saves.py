"""Several saves in one file, as calling `torch.save` or `pickle.dump` again on an open file leaves them."""

from collections.abc import Iterator
from dataclasses import replace

from ptformat import FormatError, Limits
from ptformat.containers import zip as zip_profile
from ptformat.spans import Span
from ptformat.wording import counted
from ptformat_inspector.accounting.omission import Omission, as_bytes, is_a_save
from ptformat_inspector.reading import Reading

MOST_SAVES = 100
# A download that was cut short has no end record either, and is not worth searching to its end.
SEARCHED_IF_CUT_SHORT = 1 << 26
MOST_FALSE_ENDS = 10_000
LONGEST_PADDING = 1 << 20


def following(rest: Span, rule: str, limits: Limits) -> Iterator[Omission]:
    """What `rest` holds, which lies behind a file's first save."""
    saves = split(rest, limits)
    for number, save in enumerate(saves, 2):
        more = " and others after it" if number > MOST_SAVES and save.end == rest.end else ""
        what = f"another save follows{more}: number {number} in the file, of {counted(len(save), 'byte')}"
        yield Omission(rule, what, save, record=rest.record, offset=save.start - rest.origin, appended=True)
    if left := rest.after(sum(map(len, saves))):
        what = f"the last save is followed by {counted(len(left), 'byte')} of an unknown kind"
        is_padding = len(left) <= LONGEST_PADDING and not left.head(LONGEST_PADDING).strip(b"\0 \r\n")
        offset = left.start - rest.origin
        yield Omission(
            rule, what, as_bytes(left), record=rest.record, offset=offset, harmless=is_padding, appended=True
        )


def of_refused(fault: FormatError, file: Span, limits: Limits) -> list[Span]:
    """The saves in a file that was refused for being a zip with other saves behind it; otherwise none."""
    searched = {"zip.directory": len(file), "zip.end-record": SEARCHED_IF_CUT_SHORT}.get(fault.rule)
    if fault.record is not None or searched is None or _zip_length(file, searched) is None:
        return []
    saves = split(file, limits)
    return saves if len(saves) > 1 else []


def named_in(fault: FormatError, file: Span, limits: Limits) -> FormatError:
    """The fault, or a clearer one if its cause is that saves were joined."""
    if not (saves := of_refused(fault, file, limits)):
        return fault
    message = (
        f"the file is {len(saves)} saves joined, and the second begins here: "
        f"ls, dump and convert read one with --unlisted N, from 1 to {len(saves)}"
    )
    return FormatError(fault.code, message, None, len(saves[0]))


def split(span: Span, limits: Limits) -> list[Span]:
    """The saves at the start of `span`. If there are very many, the last stands for all the rest."""
    saves: list[Span] = []
    while span and (length := _length(span, limits)):
        length = len(span) if len(saves) + 1 == MOST_SAVES else length
        saves.append(replace(span, end=span.start + length))
        span = span.after(length)
    return saves


def _length(span: Span, limits: Limits) -> int | None:
    head = span.head(64)
    if head.startswith(zip_profile.LOCAL_SIGNATURE):
        return _zip_length(span, len(span))
    if not is_a_save(head) and head[:1] != b"\x80":
        return None
    try:
        container = Reading(limits, ignore_crc=True).read(span).container
    except FormatError:
        return None
    return None if container is None or container.rest is None else len(span) - len(container.rest)


def _zip_length(span: Span, searched: int) -> int | None:
    """The length up to the first end record whose directory lies where it says."""
    at, last = span.start, min(span.end - zip_profile.END.size + 4, span.start + searched)
    for _ in range(MOST_FALSE_ENDS):
        if (at := span.data.find(zip_profile.END_SIGNATURE, at + 1, max(last, 0))) < 0:
            break
        here = at - span.start
        _, size, offset, comment = span.unpack(zip_profile.END, here, "", "")
        end64 = here - zip_profile.LOCATOR.size - zip_profile.END64.size
        locator = span.unpack(zip_profile.LOCATOR, here - zip_profile.LOCATOR.size, "", "") if end64 > 0 else None
        if offset + size == here or locator == (zip_profile.LOCATOR_SIGNATURE, end64):
            return min(here + zip_profile.END.size + comment, len(span))
    return None

"""A file that ends as a zip archive does, and does not begin where that archive does."""

import re

from ptformat.containers.zip import (
    CENTRAL,
    CENTRAL_SIGNATURE,
    END,
    END64,
    END64_SIGNATURE,
    END_SIGNATURE,
    LOCAL_SIGNATURE,
    LOCATOR,
)
from ptformat.errors import FormatError
from ptformat.spans import Span

# The faults that another reading of its first bytes can meet.
OF_THE_START = re.compile(r"pickle\.|container\.unknown|shards\.index|zip\.(directory|zip64)")


def misplaced_zip(span: Span, error: FormatError) -> str | None:
    """What befell it, and what to do."""
    if error.record or not OF_THE_START.match(error.rule) or (found := _start(span)) is None:
        return None
    shift, first_member = found
    start, begins_as_zip = shift + first_member, span.head(4) == LOCAL_SIGNATURE
    if start > 0 and span.after(start).head(4) == LOCAL_SIGNATURE:
        cut = f"`tail -c +{start + 1}` cuts it out" if not first_member else "unzip it, and read the folder"
        if begins_as_zip:
            return f"this is several zip archives joined, and the last begins at byte {start}: {cut}" if shift else None
        return f"this is a zip archive with {start} other bytes in front of it, {span.head(min(start, 16))!r}: {cut}"
    if begins_as_zip:
        return None
    fault = f"has lost its first {-start} bytes" if start < 0 else f"is damaged at its start, {span.head(8)!r}"
    return f"this is a zip archive that {fault}: download or copy it again"


def _start(span: Span) -> tuple[int, int] | None:
    """How far its offsets are from the truth, and that of its first member."""
    end = span.data.rfind(END_SIGNATURE, max(span.start, span.end - END.size - 0xFFFF), span.end) - span.start
    if not 0 <= end <= len(span) - END.size:
        return None
    _, size, offset, comment = END.unpack(span.after(end).head(END.size))
    if end + END.size + comment != len(span):
        return None
    if (end64 := end - LOCATOR.size - END64.size) >= 0 and span.after(end64).head(4) == END64_SIGNATURE:
        end, (*_, size, offset) = end64, END64.unpack(span.after(end64).head(END64.size))
    if not CENTRAL.size <= size <= end or span.after(end - size).head(4) != CENTRAL_SIGNATURE:
        return None
    return end - size - offset, CENTRAL.unpack(span.after(end - size).head(CENTRAL.size))[-1]

"""One broken rule, at one place."""

from typing import NamedTuple

from ptformat import FormatError

ERROR, WARNING = "error", "warning"


class Finding(NamedTuple):
    """An error: the file is damaged, or no loader may read it. A warning: it can be read, but not by all."""

    severity: str
    rule: str
    message: str
    record: str | None = None
    offset: int | None = None
    """From the start of `record`, or of the file."""
    stops_torch: bool = False
    """Whether `torch.load` refuses the file for this, with `weights_only=True`."""
    of_release: bool = False
    """Whether it was made for one release of torch, and may not hold for another."""
    unknown: bool = False
    """For an error: whether the file may be sound, and only newer than this release of ptformat."""

    def __str__(self) -> str:
        return f"{self.rule}: {self.placed_message()}"

    def placed_message(self) -> str:
        place = [f"{word} {at}" for word, at in (("record", self.record), ("byte", self.offset)) if at is not None]
        return f"{self.message} ({', '.join(place)})" if place else self.message

    def as_json(self) -> dict[str, object]:
        fields = {"rule": self.rule, "message": self.message, "record": self.record, "offset": self.offset}
        return {**fields, "unknown": True} if self.unknown else {**fields}


# The codes of the faults that torch reads past.
OVERLOOKED = {
    *("storage.consistent", "zip.duplicate", "pickle.protocol", "legacy.keys:twice", "legacy.keys:unlisted"),
    *("tensor.flags", "tensor.flags:false", "nested.parts:past-values", "nested.parts:strided"),
    *("tensor.arguments:count", "tensor.arguments:moved-to"),
    *(f"limits.refuse:{limit}" for limit in ("axes", "nesting", "repeats", "expanded_bytes", "inflated_bytes")),
}


def of_fault(fault: FormatError) -> Finding:
    severity = WARNING if fault.code == "container.other:compiled" else ERROR  # Such a file is sound.
    stops_torch = fault.code not in OVERLOOKED
    return Finding(
        severity, fault.rule, fault.message, fault.record, fault.offset, stops_torch, unknown=is_newer(fault)
    )


def is_newer(fault: FormatError) -> bool:
    return fault.code.endswith(":newer")


def of_storage_fault(fault: FormatError, inside_file: bool) -> Finding:
    """The finding for a storage. torch overlooks data that runs on, and failed inflation unless it is short."""
    overlooked = fault.code == "zip.deflate" or (fault.code == "zip.extent" and inside_file)
    return of_fault(fault)._replace(stops_torch=not overlooked)


def warning(rule: str, message: str, record: str | None = None, offset: int | None = None) -> Finding:
    return Finding(WARNING, rule, message, record, offset)


def refusal(rule: str, message: str, record: str | None = None, offset: int | None = None) -> Finding:
    """A warning about something that torch refuses."""
    return Finding(WARNING, rule, message, record, offset, stops_torch=True)

"""bare-pickle.md: a pickle with no container. Each storage in it is a whole legacy file, as bytes."""

from typing import Any

from ptformat.containers.base import Container
from ptformat.containers.legacy import VERSION, Legacy
from ptformat.errors import FormatError, brief
from ptformat.limits import Limits
from ptformat.pickle import machine
from ptformat.pickle.calls import Calls
from ptformat.spans import Span
from ptformat.tensors.storages import Storage


class BarePickle(Container):
    name = "pickle"

    def __init__(self, span: Span, limits: Limits) -> None:
        self.span, self.limits = span, limits

    def load(self) -> Any:
        calls = Calls(self.limits, extra={"torch.storage._load_from_bytes": self._embedded_storage})
        value, rest = calls.unpickle(self.span)
        if type(value) is int and first_value(rest, self.limits) == VERSION:
            raise self.span.error("legacy.magic", f"the magic number is {brief(value)}")
        return value

    def _embedded_storage(self, data: object) -> Storage:
        storage = Legacy(Span.of(data, "embedded storage"), self.limits).load() if isinstance(data, bytes) else data
        if not isinstance(data, bytes) or not isinstance(storage, Storage):
            raise FormatError("bare-pickle.storage", f"an embedded storage is {brief(storage)}")
        return storage


def first_value(span: Span, limits: Limits) -> Any:
    """The value of a short pickle at the start of `span`, or None."""
    try:
        return machine.run(Span.of(span.head(64)), Calls(limits))[0]  # A guess, so no observer sees it.
    except FormatError:
        return None

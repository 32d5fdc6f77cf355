"""bare-pickle.md: a pickle with no container. Each storage in it is a whole legacy file, as bytes."""

from typing import Any

from ptformat.containers.base import Container, Context
from ptformat.containers.legacy import VERSION, Legacy
from ptformat.errors import FormatError, require
from ptformat.limits import DEFAULT_LIMITS, Budget
from ptformat.pickle.costs import MeteredCalls
from ptformat.pickle.machine import Machine
from ptformat.spans import Span
from ptformat.tensors.storages import Storage

NO_PICKLE = object()


class BarePickle(Container):
    name = "pickle"

    def __init__(self, span: Span, context: Context) -> None:
        self.span, self.context = span, context

    def load(self) -> Any:  # Rule bare-pickle.value
        value, rest = self.unpickle("pickle", self.span, own={"torch.storage._load_from_bytes": self._load_from_bytes})
        is_legacy = type(value) is int and first_value(rest) == VERSION
        self.span.require(not is_legacy, "legacy.magic", "the magic number is {!r}", value)
        self.span.verify()  # Its storages are read along with it.
        self.rest = rest
        return value

    def _load_from_bytes(self, data: Any) -> object:
        require(isinstance(data, bytes), "bare-pickle.storage", "an embedded storage is {!r}", data)
        storage = Legacy(Span.of(data, "embedded storage"), self.context).load()
        require(isinstance(storage, Storage), "bare-pickle.storage", "an embedded storage is {!r}", storage)
        return storage


def first_value(span: Span) -> Any:
    """The value of a pickle of at most 64 bytes at the start of `span`, or NO_PICKLE."""
    try:
        return Machine(Span.of(span.head(64)), MeteredCalls(Budget(DEFAULT_LIMITS))).run()[0]
    except FormatError:
        return NO_PICKLE

"""How `check`, `explain` and `reduce` watch the reader at work. Ordinary reading has no observer."""

from contextvars import ContextVar
from typing import Any, Protocol

from ptformat.pickle.machine import Meaning
from ptformat.spans import Span


class Observer(Protocol):
    def opened(self, archive: Any) -> None:
        """Told of each `ZipArchive`, once its directory has been read."""

    def unpickle(self, span: Span, meaning: Meaning) -> tuple[Any, Span]:
        """Runs each pickle, in place of `pickle_machine.run`."""


OBSERVER: ContextVar[Observer | None] = ContextVar("observer", default=None)

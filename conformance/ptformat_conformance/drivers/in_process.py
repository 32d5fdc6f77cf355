"""A Python function as a loader, in the caller's own process: no worker, no caps, and a traceback when it fails."""

from collections.abc import Callable
from typing import Any

from ptformat_conformance.drivers.python_worker.describe import describe
from ptformat_conformance.drivers.python_worker.harvest import harvest
from ptformat_conformance.model.protocol import Declaration, Reply, Request


class InProcess:
    def __init__(self, load: Callable[..., Any], declaration: Declaration) -> None:
        self.load, self.declaration = load, declaration
        self.error: Exception | None = None
        """What the last refusal was."""

    def ask(self, request: Request) -> Reply:
        try:
            value = self.load(str(request.case.entry), **request.options)
            # A lazy loader can still refuse while its tensors are read.
            return Reply("value", describe(value)) if request.level == "values" else Reply("tensors", harvest(value))
        except Exception as error:
            self.error = error
            return Reply("crashed" if isinstance(error, MemoryError) else "refused", f"{type(error).__name__}: {error}")

    def close(self) -> None:
        pass

"""A Python function as a loader, in the caller's own process: no worker, no caps, and a traceback when it fails."""

from collections.abc import Callable
from typing import Any

from ptformat_conformance.drivers.python_worker.answers import answer
from ptformat_conformance.model.protocol import Declaration, Reply, Request


class InProcess:
    def __init__(self, load: Callable[..., Any], declaration: Declaration, adapter: object = None) -> None:
        """`adapter` is the module that `load` came from."""
        self.load, self.declaration, self.adapter = load, declaration, adapter
        self.error: BaseException | None = None
        """What the last refusal was."""

    def ask(self, request: Request) -> Reply:
        message = {"path": str(request.case.entry), "level": request.level} | request.options
        reply, self.error = answer(self.load, self.adapter, message)
        if self.error and not isinstance(self.error, Exception):
            raise self.error  # As Ctrl-C does.
        return Reply.parse(reply, request.level)

    def close(self) -> None:
        pass

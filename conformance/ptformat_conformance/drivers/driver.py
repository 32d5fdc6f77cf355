"""What every way of reaching a loader shares: a scratch folder, caps, a transcript, and replies fit to publish."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from ptformat_conformance.drivers.process import Caps, Process, how_it_ended
from ptformat_conformance.drivers.scratch import Scratch
from ptformat_conformance.drivers.transcript import Transcript
from ptformat_conformance.model.messages import gist, neutral
from ptformat_conformance.model.protocol import AdapterError, Declaration, Reply, Request


class Driver(ABC):
    declaration: Declaration

    def __init__(self, caps: Caps, transcript: Transcript | None) -> None:
        self.caps, self.transcript = caps, transcript or Transcript()
        self.scratch = Scratch()
        self._staged = ExitStack()
        self.suspicion: str | None = None
        """Why the last crash or timeout looks like the adapter's doing. Only the self-test can tell for sure."""
        self.chatter: str | None = None
        """The first line on stdout, during the last request, that was no reply."""

    @abstractmethod
    def _ask(self, request: Request, path: Path) -> Reply: ...

    def ask(self, request: Request) -> Reply:
        return self._finish(request, self._prepare(request))

    def start_on(self, request: Request) -> None:
        """A hint that `ask` gets this request next. A loader that runs beside the runner can begin at once."""
        return None

    def _prepare(self, request: Request) -> Path:
        self.transcript.begin(request.case.id)
        self.suspicion = self.chatter = None
        return self._staged.enter_context(self.scratch.staged(request.case))

    def _finish(self, request: Request, path: Path) -> Reply:
        try:
            reply = self._ask(request, path)
        finally:
            self._staged.close()
            ran = self.scratch.take_mark()
        body = reply.body if reply.kind in ("tensors", "value") else neutral(reply.body, self.scratch.root)
        return Reply(reply.kind, body, ran)

    def fault_when_idle(self) -> str | None:
        """What goes wrong even though the loader is given no file."""
        return None

    def close(self) -> None:
        self._staged.close()
        self.scratch.close()

    def _spawn(self, command: Sequence[str]) -> Process:
        self.transcript.add("run", " ".join(command))
        try:
            return Process(command, self.scratch.environment, self.caps)
        except OSError as error:
            raise AdapterError(f"cannot run {command[0]}: {error.strerror}") from None

    def _end(self, process: Process) -> str:
        """End the process now, and return its last words on stderr."""
        process.close()
        stderr = process.take_stderr()
        self.transcript.add("stderr", stderr)
        return stderr


def death(status: int | None, stderr: str) -> Reply:
    return Reply("crashed", ": ".join(filter(None, (how_it_ended(status), gist(stderr)))))

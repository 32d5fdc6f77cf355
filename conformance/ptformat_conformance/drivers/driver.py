"""What every way of reaching a loader shares: a scratch folder, caps, a transcript, and replies fit to publish."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from ptformat_conformance import fixtures
from ptformat_conformance.drivers.process import Caps, Process, how_it_ended
from ptformat_conformance.drivers.scratch import Scratch
from ptformat_conformance.drivers.transcript import Transcript
from ptformat_conformance.model.corpus import Case
from ptformat_conformance.model.messages import gist, neutral
from ptformat_conformance.model.protocol import AdapterError, Declaration, Reply, Request
from ptformat_conformance.model.writing import SaveRequest

# Python's own words. A loader that turns a name away on purpose has others.
NO_FIXTURES = re.compile(r"No module named \W{0,2}ptformat_conformance(\.fixtures)?(?![\w.]|\\\w)")
MARK_LOST = "the loader removed or changed the folder above its input's, which shows whether it ran a file's code"


class Driver(ABC):
    declaration: Declaration
    inherits_python_path = True

    def __init__(self, caps: Caps, transcript: Transcript | None) -> None:
        self.caps, self.transcript = caps, transcript or Transcript()
        self.scratch = Scratch()
        inherited = os.environ.get("PYTHONPATH") if self.inherits_python_path else None
        self.environment = {
            fixtures.MARK_VARIABLE: str(self.scratch.mark),
            "PYTHONPATH": os.pathsep.join(filter(None, [inherited, str(self.scratch.python_path)])),
        }
        self.suspicion: str | None = None
        """Why the last crash or timeout looks like the adapter's doing. Only the self-test can tell for sure."""
        self.chatter: str | None = None
        """The first line on stdout, during the last request, that was no reply."""

    @abstractmethod
    def _ask(self, request: Request, path: Path) -> Reply: ...

    def _staged(self, request: Request) -> AbstractContextManager[Path]:
        if isinstance(request, SaveRequest):
            return nullcontext(request.target)
        return self.scratch.staged(request.case, self.declaration.file_name)

    def ask(self, request: Request) -> Reply:
        self.transcript.begin(request.case.id)
        self.suspicion = self.chatter = None
        with self._staged(request) as path:
            try:
                reply = self._ask(request, path)
                words = "" if reply.kind in ("tensors", "value") else reply.body
                ran_out = bool(words) and self.scratch.ran_out(words + self.transcript.stderr)
            finally:
                ran, disturbed = self.scratch.take_mark(), self.scratch.disturbed
        if ran_out:
            self.scratch.require_fair_room()
        if disturbed and not ran and (request.case.data.get("profile") == "safety" or can_leave_mark(request.case)):
            raise AdapterError(MARK_LOST)
        message = words and neutral(self.scratch.spelled_as_root(words), self.scratch.root)
        return Reply(
            reply.kind,
            reply.body if reply.kind in ("tensors", "value") else message,
            ran,
            any(NO_FIXTURES.search(text) for text in (message, self.transcript.stderr)),
        )

    def fault_when_idle(self) -> str | None:
        """What goes wrong even though the loader is given no file."""
        return None

    def close(self) -> None:
        self.scratch.close()

    def _spawn(self, command: Sequence[str]) -> Process:
        self.transcript.add("run", " ".join(command))
        try:
            return Process(command, self.environment, self.caps)
        except OSError as error:
            raise AdapterError(f"cannot run {command[0]}: {error.strerror}") from None

    def _end(self, process: Process) -> str:
        """End the process now, and return its last words on stderr."""
        process.close()
        stderr = process.take_stderr()
        self.transcript.add("stderr", stderr)
        return stderr


def can_leave_mark(case: Case) -> bool:
    is_small = case.entry.is_file() and case.entry.stat().st_size < 1 << 20
    content = case.entry.read_bytes() if is_small else b""
    return any(name.encode() in content for name in (fixtures.__name__, fixtures.MARK_VARIABLE))


def death(status: int | None, stderr: str) -> Reply:
    return Reply("crashed", ": ".join(filter(None, (how_it_ended(status), gist(stderr)))))

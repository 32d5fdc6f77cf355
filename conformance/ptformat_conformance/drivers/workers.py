"""A loader or a writer behind a long-lived adapter that speaks JSON lines. It is restarted after any failure."""

import contextlib
import json
from collections.abc import Sequence
from pathlib import Path

from ptformat_conformance.drivers.driver import Driver, death
from ptformat_conformance.drivers.process import (
    LONGEST_OUTPUT,
    TOO_LONG,
    Caps,
    OutOfMemory,
    OutOfTime,
    Process,
    how_it_ended,
)
from ptformat_conformance.drivers.transcript import Transcript
from ptformat_conformance.model import protocol
from ptformat_conformance.model.corpus import Corpus, Json
from ptformat_conformance.model.protocol import AdapterError, Declaration, Reply, Request
from ptformat_conformance.model.writing import WriterDeclaration

# How long a process gets to do what needs no work, such as exiting when its input has ended.
MOMENT = 0.5
UNFLUSHED = "the adapter answered only once its input had ended. Read a line at a time, and flush after each reply"


class Worker(Driver):
    shown_at_start: tuple[str, ...] = ("run", "sent", "got", "stderr")

    def __init__(
        self, command: Sequence[str], corpus: Corpus, caps: Caps, overrides: Json, transcript: Transcript | None = None
    ) -> None:
        super().__init__(caps, transcript)
        self.command = command
        self.for_writer = corpus.subject == "writer"
        self.process: Process | None = None
        self.requests = 0
        self.answered: dict[int, str] = {}
        """The case of each request that the current process has answered."""
        try:
            kind = WriterDeclaration if self.for_writer else Declaration
            self.declaration = kind.parse(self._start()[1] | overrides, corpus)
        except BaseException as error:
            self.close()
            if isinstance(error, AdapterError):
                raise AdapterError("\n".join([str(error), *self.transcript.show(*self.shown_at_start)])) from None
            raise

    def _start(self) -> tuple[Process, Json]:
        process = self.process = self._spawn(self.command)
        self.answered = {}
        try:
            hello = self._handshake(process)
        except BaseException:
            self._stop()
            raise
        self.transcript.add("stderr", process.take_stderr())
        return process, hello

    def _handshake(self, process: Process) -> Json:
        subject = {"subject": "writer"} if self.for_writer else {}
        self._send(process, {"op": "hello", "protocol": protocol.VERSION} | subject)
        process.allow(self.caps.start_seconds)
        try:
            line = self._line(process)
        except OutOfMemory as error:
            raise AdapterError(f"the adapter did not start: {error} (--memory-limit)") from None
        except OutOfTime:
            silent = f"the adapter did not answer 'hello' within {self.caps.start_seconds:g} s (--start-timeout)"
            raise AdapterError(UNFLUSHED if self._after_input_ends(process) else silent) from None
        if not line:
            raise AdapterError(f"the adapter did not answer 'hello': {how_it_ended(process.status(MOMENT))}")
        return protocol.read_hello(line)

    def _send(self, process: Process, message: Json) -> None:
        line = json.dumps(message, ensure_ascii=False).encode("utf-8", "backslashreplace")
        self.transcript.add("sent", line)
        process.send(line + b"\n")

    def _line(self, process: Process) -> str:
        """The next line that is not blank, or nothing when the output has ended."""
        while line := process.receive():
            if len(line) == LONGEST_OUTPUT and line.startswith(b"{"):
                raise AdapterError(TOO_LONG)
            if text := line.decode("utf-8-sig", "replace").strip():
                self.transcript.add("got", text)
                return text
        return ""

    def _after_input_ends(self, process: Process) -> str:
        """Close the adapter's input, and return the line that follows. Only an adapter that was waiting reacts."""
        process.end_input()
        process.allow(MOMENT)
        with contextlib.suppress(OutOfTime, OutOfMemory):
            return self._line(process)
        return ""

    def _ask(self, request: Request, path: Path) -> Reply:
        process = self.process or self._start()[0]
        self.requests += 1
        try:
            process.take_stderr()
            self._send(process, request.message(self.requests, path))
            process.allow(self.caps.case_seconds)
            answer = self._answer(process)
            self.transcript.traceback = str((answer or {}).get("traceback", ""))
            reply = self._died(process) if answer is None else request.reply(answer)
        except OutOfTime as error:
            reply = Reply("timeout", str(error))
            self.transcript.add("ended", f"no answer within {self.caps.case_seconds:g} s (--case-timeout)")
            self._explain_silence(process)
        except OutOfMemory as error:
            self._stop()
            # What earlier files left behind is not this one's fault: the order of the cases must change no outcome.
            return self._ask(request, path) if self.answered else Reply("crashed", str(error))
        except BaseException:
            self._stop()
            raise
        self.answered[self.requests] = request.case.id
        if reply.kind in ("crashed", "timeout"):
            self._stop()
        self.transcript.add("stderr", process.take_stderr())
        return reply

    def _answer(self, process: Process) -> Json | None:
        while line := self._line(process):
            answer = protocol.find_reply(line)
            if answer is None:
                self.chatter = self.chatter or line
            elif "id" not in answer:
                raise AdapterError(
                    "the adapter answered 'hello' twice" if "protocol" in answer else "a reply has no 'id'"
                )
            elif answer["id"] == self.requests:
                return answer
            elif isinstance(answer["id"], int) and answer["id"] in self.answered:
                earlier = f"request {answer['id']} ({self.answered[answer['id']]})"
                raise AdapterError(f"the adapter answered {earlier} twice, or gave its id to a later reply")
            else:
                raise AdapterError(f"the reply to request {self.requests} has the id {answer['id']!r:.60}")
        return None

    def _died(self, process: Process) -> Reply:
        status = process.status(2 * MOMENT)
        reply = death(status, self._end(process))
        self.transcript.add("ended", how_it_ended(status))
        if status in (0, None):
            self.suspicion = f"the adapter left early: {how_it_ended(status)} with a request unanswered. "
            self.suspicion += "It has to answer line after line until its input ends; or use once:"
        return reply

    def _explain_silence(self, process: Process) -> None:
        late = self._after_input_ends(process)
        waiting = process.output_ended and process.status(MOMENT) == 0
        self._stop()
        if waiting and self.chatter:
            raise AdapterError(
                f"in place of a reply, the adapter printed a line that is not a JSON reply: {self.chatter[:200]!r}"
            )
        if waiting:
            self.suspicion = "the adapter never answered a request: it went on to wait for the next one"
        elif late.startswith("{"):
            self.suspicion = UNFLUSHED

    def fault_when_idle(self) -> str | None:
        self._stop()
        status = self._start()[0].status(MOMENT)
        if status is None:
            return None
        self._stop()
        return f"the adapter left early: {how_it_ended(status)} after 'hello', before it was given any file"

    def _stop(self) -> None:
        if self.process:
            self._end(self.process)
        self.process = None

    def close(self) -> None:
        try:
            if self.process:
                self.process.close(patience=1)
            self._stop()
        finally:
            super().close()


class BundledWorker(Worker):
    """A bundled adapter. It sees its own environment, and not the caller's PYTHONPATH."""

    inherits_python_path = False


class PythonWorker(Worker):
    """Our own adapter. Whatever ends or stalls it is the loader's doing."""

    shown_at_start = ("stderr",)

    def _ask(self, request: Request, path: Path) -> Reply:
        reply = super()._ask(request, path)
        self.suspicion = None
        return reply

    def _explain_silence(self, process: Process) -> None:
        pass

    def fault_when_idle(self) -> str | None:
        return None
